//! Reading the tails of active segments out of the journal, and wiping what it no longer needs.
//!
//! Readers copy the journal and never map it, since its bytes are overwritten once it has been
//! emptied.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Topic;
use super::open_segments::OpenSegments;
use crate::local::format::journal::{Journal, Mark, Tail};
use crate::offset::Position;
use crate::suggestion::Suggestion;
use crate::{Error, PartitionId, Result};

/// What a process has read of a topic's journal, so that a follower reads only new entries.
#[derive(Debug, Default)]
pub struct JournalCache(Mutex<Cached>);

#[derive(Debug, Default)]
struct Cached {
    /// The journal has been read up to this end.
    journal: Journal,
    /// For each partition, its newest bytes and the position of the first.
    runs: BTreeMap<PartitionId, (Position, Vec<u8>)>,
    /// The generations before this one are known to have been written out to the segments.
    written_out: u64,
}

impl JournalCache {
    fn get(&self) -> MutexGuard<'_, Cached> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Frees the bytes, and remembers how far they went.
    pub fn release(&self) {
        self.get().runs.clear();
    }
}

impl Cached {
    /// Reads the entries from `mark` to the end of `journal`. Returns whether they are sound.
    fn read(&mut self, topic: &Topic, journal: Journal, mark: Mark) -> Result<bool> {
        let bytes = topic.head.file().read_range(journal.bytes_from(mark))?;
        let Some(entries) = journal.entries(mark, &bytes) else { return Ok(false) };
        if mark == Mark::default() {
            self.runs.clear();
        }
        for entry in entries {
            let run = self.runs.entry(entry.partition).or_insert((entry.position, Vec::new()));
            run.1.extend_from_slice(entry.batch);
        }
        self.journal = journal;
        Ok(true)
    }

    /// Brings the cache up to `journal`, if that only takes reading on.
    fn catch_up(&mut self, topic: &Topic, journal: Journal) -> Result<bool> {
        let known = self.journal;
        let is_later =
            known.generation == journal.generation && known.end.length < journal.end.length;
        Ok(known == journal || (is_later && self.read(topic, journal, known.end)?))
    }

    /// As many of these bytes as the partition's run has, unless it lacks the first.
    fn get(&self, partition: PartitionId, range: &Range<u64>) -> Option<Vec<u8>> {
        let (start, run) = self.runs.get(&partition)?;
        let bytes = run.get(range.start.checked_sub(start.0)? as usize..)?;
        Some(bytes[..bytes.len().min((range.end - range.start) as usize)].to_vec())
    }
}

impl Topic {
    /// These bytes of a segment's tail, or as many as it has. Returns `None` if the journal has been
    /// written out since the tail's head was read, so that the segment's file has them.
    pub fn read_tail(
        &self,
        partition: PartitionId,
        Tail { journal, .. }: Tail,
        range: Range<u64>,
    ) -> Result<Option<Vec<u8>>> {
        let mut cached = self.journal.get();
        if journal.generation < cached.written_out {
            return Ok(None);
        }
        if cached.catch_up(self, journal)?
            && let Some(bytes) = cached.get(partition, &range)
        {
            return Ok(Some(bytes));
        }
        if cached.read(self, journal, Mark::default())? {
            return Ok(Some(cached.get(partition, &range).unwrap_or_default()));
        }
        cached.written_out = self.newest_head()?.journal.generation;
        if journal.generation < cached.written_out { Ok(None) } else { Err(self.journal_damage()) }
    }

    /// Fails if the journal is damaged. The check needs no lock.
    pub fn check_journal(&self) -> Result<()> {
        let journal = self.newest_head()?.journal;
        let bytes = self.head.file().read_range(journal.bytes_from(Mark::default()))?;
        let is_sound = journal.entries(Mark::default(), &bytes).is_some()
            || self.newest_head()?.journal.generation > journal.generation;
        if is_sound { Ok(()) } else { Err(self.journal_damage()) }
    }

    pub(super) fn journal_damage(&self) -> Error {
        let how = "its journal of the newest records fails its checksums";
        let error = Error::damaged(self.head.file().path(), how).in_topic(&self.name);
        error.with_suggestion(Suggestion::RestoreOrRepair)
    }

    /// Writes the journal out to the segments, and durably overwrites it with zeros.
    pub fn wipe_journal(&self) -> Result<()> {
        let lock = &self.lock()?;
        let journal = self.change_head_under(lock, |head| {
            OpenSegments::new(self).sync(head, lock)?;
            Ok(head.journal)
        })?;
        if !journal.exists() {
            return Ok(());
        }
        let register = self.writable_head()?;
        let mut bytes = register.file().read_at(journal.start.into(), journal.free())?;
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        bytes.fill(0);
        register.file().write_at(journal.start.into(), &bytes[..used])?;
        // The sync also covers the zeros of a wipe that was killed.
        register.file().sync()
    }

    /// Removes the entries of a producer that made the journal, and died before a head named it.
    pub fn cut_off_unnamed_journal(&self) -> Result<()> {
        let (lock, register) = (self.lock()?, self.writable_head()?);
        register.edit(&lock)?.cut_off_unnamed_journal(&register)
    }
}
