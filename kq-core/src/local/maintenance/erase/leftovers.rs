//! Removing every copy of a record that is no part of the log: in the journal and the mailbox, and in
//! what dead processes have left. A failed append may have put the record in any partition, so this
//! covers them all.

use crate::local::format::head::Extent;
use crate::local::log::{ActiveSegment, SegmentId};
use crate::local::maintenance::new_segment::NewSegment;
use crate::local::maintenance::{Maintenance, segment_list};
use crate::{PartitionId, Result};

impl Maintenance<'_> {
    /// Durably removes those copies, and seals any of the segments `to_rewrite` that is active.
    pub(super) fn remove_leftovers(&self, to_rewrite: &[SegmentId]) -> Result<()> {
        let topic = self.topic;
        self.roll(|partition, extent| {
            to_rewrite.contains(&SegmentId { partition, base: extent.base })
        })?;
        topic.wipe_journal()?;
        topic.cut_off_unnamed_journal()?;
        topic.wipe_whole_mailbox()?;
        for partition in topic.partition_folders()? {
            NewSegment::sweep(topic, partition)?;
            // The lock is taken for each partition, so that producers get their turns in between.
            let lock = topic.lock()?;
            let head = topic.synced_head(&lock)?;
            // Only an interrupted backup leaves a partition that the head lacks.
            let extent = head.partitions.get(partition.index()).copied().unwrap_or_default();
            self.remove_files_outside(partition, &extent)?;
            ActiveSegment::sync_whole(topic, partition, &extent)?;
            self.report_progress(0)?;
        }
        Ok(())
    }

    /// Removes the segments that lie wholly before the partition's start or past its end. The caller
    /// holds the append lock, and syncs the folder.
    fn remove_files_outside(&self, partition: PartitionId, extent: &Extent) -> Result<()> {
        let listed = segment_list::list(self.topic, partition, extent)?;
        let before = listed.iter().filter(|it| it.end <= extent.start && !it.is_active);
        let mut past = SegmentId::all(self.topic, partition)?;
        past.retain(|id| id.base > extent.base || id.base == extent.end);
        before.map(|it| it.id).chain(past).try_for_each(|id| segment_list::remove(self.topic, id))
    }
}
