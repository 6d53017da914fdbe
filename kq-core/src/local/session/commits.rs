//! A member's commits. They are written unsynced at once, synced within a second, and stored with
//! the member's results if it has any.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::Session;
use super::feed::Feed;
use crate::commit::Commit;
use crate::local::group::Share;
use crate::retry::{Retry, Streak};
use crate::step::{NO_OUTPUT, NOT_COMMITTED, not_polled};
use crate::{Error, NewRecord, Offset, PartitionId, Result, TopicName};

pub const SYNC_INTERVAL: Duration = Duration::from_secs(1);

impl Session {
    /// Commits these offsets of owned partitions.
    pub fn commit<'a>(
        &mut self,
        done: impl Iterator<Item = (&'a TopicName, PartitionId, Range<Offset>)>,
    ) -> Result<()> {
        // Every range is checked before any is marked done, since results may be stored with the
        // commits.
        let mut checked = Vec::new();
        for (topic, partition, offsets) in done {
            let is_ours =
                |feed: &Feed| feed.name() == topic && feed.may_commit(partition, offsets.end);
            let index =
                self.feeds.iter().position(is_ours).ok_or_else(|| not_polled(topic, partition))?;
            checked.push((index, partition, offsets));
        }
        for (index, partition, offsets) in checked {
            if let Some(share) = &mut self.feeds[index].share {
                share.mark_done(partition, offsets);
            }
        }
        self.store_commits()
    }

    pub fn commit_all(&mut self) -> Result<()> {
        for feed in &mut self.feeds {
            feed.mark_all_done();
        }
        self.store_commits()
    }

    /// Fails if a segment was truncated under the records last handed out, which may then have read
    /// as zeros and must not be committed.
    fn check_uncut(&self) -> Result<()> {
        self.feeds.iter().try_for_each(|feed| feed.reader.check_uncut())
    }

    fn store_commits(&mut self) -> Result<()> {
        self.check_uncut()?;
        if let Some(member) = &mut self.member {
            self.output.store(member, &mut self.feeds)?;
        }
        self.write_commits(false)
    }

    pub fn emit(&mut self, record: &NewRecord<'_>) -> Result<()> {
        let share = self.feeds.first_mut().and_then(|feed| feed.share.as_mut());
        match (&self.member, &self.options.output, share) {
            (Some(member), _, Some(share)) if self.options.output_store.is_some() => {
                self.output.check()?;
                share.forward(member, record)
            }
            (Some(member), Some(topic), Some(_)) => self.output.emit(member, topic, record),
            _ => Err(Error::invalid(NO_OUTPUT)),
        }
    }

    /// Fails if emitted records are not yet committed. They must be stored with a commit, which the
    /// member can only make while it owns their input partitions.
    pub(super) fn check_nothing_is_held(&self) -> Result<()> {
        self.output.check()?;
        let mut shares = self.feeds.iter().flat_map(|feed| &feed.share);
        if self.output.is_holding() || shares.any(Share::is_forwarding) {
            return Err(Error::invalid(NOT_COMMITTED));
        }
        Ok(())
    }

    pub(super) fn is_unsynced(&self) -> bool {
        self.feeds.iter().flat_map(|feed| &feed.share).any(|share| share.is_unsynced)
    }

    /// Writes the commits that have changed. They are synced if `must_sync` is set, or if
    /// [`SYNC_INTERVAL`] has passed since the last sync.
    pub(super) fn write_commits(&mut self, must_sync: bool) -> Result<()> {
        self.check_uncut()?;
        let Some(member) = &self.member else { return Ok(()) };
        self.output.check()?;
        let must_sync = must_sync || self.last_sync.elapsed() >= SYNC_INTERVAL;
        for share in self.feeds.iter_mut().flat_map(|feed| &mut feed.share) {
            if share.needs_write()? || (must_sync && share.is_unsynced) {
                member
                    .root
                    .even_if_full(|| share.write(&member.group.folder.lock()?, must_sync))?;
            }
        }
        if must_sync {
            self.last_sync = Instant::now();
        }
        Ok(())
    }
}

/// These methods are documented at their callers in `contract.rs`.
impl Session {
    pub fn commit_of(&self, topic: &TopicName, partition: PartitionId) -> Option<&Commit> {
        self.feeds.iter().find(|feed| feed.name() == topic)?.share.as_ref()?.commit(partition)
    }

    pub fn commit_mut(&mut self, topic: &TopicName, partition: PartitionId) -> Option<&mut Commit> {
        self.feed_mut(topic)?.share.as_mut()?.commit_mut(partition)
    }

    pub fn set_retries<'a>(
        &mut self,
        retries: impl Iterator<Item = (&'a TopicName, PartitionId, Offset, Option<Retry>)>,
    ) -> Result<()> {
        for (topic, partition, offset, retry) in retries {
            if let Some(share) = self.feed_mut(topic).and_then(|feed| feed.share.as_mut()) {
                share.set_retry(partition, offset, retry);
            }
        }
        self.write_commits(false)
    }

    pub fn clear_streak(&mut self) {
        for share in self.feeds.iter_mut().flat_map(|feed| &mut feed.share) {
            share.clear_streak();
        }
    }

    pub fn edit_streak<T>(
        &mut self,
        topic: &TopicName,
        partition: PartitionId,
        edit: impl FnOnce(Streak, &mut Streak) -> T,
    ) -> Result<T> {
        // An earlier success may have asked to clear the streak. That is written first, so that it
        // cannot clear what is counted now.
        self.write_commits(false)?;
        let member = self.member.as_ref().ok_or_else(|| not_polled(topic, partition))?;
        let lock = member.group.folder.lock()?;
        let shares = self.feeds.iter().flat_map(|feed| &feed.share);
        let streaks = shares.map(|share| share.streak()).collect::<Result<Vec<_>>>()?;
        let feed = self.feeds.iter_mut().find(|feed| feed.name() == topic);
        let share = feed.and_then(|feed| feed.share.as_mut());
        let share = share.ok_or_else(|| not_polled(topic, partition))?;

        let before = share.streak()?;
        let mut streak = before;
        let result = edit(Streak::sum(streaks, crate::units::now()), &mut streak);
        if streak != before {
            member.root.even_if_full(|| share.write_streak(&lock, streak))?;
        }
        Ok(result)
    }
}
