//! Joining a group: agreeing on an assignor with its live members, and knowing when the member has all
//! the partitions that it will get.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;

use super::state::Assignment;
use super::{Client, PLACEHOLDER_GROUP, Session};
use crate::contract::ConsumerSession;
use crate::kafka::Cluster;
use crate::kafka::lookup::all_partitions;
use crate::kafka::native::{ClientError, Code, Event, Kind, Queue};
use crate::{Assignor, ConsumerOptions, Error, ErrorKind, Result, Start};
use crate::{TopicName, TopicPartition};

/// How long a member that closes without ever having polled waits for its partitions. A member that was
/// killed holds them up for its session timeout, which is 45 s by default.
const JOIN_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a member asks the group whether more partitions are on their way to it.
const ASK_EVERY: Duration = Duration::from_millis(250);

/// The assignors that a member offers its group. librdkafka cannot offer eager and cooperative ones
/// together, so a member that may use either tries one kind and then the other.
#[derive(Clone, Copy, PartialEq)]
pub enum Assignors {
    Only(Assignor),
    /// The user's settings name them, or leave the assignment to the brokers.
    FromSettings,
    Eager,
    Cooperative,
}

impl Assignors {
    pub fn first_choice(cluster: &Cluster, options: &ConsumerOptions) -> Self {
        if cluster.config.get("partition.assignment.strategy").is_some()
            || has_consumer_protocol(cluster)
        {
            return Self::FromSettings;
        }
        options.assignor.map_or(Self::Eager, Self::Only)
    }

    /// librdkafka's names for them.
    fn names(self) -> Option<&'static str> {
        match self {
            Self::Only(Assignor::Range) => Some("range"),
            Self::Only(Assignor::RoundRobin) => Some("roundrobin"),
            Self::FromSettings => None,
            Self::Eager => Some("range,roundrobin"),
            Self::Cooperative => Some("cooperative-sticky"),
        }
    }
}

impl Session {
    /// Asks to join the group, if the consumer has one.
    pub(super) fn subscribe(&self) -> Result<()> {
        if self.options.group.is_none() {
            return Ok(());
        }
        let topics: Vec<_> = self.options.topics.iter().map(TopicName::as_str).collect();
        self.client.client.subscribe(&topics).map_err(|error| self.error(&error.into()))
    }

    /// Offers the group other assignors if there are any left to try, and otherwise fails.
    pub(super) fn try_other_assignors(&mut self, refusal: &ClientError) -> Result<()> {
        let advice = match self.assignors {
            Assignors::Eager => {
                self.assignors = Assignors::Cooperative;
                // The old queues are dropped before the old client, as they must be.
                (self.messages, self.client) =
                    connect(&self.cluster, &self.options, self.assignors, &self.wakeup)?;
                return self.subscribe();
            }
            Assignors::Cooperative => {
                "its live members use none of the assignors range, roundrobin and \
                 cooperative-sticky, so stop them or use another group"
            }
            Assignors::Only(_) | Assignors::FromSettings => {
                "use the assignor of its live members, as kq does if you choose none"
            }
        };
        let text = format!("{}; {advice}", refusal.text.trim_end_matches('.'));
        Err(self.error(&ClientError { code: refusal.code, text }))
    }

    /// Whether the consumer has all the partitions that it will get. A group whose topics are all
    /// missing is never given an assignment, so there is none to wait for.
    pub(super) fn has_its_share(&self) -> bool {
        matches!(self.assignment, Assignment::Active)
            || self.partition_counts.iter().all(|&count| count == 0)
    }

    /// Makes a partial assignment active once no more partitions are on their way.
    pub(super) fn complete_assignment(&mut self) -> Result<()> {
        let is_complete = match self.assignment {
            // Under this protocol, librdkafka says nothing to a member that is given no partitions.
            Assignment::Pending if has_consumer_protocol(&self.cluster) => false,
            Assignment::Partial { ask_at } if ask_at <= Instant::now() => {
                self.is_all_shared_out()?
            }
            _ => return Ok(()),
        };
        self.assignment = if is_complete {
            Assignment::Active
        } else {
            Assignment::Partial { ask_at: Instant::now() + ASK_EVERY }
        };
        Ok(())
    }

