//! Makes records of what the inputs were cut into. Good ones go to the outlet, by way of the
//! partitioner command if there is one, and bad ones to the rejects.

use std::borrow::Cow;
use std::os::fd::BorrowedFd;

use kq_core::cli::{Size, plural};
use kq_core::{Header, NewRecord, PartitionId};

use crate::cut::{FieldPath, Flaw, Format, Run, Separator};
use crate::draft::Draft;
use crate::envelope::Envelope;
use crate::halt::Halt;
use crate::input::Place;
use crate::outlet::Outlet;
use crate::partitioner::Partitioner;
use crate::plan::{Key, Plan};
use crate::rejects::Rejects;

const ARRAY_ADVICE: &str = "to make a record of each element of an array, use -i json-array";

pub struct Sink<'a> {
    plan: &'a Plan,
    /// What every record has in common.
    common: Draft<'a>,
    key_separator: Option<Separator<'a>>,
    /// Whether a record is a value and its own key, with nothing added and nobody to ask.
    is_bare: bool,
    limit: usize,
    pub rejects: Option<Rejects<'a>>,
    partitioner: Option<Partitioner>,
    pub outlet: Outlet,
}

/// Why a text has not become a record.
enum Refusal {
    Bad(Flaw),
    Halt(Halt),
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self::Bad(Flaw::Other(why))
    }
}

