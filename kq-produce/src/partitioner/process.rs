//! The running command, and the two pipes to it. Both are non-blocking and are waited for together,
//! because a command whose stdout is full stops reading its stdin.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use kq_core::cli::Stop;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::process::{Pid, Signal, kill_process_group};

/// How long a silent command is waited for after a signal.
const GRACE: Duration = Duration::from_secs(2);

/// Dropping it kills the command, and whatever that has started, unless it has ended.
pub struct Process {
    child: Child,
    status: Option<ExitStatus>,
    timeout: Duration,
    stop: Stop,
}

impl Process {
    pub fn start(script: &OsStr, count: u32, timeout: Duration, stop: Stop) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(script).env("KQ_PARTITIONS", count.to_string());
        // In a process group of its own, the command does not get Ctrl-C's signal, so it can still
        // answer for the records that have been read.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = kq_core::cli::file_limit::with_given(|| command.spawn())?;
        let process = Self { child, status: None, timeout, stop };
        if let (Some(stdin), Some(stdout)) = (&process.child.stdin, &process.child.stdout) {
            ioctl_fionbio(stdin, true)?;
            ioctl_fionbio(stdout, true)?;
        }
        Ok(process)
    }

    /// Its stdout, until that has ended.
    pub fn stdout(&self) -> Option<BorrowedFd<'_>> {
        self.child.stdout.as_ref().map(AsFd::as_fd)
    }

    /// Writes what fits, and says how much. A command that has closed its stdin takes anything.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(stdin) = &mut self.child.stdin else { return Ok(bytes.len()) };
        match stdin.write(bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(bytes.len()),
            written => written,
        }
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// Reads what is there, and says how much.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(stdout) = &mut self.child.stdout else { return Ok(0) };
        match stdout.read(buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
            Ok(0) => {
                self.child.stdout = None;
                Ok(0)
            }
            read => read,
        }
    }

    fn current_timeout(&self) -> Duration {
        if self.stop.is_requested() { self.timeout.min(GRACE) } else { self.timeout }
    }

    /// Waits until it can be written to or read from. Returns false if it has stalled.
    pub fn wait(&self) -> io::Result<bool> {
        let mut fds = Vec::new();
        if let Some(stdin) = &self.child.stdin {
            fds.push(PollFd::new(stdin, PollFlags::OUT));
        }
        if let Some(stdout) = &self.child.stdout {
            fds.push(PollFd::new(stdout, PollFlags::IN));
        }
        // After a signal this descriptor stays readable, and would end every wait at once.
        if !self.stop.is_requested() {
            fds.push(PollFd::new(&self.stop, PollFlags::IN));
        }
        let timeout = Timespec::try_from(self.current_timeout()).ok();
        match poll(&mut fds, timeout.as_ref()) {
            Ok(count) => Ok(count > 0),
            Err(Errno::INTR) => Ok(true),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Waits for the exit that follows the end of its stdout, unless it stalls.
    pub fn exit(&mut self) -> io::Result<Option<ExitStatus>> {
        self.close_stdin();
        let (mut waited, mut pause) = (Duration::ZERO, Duration::from_micros(50));
        loop {
            self.status = self.child.try_wait()?;
            if self.status.is_some() || waited >= self.current_timeout() {
                return Ok(self.status);
            }
            thread::sleep(pause);
            waited += pause;
            pause = Duration::from_millis(20).min(pause * 2);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The command has not been waited for, so its process id cannot have been reused.
        if self.status.is_none() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
