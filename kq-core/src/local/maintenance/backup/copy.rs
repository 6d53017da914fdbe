//! Bringing one topic of a backup up to date. Every batch is checked on its way, so damage is never
//! copied, and a segment that is there already is not read again.

use std::collections::VecDeque;
use std::ops::Range;

use super::removed::{self, Cause, Pending};
use super::snapshot::{Snapshot, TopicSnapshot};
use crate::local::Root;
use crate::local::format::batch::flag;
use crate::local::format::erasures::Erasures;
use crate::local::format::head::Head;
use crate::local::log::{Dates, SegmentId, Topic};
use crate::local::maintenance::Meter;
use crate::local::maintenance::erase::{self, Selector};
use crate::local::maintenance::new_segment::{NewSegment, Parked};
use crate::local::maintenance::ranges::Ranges;
use crate::local::maintenance::scan::Scan;
use crate::local::maintenance::{names, segment_list};
use crate::local::sys::Lock;
use crate::{Error, Offset, Result, TopicName, TopicSettings};

const IN_USE: &str = "is no backup, or has been written to since";

pub fn check_holds_only_copies(backup: &Root) -> Result<()> {
    for name in Topic::names(backup)? {
        if let Some(held) = Topic::find(backup, &name)?
            && !held.newest_head()?.is_copy
        {
            return Err(refusal(&held, IN_USE));
        }
    }
    Ok(())
}

/// Fails if updating `held`, a topic of the backup, would destroy records that are nowhere else.
pub fn check_is_a_copy(held: &Topic, root: &Root, snapshot: &Snapshot) -> Result<()> {
    let head = held.newest_head()?;
    match snapshot.topic(&held.name, held.id) {
        _ if !head.is_copy => Err(refusal(held, IN_USE)),
        Some(source) if source.head.sequence < head.sequence => {
            Err(refusal(held, "is ahead of the store"))
        }
        Some(source)
            if has_diverged((held, &head), (&Topic::open(root, &source.name)?, &source.head)) =>
        {
            Err(refusal(
                held,
                "has records that the store lacks, as after a restore from an older backup",
            ))
        }
        _ => Ok(()),
    }
}

/// Whether the backup and the source have different appends at one offset. Compaction and repair
/// change no batch's time or sequence number, though they may replace the batch with a hole.
fn has_diverged((held, head): (&Topic, &Head), (source, newer): (&Topic, &Head)) -> bool {
    head.each().filter(|(_, had)| had.end > had.start).any(|(partition, had)| {
        let has = newer.partitions.get(partition.index()).filter(|has| has.end >= had.end);
        let Some(has) = has else { return true };
        let last = |topic, extent| {
            let (_, header) = Dates::new(topic, partition, extent).batch(Offset(had.end.0 - 1))?;
            (header.count > 0).then_some((header.stripe, header.append_time))
        };
        last(held, had).zip(last(source, has)).is_some_and(|(old, new)| old != new)
    })
}

fn refusal(held: &Topic, why: &str) -> Error {
    let (name, path) = (&held.name, held.root.dir().path().display());
    Error::invalid(format!("topic '{name}' in {path} {why}; back up into another folder"))
        .with_path(held.dir.path())
        .in_topic(name)
}

/// Makes an empty copy of a topic that is new to the backup.
pub fn create(backup: &Root, source: &Topic) -> Result<()> {
    let head = Head { is_copy: true, ..Head::new(source.id, 1) };
    Topic::create_as(backup, &source.name, &head, &source.settings).map(drop)
}

/// A topic whose new bytes are written to the backup, but not yet installed. Only its locks stay
/// open.
pub struct Copy<'a> {
    backup: &'a Root,
    pub name: TopicName,
    pub head: Head,
    pub erasures: Erasures,
    settings: TopicSettings,
    new_segments: VecDeque<Parked>,
    /// The backup's segments that retention or a merge has removed from the source.
    stale: Vec<SegmentId>,
    /// For each partition, the offsets of the holes that repairs have made and the backup may lack.
    lost: Vec<Ranges>,
    /// The topic's locks in the backup are held, since someone may start to use the backup as a
    /// store.
    lock: Lock,
    maintenance: Lock,
}

impl<'a> Copy<'a> {
    pub fn prepare(
        root: &Root,
        source: &TopicSnapshot,
        backup: &'a Root,
        meter: Meter<'_>,
    ) -> Result<Self> {
        let (topic, target) =
            (Topic::open(root, &source.name)?, Topic::open(backup, &source.name)?);
        topic.check_head_is_current(&source.head)?;
        target.dir.restrict_folder_to(&topic.dir, backup.dir())?;
        let (maintenance, lock) = (target.maintenance_lock()?, target.lock()?);
        let (name, head, settings) =
            (source.name.clone(), source.head.clone(), topic.settings.clone());
        let mut copy = Self {
            backup,
            name,
            head,
            erasures: erase::list::read(&topic)?,
            settings,
            new_segments: VecDeque::new(),
            stale: Vec::new(),
            lost: Vec::new(),
            lock,
            maintenance,
        };
        copy.fill(&topic, &target, meter)?;
        Ok(copy)
    }

