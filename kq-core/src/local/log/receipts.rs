//! The receipts of one append. An atomic one has no bound, so they may wait in a file.

use std::mem;

use super::Topic;
use crate::local::sys::File;
use crate::wire::Reader;
use crate::{Offset, PartitionId, Receipt, Result};

const IN_MEMORY: usize = 1 << 18;
const SIZE: usize = 12;

#[derive(Default)]
pub struct Receipts {
    /// It holds the first `chunks` times `IN_MEMORY`.
    file: Option<File>,
    chunks: usize,
    last: Vec<Receipt>,
}

impl Receipts {
    pub fn push(&mut self, topic: &Topic, receipt: Receipt) -> Result<()> {
        if self.last.len() == IN_MEMORY {
            let file = match &self.file {
                Some(file) => file,
                None => self.file.insert(topic.dir.create_unnamed()?),
            };
            let mut bytes = Vec::with_capacity(IN_MEMORY * SIZE);
            for Receipt { partition, offset } in mem::take(&mut self.last) {
                bytes.extend(partition.get().to_le_bytes());
                bytes.extend(offset.0.to_le_bytes());
            }
            file.write_at((self.chunks * bytes.len()) as u64, &bytes)?;
            self.chunks += 1;
        }
        self.last.push(receipt);
        Ok(())
    }

    pub fn drain(self) -> impl Iterator<Item = Result<Receipt>> {
        let Self { file, chunks, last } = self;
        let decode = |bytes: &mut Reader<'_>| {
            let partition = PartitionId::new(bytes.u32()?).ok()?;
            Some(Ok(Receipt { partition, offset: Offset(bytes.u64()?) }))
        };
        let chunk = move |number: usize| {
            let read =
                |file: &File| file.read_at((number * IN_MEMORY * SIZE) as u64, IN_MEMORY * SIZE);
            match file.as_ref().map(read).transpose() {
                Ok(bytes) => Reader(&bytes.unwrap_or_default()).rest(decode).unwrap_or_default(),
                Err(error) => vec![Err(error)],
            }
        };
        (0..chunks).flat_map(chunk).chain(last.into_iter().map(Ok))
    }
}
