//! One topic of a consumer: its reader, kept in step with the partitions that it should read.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::commit::Commit;
use crate::local::Root;
use crate::local::format::head::Extent;
use crate::local::group::{Group, Member, Share, peek};
use crate::local::log::{Fill, HeadView, Passed, Reader, Role, Topic};
use crate::local::sys::Lock;
use crate::{
    ConsumerOptions, Missed, Offset, PartitionId, Result, Start, TopicName, TopicPartition,
};

pub struct Feed {
    pub reader: Reader,
    pub share: Option<Share>,
    /// For a consumer without a group that reads every partition, how many partitions it has seen.
    partitions_seen: Option<usize>,
    /// Where the partitions ended when the limit was set.
    ends: Vec<Offset>,
    /// Whether the reader has passed offsets without records since the last check for compaction.
    has_passed_a_gap: bool,
    /// Set for a piped run: the last gap that it has passed in each partition. The run's one commit
    /// covers the earlier gaps, which would otherwise pile up in the register.
    last_gaps: Option<BTreeMap<PartitionId, Range<Offset>>>,
    /// Whether the limit stays where it was at the start, whoever joins.
    has_fixed_end: bool,
}

impl Feed {
    pub fn open(
        root: &Root,
        topic: Topic,
        options: &ConsumerOptions,
        start: Start,
    ) -> Result<Self> {
        // The commits are read before the head, so that they are never ahead of it.
        let peeked = match &options.peeked {
            Some(group) => peek(root, group, &topic)?.map(|offsets| (group, offsets)),
            None => None,
        };
        let role = if options.group.is_some() { Role::Member } else { Role::Ungrouped };
        let view = HeadView::current(&topic, role)?;
        let mut reader = Reader::new(topic, view);
        reader.period = options.period;
        reader.topics = options.topics.len();
        reader.filter = options.filter.clone();
        let count = reader.partitions();
        let partitions_seen =
            (role == Role::Ungrouped && options.partitions.is_empty()).then_some(count);
        for partition in
            PartitionId::all(partitions_seen.unwrap_or(0)).chain(options.partitions.clone())
        {
            partition.check_in(&reader.topic.name, count)?;
            let extent = reader.view.head.partitions[partition.index()];
            let mut commit = None;
            if let Some((group, offsets)) = &peeked {
                let place = TopicPartition::new(&reader.topic.name, partition);
                commit.insert(offsets.commit(partition)).check(group, &place, extent.end)?;
            }
            reader.add(partition, start.done_in(extent.start..extent.end, commit));
        }
        let ends = reader.view.head.partitions.iter().map(|extent| extent.end).collect();
        let last_gaps = options.piped_run.map(|_| BTreeMap::new());
        let has_fixed_end = options.piped_run.is_some() && !options.follow;
        Ok(Self {
            reader,
            share: None,
            partitions_seen,
            ends,
            has_passed_a_gap: false,
            last_gaps,
            has_fixed_end,
        })
    }

    pub fn join(
        &mut self,
        group: &Group,
        lock: &Lock,
        start: Start,
        options: &ConsumerOptions,
    ) -> Result<()> {
        let Reader { topic, view, .. } = &self.reader;
        let start = |extent: &Extent| first_offset(start, extent);
        let share = Share::open(group, lock, topic, &view.head, start, options);
        // Deleting a topic also removes the group's folder for it, so a failure is reported as a
        // deleted topic if that is its cause.
        self.share = Some(share.or_else(|error| topic.check_present().and(Err(error)))?);
        Ok(())
    }

    pub fn name(&self) -> &TopicName {
        &self.reader.topic.name
    }

    /// Checks that the topic and its head file still exist, and reads the head again.
    pub fn refresh(&mut self) -> Result<()> {
        // The head file is checked first and reported last. If it went with its topic, the deleted
        // topic is the more useful error.
        let is_named = self.reader.topic.head.file().check_named();
        self.reader.topic.check_present().and(is_named)?;
        self.reader.view.refresh(&self.reader.topic)
    }

    /// Has the reader look for records that were appended by the time `latest`. Offsets that the reader
    /// has skipped count as done, and `report_missed` is told of any records that were missed there.
    pub fn fill(&mut self, latest: i64, mut report_missed: impl FnMut(Missed)) -> Result<Fill> {
        let filled = self.reader.fill(latest);
        for Passed { partition, offsets, missed } in self.reader.passed.drain(..) {
            if let Some(gaps) = &mut self.last_gaps {
                let adjoining = gaps.get(&partition).filter(|gap| gap.end == offsets.start);
                let start = adjoining.map_or(offsets.start, |gap| gap.start);
                gaps.insert(partition, start..offsets.end);
            } else if let Some(share) = &mut self.share {
                share.mark_done(partition, offsets.clone());
            }
            self.has_passed_a_gap = true;
            if missed > 0 {
                let topic = self.reader.topic.name.clone();
                report_missed(Missed { topic, partition, records: missed, next: offsets.end });
            }
        }
        filled
    }

    /// Marks as done the gaps that a piped run has held back until its end.
    pub fn finish_last_gaps(&mut self) {
        if let (Some(share), Some(gaps)) = (&mut self.share, &mut self.last_gaps) {
            for (partition, offsets) in std::mem::take(gaps) {
                share.mark_done(partition, offsets);
            }
        }
    }