    /// Whether there are partitions, and each is held by this member or by another that is alive.
    fn is_all_shared_out(&self) -> Result<bool> {
        let mut lacking: BTreeSet<_> = self.known_partitions().collect();
        let Some(group) = self.options.group.as_ref().filter(|_| !lacking.is_empty()) else {
            return Ok(false);
        };
        for state in self.partitions.values() {
            lacking.remove(&state.id);
        }
        if lacking.is_empty() {
            return Ok(true);
        }
        let own_id = self.client.membership().map(|own| own.member_id()).unwrap_or_default();
        let described = self.cluster.describe_group(group)?;
        let (own, others): (Vec<_>, Vec<_>) =
            described.members.iter().partition(|member| member.id == own_id);
        for id in others.iter().flat_map(|member| &member.partitions) {
            lacking.remove(id);
        }
        // If the group is stable with this member in it, all the others have answered since it joined.
        Ok(described.is_stable && !own.is_empty() && lacking.is_empty())
    }

    /// Joins the group for a caller that never polls, and only wants the starting offsets committed.
    pub(super) fn commit_starts(&mut self) -> Result<()> {
        let began = Instant::now();
        self.only_commits = true;
        loop {
            self.drain_queues(false)?;
            // The caller has no records, so there is nothing to finish before a hand-over.
            self.steps.clear();
            self.release()?;
            let obstacle = if !self.has_its_share() {
                "its rebalance waits for a member that is finishing its work, or has died and not yet \
                 timed out"
            } else if self.lacks_an_end_commit()? {
                "another member holds a partition, and has committed nothing in it"
            } else {
                return Ok(());
            };
            if began.elapsed() >= JOIN_TIMEOUT {
                let group = self.options.group.as_ref().map_or("", |group| group.as_str());
                let message = format!(
                    "after {} s, where group '{group}' starts is still not committed on {}: \
                     {obstacle}; try again",
                    JOIN_TIMEOUT.as_secs(),
                    self.cluster
                );
                return Err(Error::new(ErrorKind::Busy, message));
            }
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Whether a group that is to start at the end has a partition without a commit. A later member
    /// would not start at that end.
    fn lacks_an_end_commit(&self) -> Result<bool> {
        match &self.options.group {
            Some(group) if self.options.start == Start::End => {
                let commits = self.cluster.all_commits(group)?;
                Ok(self.known_partitions().any(|id| !commits.contains_key(&id)))
            }
            _ => Ok(false),
        }
    }

    /// Every partition of the consumer's topics, whoever holds it.
    fn known_partitions(&self) -> impl Iterator<Item = TopicPartition> {
        let topics = self.options.topics.iter().zip(&self.partition_counts);
        topics.flat_map(|(topic, &count)| all_partitions(topic, count))
    }
}

/// The error, if the event says that the group's live members share no assignor with this one.
pub fn refusal_of_assignors(event: &Event) -> Option<ClientError> {
    let error = if event.kind() == Kind::Error { event.check().err() } else { None };
    error.filter(|cause| cause.code == Code::InconsistentGroupProtocol)
}

/// Makes a consumer's client, and a queue of records for each of its topics. All signal to `wakeup`.
pub fn connect(
    cluster: &Cluster,
    options: &ConsumerOptions,
    assignors: Assignors,
    wakeup: &Arc<OwnedFd>,
) -> Result<(Vec<Queue>, Client)> {
    let (name, day) = (member_name(), Duration::from_secs(86_400).as_millis());
    let mut defaults: Vec<(&str, &dyn Display)> =
        vec![("client.id", &name), ("max.poll.interval.ms", &day)];
    if !has_consumer_protocol(cluster) {
        // A member hears of a rebalance with its next heartbeat, so frequent ones make rebalances quick.
        defaults.push(("heartbeat.interval.ms", &500));
    }
    let assignors = assignors.names();
    if let Some(names) = &assignors {
        defaults.push(("partition.assignment.strategy", names));
    }
    if options.follow {
        defaults.push(("topic.metadata.refresh.interval.ms", &2000));
    }
    let group = options.group.as_ref().map_or(PLACEHOLDER_GROUP, |group| group.as_str());
    let mut client = Client::new(cluster.reader(group, &defaults)?);
    client.events.notify(Arc::clone(wakeup));
    let mut messages: Vec<_> = options.topics.iter().map(|_| client.new_queue()).collect();
    for queue in &mut messages {
        queue.notify(Arc::clone(wakeup));
    }
    Ok((messages, client))
}

/// Whether members use Kafka's newer protocol, under which the brokers assign the partitions.
fn has_consumer_protocol(cluster: &Cluster) -> bool {
    cluster.config.get("group.protocol") == Some("consumer")
}

/// `HOST-PID-N`, as a member of a local group is named. Kafka adds a random part to make the member id.
fn member_name() -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    let (system, serial) = (rustix::system::uname(), SERIAL.fetch_add(1, Ordering::Relaxed));
    format!("{}-{}-{serial}", system.nodename().to_string_lossy(), std::process::id())
}
