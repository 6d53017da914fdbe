//! A second process, which ends the running commands if this one dies. It holds the member's
//! partitions until they are gone, since a command may close the descriptors that it inherits.
//!
//! The guardian is this program under another name, in a session of its own, and it sleeps on a
//! socket from the consumer. Each command writes its pid into a shared table before it runs, so the
//! guardian knows of every one. This file is the consumer's side, and `process` is the guardian's.
//! After Ctrl-Z, the guardian also carries out the commands' `suspension`, and it starts a `relay` for a
//! stderr that the consumer has stopped reading.

mod process;
mod relay;
mod suspension;

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kq_core::cli::{Failure, Stop};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use super::spawn::{Child, Launch};

const NAME: &CStr = c"kq-guardian";
/// The byte that comes with a partition lock for the guardian to hold. A byte that is none of these four
/// is the number of a signal that the consumer has caught, or 0 if the consumer is ending.
const HOLD: u8 = u8::MAX;
/// These are followed by a slot's index. The first comes with the writing end of a worker's stdin, and
/// the second with the reading end of a command's stderr. The third has the guardian let go of one: a
/// further byte says which.
const INPUT: u8 = u8::MAX - 1;
const STDERR: u8 = u8::MAX - 2;
const RELEASE: u8 = u8::MAX - 3;
/// Each slot of the table holds a pid, or 0.
const SLOT_SIZE: usize = size_of::<i32>();

/// Runs as a guardian or a relay, if this process was started as one.
pub fn run_if_this_process() -> Option<ExitCode> {
    match std::env::args_os().next()?.as_bytes() {
        name if name == NAME.to_bytes() => Some(process::main()),
        name if name == relay::NAME.to_bytes() => Some(relay::main()),
        _ => None,
    }
}

pub struct Guardian {
    child: Child,
    socket: UnixStream,
    table: File,
    /// Which of the table's slots are in use.
    taken: Mutex<Vec<bool>>,
}

/// One command's slot in the table. Dropping it, once the command has ended, clears it.
pub struct GuardianSlot<'a> {
    guardian: &'a Guardian,
    index: usize,
    /// Which of [`INPUT`] and [`STDERR`] the guardian holds for the command.
    held: Vec<u8>,
}

impl Guardian {
    pub fn start(stop: Stop) -> io::Result<Self> {
        let (its_end, socket) = UnixStream::pair()?;
        let table = File::from(memfd_create(NAME, MemfdFlags::CLOEXEC)?);
        let launch = Launch {
            program: c"/proc/self/exe",
            args: &[NAME],
            env: &[],
            stdio: [Some(its_end.as_fd()), Some(table.as_fd()), None],
            inherited: &[],
            announce: None,
            file_limit: None,
        };
        stop.relay_signals(socket.try_clone()?.into());
        Ok(Self { child: launch.spawn()?, socket, table, taken: Mutex::default() })
    }

    /// Sends the guardian copies of the descriptors that hold a member's partitions.
    pub fn hold(&self, partition_locks: &[BorrowedFd<'_>]) -> Result<(), Failure> {
        partition_locks.chunks(1).try_for_each(|lock| self.send(&[HOLD], lock))
    }

    /// Sends a message in one piece, with at most one descriptor.
    fn send(&self, message: &[u8], descriptor: &[BorrowedFd<'_>]) -> Result<(), Failure> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(descriptor));
        sendmsg(&self.socket, &[IoSlice::new(message)], &mut rights, SendFlags::NOSIGNAL)
            .map_err(|cause| Failure::new(format!("cannot reach the guardian process: {cause}")))?;
        Ok(())
    }

    pub fn reserve_slot(&self) -> GuardianSlot<'_> {
        let mut taken = self.taken();
        let index = taken.iter().position(|is_taken| !is_taken).unwrap_or_else(|| {
            taken.push(false);
            taken.len() - 1
        });
        taken[index] = true;
        GuardianSlot { guardian: self, index, held: Vec::new() }
    }

    fn taken(&self) -> MutexGuard<'_, Vec<bool>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // The guardian would end by itself after this process, but a container may have no init to reap it.
        let _ = self.socket.write_all(&[0]);
        let _ = self.child.wait();
    }
}

impl GuardianSlot<'_> {
    /// The file and the position at which the command is to write its pid.
    pub fn location(&self) -> (BorrowedFd<'_>, u64) {
        (self.guardian.table.as_fd(), (self.index * SLOT_SIZE) as u64)
    }

    /// Has the guardian keep a worker's stdin open. If this process is killed half way through a
    /// record, the worker then sees no end of its input, which would make that half look whole.
    pub fn hold_input(&mut self, pipe: BorrowedFd<'_>) -> Result<(), Failure> {
        self.hold(INPUT, pipe)
    }

    pub fn release_input(&mut self) {
        self.release(INPUT);
    }

    /// Has the guardian see to it that what comes through this pipe reaches our stderr, once this process
    /// has stopped reading it.
    pub fn hold_stderr(&mut self, pipe: BorrowedFd<'_>) -> Result<(), Failure> {
        self.hold(STDERR, pipe)
    }

    fn hold(&mut self, what: u8, pipe: BorrowedFd<'_>) -> Result<(), Failure> {
        self.held.push(what);
        self.guardian.send(&[&[what][..], &self.index.to_ne_bytes()].concat(), &[pipe])
    }

    fn release(&mut self, what: u8) {
        if let Some(at) = self.held.iter().position(|&held| held == what) {
            self.held.remove(at);
            // A guardian that cannot be reached has ended, and holds nothing.
            let message = [&[RELEASE][..], &self.index.to_ne_bytes(), &[what]].concat();
            let _ = self.guardian.send(&message, &[]);
        }
    }

    /// Takes the pid out of the table. It must be called once the command has ended, since another
    /// process may then get that pid.
    pub fn clear(&self) {
        // This write can fail only if the command's own write failed, and then the slot is still clear.
        let _ = self.guardian.table.write_all_at(&[0; SLOT_SIZE], self.location().1);
    }
}

impl Drop for GuardianSlot<'_> {
    fn drop(&mut self) {
        self.release(INPUT);
        self.release(STDERR);
        self.clear();
        self.guardian.taken()[self.index] = false;
    }
}
