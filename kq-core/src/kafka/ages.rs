//! How long each backlog's oldest record has waited. Kafka tells a record's time only with the record.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;

use super::Cluster;
use super::consumer::{Client, ONLOOKER};
use super::native::{self, Code, Kind};
use crate::{Lag, Offset, Result, TopicPartition, units};

const PATIENCE: Duration = Duration::from_secs(8);

impl Cluster {
    pub(super) fn date<'a>(&self, rows: impl Iterator<Item = &'a mut Lag>) -> Result<()> {
        let mut wanted = BTreeMap::<_, BTreeMap<Offset, Vec<&mut Lag>>>::new();
        for row in rows {
            if let Some(oldest) = row.oldest {
                let place = TopicPartition::new(&row.topic, row.partition);
                wanted.entry(place).or_default().entry(oldest).or_default().push(row);
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        // A broker sends the first batch whatever its size.
        let client = Client::new(self.reader(ONLOOKER, &[("fetch.message.max.bytes", &4096)])?);
        // A client reads a partition at one offset at a time, so this takes as many rounds as there
        // are groups at different offsets in one.
        loop {
            let next = wanted
                .iter_mut()
                .filter_map(|(place, all)| Some((place.clone(), all.pop_first()?)));
            let round: BTreeMap<_, _> = next.collect();
            if round.is_empty() {
                return Ok(());
            }
            self.date_round(&client, round)?;
        }
    }

    fn date_round(
        &self,
        client: &Client,
        mut round: BTreeMap<TopicPartition, (Offset, Vec<&mut Lag>)>,
    ) -> Result<()> {
        let failed = |refusal| self.error("read the oldest waiting records", &refusal);
        let list = native::list(round.iter().map(|(place, (offset, _))| (place, offset.0 as i64)));
        client.client.assign(&list).map_err(|error| failed(error.into()))?;
        let deadline = Instant::now() + PATIENCE;
        while !round.is_empty() {
            let left = deadline.checked_duration_since(Instant::now());
            let mut event = left
                .and_then(|left| client.events.poll(left))
                .ok_or_else(|| failed(Code::OperationTimedOut.into()))?;
            let (place, time) = match event.kind() {
                Kind::Fetch => event
                    .next_message()
                    .map(|it| (it.place(), Some(it.timestamp())))
                    .unwrap_or_default(),
                // Only the marks of transactions were waiting.
                _ if event.check().is_err_and(|it| it.code == Code::PartitionEOF) => {
                    (event.entry().map(|it| it.place), None)
                }
                _ => continue,
            };
            if let Some((place, (_, rows))) = place.and_then(|place| round.remove_entry(&place)) {
                let _ = client.client.incremental_unassign(&native::list([(&place, 0)]));
                let age = time.filter(|&time| time >= 0).map(units::since);
                rows.into_iter().for_each(|row| row.age = age);
            }
        }
        Ok(())
    }
}
