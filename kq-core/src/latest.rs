//! A consumer that hands out only each key's current value.
//!
//! Its session reads every record of the wanted keys, and the last of each key is held back until
//! the session has caught up. Only then is it known to be current.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use crate::backend::{Backend, KafkaSession, map, on};
use crate::contract::ConsumerSession;
use crate::filter::Filter;
use crate::local::log::{Batch, Selection, Slot};
use crate::local::session::Session;
use crate::step::Step;
use crate::{ConsumerOptions, OwnedRecord, PartitionId, Record, Records, Result, TopicName};

pub(crate) struct Latest {
    /// The tests of headers and values. They apply to the current record, since an older one that
    /// passes them is still out of date.
    filter: Filter,
    /// For each topic and key, the last record in each partition since the session last caught up.
    candidates: BTreeMap<(TopicName, Vec<u8>), BTreeMap<PartitionId, Candidate>>,
    records_read: u64,
    /// The current records that the caller has yet to take.
    ready: VecDeque<OwnedRecord>,
    /// Whether the caller has yet to hear that the session has caught up.
    owes_caught_up: bool,
    /// The record that the caller has borrowed.
    lent: Option<(TopicName, Batch)>,
}

struct Candidate {
    /// How many records were read before it.
    position: u64,
    record: OwnedRecord,
}

impl Latest {
    pub fn new(filter: Filter) -> Self {
        Self {
            filter,
            candidates: BTreeMap::new(),
            records_read: 0,
            ready: VecDeque::new(),
            owes_caught_up: false,
            lent: None,
        }
    }

    /// Whether it has records that the caller may yet get.
    pub fn is_holding(&self) -> bool {
        !self.candidates.is_empty() || !self.ready.is_empty()
    }

    /// Stands in for [`ConsumerSession::advance`], for a caller that wants records.
    pub fn advance(
        &mut self,
        session: &mut Backend<Session, KafkaSession>,
        options: &ConsumerOptions,
        timeout: Duration,
    ) -> Result<Step> {
        let began = Instant::now();
        loop {
            if !self.ready.is_empty() {
                return Ok(Step::Records);
            } else if std::mem::take(&mut self.owes_caught_up) {
                return Ok(Step::CaughtUp);
            }
            let left = timeout.saturating_sub(began.elapsed());
            match on!(&mut *session, it => ConsumerSession::advance(it, true, left))? {
                Step::Records => {
                    let taken = map!(&mut *session, it => ConsumerSession::take(it, usize::MAX));
                    self.note(Records::new(taken));
                    if left.is_zero() || options.is_interrupted() {
                        return Ok(Step::Idle);
                    }
                }
                Step::CaughtUp => {
                    self.choose_current(matches!(session, Backend::Local(_)));
                    self.owes_caught_up = true;
                }
                step => return Ok(step),
            }
        }
    }

    /// Hands out one record, right after [`Self::advance`] has returned [`Step::Records`].
    pub fn take(&mut self) -> Records<'_> {
        let Some(record) = self.ready.pop_front() else { unreachable!("a record is ready") };
        let (topic, batch) = self.lent.insert((record.topic().clone(), Batch::of_copy(&record)));
        let (batches, slots) = (std::slice::from_ref(batch), &[Slot { batch: 0, index: 0 }]);
        Records::new(Backend::Local(Selection { topic, batches, slots }))
    }

    fn note(&mut self, records: Records<'_>) {
        // A poll may have thousands of records of one key, and only the last is worth a copy.
        let mut last: BTreeMap<_, (u64, Record<'_>)> = BTreeMap::new();
        for record in records {
            let key = record.key().unwrap_or_default();
            last.insert((key, record.partition()), (self.records_read, record));
            self.records_read += 1;
        }
        for ((key, partition), (position, record)) in last {
            let of_key = self.candidates.entry((record.topic().clone(), key.to_vec())).or_default();
            of_key.insert(partition, Candidate { position, record: record.into() });
        }
    }

    /// Makes each key's newest candidate ready, if that is selected and no tombstone.
    ///
    /// A key is in several partitions after its topic has grown. Kafka has no order between
    /// partitions, so there the records' own times decide.
    fn choose_current(&mut self, is_in_written_order: bool) {
        let newest = |of_key: BTreeMap<PartitionId, Candidate>| {
            if is_in_written_order {
                of_key.into_values().max_by_key(|candidate| candidate.position)
            } else {
                of_key.into_values().max_by_key(|candidate| candidate.record.timestamp())
            }
        };
        let candidates = std::mem::take(&mut self.candidates);
        let mut current: Vec<_> = candidates.into_values().filter_map(newest).collect();
        current.sort_unstable_by_key(|candidate| candidate.position);
        for Candidate { record, .. } in current {
            if record.value().is_some()
                && self.filter.selects_value(record.value())
                && self.filter.selects_headers(record.headers())
            {
                self.ready.push_back(record);
            }
        }
    }
}
