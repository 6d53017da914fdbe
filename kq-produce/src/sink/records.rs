//! Making a record of each text that is cut from an input, and appending it.

use std::borrow::Cow;

use kq_core::cli::envelope::Envelope;
use kq_core::cli::internals::{PlainRecord, append_all};
use kq_core::cli::plural;
use kq_core::{NewRecord, PartitionId, Producer};

use super::{ARRAY_ADVICE, Sink};
use crate::cut::{FieldPath, Flaw, Format, InputLocation, JsonLine, Output, TextBlock};
use crate::error::Error;

/// Why a text has not been appended.
enum NotAppended {
    /// The record is bad. The run goes on if it has a file for rejects.
    Bad(Flaw),
    Fatal(Error),
}

impl From<String> for NotAppended {
    fn from(why: String) -> Self {
        Self::Bad(Flaw::Other(why))
    }
}

impl From<Error> for NotAppended {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl Output for Sink<'_> {
    type Error = Error;

    #[inline(always)]
    fn take(
        &mut self,
        text: &[u8],
        field: Option<&[u8]>,
        location: InputLocation,
    ) -> Result<bool, Error> {
        let plan = self.plan;
        let appended = match &plan.format {
            Format::Json(Some(path)) | Format::JsonArray(Some(path)) => {
                self.append_keyed_by_field(text, path, field)
            }
            Format::Envelopes => self.append_envelope(text),
            _ => self.append_text(text),
        };
        match appended {
            Ok(()) => Ok(true),
            Err(NotAppended::Bad(flaw)) => {
                self.refuse(flaw, location)?;
                Ok(false)
            }
            Err(NotAppended::Fatal(error)) => Err(error),
        }
    }

    #[inline(never)]
    fn take_block(&mut self, block: &mut TextBlock<'_>) -> Result<(), Error> {
        if !self.is_plain {
            // The records that are left in the block come through `take`, one by one.
            return Ok(());
        }
        let (producer, limit) = (&mut self.producer, self.max_record_size);
        match &self.key_separator {
            None => block
                .take_while(|text| within(limit, text), |values| append_all(producer, values))?,
            Some(separator) => block.take_while(
                |text| within(limit, separator.split(text)?),
                |pairs| append_all(producer, pairs),
            )?,
        }
        Ok(())
    }

    fn take_json_lines(&mut self, lines: &[JsonLine<'_>]) -> Result<usize, Error> {
        if !self.is_plain || self.key_separator.is_some() {
            return Ok(0);
        }
        let (producer, limit) = (&mut self.producer, self.max_record_size);
        if matches!(self.plan.format, Format::Json(None)) {
            return append_while(producer, lines, |line| within(limit, line.text));
        }
        append_while(producer, lines, |line| match FieldPath::key(line.field) {
            Ok(Cow::Borrowed(key)) => within(limit, (key, line.text)),
            _ => None,
        })
    }

    #[cold]
    fn refuse(&mut self, flaw: Flaw, location: InputLocation) -> Result<(), Error> {
        self.problems.refuse(flaw, location, &mut self.producer)
    }

    fn set_aside(&mut self, bytes: &[u8], is_end: bool) -> Result<(), Error> {
        self.problems.set_aside(bytes, is_end)
    }

    fn keeps_bad_records(&self) -> bool {
        self.problems.rejects().is_some()
    }
}

impl<'a> Sink<'a> {
    #[inline(always)]
    fn append_text(&mut self, text: &[u8]) -> Result<(), NotAppended> {
        let Some(separator) = &self.key_separator else {
            return self.append(self.new_record(None, Some(text)));
        };
        let Some((key, value)) = separator.split(text) else {
            let separator = String::from_utf8_lossy(separator.bytes());
            let blank = if text.trim_ascii().is_empty() { "it is blank, so " } else { "" };
            return Err(format!("{blank}there is no '{separator}' to end the key").into());
        };
        self.append(self.new_record(Some(key), Some(value)))
    }

