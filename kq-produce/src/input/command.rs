//! A command whose stdout is the input. That has not ended well until the command has.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{self, Child};

use kq_core::cli::ending;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::halt::Halt;

/// The time between SIGTERM and SIGKILL, for a command whose output is no longer wanted.
const GRACE: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

/// It keeps our stdin, stderr and process group, as it would have in a pipeline. Its descriptor is
/// readable once it has ended.
pub struct Command {
    program: String,
    child: Child,
    pidfd: OwnedFd,
}

impl Command {
    /// Also returns its stdout.
    pub fn start(words: &[OsString]) -> io::Result<(Self, File)> {
        let program = words[0].display().to_string();
        let (output, writer) = io::pipe()?;
        let started = process::Command::new(&words[0]).args(&words[1..]).stdout(writer).spawn();
        let child = started.map_err(|cause| halt(format!("cannot start '{program}': {cause}")))?;
        let pidfd = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
        Ok((Self { program, child, pidfd }, OwnedFd::from(output).into()))
    }

    /// Fails unless it exits 0.
    pub fn wait(&mut self) -> io::Result<()> {
        let status = self.child.wait()?;
        if status.success() {
            return Ok(());
        }
        Err(halt(format!("{} {}, so its output may be cut short", self.program, ending(status))))
    }
}

impl AsFd for Command {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        // All of this does nothing to a command that has ended.
        let _ = pidfd_send_signal(&self.pidfd, Signal::TERM);
        let _ = poll(&mut [PollFd::new(&self.pidfd, PollFlags::IN)], Some(&GRACE));
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn halt(message: String) -> io::Error {
    io::Error::other(Halt::failed(message))
}
