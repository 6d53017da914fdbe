//! How far a group has come in one partition.
//!
//! A commit has two layers. The first is the set of offsets that are done, whatever their records' keys.
//! The second exists only while keys are parked, and says which further records are done. Code that
//! knows nothing of parking sees the first layer alone, and so never takes a parked record for done.

mod offset_set;
mod parking;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub(crate) use self::offset_set::OffsetSet;
pub(crate) use self::parking::Parking;
pub use self::parking::{KeyHash, ParkedKey};
use crate::retry::{Retry, Streak};
use crate::suggestion::Suggestion;
use crate::{Error, ErrorKind, GroupName, Offset, Result, TopicPartition};

/// The offset below which all is done, and the later records that were finished out of turn.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Commit {
    done: OffsetSet,
    /// It has at least one key, and has passed all that is in `done`.
    parking: Option<Parking>,
    /// Only records that are not done have a retry state.
    retries: BTreeMap<Offset, Retry>,
    /// This partition's part of the streak of dead letters, which Kafka can store nowhere else. A folder
    /// keeps one streak for the whole topic, and leaves this empty.
    pub(crate) streak: Streak,
}

impl Commit {
    /// A commit in which the offsets below `next` are done.
    pub fn at(next: Offset) -> Self {
        Self::of(OffsetSet::below(next))
    }

    pub(crate) fn of(done: OffsetSet) -> Self {
        Self { done, ..Self::default() }
    }

    /// The first offset that is not done.
    pub fn next(&self) -> Offset {
        self.done.next()
    }

    /// The offsets that are done whatever keys their records have.
    pub(crate) fn done(&self) -> &OffsetSet {
        &self.done
    }

    /// The offsets that are done or parked.
    pub(crate) fn passed(&self) -> &OffsetSet {
        self.parking.as_ref().map_or(&self.done, |parking| &parking.passed)
    }

    /// The offset after the last that is done or parked.
    pub fn reach(&self) -> Offset {
        self.passed().reach()
    }

    /// Whether the record with this offset and key is done.
    pub fn is_done<'a>(&self, offset: Offset, key: impl FnOnce() -> Option<&'a [u8]>) -> bool {
        self.passed().contains(offset)
            && (self.parking.is_none()
                || !key().is_some_and(|key| self.is_parked(offset, KeyHash::of(key))))
    }

    /// How many offsets below `end` are not done. While keys are parked, it is at most this many.
    pub fn waiting(&self, end: Offset) -> u64 {
        let missing = self.done.missing(end);
        self.parking.as_ref().map_or(missing, |parking| parking.waiting(end).min(missing))
    }

    /// Marks everything below `end` as done.
    pub(crate) fn advance(&mut self, end: Offset) {
        self.mark_done(Offset(0)..end);
    }

    /// Marks these offsets as done, and forgets their retry states.
    pub(crate) fn mark_done(&mut self, offsets: Range<Offset>) {
        self.done.insert(offsets);
        self.normalize();
    }

    /// Marks as done all that is done in `other`. One of the two commits must have grown out of the
    /// other, or else some of the earlier one's parked records may come again.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.done.merge(&other.done);
        let mut other = Self { parking: other.parking.clone(), ..Self::of(self.done.clone()) };
        // Keys that were all unparked since are gone after this, so their revisions are not compared
        // with those of keys that were parked later.
        other.normalize();
        self.done = other.done;
        self.normalize();
        let revision = |parking: &Option<Parking>| parking.as_ref().map(|it| it.revision);
        if revision(&other.parking) > revision(&self.parking) {
            self.parking = other.parking;
            self.normalize();
        }
    }

    /// Restores what the fields promise, after a change.
    fn normalize(&mut self) {
        if let Some(parking) = &mut self.parking {
            parking.follow(&self.done);
            self.done.insert(Offset(0)..parking.next());
        }
        // A key's count may be too high, and then only this shows that nothing is left of it.
        let is_over =
            |parking: &mut Parking| parking.keys.is_empty() || parking.passed == self.done;
        if let Some(parking) = self.parking.take_if(is_over) {
            self.done = parking.passed;
        }
        self.retries.retain(|&offset, _| !self.done.contains(offset));
    }

    /// Fails if the commit is ahead of its partition's `end`, which no crash can bring about.
    pub(crate) fn check(&self, group: &GroupName, id: &TopicPartition, end: Offset) -> Result<()> {
        let (TopicPartition { topic, partition }, reach) = (id, self.reach());
        if reach <= end {
            return Ok(());
        }
        let message = format!(
            "group '{group}' has committed offset {reach} of topic '{topic}' partition {partition}, \
             which ends at {end}: records are lost, or the topic was restored without the group"
        );
        let error = Error::new(ErrorKind::Damaged, message).with_suggestion(Suggestion::ResetGroup);
        Err(error.in_group(group).in_partition(topic, *partition).at_offset(reach))
    }
}

/// Retry states.
impl Commit {
    /// The retry states, each under the offset of its record.
    pub fn retries(&self) -> &BTreeMap<Offset, Retry> {
        &self.retries
    }

