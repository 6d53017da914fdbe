//! The records that one command is run for: one, or a batch.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::ops::Range;
use std::time::Instant;

use kq_core::cli::internals::{Retry, Spill};
use kq_core::{Header, NewRecord, Offset, Record};

use super::details::Details;
use super::location::{InputPartition, RecordLocation, Unit};
use super::spill::{self, SpillReader};
use super::stdin::CommandInput;

/// This many bytes add one to a task's weight, as one range of offsets does.
pub const BYTES_PER_WEIGHT: u64 = 4096;

/// How much of each record a task keeps, beside the text for the command's stdin.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    /// A batch's command is told nothing about single records.
    Nothing,
    /// The location, time and key, which go into the command's environment.
    Key,
    /// The value and the headers too, for `{}` or for a dead letter.
    Everything,
}

/// The records that a task has of one parked unit.
#[derive(Clone, Copy, Default)]
pub struct ParkedPart {
    /// The offset after the last of them.
    pub end: Offset,
    pub records: u64,
}

impl ParkedPart {
    /// Adds later records of the unit.
    pub fn add(&mut self, later: Self) {
        *self = Self { end: later.end, records: self.records + later.records };
    }
}

pub type ParkedParts = BTreeMap<(InputPartition, Unit), ParkedPart>;

pub struct Task {
    text: CommandInput,
    /// The [`Details`] of each record, unless it was pushed with [`Keep::Nothing`].
    details: Spill,
    pub first: Option<RecordLocation>,
    /// The offsets to commit once the task is done. A partition of which the task has only parked
    /// records has an empty list.
    pub ranges: BTreeMap<InputPartition, Vec<Range<Offset>>>,
    /// How many gaps lie between those ranges. Other tasks have the records in the gaps.
    pub gaps: u64,
    pub parked: ParkedParts,
    pub records: u64,
    /// Until when a batch may wait for more records.
    pub lingers_until: Option<Instant>,
    /// The retry state that was found stored for its first record.
    pub stored_retry: Option<Retry>,
    /// Whether it is a record that a worker would take for more than one.
    pub holds_delimiter: bool,
}

impl Default for Task {
    fn default() -> Self {
        Self {
            text: CommandInput::default(),
            details: spill::empty(),
            first: None,
            ranges: BTreeMap::new(),
            gaps: 0,
            parked: BTreeMap::new(),
            records: 0,
            lingers_until: None,
            stored_retry: None,
            holds_delimiter: false,
        }
    }
}

impl Task {
    /// Adds a record, which the command will read as `text`.
    pub fn push(
        &mut self,
        location: RecordLocation,
        record: &Record<'_>,
        text: &[u8],
        keep: Keep,
    ) -> io::Result<()> {
        self.text.write_all(text)?;
        if keep != Keep::Nothing {
            let headers: Vec<Header<'_>>;
            let mut kept = NewRecord::null();
            if keep == Keep::Everything {
                headers = record.headers().collect();
                kept = record.value().map_or(kept, NewRecord::new).headers(&headers);
            }
            if let Some(key) = record.key() {
                kept = kept.key(key);
            }
            let details = Details::new(
                location.clone(),
                text.len() as u64,
                kept.timestamp(record.timestamp()),
            );
            details.append_to(&mut self.details)?;
        }
        self.cover(location);
        Ok(())
    }

    /// Counts a record, and adds its offsets to those that the task commits.
    fn cover(&mut self, location: RecordLocation) {
        let ranges = self.ranges.entry(location.input).or_default();
        match ranges.last_mut() {
            _ if location.is_parked => {
                let part = self.parked.entry((location.input, location.unit)).or_default();
                part.add(ParkedPart { end: location.offsets.end, records: 1 });
            }
            Some(last) if last.end == location.offsets.start => last.end = location.offsets.end,
            last => {
                self.gaps += u64::from(last.is_some());
                ranges.push(location.offsets.clone());
            }
        }
        self.first.get_or_insert(location);
        self.records += 1;
    }

    /// What the task costs while it waits: memory, and room in the commits of the tasks that pass it.
    pub fn weight(&self) -> u64 {
        let bytes = self.text.len() + self.details.size();
        (self.gaps + self.ranges.len() as u64).max(bytes / BYTES_PER_WEIGHT)
    }

    pub fn stdin(&mut self) -> io::Result<File> {
        self.text.whole_file()
    }

    pub fn text(&mut self) -> io::Result<Box<dyn BufRead>> {
        self.text.reader()
    }

    /// The details of the task's first record.
    pub fn details(&self) -> io::Result<Details> {
        Details::read(&mut SpillReader::new(&self.details))
    }

    /// The key of the task's first record.
    pub fn key(&self) -> io::Result<Option<Vec<u8>>> {
        let details = self.details()?;
        Ok(details.record(&mut Vec::new())?.get_key().map(Vec::from))
    }

    /// Splits the task in the middle. Its records must have been pushed with their details.
    pub fn halve(&mut self) -> io::Result<[Self; 2]> {
        let middle = self.records / 2;
        let mut halves = [Self::default(), Self::default()];
        self.copy_records(&mut halves, |number, _| Some(usize::from(number >= middle)))?;
        Ok(halves)
    }

    /// Takes some records out, and adds their locations to `dropped`. The task may end up empty. Its
    /// records must have been pushed with their details.
    pub fn drop_records(
        &mut self,
        is_dropped: impl Fn(&RecordLocation) -> bool,
        dropped: &mut Vec<RecordLocation>,
    ) -> io::Result<()> {
        let (mut all_details, before) = (SpillReader::new(&self.details), dropped.len());
        for _ in 0..self.records {
            let location = match &self.first {
                Some(only) if self.records == 1 => only.clone(),
                _ => Details::read(&mut all_details)?.location,
            };
            if is_dropped(&location) {
                dropped.push(location);
            }
        }
        if dropped.len() > before {
            let mut rest = [Self { lingers_until: self.lingers_until, ..Self::default() }];
            self.copy_records(&mut rest, |_, location| (!is_dropped(location)).then_some(0))?;
            [*self] = rest;
        }
        Ok(())
    }

    /// Copies each record to the one of `tasks` that `choose` picks by its number and location, if any.
    fn copy_records(
        &mut self,
        tasks: &mut [Self],
        choose: impl Fn(u64, &RecordLocation) -> Option<usize>,
    ) -> io::Result<()> {
        let mut text = self.text.reader()?;
        let mut all_details = SpillReader::new(&self.details);
        for number in 0..self.records {
            let details = Details::read(&mut all_details)?;
            let mut own_text = (&mut text).take(details.text_length);
            let Some(task) = choose(number, &details.location).map(|index| &mut tasks[index])
            else {
                io::copy(&mut own_text, &mut io::sink())?;
                continue;
            };
            io::copy(&mut own_text, &mut task.text)?;
            details.append_to(&mut task.details)?;
            task.cover(details.location);
        }
        Ok(())
    }
}
