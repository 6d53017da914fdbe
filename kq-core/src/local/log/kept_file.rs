//! Keeps a segment's file open from one map to the next, while the process has descriptors to spare.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{SegmentId, Topic};
use crate::Result;
use crate::local::sys::{File, Open, process};

/// All the readers of a process together keep at most one in this many of the descriptors that it may
/// have, since they may read more partitions than that limit allows files.
const SHARE: u64 = 16;

/// How many files the process keeps.
static KEPT: AtomicU64 = AtomicU64::new(0);

pub struct KeptFile {
    segment: SegmentId,
    file: File,
}

impl KeptFile {
    /// Runs `work` on the segment's file, which it takes from `kept` or else opens, and leaves the
    /// file in `kept` if it may. Returns `None` if the file is missing.
    pub fn with<T>(
        kept: &mut Option<Self>,
        topic: &Topic,
        segment: SegmentId,
        work: impl FnOnce(&File) -> Result<T>,
    ) -> Result<Option<T>> {
        // A file that has been replaced may hold records that have been erased since.
        let is_replaced = |file: &File| {
            file.check_named().is_err()
                && matches!(topic.dir.size_and_inode(&segment.log()), Ok(Some(_)))
        };
        kept.take_if(|kept| kept.segment != segment || is_replaced(&kept.file));
        if let Some(kept) = kept {
            return work(&kept.file).map(Some);
        }
        let Some(file) = topic.dir.find_file(&segment.log(), Open::Read)? else { return Ok(None) };
        let result = work(&file)?;
        let most = process::open_file_limit() / SHARE;
        if KEPT.fetch_update(Relaxed, Relaxed, |count| (count < most).then_some(count + 1)).is_ok()
        {
            *kept = Some(Self { segment, file });
        }
        Ok(Some(result))
    }
}

impl Drop for KeptFile {
    fn drop(&mut self) {
        KEPT.fetch_sub(1, Relaxed);
    }
}
