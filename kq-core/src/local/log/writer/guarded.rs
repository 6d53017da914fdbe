//! An atomic writer whose appends are refused if their checkpoints have moved.
//!
//! Whoever changes such a checkpoint holds a name's lock from before it compares until its append is
//! synced, so the comparison and the append are one step.

use std::thread;
use std::time::Duration;

use super::Writer;
use crate::local::format::checkpoints::Checkpoint;
use crate::local::format::names::Name;
use crate::local::log::name_lock::NameLocks;
use crate::local::log::name_table::NameIndex;
use crate::{ErrorKind, NewRecord, Result};

/// How often a writer asks for a lock that another holds for the length of one append.
const LOCK_INTERVAL: Duration = Duration::from_millis(2);

/// A change to one checkpoint.
pub struct Swap {
    pub name: Name,
    /// The state that the checkpoint must have, or `None` if it must not exist.
    pub from: Option<Vec<u8>>,
    pub to: Vec<u8>,
}

pub struct GuardedWriter {
    writer: Writer,
    /// The name whose lock guards all of this writer's checkpoints.
    guard: Name,
    locks: NameLocks,
    index: NameIndex,
}

impl GuardedWriter {
    /// `writer` must be atomic.
    pub fn new(writer: Writer, guard: Name) -> Result<Self> {
        let locks = NameLocks::open(writer.topic())?;
        Ok(Self { writer, guard, locks, index: NameIndex::default() })
    }

    #[inline]
    pub fn append(&mut self, record: &NewRecord<'_>) -> Result<()> {
        self.writer.append(record)
    }

    pub fn is_holding(&self) -> bool {
        self.writer.is_holding()
    }

    /// The states of these checkpoints, from a head that no power cut can take back.
    pub fn read<T>(
        &mut self,
        names: impl IntoIterator<Item = Name>,
        decode: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Vec<Option<T>>> {
        self.index.forget_head();
        names.into_iter().map(|name| self.index.find(self.writer.topic(), name, &decode)).collect()
    }

    /// Stores the records that are held, if any, and makes the swaps in the same append. If a checkpoint
    /// has moved, it stores nothing and returns false.
    pub fn store(&mut self, swaps: Vec<Swap>) -> Result<bool> {
        self.writer.ledger.check()?;
        while let Err(error) = self.locks.take(self.writer.topic(), self.guard, "a group's results")
        {
            if error.kind() != ErrorKind::InUse {
                return Err(error);
            }
            thread::sleep(LOCK_INTERVAL);
        }
        let stored = self.store_under_lock(swaps);
        self.locks.release();
        stored
    }

    fn store_under_lock(&mut self, swaps: Vec<Swap>) -> Result<bool> {
        let found = self.read(swaps.iter().map(|swap| swap.name), |state| Some(state.to_vec()))?;
        if !found.iter().eq(swaps.iter().map(|swap| &swap.from)) {
            return Ok(false);
        }
        let checkpoints = swaps.into_iter().map(|swap| Checkpoint::Bookmark(swap.name, swap.to));
        // An atomic writer has no thread, so the append is over when this returns.
        self.writer.submit(checkpoints.collect(), true)?;
        Ok(true)
    }
}