    /// Copies the batches and name tables that `target` lacks, without publishing them.
    fn fill(&mut self, source: &Topic, target: &Topic, meter: Meter<'_>) -> Result<()> {
        let before = target.synced_head(&self.lock)?;
        if !before.is_copy || before.id != self.head.id {
            return Err(refusal(target, IN_USE));
        }
        // `copied_to` is synced first, so that the bytes which this copy leaves past the
        // partitions' ends are never taken for the sign of a stale head.
        self.head.copied_to = before.copied_to.max(self.head.copied_to).max(self.head.sequence);
        target.change_head_under(&self.lock, |head| {
            head.copied_to = self.head.copied_to;
            Ok(())
        })?;
        names::copy_tables(source, target, &self.head.checkpoints.names.tables, &|| meter(0))?;
        for (partition, extent) in self.head.each() {
            NewSegment::sweep(target, partition)?;
            let had = before.partitions.get(partition.index()).copied().unwrap_or_default();
            let (held, mut dates) =
                (segment_list::list(target, partition, &had)?, Dates::new(target, partition, &had));
            let mut wanted = segment_list::list(source, partition, extent)?;
            wanted.retain(|segment| segment.end > extent.start);
            let mut lost =
                Ranges::from_iter(self.head.lost.get(&partition).into_iter().flatten().cloned());

            for segment in &wanted {
                let mut scan = Scan::open(source, segment)?;
                // Only compaction, repair and erasure change a batch. Where there has been none of
                // those, comparing the last batch is enough. A hole before the start is not counted.
                let may_differ =
                    source.settings.compact || extent.holes > 0 || !self.erasures.is_empty();
                let mut kept = None;
                if let Ok(index) = held.binary_search_by_key(&segment.id.base, |held| held.id.base)
                    && let old = held[index]
                    && (old.is_active || old.end == segment.end)
                    && let Some((position, header)) = dates.batch(Offset(old.end.0 - 1))
                    && target
                        .dir
                        .size_and_inode(&old.id.log())?
                        .is_some_and(|(size, _)| size >= position.0 + header.size())
                    && (!may_differ || scan.starts_like(&Scan::open(target, &old)?, position)?)
                    && scan.resume_after(position, &header)?
                {
                    meter(old.size)?;
                    kept = Some((position + header.size(), old));
                }
                let mut new_segment = match kept {
                    Some((_, old))
                        if !old.is_active || (old.end == segment.end && segment.is_active) =>
                    {
                        continue;
                    }
                    Some((length, _)) => NewSegment::extend(target, segment.id, length)?,
                    None => NewSegment::create(target, segment.id)?,
                };
                while let Some(batch) = scan.next_sound()? {
                    // A repair changes its segment, so every hole that is new passes here.
                    if batch.header.flags & flag::LOST != 0 {
                        lost.add(batch.header.offsets());
                    }
                    new_segment.batch(&batch.header, &[&batch.stored])?;
                    meter(batch.header.size())?;
                }
                self.new_segments.push_back(new_segment.park()?);
            }
            self.lost.push(lost);
            let is_wanted =
                |id: &SegmentId| wanted.binary_search_by_key(&id.base, |s| s.id.base).is_ok();
            self.stale
                .extend(SegmentId::all(target, partition)?.into_iter().filter(|id| !is_wanted(id)));
        }
        Ok(())
    }

    /// Keeps the backup's own records that a repair or a trim by hand has taken from the source, and
    /// that installing would destroy.
    pub fn keep_removed(&self, pending: &mut Pending, meter: Meter<'_>) -> Result<()> {
        let target = &Topic::open(self.backup, &self.name)?;
        let before = &target.synced_head(&self.lock)?;
        let (mut repaired, mut trimmed) = (Vec::new(), Vec::new());
        for ((had, has), lost) in
            before.partitions.iter().zip(&self.head.partitions).zip(&self.lost)
        {
            let held = |it: &Range<Offset>| it.start.max(had.start)..it.end.min(had.end);
            let mut by_hand = Ranges::from_iter([held(&(had.start..has.trimmed_to))]);
            by_hand.remove_all(lost);
            repaired.push(lost.as_slice().iter().map(held).collect());
            trimmed.push(by_hand);
        }
        removed::keep((target, before), repaired, Cause::Repair, pending, meter)?;
        removed::keep((target, before), trimmed, Cause::Trim, pending, meter)
    }

    pub fn show_progress(&self) {
        self.lock.show_progress();
        self.maintenance.show_progress();
    }

    /// Renames the new segments into the backup, publishes the head, and removes the stale
    /// segments.
    pub fn install(mut self) -> Result<()> {
        let target = &Topic::open(self.backup, &self.name)?;
        while let Some(new_segment) = self.new_segments.pop_front() {
            new_segment.resume(target).install()?;
        }
        // This sync covers the names of the partitions' folders, and a `topic.toml` that a killed
        // backup had replaced.
        target.dir.sync()?;
        if self.settings != target.settings {
            target.write_settings(&self.settings)?;
        }
        target.change_head_under(&self.lock, |now| {
            *now = Head { is_copy: true, ..self.head.clone().without_journal() };
            Ok(())
        })?;
        names::remove_other_tables(target, &self.head.checkpoints.names.tables)?;
        // As after a merge, segments go one by one and oldest first, so that those which a crash
        // leaves still lead on to the end.
        for &id in &self.stale {
            segment_list::remove(target, id)?;
            target.dir.dir(&id.partition.to_string())?.sync()?;
        }
        let listed = erase::list::read_if_sound(target)?;
        if listed != self.erasures {
            let new = self.erasures.without(&listed);
            erase::remove_damaged(target, &Selector::new(target.id, &new))?;
            erase::list::write(target, &self.erasures)?;
        }
        Ok(())
    }
}

impl Drop for Copy<'_> {
    fn drop(&mut self) {
        // Dropping a new segment removes its file. If that fails, the next backup removes it.
        if !self.new_segments.is_empty()
            && let Ok(target) = Topic::open(self.backup, &self.name)
        {
            for parked in self.new_segments.drain(..) {
                drop(parked.resume(&target));
            }
        }
    }
}
