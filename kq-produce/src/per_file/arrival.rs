//! Telling whether a file has arrived in full.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::FileExt;

use kq_core::cli::internals::has_writer;

use crate::files::{self, SECOND, not_a_regular_file};
use crate::input::Packing;

/// Where the kernel does not tell of writers, a file has one until it has been still for this long.
const STILL: i64 = SECOND;
/// The same for a file that stops in the middle of a line, as an upload that stalls nearly always does.
const STILL_IN_MID_LINE: i64 = 60 * SECOND;
/// A writer that has written nothing for this long is stuck, and no later run will do better.
const STUCK: i64 = 3600 * SECOND;

pub enum Arrival {
    Finished(Metadata),
    /// A process has the file open for writing.
    Open {
        is_stuck: bool,
    },
    /// The kernel does not tell of writers, and the file has not been still for long enough.
    Recent,
}

impl Arrival {
    pub fn of(file: &File) -> io::Result<Self> {
        // The metadata comes second, since the writer may write once more before it leaves.
        let (has_writer, metadata) = (has_writer(file), file.metadata()?);
        if !metadata.is_file() {
            return Err(not_a_regular_file());
        }
        let age = files::now().saturating_sub(files::modified(&metadata));
        Ok(match has_writer {
            Some(true) => Self::Open { is_stuck: age >= STUCK },
            None if age.saturating_abs() < STILL => Self::Recent,
            None if age.saturating_abs() < STILL_IN_MID_LINE
                && may_be_cut_short(file, metadata.len())? =>
            {
                Self::Recent
            }
            Some(false) | None => Self::Finished(metadata),
        })
    }
}

/// Whether the file may stop in the middle of a record, with nothing to show it. An archive that is cut
/// short shows when it is unpacked. A NUL ends the records of `-0`, and a line in UTF-16.
fn may_be_cut_short(file: &File, size: u64) -> io::Result<bool> {
    let (mut start, mut last) = ([0; Packing::SIGNATURE_SIZE], [0]);
    let length = file.read_at(&mut start, 0)?;
    let has_end =
        file.read_at(&mut last, size.saturating_sub(1))? == 1 && b"\n\0".contains(&last[0]);
    Ok(!has_end && Packing::of(&start[..length]).is_none())
}
