//! A process that copies a command's stderr to ours, once the consumer no longer does.
//!
//! A command whose stderr is read only for a dead letter must fare as if it had ours. So neither a daemon
//! that it has started, nor its tidying up after a second signal, may meet a pipe that nobody reads.

use std::ffi::CStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::thread;

use kq_core::cli::Blocking;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub const NAME: &CStr = c"kq-relay";

/// Starts a relay for the reading end of a pipe, unless no process can write to the pipe any more.
pub fn start(pipe: OwnedFd) {
    let mut polled = [PollFd::new(&pipe, PollFlags::empty())];
    if poll(&mut polled, Some(&Timespec::default())) == Ok(1) {
        return;
    }
    let _ = rustix::io::ioctl_fionbio(&pipe, false);
    let mut command = Command::new("/proc/self/exe");
    command.arg0(std::ffi::OsStr::from_bytes(NAME.to_bytes())).stdin(pipe).stdout(Stdio::null());
    // Nobody is left to hear of a failure. The thread only keeps the relay from becoming a zombie.
    if let Ok(mut relay) = command.spawn() {
        let _ = thread::Builder::new().spawn(move || relay.wait());
    }
}

pub fn main() -> ExitCode {
    let _ = rustix::thread::set_name(NAME);
    let copied = io::copy(&mut io::stdin().lock(), &mut Blocking(io::stderr()));
    if copied.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
