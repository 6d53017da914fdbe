//! An atomic producer's records, until all have come. An open transaction would hold up the topic's
//! readers for as long as the input takes.

use std::io;

use crate::spill::{FrameReader, Spill, decode_record, encode_record};
use crate::{Error, NewRecord, PartitionId, Result};

const MEMORY_LIMIT: usize = 1 << 20;

pub struct Stage {
    spill: Spill,
    records: u64,
}

impl Default for Stage {
    fn default() -> Self {
        Self { spill: Spill::new(MEMORY_LIMIT), records: 0 }
    }
}

impl Stage {
    pub fn records(&self) -> u64 {
        self.records
    }

    pub fn bytes(&self) -> u64 {
        self.spill.size()
    }

    pub fn push(&mut self, record: &NewRecord<'_>, partition: PartitionId) -> Result<()> {
        let record = record.partition(partition);
        self.spill.push_frame(|out| encode_record(record, out)).map_err(failed)?;
        self.records += 1;
        Ok(())
    }

    /// Gives `send` every record in order, with the partition that it was pushed for.
    pub fn replay(
        &self,
        mut send: impl FnMut(&NewRecord<'_>, PartitionId) -> Result<()>,
    ) -> Result<()> {
        let mut reader = FrameReader::default();
        while let Some(frame) = reader.next_frame(&self.spill).map_err(failed)? {
            let mut headers = Vec::new();
            let record = decode_record(frame, &mut headers).map_err(failed)?;
            let partition =
                record.partition.ok_or_else(|| failed(io::ErrorKind::InvalidData.into()))?;
            send(&record, partition)?;
        }
        Ok(())
    }
}

fn failed(cause: io::Error) -> Error {
    Error::io("use a temporary file in", &tempfile::env::temp_dir(), cause)
}
