//! All that takes records out of a topic, or goes through all of them: retention, compaction,
//! erasure, checking, repair, backup and deletion. It runs beside live producers and consumers.
//!
//! These would undo one another, so each holds the topic's maintenance lock. That lock is taken
//! before the append lock, and the append lock before a group's. Published bytes are never changed:
//! a segment is sealed, written anew as a `new_segment`, and replaced by a rename.

pub mod backup;
mod compact;
mod delete;
pub mod erase;
mod journal;
mod names;
mod new_segment;
mod oldest;
mod prune;
mod ranges;
pub mod rebuild;
mod repair;
mod retention;
mod scan;
mod segment_list;
mod settings;
mod shorten;
mod tidy;
pub mod verify;

pub use delete::delete_topic;
pub use prune::{Cut, after_append};
pub use tidy::tidy;

use super::format::head::{Extent, Head};
use super::log::{ActiveSegment, Cursor, HeadView, Role, Topic};
use super::sys::Lock;
use super::upgrade;
use crate::{PartitionId, Progress, Result, TopicSettings};

/// Receives progress reports during long work. Returning an error cancels the work.
pub type Observer<'a> = &'a dyn Fn(Progress<'_>) -> Result<()>;

/// Receives the number of bytes processed since the last call. Returning an error cancels the work.
pub type Meter<'a> = &'a dyn Fn(u64) -> Result<()>;

/// Holds a topic's maintenance lock. The operations that need the lock are its methods.
pub struct Maintenance<'a> {
    topic: &'a Topic,
    /// The current settings, which cannot change while the lock is held.
    settings: TopicSettings,
    meter: Meter<'a>,
    lock: Lock,
}

impl<'a> Maintenance<'a> {
    pub fn take(topic: &'a Topic) -> Result<Self> {
        upgrade(&topic.root)?;
        let lock = topic.maintenance_lock()?;
        // The last holder may have died just after replacing the settings or the head.
        topic.dir.sync()?;
        // Sealing a segment would cut off the records that a stale head hides.
        topic.check_head_is_current(&topic.newest_head()?)?;
        Self::holding(topic, lock)
    }

    fn holding(topic: &'a Topic, lock: Lock) -> Result<Self> {
        topic.check_present()?;
        Ok(Self { topic, settings: topic.current_settings()?, meter: &|_| Ok(()), lock })
    }

    pub fn metered(self, meter: Meter<'a>) -> Self {
        Self { meter, ..self }
    }

    /// Shows those who wait for the lock that its holder is alive, and passes `bytes` to the meter.
    fn report_progress(&self, bytes: u64) -> Result<()> {
        self.lock.show_progress();
        (self.meter)(bytes)
    }

    fn head(&self) -> Result<Head> {
        Ok(HeadView::current(self.topic, Role::Member)?.head)
    }

    /// Applies `change` to each partition's extent, then syncs and returns the new head. It works
    /// on a full disk.
    fn change_partitions(
        &self,
        mut change: impl FnMut(PartitionId, &mut Extent) -> Result<()>,
    ) -> Result<Head> {
        self.topic.root.even_if_full(|| {
            self.topic.change_head(|head| {
                for (partition, extent) in
                    PartitionId::all(head.partitions.len()).zip(&mut head.partitions)
                {
                    change(partition, extent)?;
                    self.lock.show_progress();
                }
                Ok(head.clone())
            })
        })
    }

    /// Seals the active segments of the partitions that `is_due` holds for.
    fn roll(&self, is_due: impl Fn(PartitionId, &Extent) -> bool) -> Result<Head> {
        self.change_partitions(|partition, extent| {
            if is_due(partition, extent) {
                ActiveSegment::seal(self.topic, partition, extent)?;
            }
            Ok(())
        })
    }

    /// Raises a partition's count of holes to 1 before a segment is rewritten, in case the process dies
    /// before it has recounted. Where that count is 0, backups and retention look for no holes, and
    /// producers delete by the head's count of bytes.
    fn expect_holes(&self, partition: PartitionId) -> Result<()> {
        self.change_partitions(|other, extent| {
            if other == partition {
                extent.holes = extent.holes.max(1);
            }
            Ok(())
        })
        .map(drop)
    }

    /// Corrects a partition's counts in the head, after its segments have been rewritten. After
    /// [`Self::expect_holes`] only reports go by them, so a crash before this does no harm.
    fn recount(&self, partition: PartitionId) -> Result<()> {
        let before = self.head()?.partitions[partition.index()];
        let holes = Cursor::holes(self.topic, partition, &before, before.start..before.base)?;
        let changed = self.change_partitions(|other, extent| {
            if other == partition {
                let segments = segment_list::list(self.topic, partition, extent)?;
                (extent.holes, extent.sealed_bytes) =
                    (holes, segment_list::sealed_bytes(&segments, extent));
            }
            Ok(())
        });
        changed.map(drop)
    }
}
