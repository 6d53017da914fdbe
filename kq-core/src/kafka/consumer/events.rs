//! Handling what librdkafka has queued: records, the ends of partitions, rebalances and errors.

use std::time::{Duration, Instant};

use super::Session;
use super::join::refusal_of_assignors;
use super::partition::{PartitionKey, PartitionState};
use super::state::Assignment;
use crate::kafka::lookup::START;
use crate::kafka::native::{ClientError, Code, Event, Kind, Message};
use crate::step::Step;
use crate::{Error, ErrorKind, Offset, PartitionId, Result, TopicPartition};

/// How often a follower looks for new topics and partitions.
const REFRESH_EVERY: Duration = Duration::from_secs(1);
/// How many events are taken off the queue of records at a time. A filter may leave out millions in
/// a row, and the caller has deadlines to keep meanwhile.
const SEARCH_BUDGET: usize = 8192;
/// How many records one of several topics may hand out before the next has its turn.
const TURN: usize = 32;

/// What librdkafka has found at an offset.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    Record,
    End,
}

impl Session {
    /// Handles the group's events and, if the caller wants records, refills an empty buffer.
    pub(super) fn drain_queues(&mut self, wants_records: bool) -> Result<()> {
        self.phase.note_poll();
        if self.options.follow && self.refreshed.elapsed() >= REFRESH_EVERY {
            self.refresh_metadata()?;
            self.refreshed = Instant::now();
        }
        self.accept_offer()?;
        while !matches!(self.assignment, Assignment::Offered(_))
            && let Some(event) = self.client.events.poll(Duration::ZERO)
        {
            match refusal_of_assignors(&event) {
                Some(refusal) => {
                    // The event must not outlive its client, which may be replaced.
                    drop(event);
                    self.try_other_assignors(&refusal)?;
                }
                None => self.handle(event)?,
            }
        }
        self.complete_assignment()?;
        self.renew_commits()?;
        if wants_records {
            self.fetch_what_is_due()?;
            for _ in 0..self.messages.len() {
                if !self.buffer.is_empty() {
                    break;
                }
                self.turn = (self.turn + 1) % self.messages.len();
                self.fill_buffer()?;
            }
        }
        Ok(())
    }

    /// Fills the buffer with records of the topic whose turn it is.
    fn fill_buffer(&mut self) -> Result<()> {
        let most = if self.messages.len() > 1 { TURN } else { usize::MAX };
        for _ in 0..SEARCH_BUDGET {
            let Some(event) = self.messages[self.turn].poll(Duration::ZERO) else { return Ok(()) };
            let is_record = event.kind() == Kind::Fetch;
            self.handle(event)?;
            // The end of a partition may add a range to the commit, ahead of the records in the buffer.
            // A commit has room for only so many ranges, so those records are handed out first.
            if !self.buffer.is_empty() && (!is_record || self.buffer.is_full(most)) {
                return Ok(());
            }
        }
        // The queue may not be empty, and then librdkafka would not end the next sleep.
        let _ = rustix::io::write(&self.wakeup, &1u64.to_ne_bytes());
        Ok(())
    }

    fn handle(&mut self, mut event: Event) -> Result<()> {
        match event.kind() {
            Kind::Fetch => match event.next_message() {
                Some(message) => self.receive(message),
                None => Ok(()),
            },
            Kind::Rebalance => self.rebalance(&event),
            Kind::Error => event.check().or_else(|cause| self.handle_error(&event, &cause)),
            Kind::Delivery | Kind::Other => Ok(()),
        }
    }

