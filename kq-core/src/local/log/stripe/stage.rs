//! The stripes of an atomic append, waiting in a file without a name until all have come. No lock is
//! held meanwhile, and a crash leaves nothing behind.

use std::io::IoSlice;

use super::{Placing, Stripe};
use crate::local::format::batch::{BatchHeader, HEADER_SIZE, Seed};
use crate::local::format::builder::BatchBuilder;
use crate::local::log::Topic;
use crate::local::sys::File;
use crate::wire::{Reader, checksum, put_varint};
use crate::{Error, PartitionId, Result};

/// A stripe lies there as the size and checksum of its outline, the outline, and its batches' bodies.
pub struct Stage {
    file: File,
    seed: Seed,
    written: u64,
    read: u64,
}

impl Stage {
    pub fn new(topic: &Topic) -> Result<Self> {
        let (file, seed) = (topic.dir.create_unnamed()?, topic.seed(PartitionId::at(0)));
        Ok(Self { file, seed, written: 0, read: 0 })
    }

    /// Takes a copy of a stripe that is sealed, and not yet aligned.
    pub fn push(&mut self, stripe: &Stripe) -> Result<()> {
        let outline = self.outline(stripe);
        let prefix = [outline.len() as u32, checksum([&outline[..]])].map(u32::to_le_bytes);
        self.write(&[prefix.as_flattened(), &outline])?;
        stripe.batches().try_for_each(|(_, _, body)| self.write(&body))
    }

    fn write(&mut self, pieces: &[&[u8]]) -> Result<()> {
        let mut slices: Vec<_> = pieces.iter().map(|piece| IoSlice::new(piece)).collect();
        self.file.write_pieces_at(self.written, &mut slices)?;
        self.written += pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        Ok(())
    }

    /// The oldest stripe that has not been taken. The file is never synced, so a write that failed
    /// on its way to the disk shows only here, in the checksums.
    pub fn pop(&mut self) -> Result<Option<Stripe>> {
        if self.read == self.written {
            return Ok(None);
        }
        let path = self.file.path().to_owned();
        let lost = || Error::io("read back", &path, rustix::io::Errno::IO);
        let prefix = self.take(8)?;
        let mut prefix = Reader(&prefix);
        let (size, sum) = prefix.u32().zip(prefix.u32()).ok_or_else(lost)?;
        let outline = Some(self.take(size)?).filter(|outline| checksum([&outline[..]]) == sum);
        let mut stripe = outline.and_then(|outline| self.outlined(&outline)).ok_or_else(lost)?;
        for (lane, header) in &stripe.sealed {
            let body = Some(self.take(header.body_size)?).filter(|body| header.vouches_for(body));
            stripe.lanes[lane.index()] = BatchBuilder::holding(body.ok_or_else(lost)?);
        }
        Ok(Some(stripe))
    }

    fn take(&mut self, count: u32) -> Result<Vec<u8>> {
        let count = u64::from(count).min(self.written - self.read);
        self.read += count;
        self.file.read_at(self.read - count, count as usize)
    }

    fn outline(&self, stripe: &Stripe) -> Vec<u8> {
        let mut out = Vec::new();
        for number in [stripe.lanes.len(), stripe.turns, stripe.stuck, stripe.sealed.len()] {
            put_varint(&mut out, number as u64);
        }
        for (lane, header) in &stripe.sealed {
            put_varint(&mut out, lane.get().into());
            out.extend(header.encode(self.seed));
        }
        for placing in &stripe.records {
            put_varint(&mut out, placing.0.into());
        }
        out
    }

    fn outlined(&self, outline: &[u8]) -> Option<Stripe> {
        let (mut bytes, mut stripe) = (Reader(outline), Stripe::default());
        stripe.reset(bytes.varint()? as usize);
        (stripe.turns, stripe.stuck) = (bytes.varint()? as usize, bytes.varint()? as usize);
        let header = |b: &mut Reader<'_>| BatchHeader::decode(b.take(HEADER_SIZE)?, self.seed);
        stripe.sealed = bytes.list(|b| Some((b.partition()?, header(b)?)))?;
        stripe.records = bytes.rest(|b| b.varint()?.try_into().ok().map(Placing))?;
        Some(stripe)
    }
}
