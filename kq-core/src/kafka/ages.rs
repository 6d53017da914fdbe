//! How long each backlog's oldest record has waited. Kafka tells a record's time only with the record.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;

use super::Cluster;
use super::consumer::{Client, PLACEHOLDER_GROUP};
use super::native::{self, Code, Kind};
use crate::{Lag, Offset, Result, TopicPartition, units};

const FETCH_TIMEOUT: Duration = Duration::from_secs(8);

impl Cluster {
    /// Sets the age of each row that has a waiting record, or notes that the user may not read it.
    pub(super) fn fill_in_ages<'a>(&self, rows: impl Iterator<Item = &'a mut Lag>) -> Result<()> {
        let mut wanted = BTreeMap::<_, BTreeMap<Offset, Vec<&mut Lag>>>::new();
        for row in rows {
            if let Some(oldest) = row.oldest {
                let id = TopicPartition::new(&row.topic, row.partition);
                wanted.entry(id).or_default().entry(oldest).or_default().push(row);
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        // Fetches can be small: one record is needed, and a broker sends the first batch whatever its size.
        let client =
            Client::new(self.reader(PLACEHOLDER_GROUP, &[("fetch.message.max.bytes", &4096)])?);
        // A client reads a partition at one offset at a time. So groups that are at different offsets of
        // one partition each need a round of their own.
        loop {
            let next =
                wanted.iter_mut().filter_map(|(id, all)| Some((id.clone(), all.pop_first()?)));
            let round: BTreeMap<_, _> = next.collect();
            if round.is_empty() {
                return Ok(());
            }
            // librdkafka tells of a refusal only once, so another round would wait for it in vain.
            for id in self.read_round(&client, round)? {
                for row in wanted.remove(&id).unwrap_or_default().into_values().flatten() {
                    row.is_age_denied = true;
                }
            }
        }
    }

    /// Returns the partitions that the user may not read.
    fn read_round(
        &self,
        client: &Client,
        mut round: BTreeMap<TopicPartition, (Offset, Vec<&mut Lag>)>,
    ) -> Result<Vec<TopicPartition>> {
        let failed = |cause| self.error("read the oldest waiting records", &cause);
        let list = native::list(round.iter().map(|(id, (offset, _))| (id, offset.0 as i64)));
        client.client.assign(&list).map_err(|error| failed(error.into()))?;
        let deadline = Instant::now() + FETCH_TIMEOUT;
        let mut denied = Vec::new();
        while !round.is_empty() {
            let left = deadline.checked_duration_since(Instant::now());
            let mut event = left
                .and_then(|left| client.events.poll(left))
                .ok_or_else(|| failed(Code::OperationTimedOut.into()))?;
            let code = event.check().err().map(|cause| cause.code);
            let is_denied = code == Some(Code::TopicAuthorizationFailed);
            let (id, time) = match event.kind() {
                Kind::Fetch => event
                    .next_message()
                    .map(|it| (it.topic_partition(), Some(it.timestamp())))
                    .unwrap_or_default(),
                // A backlog that holds only transactions' markers has no age.
                _ if is_denied || code == Some(Code::PartitionEOF) => {
                    (event.entry().map(|it| it.id), None)
                }
                _ => continue,
            };
            if let Some((id, (_, rows))) = id.and_then(|id| round.remove_entry(&id)) {
                let _ = client.client.incremental_unassign(&native::list([(&id, 0)]));
                let age = time.filter(|&time| time >= 0).map(units::since);
                for row in rows {
                    (row.age, row.is_age_denied) = (age, is_denied);
                }
                if is_denied {
                    denied.push(id);
                }
            }
        }
        Ok(denied)
    }
}
