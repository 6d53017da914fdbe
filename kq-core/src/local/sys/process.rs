//! What `/proc` says about other processes. No promise depends on it, since only a lock proves that
//! a process is alive.

#![allow(missing_docs, reason = "only the tools see it")]

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

use rustix::fs::{major, minor};
use rustix::process::{Resource, getrlimit};

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    pub is_stopped: bool,
    pub group: u32,
    pub session: u32,
}

impl Process {
    pub fn all() -> impl Iterator<Item = Self> {
        numbers("/proc").filter_map(Self::find)
    }

    /// Returns `None` if there is no such process, or if it is a zombie.
    pub fn find(pid: u32) -> Option<Self> {
        Self::find_with_parent(pid).map(|(process, _)| process)
    }

    fn find_with_parent(pid: u32) -> Option<(Self, u32)> {
        // "PID (NAME) STATE PARENT GROUP SESSION ...", where the name may hold anything.
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let [state, parent, group, session, ..] = rest.splitn(5, ' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (name, is_stopped) = (name.to_owned(), matches!(state, "T" | "t"));
        let (group, session) = (group.parse().ok()?, session.parse().ok()?);
        let process = Self { pid, name, is_stopped, group, session };
        (state != "Z").then_some((process, parent.parse().ok()?))
    }
}

/// The numbers among the names in a folder of `/proc`.
fn numbers(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// A process with a descriptor through which a file is locked from byte `start`.
///
/// Children inherit the descriptor, and may come and go, so this picks a holder whose parent is not
/// itself a holder. The lowest id would not do, since ids wrap around.
pub(super) fn range_holder(file: &Metadata, start: i64) -> Option<Process> {
    let lock = format!(":{} {start} ", file.ino());
    let holds = |pid: &u32| {
        let info = |fd| fs::read_to_string(format!("/proc/{pid}/fdinfo/{fd}")).ok();
        numbers(&format!("/proc/{pid}/fdinfo")).filter_map(info).any(|info| info.contains(&lock))
    };
    let holders: BTreeSet<_> = numbers("/proc").filter(holds).collect();
    let mut found = holders.iter().filter_map(|&pid| Process::find_with_parent(pid));
    found.find(|(_, parent)| !holders.contains(parent)).map(|(process, _)| process)
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} ({})", self.pid, self.name)
    }
}

/// The flocks that processes in sight hold. Reading this holds up every lock on the machine.
pub struct FlockTable(String);

impl FlockTable {
    pub fn read() -> Self {
        Self(fs::read_to_string("/proc/locks").unwrap_or_default())
    }

    /// The process that took the flock on a file.
    pub(super) fn holder(&self, file: &Metadata) -> Option<Process> {
        let device = format!("{:02x}:{:02x}", major(file.dev()), minor(file.dev()));
        let inode = file.ino().to_string();
        let holders = self.0.lines().filter_map(|line| {
            let [_, "FLOCK", _, _, pid, id, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let (its_device, its_inode) = id.rsplit_once(':')?;
            (its_inode == inode).then_some((its_device == device, pid))
        });
        // A matching device is preferred but not required: on btrfs and overlayfs, the device in
        // `/proc/locks` is not the one that `stat` gives.
        Process::find(holders.max()?.1.parse().ok()?)
    }

    /// The id here of the process that has locked `file`, and knows itself as `own_pid` in its own PID
    /// namespace. A container's processes are in sight of its host, but not of another container.
    pub fn translate(&self, file: &super::File, own_pid: u32) -> Option<u32> {
        let pid = self.holder(&file.metadata().ok()?)?.pid;
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"))?;
        (ids.split_whitespace().last()?.parse() == Ok(own_pid)).then_some(pid)
    }
}

/// Identifies the PID namespace of this process. Returns `None` unless `/proc` shows that namespace's ids.
pub fn pid_namespace() -> Option<u64> {
    static NAMESPACE: OnceLock<Option<u64>> = OnceLock::new();
    *NAMESPACE.get_or_init(|| {
        let shown_as: u32 = fs::read_link("/proc/self").ok()?.to_str()?.parse().ok()?;
        let namespace = fs::metadata("/proc/self/ns/pid").ok()?.ino();
        (shown_as == std::process::id()).then_some(namespace)
    })
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// How many files this process may have open.
pub fn open_file_limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
