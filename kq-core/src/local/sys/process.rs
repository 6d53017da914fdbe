//! What `/proc` says about other processes. It serves messages alone: only a lock proves life.

use std::fmt;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;

use rustix::fs::{major, minor};
use rustix::process::{Resource, getrlimit};

#[derive(Debug, PartialEq)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    pub is_stopped: bool,
}

impl Process {
    fn find(pid: u32) -> Option<Self> {
        // "PID (NAME) STATE ...", where the name may hold anything.
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        Some(Self { pid, name: name.to_owned(), is_stopped: rest.starts_with(['T', 't']) })
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} ({})", self.pid, self.name)
    }
}

/// The process that took the flock on a file.
pub(super) fn flock_holder(file: &Metadata) -> Option<Process> {
    let device = format!("{:02x}:{:02x}", major(file.dev()), minor(file.dev()));
    let inode = file.ino().to_string();
    let locks = fs::read_to_string("/proc/locks").ok()?;
    let holders = locks.lines().filter_map(|line| {
        let [_, "FLOCK", _, _, pid, id, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (its_device, its_inode) = id.rsplit_once(':')?;
        (its_inode == inode).then_some((its_device == device, pid))
    });
    // On btrfs and overlayfs, the device listed there is not the one that `stat` gives.
    Process::find(holders.max()?.1.parse().ok()?)
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// How many files this process may have open.
pub fn open_file_limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
