//! A little disk space that is kept back, so that a full disk can still be drained and trimmed.
//! Producers never get it.

use super::Root;
use super::sys::Open;
use crate::{ErrorKind, Result};

const BALLAST: &str = "ballast";
const SIZE: u64 = 512 << 10;
/// Enough for a new group.
const STEP: u64 = 64 << 10;

impl Root {
    /// Does `work`, and does it again with more of the ballast spent for as long as the disk is full.
    pub fn even_if_full<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match work() {
                Err(error)
                    if error.kind() == ErrorKind::DiskFull && self.spend().unwrap_or(false) => {}
                result => return result,
            }
        }
    }

    fn spend(&self) -> Result<bool> {
        let Some(file) = self.dir().find_file(BALLAST, Open::Write)? else { return Ok(false) };
        let size = file.size()?;
        // It takes no sync: ext4 commits its journal to get at freed blocks before it gives up.
        file.truncate(size.saturating_sub(STEP)).map(|()| size > 0)
    }

    /// Makes up the ballast, if there is room. A store works without it.
    pub fn take_on_ballast(&self) {
        let dir = self.dir();
        if let Ok(None) = dir.find_file(BALLAST, Open::Write) {
            let _ = dir.publish(BALLAST, |draft| dir.create(draft).map(drop));
        }
        if let Ok(file) = dir.file(BALLAST, Open::Write)
            && file.size().is_ok_and(|size| size < SIZE)
        {
            let _ = file.allocate(SIZE);
        }
    }
}
