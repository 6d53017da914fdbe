//! What only root can set up: a disk that is really full, and two Unix users.
//!
//! ```text
//! cargo test -p kq-tests --test root    as root; it needs mount, setpriv and mkfs.ext4
//! ```

mod full_disk;
mod users;

fn scratch() -> kq_tests::Kq {
    assert!(rustix::process::geteuid().is_root(), "these tests must run as root");
    kq_tests::Kq::new()
}