    fn handle_error(&mut self, event: &Event, cause: &ClientError) -> Result<()> {
        match cause.code {
            Code::PartitionEOF => {
                if let Some(entry) = event.entry()
                    && let Some(key) = self.key_of(&entry.id.topic, entry.id.partition)
                {
                    self.note_fetched(key, Offset(entry.offset.max(0) as u64), Found::End)?;
                }
                Ok(())
            }
            // A broker that dies in a handshake looks like a wrong password, so a probe decides.
            Code::AllBrokersDown | Code::Authentication => {
                self.cluster.probe().inspect_err(|error| self.failure = Some(error.clone()))
            }
            Code::UnknownTopicOrPartition | Code::UnknownTopic | Code::UnknownPartition => {
                self.refresh_metadata()
            }
            // A consumer without a group needs no rights in its placeholder group.
            Code::GroupAuthorizationFailed if self.options.group.is_none() => Ok(()),
            // A rebalance follows, which revokes the member's partitions.
            Code::PollExceeded => Ok(()),
            _ if cause.is_transient() => Ok(()),
            _ => Err(self.error_in(event.entry().map(|entry| entry.id), cause)),
        }
    }

    fn receive(&mut self, message: Message<'_>) -> Result<()> {
        message.check().map_err(|cause| self.error_in(message.topic_partition(), &cause))?;
        let (partition, offset) =
            (PartitionId::new(message.partition())?, Offset(message.offset()));
        let Some(key) = self.key_of_bytes(message.topic(), partition) else { return Ok(()) };
        let is_in_period = self.options.period.holds(message.timestamp());
        let Some(state) = self.note_fetched(key, offset, Found::Record)? else { return Ok(()) };
        if !is_in_period || state.leaves_out(offset, message.key()) {
            state.leave_out(offset.next());
            return self.pass_long_stretch(key);
        }
        if self.halt_unless_due(key, offset, message.timestamp())? {
            return Ok(());
        }
        if let Some(state) = self.partitions.get_mut(&key) {
            state.receive(offset);
        }
        self.buffer.push(key, message, &self.options.filter).map_err(|cause| {
            let topic = &self.options.topics[key.topic_index];
            let action = format!(
                "read the headers of the record in topic '{topic}' partition {partition} at offset \
                 {offset}"
            );
            let error = self.cluster.error(action, &cause);
            self.failure.insert(error.in_partition(topic, partition).at_offset(offset)).clone()
        })
    }

    /// Notes that fetching has come to `offset`. Returns the partition's state if a record was found
    /// there that the consumer is due to read.
    fn note_fetched(
        &mut self,
        key: PartitionKey,
        offset: Offset,
        found: Found,
    ) -> Result<Option<&mut PartitionState>> {
        let Some(state) = self.partitions.get_mut(&key) else { return Ok(None) };
        if state.is_revoked || state.halt.is_some() || state.is_past_target() {
            return Ok(None);
        }
        // If its offset no longer exists, librdkafka starts over without a word. Going on would drop
        // every record below `received_to`.
        let has_gone_back = offset < state.fetched_to;
        state.fetched_to = offset;
        if has_gone_back {
            let TopicPartition { topic, partition } = &state.id;
            let message = format!(
                "topic '{topic}' was deleted and made anew on {}, or has lost records: partition \
                 {partition} has gone back to offset {offset}",
                self.cluster
            );
            let error = Error::new(ErrorKind::NotFound, message).in_partition(topic, *partition);
            return Err(self.failure.insert(error.at_offset(offset)).clone());
        }
        state.is_at_end = found == Found::End;
        self.stall = None;
        // Compaction and transactions leave gaps too. Records were only missed if the partition's
        // start, which came with the fetch, has moved into the gap.
        if offset > state.received_to
            && self.client.last_known_extent(&state.id).start > state.received_to.0 as i64
        {
            let start = self.cluster.offsets(std::slice::from_ref(&state.id), START)?[0];
            if let Some(missed) = state.skip_deleted(start.unwrap_or_default().min(offset)) {
                self.steps.push_back(Step::Missed(missed));
            }
        }
        match state.target {
            Some(target) if offset >= target => state.skip_to(target),
            _ if found == Found::End => state.skip_to(offset),
            _ if offset >= state.received_to => return Ok(Some(state)),
            _ => {}
        }
        Ok(None)
    }
}
