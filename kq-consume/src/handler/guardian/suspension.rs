//! Ctrl-Z: once the consumer has stopped, the guardian stops its commands.
//!
//! The kernel drops a plain SIGTSTP for a process group in a session of its own, so they get SIGSTOP.
//! A process that catches SIGTSTP first gets that, and time to stop by itself. So a `kq-produce` among
//! the commands lets go of its topic's lock before it stops.

use std::fs;
use std::time::Instant;

use kq_core::cli::internals::Process;
use rustix::process::{Pid, Signal, getppid};

use crate::handler::family::{Family, GRACE, signal_process};

pub enum Suspension {
    /// The consumer stops once it holds no lock. Until then it may start more commands, and it could
    /// never stop while it waited for a stopped child to exec.
    AwaitingConsumer,
    Stopping {
        since: Instant,
    },
    Complete,
}

impl Suspension {
    /// Returns `None` if the consumer will not stop, as the first process of a container cannot.
    pub fn begin() -> Option<Self> {
        getppid().filter(|consumer| !consumer.is_init()).map(|_| Self::AwaitingConsumer)
    }

    /// Takes the next step. It takes several, also because a round can miss a process that was
    /// being forked.
    pub fn advance(&mut self, commands: impl FnOnce() -> Vec<Family>) {
        let (since, is_first_round) = match *self {
            Self::AwaitingConsumer if has_consumer_stopped() => (Instant::now(), true),
            Self::Stopping { since } => (since, false),
            Self::AwaitingConsumer | Self::Complete => return,
        };
        let is_last_round = since.elapsed() >= GRACE;
        let mut running = Family::processes(&commands());
        running.retain(|(_, process)| !process.is_stopped);
        for (_, process) in &running {
            if is_last_round || !catches_ctrl_z(process) {
                signal_process(process, Signal::STOP);
            } else if is_first_round {
                signal_process(process, Signal::TSTP);
            }
        }
        let is_complete = is_last_round || running.is_empty();
        *self = if is_complete { Self::Complete } else { Self::Stopping { since } };
    }
}

fn has_consumer_stopped() -> bool {
    let threads = fs::read_dir(format!("/proc/{}/task", Pid::as_raw(getppid())));
    let ids = threads.into_iter().flatten().flatten();
    ids.filter_map(|entry| Process::find(entry.file_name().to_str()?.parse().ok()?))
        .all(|thread| thread.is_stopped)
}

fn catches_ctrl_z(process: &Process) -> bool {
    let status = fs::read(format!("/proc/{}/status", process.pid)).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:"));
    let caught = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    caught.is_some_and(|caught| (caught >> (Signal::TSTP.as_raw() - 1)) & 1 == 1)
}
