//! The stores that are kept in `tests/stores`, as they are, and that of format 1 with every kind of damage.
//!
//! ```text
//! KQ_TEST_EFFORT=20 KQ_TEST_SEED=2 cargo test --release -p kq-tests --test damage -- --nocapture
//! ```
//!
//! Much of the time goes on syncs, which `TMPDIR=/dev/shm` spares.
#![cfg(not(feature = "kafka"))]

mod accidents;
mod forgeries;
mod format_1;
mod format_2;
mod journal;
mod kept;
mod layout;
mod live;
mod probes;
mod trial;
mod upgrade;
