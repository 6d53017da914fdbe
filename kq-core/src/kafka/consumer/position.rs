//! Moving and stopping the fetching of one partition: for a record that is not due yet, for a partition
//! that the caller has suspended, and past a long stretch of records that are done.

use std::time::Duration;

use rdkafka::consumer::Consumer;

use super::Session;
use super::partition::{Halt, PartitionKey, PartitionState};
use crate::kafka::native;
use crate::step::not_polled;
use crate::{Offset, PartitionId, Result, TopicName, units};

/// librdkafka's own thread carries a seek out, and asks no broker for it.
const SEEK_TIMEOUT: Duration = Duration::from_secs(10);
/// Each halt discards what has been fetched, so one for a delay lasts at least this many milliseconds.
const SHORTEST_HALT: i64 = 250;
/// A stretch of this many offsets that are all done is passed by a seek, and not fetched.
const LONG_STRETCH: u64 = 50_000;

impl Session {
    pub(super) fn suspend_partition(
        &mut self,
        topic: &TopicName,
        partition: PartitionId,
    ) -> Result<()> {
        let key = self.key_of(topic, partition).ok_or_else(|| not_polled(topic, partition))?;
        self.buffer.retain(|other| *other != key);
        self.halt(key, Halt::Suspended)
    }

    pub(super) fn read_from_commit(
        &mut self,
        topic: &TopicName,
        partition: PartitionId,
    ) -> Result<()> {
        let key = self.key_of(topic, partition).ok_or_else(|| not_polled(topic, partition))?;
        if let Some(state) = self.partitions.get_mut(&key).filter(|state| !state.is_revoked) {
            state.start_at_commit();
            self.phase.resume_reading();
            self.fetch_on(key)?;
        }
        Ok(())
    }

    /// Halts the partition if its record with this offset and time is not due yet, and says whether it did.
    pub(super) fn halt_unless_due(
        &mut self,
        key: PartitionKey,
        offset: Offset,
        time: i64,
    ) -> Result<bool> {
        if self.options.delay.is_zero() {
            return Ok(false);
        }
        let Some(state) = self.partitions.get_mut(&key) else { return Ok(false) };
        // A record's own time may lie in the future, but it was appended by the time that it was seen.
        let now = units::now();
        let (end, seen) = match state.seen.filter(|&(end, _)| offset < end) {
            Some(seen) => seen,
            None => (Offset(self.client.last_known_extent(&state.id).end.max(0) as u64), now),
        };
        state.seen = Some((end.max(offset.next()), seen));
        let due = units::time_after(time.min(seen), self.options.delay);
        if due > now {
            self.halt(key, Halt::Until(due.max(now + SHORTEST_HALT)))?;
        }
        Ok(due > now)
    }

    /// Goes on with the partitions whose next records are due by now.
    pub(super) fn fetch_what_is_due(&mut self) -> Result<()> {
        if self.options.delay.is_zero() {
            return Ok(());
        }
        let now = units::now();
        let is_due = |state: &PartitionState| {
            !state.is_revoked && matches!(state.halt, Some(Halt::Until(due)) if due <= now)
        };
        let due = self.partitions.iter().filter(|(_, state)| is_due(state)).map(|(&key, _)| key);
        due.collect::<Vec<_>>().into_iter().try_for_each(|key| self.fetch_on(key))
    }

    /// Seeks past the records that are left out from here on, if they are many.
    pub(super) fn pass_long_stretch(&mut self, key: PartitionKey) -> Result<()> {
        let Some(state) = self.partitions.get_mut(&key) else { return Ok(()) };
        let end = state.left_out().next_from(state.received_to);
        if end.since(state.received_to) < LONG_STRETCH {
            return Ok(());
        }
        state.leave_out(end);
        self.fetch_on(key)
    }

    fn halt(&mut self, key: PartitionKey, halt: Halt) -> Result<()> {
        let Some(state) = self.partitions.get_mut(&key) else { return Ok(()) };
        state.halt = Some(halt);
        let paused = self.client.client.pause(&native::list([(&state.id, 0)]));
        paused.map_err(|error| self.error(&error.into()))
    }

    /// Fetches from the first offset that has not been received. librdkafka drops what it has queued.
    fn fetch_on(&mut self, key: PartitionKey) -> Result<()> {
        let Some(state) = self.partitions.get_mut(&key) else { return Ok(()) };
        (state.halt, state.is_at_end, state.fetched_to) = (None, false, state.received_to);
        let (client, id) = (&self.client.client, &state.id);
        let offset = rdkafka::Offset::Offset(state.received_to.0 as i64);
        let moved = client.seek(id.topic.as_str(), id.partition.get() as i32, offset, SEEK_TIMEOUT);
        let resumed = moved.and_then(|()| client.resume(&native::list([(id, 0)])));
        resumed.map_err(|error| self.error(&error.into()))
    }
}
