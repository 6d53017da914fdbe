//! Setting damaged bytes aside. A hole that is marked as lost replaces them, so every other record
//! keeps its offset and a consumer is told what it has missed.

use std::ops::Range;
use std::path::PathBuf;

use super::Maintenance;
use super::new_segment::NewSegment;
use super::scan::{Piece, Scan};
use super::segment_list::{self, Segment};
use super::verify::{self, Damage};
use crate::local::format::batch::{BatchHeader, flag};
use crate::local::format::head::Extent;
use crate::local::log::{Dates, SegmentId};
use crate::local::sys::File;
use crate::{Error, Offset, Result, units};

pub(super) const DAMAGED: &str = "damaged";
const CHUNK: u64 = 1 << 20;
/// A hole takes a header for every 2³² offsets. Only a wrong head can ask for a larger hole than
/// this, and writing it could fill the disk.
const MAX_LOST: u64 = 1 << 48;

impl Maintenance<'_> {
    /// Tells `report` of each range as soon as it is cut out, with the file that now holds its bytes,
    /// if it had any.
    pub fn repair(&self, report: &mut dyn FnMut(Damage, Option<PathBuf>)) -> Result<()> {
        let found = verify::damaged_segments(self.topic, &|bytes| self.report_progress(bytes))?;
        let head = self.roll(|partition, extent| {
            found.iter().any(|(segment, _)| {
                segment.id.partition == partition && segment.id.base == extent.base
            })
        })?;
        for (partition, extent) in head.each() {
            NewSegment::sweep(self.topic, partition)?;
            let mut has_changed = false;
            for segment in segment_list::list(self.topic, partition, extent)? {
                // An active segment whose file was missing has become the end of the one before.
                let holds = |id: SegmentId| {
                    id.partition == partition && (segment.id.base..segment.end).contains(&id.base)
                };
                if found.iter().any(|(damaged, _)| holds(damaged.id)) {
                    self.expect_holes(partition)?;
                    for (damage, saved_in) in self.repair_segment(&segment, extent)? {
                        report(damage, saved_in);
                    }
                    has_changed = true;
                }
            }
            if has_changed {
                self.recount(partition)?;
            }
        }
        Ok(())
    }

    /// Copies a segment's damaged bytes to `damaged/`, and replaces the segment with one that has
    /// holes there.
    fn repair_segment(
        &self,
        segment: &Segment,
        extent: &Extent,
    ) -> Result<Vec<(Damage, Option<PathBuf>)>> {
        let mut cut = Vec::new();
        let mut scan = Scan::open(self.topic, segment)?;
        for damage in verify::in_segment(self.topic, segment, &|_| self.report_progress(0))? {
            if damage.offsets.end.since(damage.offsets.start) > MAX_LOST {
                return Err(Error::damaged(
                    &damage.path,
                    "it lacks more records than it can have had",
                ));
            }
            let file = scan.file.as_ref().filter(|_| !damage.bytes.is_empty());
            let name =
                format!("{}-{}-{}.bin", damage.partition, damage.offsets.start, units::now());
            let copy = file.map(|file| self.set_aside(file, &damage.bytes, &name)).transpose()?;
            cut.push((damage, copy));
        }

        // A hole takes the sequence number and the time of the batch before it.
        let before = Offset(segment.id.base.0.saturating_sub(1));
        let before = Dates::new(self.topic, segment.id.partition, extent).header(before);
        let mut last = before.ok().flatten().unwrap_or_default();
        let mut new_segment = NewSegment::create(self.topic, segment.id)?;
        while let Some(piece) = scan.next()? {
            match piece {
                Piece::Sound(batch) => {
                    new_segment.batch(&batch.header, &[&batch.stored])?;
                    last = batch.header;
                }
                Piece::Damaged(damaged) => {
                    new_segment
                        .hole(damaged.offsets, &BatchHeader { flags: flag::LOST, ..last })?;
                }
            }
            self.report_progress(0)?;
        }
        new_segment.install()?;
        Ok(cut)
    }

    pub(super) fn set_aside(&self, from: &File, bytes: &Range<u64>, name: &str) -> Result<PathBuf> {
        let dir = self.topic.dir.ensure_dir(DAMAGED)?;
        let copy = dir.create(name)?;
        for start in bytes.clone().step_by(CHUNK as usize) {
            let chunk = from.read_at(start, CHUNK.min(bytes.end - start) as usize)?;
            copy.write_at(start - bytes.start, &chunk)?;
        }
        copy.sync()?;
        dir.sync_upwards()?;
        Ok(copy.path().to_owned())
    }
}