    /// Raises the limit of a consumer without a group if compaction may have removed a key's value
    /// in favour of one beyond that limit. The consumer would otherwise end with no value for that
    /// key. Returns whether the limit was raised.
    pub fn outrun_compaction(&mut self) -> Result<bool> {
        if self.share.is_some() || !std::mem::take(&mut self.has_passed_a_gap) {
            return Ok(false);
        }
        self.reader.view.refresh(&self.reader.topic)?;
        let now = &self.reader.view.head.partitions;
        if !now.iter().zip(&self.ends).any(|(extent, &end)| extent.base > end)
            || !self.reader.topic.current_settings()?.compact
        {
            return Ok(false);
        }
        self.ends = now.iter().map(|extent| extent.end).collect();
        Ok(self.reader.raise_limit(self.reader.view.head.sequence))
    }

    /// Raises the limit to the newest head, and returns whether the limit moved.
    pub fn follow(&mut self) -> Result<bool> {
        self.reader.view.refresh(&self.reader.topic)?;
        if let Some(seen) = &mut self.partitions_seen {
            let count = self.reader.partitions();
            for partition in PartitionId::all(count).skip(std::mem::replace(seen, count)) {
                self.reader.add(partition, Commit::default());
            }
        }
        Ok(self.reader.raise_limit(self.reader.view.head.sequence))
    }

    /// Raises the limit to where the topic ended when the group's newest member joined, unless the
    /// end is fixed.
    pub fn aim_at_target(&mut self) -> Result<()> {
        if let Some(share) = &self.share {
            let target = share.target()?;
            self.reader.view.refresh(&self.reader.topic)?;
            if !self.has_fixed_end {
                self.reader.raise_limit(target);
            }
        }
        Ok(())
    }

    /// The assigned partitions of this topic that the member is not reading.
    pub fn lacking(&self, assignment: &[TopicPartition]) -> impl Iterator<Item = PartitionId> {
        let here = assignment.iter().filter(|assigned| assigned.topic == *self.name());
        let is_kept = |partition| self.share.as_ref().is_some_and(|share| share.keeps(partition));
        here.map(|assigned| assigned.partition).filter(move |&partition| !is_kept(partition))
    }

    pub fn is_held_elsewhere(&self, partition: PartitionId) -> Result<bool> {
        let Some(share) = &self.share else { return Ok(false) };
        Ok(share.holder(partition)?.is_some())
    }

    /// Whether another thread of the member's piped run has the partition, and so will keep it.
    pub fn is_held_within_run(&self, partition: PartitionId, member: &Member) -> Result<bool> {
        let Some(share) = &self.share else { return Ok(false) };
        Ok(share.holder(partition)?.is_some_and(|holder| member.is_in_one_run_with(holder)))
    }

    /// Stops reading the partitions that a sorted assignment lacks, and returns them.
    pub fn revoke_all_but(&mut self, assignment: &[TopicPartition]) -> Vec<TopicPartition> {
        let Some(share) = &mut self.share else { return Vec::new() };
        let kept = share.owned().filter(|(_, revoked_at)| revoked_at.is_none());
        let kept =
            kept.map(|(partition, _)| TopicPartition::new(&self.reader.topic.name, partition));
        let lost: Vec<_> = kept.filter(|kept| assignment.binary_search(kept).is_err()).collect();
        for &TopicPartition { partition, .. } in &lost {
            share.revoke(partition, self.reader.handed(partition).unwrap_or_default());
            self.reader.remove(partition);
        }
        lost
    }

    /// Starts to read the assigned partitions that their previous owners have released, and returns
    /// them.
    pub fn acquire(
        &mut self,
        assignment: &[TopicPartition],
        member: &Member,
    ) -> Result<Vec<TopicPartition>> {
        let mut wanted: Vec<_> = self.lacking(assignment).collect();
        let Some(share) = &mut self.share else { return Ok(Vec::new()) };
        wanted.retain(|&partition| !share.owns(partition));
        let taken = share.acquire(&wanted, member)?;
        if !taken.is_empty() {
            // This also reads the head again, so that it is no older than the commits checked
            // below.
            self.aim_at_target()?;
        }
        let mut acquired = Vec::new();
        for (partition, commit) in taken {
            let extent = &self.reader.view.head.partitions[partition.index()];
            let place = TopicPartition::new(self.name(), partition);
            commit.check(&member.group.name, &place, extent.end)?;
            self.read_from_commit(partition);
            acquired.push(place);
        }
        Ok(acquired)
    }

    /// Starts to read a partition that the member keeps.
    pub fn read_from_commit(&mut self, partition: PartitionId) {
        let share = self.share.as_ref().filter(|share| share.keeps(partition));
        if let Some(left_out) = share.and_then(|share| share.left_out(partition)) {
            self.reader.add(partition, left_out);
        }
    }

    /// Whether this member owns the partition and has handed out its records below `end`. It is
    /// always true without a group.
    pub fn may_commit(&self, partition: PartitionId, end: Offset) -> bool {
        let Some(share) = &self.share else { return true };
        let handed = share.revoked_at(partition).or_else(|| self.reader.handed(partition));
        handed.is_some_and(|handed| end <= handed)
    }

    /// Notes that every record handed out is done.
    pub fn mark_all_done(&mut self) {
        let Some(share) = &mut self.share else { return };
        for (partition, revoked_at) in share.owned().collect::<Vec<_>>() {
            let handed = revoked_at.or_else(|| self.reader.handed(partition));
            share.mark_done(partition, Offset(0)..handed.unwrap_or_default());
        }
    }
}

fn first_offset(start: Start, extent: &Extent) -> Offset {
    start.offset_in(extent.start..extent.end)
}
