//! What only root can set up: disks that are full, fail or lose their power, other file systems,
//! containers, and two Unix users.
//!
//! ```text
//! cargo test -p kq-tests --test root    as root; it needs util-linux, mkfs.ext4, bindfs, sshfs,
//!                                       sftp-server and bzip2
//! ```

mod containers;
mod disk;
mod failing_disk;
mod file_systems;
mod first_process;
mod full_disk;
mod ledger;
mod load;
mod power_cut;
mod trouble;
mod users;

fn scratch() -> kq_tests::Kq {
    assert!(rustix::process::geteuid().is_root(), "these tests must run as root");
    kq_tests::Kq::new()
}
