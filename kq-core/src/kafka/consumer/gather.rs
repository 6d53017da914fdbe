//! Taking what librdkafka has queued: records, the ends of partitions, rebalances and errors.

use std::time::{Duration, Instant};

use super::held::Source;
use super::lane::Lane;
use super::{Session, assign};
use crate::kafka::native::{Code, Event, Kind, Message};
use crate::kafka::topics::START;
use crate::{Error, ErrorKind, Offset, PartitionId, Result, TopicPartition};

/// How often a follower looks for new topics and partitions.
const LOOK_EVERY: Duration = Duration::from_secs(1);

impl Session {
    pub(super) fn gather(&mut self, wants_records: bool) -> Result<()> {
        self.has_been_polled = true;
        if self.options.follow && self.looked.elapsed() >= LOOK_EVERY {
            self.look()?;
            self.looked = Instant::now();
        }
        self.take_up_offer()?;
        while self.offered.is_none()
            && let Some(event) = self.client.events.poll(Duration::ZERO)
        {
            self.see_to(event)?;
        }
        let mut goes_on = wants_records && self.held.is_empty();
        while goes_on && let Some(event) = self.messages.poll(Duration::ZERO) {
            // Each end of a partition that is passed ahead of the caller takes room in the commit.
            let is_record = event.kind() == Kind::Fetch;
            self.see_to(event)?;
            goes_on = if is_record { !self.held.is_full() } else { self.held.is_empty() };
        }
        Ok(())
    }

    fn see_to(&mut self, mut event: Event) -> Result<()> {
        let refusal = match event.kind() {
            Kind::Fetch => {
                return event.next_message().map_or(Ok(()), |message| self.receive(message));
            }
            Kind::Rebalance => return self.rebalance(&event),
            Kind::Error => event.check().err(),
            _ => None,
        };
        let Some(refusal) = refusal else { return Ok(()) };
        match refusal.code {
            Code::PartitionEOF => {
                if let Some(entry) = event.entry()
                    && let Some(source) =
                        self.source(entry.place.topic.as_str().as_bytes(), entry.place.partition)
                {
                    self.reach(source, Offset(entry.offset.max(0) as u64), true)?;
                }
                Ok(())
            }
            // A broker that dies in a handshake looks like a wrong password.
            Code::AllBrokersDown | Code::Authentication => {
                self.cluster.probe().inspect_err(|error| self.failure = Some(error.clone()))
            }
            Code::UnknownTopicOrPartition | Code::UnknownTopic | Code::UnknownPartition => {
                self.look()
            }
            Code::GroupAuthorizationFailed if self.options.group.is_none() => Ok(()),
            // The rebalance that follows says it again.
            Code::PollExceeded => Ok(()),
            _ if refusal.is_passing() => Ok(()),
            _ => Err(self.error(&refusal)),
        }
    }

    fn receive(&mut self, message: Message<'_>) -> Result<()> {
        message.check().map_err(|refusal| self.error(&refusal))?;
        let partition = PartitionId::new(message.partition())?;
        let (Some(source), offset) =
            (self.source(message.topic(), partition), Offset(message.offset()))
        else {
            return Ok(());
        };
        let is_wanted = self.options.period.holds(message.timestamp());
        if let Some(lane) = self.reach(source, offset, false)? {
            lane.seen = offset.next();
            if is_wanted && !lane.commit.covers(offset) {
                self.held.push(source, message).map_err(|refusal| {
                    let topic = &self.options.topics[source.0];
                    let place = format!("topic '{topic}' partition {partition} at offset {offset}");
                    let deed = format_args!("read the headers of the record in {place}");
                    self.failure.insert(self.cluster.error(deed, &refusal)).clone()
                })?;
            }
        }
        Ok(())
    }

    /// Notes that fetching has come to `offset`, where there is a record or the end. Returns the lane
    /// if that is a record to read.
    fn reach(&mut self, source: Source, offset: Offset, is_end: bool) -> Result<Option<&mut Lane>> {
        let lane =
            self.lanes.get_mut(&source).filter(|lane| !lane.is_revoked && !lane.is_past_target());
        let Some(lane) = lane else { return Ok(None) };
        // librdkafka starts over in silence. Going on would drop each record up to `seen`.
        if offset < std::mem::replace(&mut lane.fetched, offset) {
            let TopicPartition { topic, partition } = &lane.place;
            let message = format!(
                "topic '{topic}' was deleted and made anew on {}, or has lost records: partition \
                 {partition} has gone back to offset {offset}",
                self.cluster
            );
            return Err(self.failure.insert(Error::new(ErrorKind::NotFound, message)).clone());
        }
        (lane.is_at_end, self.wait) = (is_end, None);
        // A gap is compaction's or a transaction's, unless the start that came with the fetch is past it.
        if offset > lane.seen && self.client.last_known_start(&lane.place) > lane.seen.0 as i64 {
            let start = self.cluster.offsets(std::slice::from_ref(&lane.place), START)?[0];
            self.steps.extend(assign::miss(lane, start.unwrap_or_default().min(offset)));
        }
        match lane.target {
            Some(target) if offset >= target => lane.pass(target),
            _ if is_end => lane.pass(offset),
            _ => return Ok(Some(lane).filter(|lane| offset >= lane.seen)),
        }
        Ok(None)
    }
}
