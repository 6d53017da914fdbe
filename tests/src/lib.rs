//! The harness of the end-to-end tests. The benchmark shares [`bin_dir`].
//!
//! ```text
//! let kq = Kq::new();
//! kq.sh("seq 5 | kq-produce t --partitions 3").ok();
//! kq.sh("kq-consume t -n 2").prints("1\n2\n");
//! kq.sh("kq-consume u").fails(1, "no topic");
//!
//! let follower = kq.spawn("kq-consume t -g g -F");
//! follower.wait_for_lines(5);
//! follower.stop(Signal::TERM).ok();
//! assert_eq!(kq.lag("g"), 0);
//! ```

mod admin;
mod binaries;
mod calls;
mod child;
#[cfg(feature = "kafka")]
mod cluster;
mod command;
mod compare;
mod effort;
mod kernel;
mod mailbox;
pub mod manual;
mod output;
mod released;
mod scratch;
mod terminal;
mod wait;

pub use binaries::{bin_dir, program};
pub use calls::Calls;
pub use child::Child;
pub use command::Cmd;
pub use compare::{assert_same, seq, sorted, whole_lines};
pub use effort::{cases, seed};
pub use kernel::tells_exit_statuses;
pub use output::Output;
pub use released::{FORMAT_1, format_1_bin_dir};
pub use rustix::process::Signal;
pub use scratch::{Kq, ordered_partitions};
pub use serde_json::{Value, json};
pub use terminal::open as open_terminal;
pub use wait::{wait_for, wait_until};
