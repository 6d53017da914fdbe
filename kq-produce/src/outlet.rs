//! The one place where records reach the producer, and their offsets are printed.

use std::io::{self, BufWriter, Write};

use kq_core::cli::Failure;
use kq_core::{NewRecord, Producer};

use crate::halt::Halt;

/// Offsets wait in memory until their records are safe, so that is made to be often.
const MAX_UNPRINTED: u32 = 1 << 18;

pub struct Outlet {
    producer: Producer,
    prints_offsets: bool,
    unprinted: u32,
}

impl Outlet {
    pub fn new(producer: Producer, prints_offsets: bool) -> Self {
        Self { producer, prints_offsets, unprinted: 0 }
    }

    pub fn producer(&self) -> &Producer {
        &self.producer
    }

    /// Takes the input's good records, in order.
    #[inline]
    pub fn append(&mut self, record: NewRecord<'_>) -> Result<(), Halt> {
        self.producer.append(record)?;
        self.unprinted += u32::from(self.prints_offsets);
        if self.unprinted < MAX_UNPRINTED { Ok(()) } else { self.flush() }
    }

    /// Makes every record so far safe.
    pub fn flush(&mut self) -> Result<(), Halt> {
        let flushed = self.producer.flush();
        let printed = self.print_offsets();
        flushed.map_err(Halt::from).and(printed)
    }

    /// Prints the offsets of the records that have become safe.
    pub fn print_offsets(&mut self) -> Result<(), Halt> {
        let receipts = self.producer.take_receipts();
        if receipts.is_empty() {
            return Ok(());
        }
        self.unprinted = self.unprinted.saturating_sub(receipts.len() as u32);
        let mut out = BufWriter::new(io::stdout().lock());
        let mut lines = receipts.iter().map(|r| format!("{}\t{}\n", r.partition, r.offset));
        // Line by line, so that no write ends in the middle of one, where a kill could leave it.
        let printed = lines.try_for_each(|line| out.write_all(line.as_bytes()));
        Failure::of_printing(printed.and_then(|()| out.flush())).map_err(Halt::Failed)
    }
}
