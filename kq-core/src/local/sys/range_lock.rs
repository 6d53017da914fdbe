//! Numbered locks in one file, as byte-range locks of an open file description (`F_OFD_SETLK`).
//!
//! One descriptor holds any number of these locks, and children that inherit it hold them too. Each
//! lock has a range of bytes. It is taken from the start of that range, and its length identifies
//! the holder.

use std::io;
use std::os::fd::AsRawFd;

use super::File;
use super::process::{self, Process};
use crate::{PartitionId, Result};

#[derive(Clone, Copy)]
pub struct LockRange {
    start: i64,
    /// The largest holder, and so the longest lock. It is less than the size of the range, or the
    /// kernel would merge neighbouring locks.
    max_holder: u64,
}

impl LockRange {
    pub const MAX_NUMBERED_HOLDER: u64 = (1 << 53) - 1;

    fn new(number: u64, bits: u32) -> Self {
        Self { start: (number << bits) as i64, max_holder: (1 << bits) - 1 }
    }

    /// One of 2^40 ranges, chosen by the hash. Each is 2^23 bytes long, so that the holder can be a
    /// process id.
    pub fn hashed(hash: u64) -> Self {
        Self::new(hash >> 24, 23)
    }

    /// One of 1,024 ranges. Each is 2^53 bytes long, so that the holder can be a member id or a
    /// ticket.
    pub fn numbered(number: u64) -> Self {
        Self::new(number, 53)
    }
}

impl From<PartitionId> for LockRange {
    fn from(partition: PartitionId) -> Self {
        Self::numbered(partition.get().into())
    }
}

impl File {
    /// Locks the range for `holder`, a number above 0. Returns false if it is locked already.
    pub fn try_lock_range(&self, range: LockRange, holder: u64) -> Result<bool> {
        self.try_range(libc::F_WRLCK, range, holder)
    }

    /// Like `try_lock_range`, but others may share the range.
    pub fn try_share_range(&self, range: LockRange, holder: u64) -> Result<bool> {
        self.try_range(libc::F_RDLCK, range, holder)
    }

    fn try_range(&self, kind: i32, range: LockRange, holder: u64) -> Result<bool> {
        match self.range_lock(libc::F_OFD_SETLK, kind, range, holder) {
            Ok(_) => Ok(true),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(false),
            Err(cause) => Err(self.failed("lock")(cause)),
        }
    }

    /// Unlocks the range, even if other processes share this descriptor.
    pub fn unlock_range(&self, range: LockRange) -> Result<()> {
        self.shorten_range(range, 0)
    }

    /// Changes a held range's holder to a lower number, with no moment at which the range is free.
    pub fn shorten_range(&self, range: LockRange, holder: u64) -> Result<()> {
        let rest =
            LockRange { start: range.start + holder as i64, max_holder: range.max_holder - holder };
        let unlocked = self.range_lock(libc::F_OFD_SETLK, libc::F_UNLCK, rest, rest.max_holder);
        unlocked.map(drop).map_err(self.failed("unlock"))
    }

    /// The holder of the range, unless it is free or locked through this descriptor. Asking takes
    /// no lock.
    pub fn range_holder(&self, range: LockRange) -> Result<Option<u64>> {
        let lock = self.range_lock(libc::F_OFD_GETLK, libc::F_WRLCK, range, 1);
        let lock = lock.map_err(self.failed("examine"))?;
        Ok((i32::from(lock.l_type) != libc::F_UNLCK).then_some(lock.l_len as u64))
    }

    /// The number and the holder of one [numbered](LockRange::numbered) range that is locked, if any is.
    pub fn any_numbered_holder(&self) -> Result<Option<(u64, u64)>> {
        let all = LockRange { start: 0, max_holder: i64::MAX as u64 };
        let lock = self.range_lock(libc::F_OFD_GETLK, libc::F_WRLCK, all, all.max_holder);
        let lock = lock.map_err(self.failed("examine"))?;
        let number = lock.l_start as u64 / (LockRange::MAX_NUMBERED_HOLDER + 1);
        Ok((i32::from(lock.l_type) != libc::F_UNLCK).then_some((number, lock.l_len as u64)))
    }

    /// A process that holds the range, if `/proc` shows one.
    pub fn range_holder_process(&self, range: LockRange) -> Option<Process> {
        process::range_holder(&self.metadata().ok()?, range.start)
    }

    #[allow(unsafe_code)]
    fn range_lock(
        &self,
        command: i32,
        kind: i32,
        range: LockRange,
        length: u64,
    ) -> io::Result<libc::flock> {
        let mut lock = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: range.start,
            l_len: length.clamp(1, range.max_holder) as i64,
            l_pid: 0,
        };
        // SAFETY: these commands take a pointer to one `flock`, which outlives the call.
        match unsafe { libc::fcntl(self.file.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(lock),
        }
    }
}
