//! A command whose stdout is the input. The input is complete only if the command exits 0.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::process::{self, Child};

use kq_core::cli::{Stop, ending};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::error::Error;

/// The time between SIGTERM and SIGKILL, for a command whose output is no longer wanted.
const GRACE: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

/// The command shares the run's stdin, stderr and process group, as it would in a pipeline.
pub struct Command {
    program: String,
    /// What messages call the command's output.
    input_name: String,
    child: Child,
    /// This descriptor becomes readable when the command ends.
    pidfd: OwnedFd,
}

impl Command {
    /// Starts the command, and returns it with its stdout.
    pub fn start(words: &[OsString], input_name: &str) -> Result<(Self, File), Error> {
        let program = words[0].display().to_string();
        let (output, writer) = io::pipe().map_err(|cause| Error::cannot_read(input_name, cause))?;
        let spawn = || process::Command::new(&words[0]).args(&words[1..]).stdout(writer).spawn();
        let child = kq_core::cli::file_limit::with_given(spawn)
            .map_err(|cause| Error::failed(format!("cannot start '{program}': {cause}")))?;
        let pidfd = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())
            .map_err(|cause| Error::cannot_read(input_name, cause))?;
        let command = Self { program, input_name: input_name.into(), child, pidfd };
        Ok((command, OwnedFd::from(output).into()))
    }

    /// Waits for the command to end, and fails unless it exits 0. A signal ends the wait.
    pub fn wait_for_success(&mut self, stop: Stop) -> Result<(), Error> {
        let mut fds = [PollFd::new(&self.pidfd, PollFlags::IN), PollFd::new(&stop, PollFlags::IN)];
        retry_on_intr(|| poll(&mut fds, None))
            .map_err(|cause| Error::cannot_read(&self.input_name, cause))?;
        if stop.is_requested() {
            return Err(Error::Interrupted);
        }
        let status =
            self.child.wait().map_err(|cause| Error::cannot_read(&self.input_name, cause))?;
        if status.success() {
            return Ok(());
        }
        let (program, ending) = (&self.program, ending(status));
        Err(Error::failed(format!("{program} {ending}, so its output may be cut short")))
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        // These calls do nothing to a command that has already ended.
        let _ = pidfd_send_signal(&self.pidfd, Signal::TERM);
        let _ = poll(&mut [PollFd::new(&self.pidfd, PollFlags::IN)], Some(&GRACE));
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
