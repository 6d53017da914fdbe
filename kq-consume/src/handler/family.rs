//! Finding and signalling all the processes that a command has started.

use std::time::Duration;

use kq_core::cli::internals::Process;
use rustix::process::{Pid, Signal};

/// The time that a family has between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(2);

/// A command and all that it has started, apart from daemons: the Unix session whose id is the
/// command's pid. Its process group would not do, since programs such as `timeout` leave that.
#[derive(Clone, Copy)]
pub struct Family(pub Pid);

impl Family {
    /// The families that still have live processes, each with the name of one such process.
    pub fn survivors(families: &[Self]) -> impl Iterator<Item = (Self, String)> {
        let mut alive = Self::processes(families);
        alive.sort_by_key(|(_, process)| process.session);
        alive.dedup_by_key(|(_, process)| process.session);
        alive.into_iter().map(|(family, process)| (family, process.to_string()))
    }

    pub fn signal(families: &[Self], signal: Signal) {
        // Errors are ignored: either the process has ended, or it is another user's and can only
        // be waited for.
        for family in families {
            let _ = rustix::process::kill_process_group(family.0, signal);
        }
        // The processes that have left their command's process group are signalled one by one.
        let strays = Self::processes(families).into_iter().filter(|(_, p)| p.group != p.session);
        for (_, process) in strays {
            signal_process(&process, signal);
        }
    }

    pub fn processes(families: &[Self]) -> Vec<(Self, Process)> {
        let family =
            |session| families.iter().find(|f| f.0.as_raw_pid() as u32 == session).copied();
        Process::all().filter_map(|process| Some((family(process.session)?, process))).collect()
    }
}

/// Does nothing if the process has ended, or is another user's.
pub fn signal_process(process: &Process, signal: Signal) {
    if let Some(pid) = Pid::from_raw(process.pid as i32) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}
