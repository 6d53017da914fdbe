//! A second process, which ends the running commands if this one dies. It holds the member's
//! partitions until they are gone, since a command may close the descriptors that it inherits.
//!
//! The guardian is this program under another name, in a session of its own, and it sleeps on a
//! socket from the consumer. Each command writes its pid into a shared table before it runs, so the
//! guardian knows of every one. This file is the consumer's side, and `process` is the guardian's.
//! After Ctrl-Z, the guardian also carries out the commands' `suspension`.

mod process;
mod suspension;

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kq_core::cli::{Failure, Stop};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

pub use self::process::{is_this_process, main};
use super::spawn::{Child, Launch};

const NAME: &CStr = c"kq-guardian";
/// The byte that comes with a partition lock for the guardian to hold. A byte that is neither this nor
/// [`INPUT`] is the number of a signal that the consumer has caught, or 0 if the consumer is ending.
const HOLD: u8 = u8::MAX;
/// The byte that is followed by a slot's index. It comes with the writing end of a worker's stdin for
/// the guardian to hold, or with no descriptor if the guardian is to let go of that.
const INPUT: u8 = u8::MAX - 1;
/// Each slot of the table holds a pid, or 0.
const SLOT_SIZE: usize = size_of::<i32>();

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
    holds_input: bool,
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
        stop.relay_signals(socket.try_clone()?.into())?;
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
        GuardianSlot { guardian: self, index, holds_input: false }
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
        self.holds_input = true;
        self.send_input(&[pipe])
    }

    pub fn release_input(&mut self) {
        if std::mem::take(&mut self.holds_input) {
            // A guardian that cannot be reached has ended, and holds nothing.
            let _ = self.send_input(&[]);
        }
    }

    fn send_input(&self, pipe: &[BorrowedFd<'_>]) -> Result<(), Failure> {
        self.guardian.send(&[&[INPUT][..], &self.index.to_ne_bytes()].concat(), pipe)
    }
}

impl Drop for GuardianSlot<'_> {
    fn drop(&mut self) {
        self.release_input();
        // This write can fail only if the command's own write failed, and then the slot is still clear.
        let _ = self.guardian.table.write_all_at(&[0; SLOT_SIZE], self.location().1);
        self.guardian.taken()[self.index] = false;
    }
}
