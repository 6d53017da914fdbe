//! Bringing one topic of a backup up to date. Every batch is checked on its way, so damage is never
//! copied, and a segment that is there already is not read again.

use super::snapshot::{Snapshot, Source};
use crate::local::Root;
use crate::local::format::head::Head;
use crate::local::log::{Dates, SegmentId, Topic};
use crate::local::upkeep::Meter;
use crate::local::upkeep::draft::Draft;
use crate::local::upkeep::scan::Scan;
use crate::local::upkeep::shelf;
use crate::{Error, Offset, Result};

/// Fails if going on would destroy records that are nowhere else.
pub fn check_is_a_copy(held: &Topic, snapshot: &Snapshot) -> Result<()> {
    let head = held.newest_head()?;
    let why = match snapshot.topic(held.id) {
        _ if !head.is_copy => "is no backup, or has been written to since",
        Some(source) if source.head.sequence < head.sequence => "is ahead of the store",
        _ => return Ok(()),
    };
    let (name, path) = (&held.name, held.root.dir().path().display());
    Err(Error::invalid(format!("topic '{name}' in {path} {why}; back up into another folder")))
}

/// The topic's copy in the backup, which is made empty if there is none.
pub fn target(backup: &Root, source: &Topic) -> Result<Topic> {
    if Topic::find(backup, &source.name)?.is_none() {
        let head = Head { is_copy: true, ..Head::new(1) };
        Topic::create_as(backup, &source.name, source.id, &head, &source.settings)?;
    }
    Topic::open(backup, &source.name)
}

pub struct Copy<'a> {
    source: &'a Source,
    target: &'a Topic,
    /// The head that the target had.
    before: Head,
    drafts: Vec<Draft<'a>>,
    /// Its segments that retention or a merge has taken from the source.
    stale: Vec<SegmentId>,
}

impl<'a> Copy<'a> {
    pub fn prepare(source: &'a Source, target: &'a Topic, meter: Meter<'_>) -> Result<Self> {
        let (before, mut drafts, mut stale) = (target.newest_head()?, Vec::new(), Vec::new());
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
        Ok(Self { source, target, before, drafts, stale })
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
        target.change_head(|now| {
            if *now != self.before {
                let (name, path) = (&target.name, target.root.dir().path().display());
                return Err(Error::invalid(format!(
                    "topic '{name}' in {path} is being written to"
                )));
            }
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
