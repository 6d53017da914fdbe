//! Makes records of what the inputs were cut into, and hands them to the producer.

use std::io::{self, BufWriter, Write};

use kq_core::cli::{Failure, Size};
use kq_core::{ErrorKind, Header, NewRecord, Producer};
use memchr::memmem;

use crate::halt::Halt;
use crate::input::Place;
use crate::plan::{Key, Plan};

/// Offsets wait in memory until their records are safe, so that is made to be often.
const MAX_UNPRINTED: u32 = 1 << 18;

pub struct Sink<'a> {
    plan: &'a Plan,
    headers: &'a [Header<'a>],
    key_separator: Option<memmem::Finder<'a>>,
    producer: Producer,
    unprinted: u32,
}

impl<'a> Sink<'a> {
    pub fn new(plan: &'a Plan, headers: &'a [Header<'a>], producer: Producer) -> Self {
        let key_separator = match &plan.key {
            Key::Before(separator) => Some(memmem::Finder::new(separator)),
            _ => None,
        };
        Self { plan, headers, key_separator, producer, unprinted: 0 }
    }

    pub fn producer(&self) -> &Producer {
        &self.producer
    }

    /// Text longer than this cannot be a record, so need not be read to its end.
    pub fn longest_text(&self) -> usize {
        let separator = self.key_separator.as_ref().map_or(0, |finder| finder.needle().len());
        self.producer.settings().max_record_size as usize + separator
    }

    #[inline]
    pub fn push(&mut self, text: &[u8], place: Place<'_>) -> Result<(), Halt> {
        let mut record = NewRecord::new(text);
        if let Some(finder) = &self.key_separator {
            let Some(at) = finder.find(text) else {
                let separator = String::from_utf8_lossy(finder.needle());
                return Err(place.refuse(format!("there is no '{separator}' to end the key")));
            };
            record = NewRecord::new(&text[at + finder.needle().len()..]).key(&text[..at]);
        } else if let Key::Fixed(key) = &self.plan.key {
            record = record.key(key);
        }
        if let Some(partition) = self.plan.partition {
            record = record.partition(partition);
        }
        match self.producer.append(record.headers(self.headers)) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::TooLarge => return Err(self.too_large(place)),
            Err(error) => return Err(error.into()),
        }
        self.unprinted += u32::from(self.plan.prints_offsets);
        if self.unprinted < MAX_UNPRINTED { Ok(()) } else { self.flush() }
    }

    #[cold]
    pub fn too_large(&self, place: Place<'_>) -> Halt {
        let (topic, limit) = (&self.plan.topic, Size(self.producer.settings().max_record_size));
        place.refuse(format!(
            "the record is over the {limit} limit of topic '{topic}'; split it, or give the topic \
             a larger --max-record-size"
        ))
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