    #[inline(always)]
    fn append_keyed_by_field(
        &mut self,
        text: &[u8],
        path: &FieldPath,
        field: Option<&[u8]>,
    ) -> Result<(), NotAppended> {
        let key = FieldPath::key(field).map_err(|why| match (text, &self.plan.format) {
            ([b'[', ..], Format::Json(_)) => format!("there is no field '{path}'; {ARRAY_ADVICE}"),
            _ if field.is_none() && path.has_index() => format!(
                "the key's field '{path}' {why}; a path cannot index an array, so copy the key to \
                 a field first, as with jq"
            ),
            _ => format!("the key's field '{path}' {why}"),
        })?;
        let plain = NewRecord::new(text).key(&key);
        if self.is_plain && append_if_within(&mut self.producer, self.max_record_size, plain)? {
            return Ok(());
        }
        self.append(self.new_record(Some(&key), Some(text)))
    }

    fn append_envelope(&mut self, text: &[u8]) -> Result<(), NotAppended> {
        let envelope = Envelope::parse(text)?;
        let headers: Vec<_> = envelope.headers().chain(self.headers.iter().copied()).collect();
        let Envelope { ref key, ref payload, timestamp, partition, .. } = envelope;
        let mut record = self.new_record(key.as_deref(), payload.as_deref()).headers(&headers);
        if let Some(timestamp) = timestamp {
            record = record.timestamp(timestamp);
        }
        if self.plan.keeps_partition {
            record = record.partition(self.partition_to_keep(partition)?);
        }
        self.append(record)
    }

    /// Checks that the topic has the partition that an envelope names.
    fn partition_to_keep(&self, partition: Option<i64>) -> Result<PartitionId, String> {
        let number = partition.ok_or("the envelope has no 'partition' number to keep")?;
        let count = self.producer.partitions();
        let existing = u32::try_from(number).ok().filter(|&number| number < count);
        existing.and_then(|number| PartitionId::new(number).ok()).ok_or_else(|| {
            let (topic, count) = (&self.plan.topic, plural(count, "partition"));
            format!(
                "no partition {number} to keep: topic '{topic}' has {count}, numbered from 0; give \
                 --partitions N to kq-admin topic alter, or to the run that creates the topic"
            )
        })
    }

    /// Makes a record of a text's key and value, with the flags `-Z`, `-k`, `-H` and `-p` applied.
    #[inline(always)]
    fn new_record<'r>(&self, key: Option<&'r [u8]>, value: Option<&'r [u8]>) -> NewRecord<'r>
    where
        'a: 'r,
    {
        let mut record = match value {
            Some([]) if self.plan.empty_as_null => NewRecord::null(),
            Some(value) => NewRecord::new(value),
            None => NewRecord::null(),
        };
        let key = key.filter(|key| !(key.is_empty() && self.plan.empty_as_null));
        if let Some(key) = self.fixed_key.or(key) {
            record = record.key(key);
        }
        if let Some(partition) = self.plan.partition {
            record = record.partition(partition);
        }
        record.headers(self.headers)
    }

    #[inline(always)]
    fn append(&mut self, record: NewRecord<'_>) -> Result<(), NotAppended> {
        if record.size() > self.max_record_size {
            return Err(NotAppended::Bad(Flaw::TooLarge { is_array: false }));
        }
        match &mut self.partitioner {
            Some(partitioner) => partitioner.ask(record, &mut self.producer)?,
            None => append_to(&mut self.producer, record)?,
        }
        Ok(())
    }
}

/// `Producer::append` is large and always inlined. This call lets the slower paths share one copy.
#[inline]
fn append_to(producer: &mut Producer, record: NewRecord<'_>) -> Result<(), Error> {
    Ok(producer.append(record)?)
}

/// Appends the record if it is within the limit, and returns whether it was. This is inlined all the
/// way down to the batch, so that the compiler drops the tests for parts that a plain record lacks.
#[inline(always)]
fn append_if_within(
    producer: &mut Producer,
    limit: usize,
    record: NewRecord<'_>,
) -> Result<bool, Error> {
    if record.size() > limit {
        return Ok(false);
    }
    producer.append(record)?;
    Ok(true)
}

#[inline(always)]
fn within<R: PlainRecord>(limit: usize, record: R) -> Option<R> {
    (record.to_record().size() <= limit).then_some(record)
}

/// Appends the records of the lines before the first that `parse` declines, and returns their number.
#[inline]
fn append_while<'a, R: PlainRecord>(
    producer: &mut Producer,
    lines: &[JsonLine<'a>],
    parse: impl Fn(&JsonLine<'a>) -> Option<R>,
) -> Result<usize, Error> {
    let mut records = Vec::new();
    for line in lines {
        let Some(record) = parse(line) else { break };
        records.push(record);
    }
    append_all(producer, &records)?;
    Ok(records.len())
}
