//! Numbered seats in one file, as byte-range locks of an open file description (`F_OFD_SETLK`).
//!
//! One descriptor holds any number of seats, and children that inherit it hold them too. Seat `n`
//! starts at byte `n << 53`, and the length of the lock says who sits there.

use std::io;
use std::os::fd::AsRawFd;

use super::File;
use super::process::{self, Process};
use crate::Result;

const SEAT_BITS: u32 = 53;
/// Less than a whole seat, or the kernel would merge neighbours.
const MAX_HOLDER: u64 = (1 << SEAT_BITS) - 1;

impl File {
    /// Takes a free seat for `holder`, a number above 0. Returns false if it is taken.
    pub fn take_seat(&self, seat: u32, holder: u64) -> Result<bool> {
        match self.range_lock(libc::F_OFD_SETLK, libc::F_WRLCK, seat, holder) {
            Ok(_) => Ok(true),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(false),
            Err(cause) => Err(self.failed("lock")(cause)),
        }
    }

    /// Frees a seat, whichever other processes share this descriptor.
    pub fn leave_seat(&self, seat: u32) -> Result<()> {
        let left = self.range_lock(libc::F_OFD_SETLK, libc::F_UNLCK, seat, MAX_HOLDER);
        left.map(drop).map_err(self.failed("unlock"))
    }

    /// Who has a seat, other than through this descriptor. Asking disturbs nobody.
    pub fn seat_holder(&self, seat: u32) -> Result<Option<u64>> {
        let lock = self.range_lock(libc::F_OFD_GETLK, libc::F_WRLCK, seat, 1);
        let lock = lock.map_err(self.failed("examine"))?;
        Ok((i32::from(lock.l_type) != libc::F_UNLCK).then_some(lock.l_len as u64))
    }

    /// A process that holds a seat, if it can be seen.
    pub fn sitter(&self, seat: u32) -> Option<Process> {
        process::range_holder(&self.metadata().ok()?, i64::from(seat) << SEAT_BITS)
    }

    #[allow(unsafe_code)]
    fn range_lock(
        &self,
        command: i32,
        kind: i32,
        seat: u32,
        length: u64,
    ) -> io::Result<libc::flock> {
        let mut lock = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: i64::from(seat) << SEAT_BITS,
            l_len: length.clamp(1, MAX_HOLDER) as i64,
            l_pid: 0,
        };
        // SAFETY: these commands take a pointer to one `flock`, which outlives the call.
        match unsafe { libc::fcntl(self.file.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(lock),
        }
    }
}
