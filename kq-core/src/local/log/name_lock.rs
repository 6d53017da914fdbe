//! The locks in `names.lock`, which keep a name's checkpoint from changing while a run goes by it.
//!
//! One run may store a whole folder of files, and the kernel takes time for each lock that is held.
//! So a name that is an absolute path is guarded by its folder's lock too. A run of one name shares
//! that lock, and a run of many takes it alone.

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::Topic;
use crate::local::format::names::Name;
use crate::local::sys::process::Process;
use crate::local::sys::{File, LockRange};
use crate::suggestion::Suggestion;
use crate::{Error, ErrorKind, Result};

const FOLDER_SEED: u64 = 2;

/// Holds any number of locks, until it is dropped.
pub struct NameLocks {
    file: File,
    held: Vec<Name>,
}

impl NameLocks {
    pub fn open(topic: &Topic) -> Result<Self> {
        Ok(Self { file: topic.names_lock()?, held: Vec::new() })
    }

    /// The name of the lock for the folder that a path is in, if the path is absolute.
    pub fn folder_of(path: &[u8]) -> Option<Name> {
        let end = path.iter().rposition(|&byte| byte == b'/').filter(|_| path[0] == b'/')?;
        Some(xxh3_128_with_seed(&path[..end], FOLDER_SEED))
    }

    pub fn holds(&self, name: Name) -> bool {
        self.held.contains(&name)
    }

    pub fn count(&self) -> usize {
        self.held.len()
    }

    /// Takes the lock alone, or fails with an error that names its holder and `what` it guards.
    pub fn take(&mut self, topic: &Topic, name: Name, what: &str) -> Result<()> {
        let is_taken = self.file.try_lock_range(range(name), std::process::id().into())?;
        self.note(is_taken, topic, name, what)
    }

    /// Like `take`, but others may share the lock.
    pub fn share(&mut self, topic: &Topic, name: Name, what: &str) -> Result<()> {
        let is_taken = self.file.try_share_range(range(name), std::process::id().into())?;
        self.note(is_taken, topic, name, what)
    }

    fn note(&mut self, is_taken: bool, topic: &Topic, name: Name, what: &str) -> Result<()> {
        if is_taken {
            self.held.push(name);
            return Ok(());
        }
        let holder = self.file.range_holder(range(name))?.and_then(|pid| Process::find(pid as u32));
        let what = format!("is storing '{what}' in topic '{}'", topic.name);
        Err(match holder {
            Some(holder) if holder.is_stopped => {
                Error::new(ErrorKind::Busy, format!("{holder} {what}, and is stopped"))
                    .with_suggestion(Suggestion::ContinueProcess(holder.pid))
            }
            Some(holder) => Error::new(ErrorKind::InUse, format!("{holder} {what}")),
            None => Error::new(ErrorKind::InUse, format!("another process {what}")),
        })
    }

    pub fn release(&mut self) {
        for name in self.held.drain(..) {
            // If this fails, the lock goes when the file is closed.
            let _ = self.file.unlock_range(range(name));
        }
    }
}

impl Drop for NameLocks {
    fn drop(&mut self) {
        // Closing would not be enough while a child between fork and exec shares the descriptor.
        self.release();
    }
}

fn range(name: Name) -> LockRange {
    LockRange::hashed(name as u64)
}
