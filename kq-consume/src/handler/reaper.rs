//! Reaping child processes.
//!
//! As a rule each command is reaped by its own job. But the first process of a container also inherits
//! every orphan, as does a subreaper. There a thread reaps all that end, and keeps the statuses of the
//! commands for their jobs to collect.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

use rustix::io::Errno;
use rustix::process::{self, Pid, WaitId, WaitIdOptions, WaitOptions};

/// A process without children cannot wait for an orphan, so it looks for one this often.
const CHILDLESS_INTERVAL: Duration = Duration::from_secs(1);

/// The children that this process has started, with the status of each that the thread has reaped.
type Statuses = HashMap<Pid, Option<ExitStatus>>;

/// Locks the statuses, which keeps the thread from reaping. Returns `None` if there is no such thread.
fn lock_statuses() -> Option<MutexGuard<'static, Statuses>> {
    static STATUSES: LazyLock<Option<Mutex<Statuses>>> = LazyLock::new(|| {
        let inherits_orphans =
            process::getpid().is_init() || process::child_subreaper().is_ok_and(|it| it.is_some());
        // If no thread can be started, the commands are still reaped.
        (inherits_orphans && thread::Builder::new().spawn(reap_all).is_ok()).then(Mutex::default)
    });
    Some(STATUSES.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Starts a child with `spawn`, and sees to it that the child is not taken for an orphan.
pub fn spawn_tracked(spawn: impl FnOnce() -> io::Result<Pid>) -> io::Result<Pid> {
    let statuses = lock_statuses();
    let pid = spawn()?;
    if let Some(mut statuses) = statuses {
        statuses.insert(pid, None);
    }
    Ok(pid)
}

/// The status of a tracked child, if it has ended. The status is returned only once.
pub fn try_reap(pid: Pid) -> io::Result<Option<ExitStatus>> {
    let mut statuses = lock_statuses();
    let status = match statuses.as_ref().and_then(|statuses| *statuses.get(&pid)?) {
        Some(status) => status,
        None => match process::waitpid(Some(pid), WaitOptions::NOHANG)? {
            Some((_, status)) => ExitStatus::from_raw(status.as_raw()),
            None => return Ok(None),
        },
    };
    if let Some(statuses) = &mut statuses {
        statuses.remove(&pid);
    }
    Ok(Some(status))
}

fn reap_all() {
    loop {
        let ended = process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        if matches!(ended, Err(Errno::CHILD)) {
            thread::sleep(CHILDLESS_INTERVAL);
        }
        let Some(mut statuses) = lock_statuses() else { return };
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if let Some(kept) = statuses.get_mut(&pid) {
                // An orphan may have got the pid of a command whose status is still kept.
                kept.get_or_insert(ExitStatus::from_raw(status.as_raw()));
            }
        }
    }
}
