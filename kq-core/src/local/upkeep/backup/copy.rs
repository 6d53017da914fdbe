//! Bringing one topic of a backup up to date. Every batch is checked on its way, so damage is never
//! copied, and a segment that is there already is not read again.

use super::snapshot::{Snapshot, Source};
use crate::local::Root;
use crate::local::format::head::Head;
use crate::local::log::{Dates, SegmentId, Topic};
use crate::local::sys::Lock;
use crate::local::upkeep::Meter;
use crate::local::upkeep::draft::Draft;
use crate::local::upkeep::scan::Scan;
use crate::local::upkeep::shelf;
use crate::{Error, Offset, Result};

const IN_USE: &str = "is no backup, or has been written to since";

/// Fails if going on would destroy records that are nowhere else.
pub fn check_is_a_copy(held: &Topic, snapshot: &Snapshot) -> Result<()> {
    let head = held.newest_head()?;
    match snapshot.topic(held.id) {
        _ if !head.is_copy => Err(refusal(held, IN_USE)),
        Some(source) if source.head.sequence < head.sequence => {
            Err(refusal(held, "is ahead of the store"))
        }
        Some(source) if has_diverged(held, &head, source) => Err(refusal(
            held,
            "has records that the store lacks, as after a restore from an older backup",
        )),
        _ => Ok(()),
    }
}

/// Whether the two have different appends at an offset. Compaction and repair change no batch's time or
/// place in the order, though they may leave a hole in its stead.
fn has_diverged(held: &Topic, head: &Head, source: &Source) -> bool {
    head.each().filter(|(_, had)| had.end > had.start).any(|(partition, had)| {
        let has = source.head.partitions.get(partition.index()).filter(|has| has.end >= had.end);
        let Some(has) = has else { return true };
        let last = |topic, extent| {
            let (_, header) = Dates::new(topic, partition, extent).batch(Offset(had.end.0 - 1))?;
            (header.count > 0).then_some((header.stripe, header.append_time))
        };
        last(held, had).zip(last(&source.topic, has)).is_some_and(|(old, new)| old != new)
    })
}

fn refusal(held: &Topic, why: &str) -> Error {
    let (name, path) = (&held.name, held.root.dir().path().display());
    Error::invalid(format!("topic '{name}' in {path} {why}; back up into another folder"))
}

/// The topic's copy in the backup, which is made empty if there is none.
pub fn target(backup: &Root, source: &Topic) -> Result<Topic> {
    if Topic::find(backup, &source.name)?.is_none() {
        let head = Head { is_copy: true, ..Head::new(source.id, 1) };
        Topic::create_as(backup, &source.name, &head, &source.settings)?;
    }
    Topic::open(backup, &source.name)
}

pub struct Copy<'a> {
    source: &'a Source,
    target: &'a Topic,
    drafts: Vec<Draft<'a>>,
    /// Its segments that retention or a merge has taken from the source.
    stale: Vec<SegmentId>,
    /// The target's append lock, for someone may start to use the backup as a store.
    lock: Lock,
}

impl<'a> Copy<'a> {
    pub fn prepare(source: &'a Source, target: &'a Topic, meter: Meter<'_>) -> Result<Self> {
        let (lock, mut drafts, mut stale) = (target.lock()?, Vec::new(), Vec::new());
        let before = target.settled_head(&lock)?;
        if !before.is_copy {
            return Err(refusal(target, IN_USE));
        }
        for (partition, extent) in source.head.each() {
            Draft::sweep(target, partition)?;
            let had = before.partitions.get(partition.index()).copied().unwrap_or_default();
            let (held, mut dates) =
                (shelf::list(target, partition, &had)?, Dates::new(target, partition, &had));
            let mut wanted = shelf::list(&source.topic, partition, extent)?;
            wanted.retain(|segment| segment.end > extent.start);

            for segment in &wanted {
                let mut scan = Scan::open(&source.topic, segment)?;
                // Only compaction and repair change a batch, and both leave holes. Where there can
                // be none, the last batch stands for all.
                let may_differ = source.topic.settings.compact || extent.holes > 0;
                let mut kept = None;
                if let Ok(place) = held.binary_search_by_key(&segment.id.base, |held| held.id.base)
                    && let old = held[place]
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
                let mut draft = match kept {
                    Some((_, old))
                        if !old.is_active || (old.end == segment.end && segment.is_active) =>
                    {
                        continue;
                    }
                    Some((length, _)) => Draft::extend(target, segment.id, length)?,
                    None => Draft::create(target, segment.id)?,
                };
                while let Some(sound) = scan.next_sound()? {
                    draft.batch(&sound.header, &[&sound.stored])?;
                    meter(sound.header.size())?;
                }
                draft.sync()?;
                drafts.push(draft);
            }
            let is_wanted =
                |id: &SegmentId| wanted.binary_search_by_key(&id.base, |s| s.id.base).is_ok();
            stale
                .extend(SegmentId::all(target, partition)?.into_iter().filter(|id| !is_wanted(id)));
        }
        Ok(Self { source, target, drafts, stale, lock })
    }

    pub fn install(self) -> Result<()> {
        let (Source { topic, head, .. }, target) = (self.source, self.target);
        if !self.drafts.is_empty() {
            self.drafts.into_iter().try_for_each(Draft::install)?;
            target.dir.sync_upwards()?;
        }
        let settings = topic.current_settings()?;
        if settings != target.settings {
            target.save_settings(&settings)?;
        }
        target.change_head_under(&self.lock, |now| {
            *now = Head { is_copy: true, ..head.clone() };
            Ok(())
        })?;
        // As after a merge: one by one, and oldest first.
        for id in self.stale {
            shelf::remove(target, id)?;
            target.dir.dir(&id.partition.to_string())?.sync()?;
        }
        Ok(())
    }
}
