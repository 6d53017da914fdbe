//! Erasing records: every other offset stays, and no file of the topic keeps their bytes.
//!
//! No step depends on finding a record that is still visible. So the same erasure, run again after a
//! crash, finishes whatever was left.

mod damaged;
mod leftovers;
pub mod list;
mod search;
mod selector;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(super) use self::damaged::remove_damaged;
use self::search::Search;
pub(super) use self::selector::Selector;
use super::{Maintenance, Meter, segment_list};
use crate::local::format::erasures::{Erasures, KeyDigest};
use crate::local::format::head::Head;
use crate::local::log::{HeadView, Role, Topic};
use crate::offset::Sequence;
use crate::{Error, ErrorKind, Offset, PartitionId, Result};

/// Which records to erase.
pub enum Erase {
    /// The record at this offset.
    Record(PartitionId, Offset),
    /// The records that have one of these keys now, in any partition.
    Keys(Vec<Vec<u8>>),
}

/// What an erasure has taken, or would take.
pub struct Erased {
    /// The records, trimmed ones included if their segment is still there.
    pub records: BTreeMap<PartitionId, Found>,
    /// The files in `damaged/` that may hold some of the records.
    pub damaged: Vec<PathBuf>,
    /// An older value that becomes the current one of the erased record's key.
    pub uncovered: Option<(PartitionId, Offset)>,
}

/// The chosen records in one partition.
pub struct Found {
    /// How many there are.
    pub count: u64,
    /// The offset of the first.
    pub first: Offset,
    /// The offset of the last.
    pub last: Offset,
}

/// Erases the records. Unless `executes` is set, it only reports what it would take.
pub fn erase(topic: &Topic, what: &Erase, executes: bool, meter: Meter<'_>) -> Result<Erased> {
    let (maintenance, role) = if executes {
        (Maintenance::take(topic)?, Role::Member)
    } else {
        (Maintenance::holding(topic, topic.maintenance_lock()?)?, Role::Ungrouped)
    };
    let (maintenance, head) = (maintenance.metered(meter), HeadView::current(topic, role)?.head);
    let erasures = what.as_erasures(topic, &head)?;
    let mut selector = Selector::new(topic.id, &erasures);
    if let Erase::Keys(keys) = what {
        selector = selector.knowing(keys);
    }
    let search = maintenance.search(&head, &selector)?;
    let uncovered = match (what, &search.last_keyed) {
        (Erase::Record(..), Some(record)) => maintenance.value_beneath(&head, record)?,
        _ => None,
    };
    let damaged = damaged::suspects(topic, &selector)?;
    if executes {
        list::add(topic, &erasures)?;
        maintenance.remove_found(&search, &selector)?;
    }
    let damaged = damaged.iter().map(|name| topic.dir.path().join(name)).collect();
    Ok(Erased { records: search.records, damaged, uncovered })
}

impl Erase {
    fn as_erasures(&self, topic: &Topic, head: &Head) -> Result<Erasures> {
        let mut erasures = Erasures::default();
        match *self {
            Self::Record(partition, offset) => {
                partition.check_in(&topic.name, head.partitions.len())?;
                let (name, end) = (&topic.name, head.partitions[partition.index()].end);
                if offset >= end {
                    let message = format!(
                        "topic '{name}' partition {partition} has not reached offset {offset}: its \
                         next record gets offset {end}"
                    );
                    let error = Error::new(ErrorKind::NotFound, message);
                    return Err(error.in_partition(name, partition).at_offset(offset));
                }
                erasures.records.insert((partition, offset));
            }
            Self::Keys(ref keys) => {
                let digests = keys.iter().map(|key| KeyDigest::of(topic.id, key));
                erasures.keys.extend(digests.map(|digest| (digest, head.sequence)));
            }
        }
        Ok(erasures)
    }
}

impl Maintenance<'_> {
    /// Repeats a store's erasures in a copy of its topic that a backup keeps.
    pub(super) fn repeat_erasures(&self, erasures: &Erasures) -> Result<()> {
        let head = self.head()?;
        let mut selector = Selector::new(self.topic.id, erasures);
        // Records that were produced to the copy only share their offsets with the store's. A head
        // that a repair has made anew, or one of format 1, does not say where they begin.
        if !head.is_copy && head.copied_to > Sequence(0) {
            selector = selector.before(head.copied_to);
        }
        let search = match self.search(&head, &selector) {
            // Damage in the backup must not stop every later backup.
            Err(error) if error.kind() == ErrorKind::Damaged => {
                self.repair(&mut |_, _| {})?;
                self.search(&self.head()?, &selector)?
            }
            search => search?,
        };
        self.remove_found(&search, &selector)
    }

    fn remove_found(&self, search: &Search, selector: &Selector<'_>) -> Result<()> {
        // The journal goes before the segments change, or a repair of the head could put its
        // batches back.
        self.remove_leftovers(&search.segments)?;
        let head = self.head()?;
        let mut listings = BTreeMap::new();
        for (partition, extent) in head.each() {
            if search.segments.iter().any(|id| id.partition == partition) {
                listings.insert(partition, segment_list::list(self.topic, partition, extent)?);
            }
        }
        for id in &search.segments {
            let segments = &listings[&id.partition];
            let Ok(index) = segments.binary_search_by_key(&id.base, |it| it.id.base) else {
                return Err(Error::missing(self.topic.dir.path(), &id.log()));
            };
            let keeps = |batch: &_, record| !selector.selects(id.partition, batch, record);
            self.rewrite(&segments[index..=index], keeps)?;
        }
        remove_damaged(self.topic, selector)?;

        // An erasure that was cut short may have rewritten a segment and not corrected the counts.
        for (partition, extent) in self.head()?.each() {
            if extent.holes > 0 && selector.may_be_in(partition, &(Offset(0)..extent.end)) {
                match self.recount(partition) {
                    // The damage is in another segment, and only reports go by the counts.
                    Err(error) if error.kind() == ErrorKind::Damaged => {}
                    result => result?,
                }
            }
        }
        Ok(())
    }
}