    /// Sets or clears the retry state of a record that is not done. Says whether that is a change.
    pub fn set_retry(&mut self, offset: Offset, retry: Option<Retry>) -> bool {
        match retry {
            Some(_) if self.done.contains(offset) => false,
            Some(retry) => self.retries.insert(offset, retry) != Some(retry),
            None => self.retries.remove(&offset).is_some(),
        }
    }

    pub(crate) fn clear_retries(&mut self) {
        self.retries.clear();
    }

    /// Takes these retry states in place of its own.
    pub(crate) fn replace_retries(&mut self, retries: BTreeMap<Offset, Retry>) {
        self.retries = retries;
        self.normalize();
    }

    /// A copy without the retry states and the streak.
    pub(crate) fn without_failures(&self) -> Self {
        Self { parking: self.parking.clone(), ..Self::of(self.done.clone()) }
    }
}

/// Parked keys.
impl Commit {
    pub(crate) fn parking(&self) -> Option<&Parking> {
        self.parking.as_ref()
    }

    /// Adds the parking that was stored beside the commit.
    pub(crate) fn set_parking(&mut self, parking: Parking) {
        self.parking = Some(parking);
        self.normalize();
    }

    /// The keys that are parked.
    pub fn parked_keys(&self) -> impl Iterator<Item = (KeyHash, ParkedKey)> {
        let keys = self.parking.iter().flat_map(|parking| &parking.keys);
        keys.map(|(&key, &parked)| (key, parked))
    }

    /// Whether the record with this offset and key has been passed over, and waits.
    pub fn is_parked(&self, offset: Offset, key: KeyHash) -> bool {
        self.parking.as_ref().is_some_and(|parking| parking.holds(offset, key))
            && !self.done.contains(offset)
    }

    /// How many things are parked: keys, records that wait alone, and the partition as a whole.
    pub(crate) fn parked_count(&self) -> u64 {
        let others = self
            .retries
            .iter()
            .filter(|(at, retry)| retry.is_parked && !self.passed().contains(**at));
        (self.parked_keys().count() + others.count()) as u64
    }

    /// At most how many of the records below `end` wait because they, or others before them, are parked.
    pub(crate) fn parked_records(&self, end: Offset) -> u64 {
        let parked = || self.retries.values().filter(|retry| retry.is_parked);
        if parked().any(|retry| retry.parks_partition) {
            return self.waiting(end);
        }
        let of_keys = self.parked_keys().map(|(_, key)| key.records.saturating_sub(1));
        of_keys.fold(self.parked_count(), u64::saturating_add).min(self.waiting(end))
    }

    /// Passes over a record of this key, which parks the key if it is not parked yet. The record has the
    /// last of the `offsets`, and the others must be done or parked.
    pub fn park(&mut self, key: KeyHash, offsets: Range<Offset>) {
        let parking = self.parking.get_or_insert_with(|| Parking::new(&self.done));
        let is_new = !parking.keys.contains_key(&key);
        parking.add(key, offsets);
        parking.revision = parking.revision.saturating_add(1);
        // A later record of a parked key cannot move the first offset that is not done.
        if is_new {
            self.normalize();
        }
    }

    /// Marks the records with these offsets as done, except those that are parked.
    pub(crate) fn mark_passed(&mut self, offsets: Range<Offset>) {
        match self.parking {
            Some(_) => self.change_parking(|parking| parking.passed.insert(offsets)),
            None => self.mark_done(offsets),
        }
    }

    /// Replaces what waits of a parked key, once some of its records are done. With no records left, the
    /// key is no longer parked.
    pub fn update_parked_key(&mut self, key: KeyHash, change: impl FnOnce(&mut ParkedKey)) {
        self.change_parking(|parking| {
            if let Some(parked) = parking.keys.get_mut(&key) {
                change(parked);
            }
        });
    }

    fn change_parking(&mut self, change: impl FnOnce(&mut Parking)) {
        if let Some(parking) = &mut self.parking {
            change(parking);
            parking.revision = parking.revision.saturating_add(1);
            // Of the records that were passed, only the first of each parked key is tried again.
            let firsts = parking.keys.values().filter(|parked| parked.starts_at_record);
            let firsts: BTreeSet<_> = firsts.map(|parked| parked.first).collect();
            self.retries.retain(|at, _| !parking.passed.contains(*at) || firsts.contains(at));
            self.normalize();
        }
    }
}

/// What a member does about the records of parked keys.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ParkedRecords {
    /// It gets them in their turn, like any others that are not done.
    #[default]
    Read,
    /// It does not get them, and its commits leave them parked. It fetches them by other means.
    Leave,
}

impl ParkedRecords {
    /// The records that the member's reader leaves out, in a partition that has this commit.
    pub(crate) fn left_out(self, commit: &Commit) -> Commit {
        match self {
            Self::Read => commit.without_failures(),
            Self::Leave => Commit::of(commit.passed().clone()),
        }
    }

    /// Notes in a commit that the member has finished with these offsets.
    pub fn mark(self, commit: &mut Commit, offsets: Range<Offset>) {
        match self {
            Self::Read => commit.mark_done(offsets),
            Self::Leave => commit.mark_passed(offsets),
        }
    }
}