impl<'a> Sink<'a> {
    pub fn new(
        plan: &'a Plan,
        headers: &'a [Header<'a>],
        rejects: Option<Rejects<'a>>,
        partitioner: Option<Partitioner>,
        outlet: Outlet,
    ) -> Self {
        let (key, key_separator) = match &plan.key {
            Key::Own => (None, None),
            Key::Fixed(key) => (Some(&key[..]), None),
            Key::Before(separator) => (None, Some(Separator::new(separator))),
        };
        let common = Draft { key, headers, partition: plan.partition, ..Draft::default() };
        let limit = outlet.producer().settings().max_record_size as usize;
        let is_bare = common == Draft::default() && !plan.nulls_empty && partitioner.is_none();
        Self { plan, common, key_separator, is_bare, limit, rejects, partitioner, outlet }
    }

    /// Text longer than this cannot be a record, so need not be read to its end.
    pub fn longest_text(&self) -> usize {
        self.limit + self.key_separator.as_ref().map_or(0, |it| it.bytes().len())
    }

    /// Returns false for a bad record that is to be set aside.
    #[inline(always)]
    pub fn push(&mut self, text: &[u8], field: Option<&[u8]>, at: Place<'_>) -> Result<bool, Halt> {
        let plan = self.plan;
        let sent = match &plan.format {
            Format::Json(Some(path)) | Format::JsonArray(Some(path)) => {
                self.send_by_field(text, path, field)
            }
            Format::Envelopes => self.send_envelope(text),
            _ => self.send_text(text),
        };
        match sent {
            Ok(()) => Ok(true),
            Err(Refusal::Bad(flaw)) => self.refuse(flaw, at).map(|()| false),
            Err(Refusal::Halt(halt)) => Err(halt),
        }
    }

    /// Takes good records for as long as they are bare, and leaves the rest to [`Self::push`].
    #[inline(never)]
    pub fn push_run(&mut self, run: &mut Run<'_>) -> Result<(), Halt> {
        let (outlet, limit) = (&mut self.outlet, self.limit);
        match &self.key_separator {
            _ if !self.is_bare => Ok(()),
            None => run.offer(|text| outlet.append_within(limit, NewRecord::new(text))),
            Some(separator) => run.offer(|text| match separator.split(text) {
                Some((key, value)) => outlet.append_within(limit, NewRecord::new(value).key(key)),
                None => Ok(false),
            }),
        }
    }

    #[inline(always)]
    fn send_text(&mut self, text: &[u8]) -> Result<(), Refusal> {
        let mut draft = Draft { value: Some(text), ..self.common };
        if let Some(separator) = &self.key_separator {
            let Some((key, value)) = separator.split(text) else {
                let separator = String::from_utf8_lossy(separator.bytes());
                let blank = if text.trim_ascii().is_empty() { "it is blank, so " } else { "" };
                return Err(format!("{blank}there is no '{separator}' to end the key").into());
            };
            (draft.key, draft.value) = (Some(key), Some(value));
        }
        self.send(draft)
    }

    #[inline(always)]
    fn send_by_field(
        &mut self,
        text: &[u8],
        path: &FieldPath,
        field: Option<&[u8]>,
    ) -> Result<(), Refusal> {
        let key = FieldPath::key(field).map_err(|why| match (text, &self.plan.format) {
            ([b'[', ..], Format::Json(_)) => format!("there is no field '{path}'; {ARRAY_ADVICE}"),
            _ if field.is_none() && path.has_index() => format!(
                "the key's field '{path}' {why}; a path cannot index an array, so copy the key to \
                 a field first, as with jq"
            ),
            _ => format!("the key's field '{path}' {why}"),
        })?;
        let bare = NewRecord::new(text).key(&key);
        if self.is_bare && self.outlet.append_within(self.limit, bare).map_err(Refusal::Halt)? {
            return Ok(());
        }
        self.send(Draft { key: Some(&key), value: Some(text), ..self.common })
    }

    fn send_envelope(&mut self, text: &[u8]) -> Result<(), Refusal> {
        let Envelope { key, payload, headers, timestamp, partition } = Envelope::parse(text)?;
        let own = headers.iter().map(|(name, value)| (Cow::as_ref(name), value.as_deref()));
        let headers: Vec<_> = own.chain(self.common.headers.iter().copied()).collect();
        let partition = match self.plan.keeps_partition {
            true => Some(self.existing(partition)?),
            false => self.common.partition,
        };
        let (key, value) = (self.common.key.or(key.as_deref()), payload.as_deref());
        self.send(Draft { key, value, headers: &headers, timestamp, partition })
    }

    fn existing(&self, partition: Option<i64>) -> Result<PartitionId, String> {
        let number = partition.ok_or("the envelope has no 'partition' number to keep")?;
        let count = self.outlet.producer().partitions();
        let existing = u32::try_from(number).ok().filter(|&number| number < count);
        existing.and_then(|number| PartitionId::new(number).ok()).ok_or_else(|| {
            let (topic, count) = (&self.plan.topic, plural(count, "partition"));
            format!(
                "no partition {number} to keep: topic '{topic}' has {count}, numbered from 0; give \
                 --partitions N to kq-admin topic alter, or to the run that creates the topic"
            )
        })
    }

    #[inline(always)]
    fn send(&mut self, mut draft: Draft<'_>) -> Result<(), Refusal> {
        if self.plan.nulls_empty {
            draft.value = draft.value.filter(|value| !value.is_empty());
        }
        let record = draft.record();
        if record.size() > self.limit {
            return Err(Refusal::Bad(Flaw::TooLarge { is_array: false }));
        }
        match &mut self.partitioner {
            Some(partitioner) => partitioner.ask(&draft, &mut self.outlet),
            None => self.outlet.append(record),
        }
        .map_err(Refusal::Halt)
    }

    /// Fails, unless bad records are set aside.
    #[cold]
    pub fn refuse(&mut self, flaw: Flaw, place: Place<'_>) -> Result<(), Halt> {
        let complaint = self.complaint(flaw, place);
        match &mut self.rejects {
            Some(rejects) => rejects.begin(complaint),
            None => return Err(Halt::failed(complaint)),
        }
        Ok(())
    }

    pub fn complaint(&self, flaw: Flaw, place: Place<'_>) -> String {
        let advice = match flaw {
            Flaw::Other(why) => return format!("{place}: {why}"),
            Flaw::TooLarge { is_array: true } => ARRAY_ADVICE,
            Flaw::TooLarge { .. } => "split it, or give the topic a larger --max-record-size",
        };
        let (topic, limit) = (&self.plan.topic, Size(self.limit as u64));
        format!("{place}: the record is over the {limit} limit of topic '{topic}'; {advice}")
    }

    /// A descriptor that is readable once a flush may store more, with no more input.
    pub fn news(&self) -> Option<BorrowedFd<'_>> {
        self.partitioner.as_ref().and_then(Partitioner::answers)
    }

    /// Makes every record so far safe, but for those whose partition is still to be told.
    pub fn flush(&mut self) -> Result<(), Halt> {
        if let Some(partitioner) = &mut self.partitioner {
            partitioner.catch_up(&mut self.outlet)?;
        }
        let set_aside = self.rejects.as_mut().map_or(Ok(()), Rejects::sync);
        self.outlet.flush().and(set_aside)
    }

    /// Makes every record safe, at the end of the input.
    pub fn finish(&mut self) -> Result<(), Halt> {
        let told = self.partitioner.take().map_or(Ok(()), |it| it.finish(&mut self.outlet));
        self.flush().and(told)
    }
}
