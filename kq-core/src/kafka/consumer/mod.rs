//! A consumer on Kafka.
//!
//! Records and the group's `events` come on separate queues. The events are handled at every poll, whether or
//! not the caller wants records, so a slow handler never costs the member its membership. A rebalance
//! is not answered until the caller has finished its records, committed and released.

mod assign;
mod buffer;
mod client;
mod commits;
mod events;
mod join;
mod landing;
mod partition;
mod position;
mod retries;
mod stall;
mod state;

use std::collections::{BTreeMap, VecDeque};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use self::buffer::FetchBuffer;
pub use self::buffer::{FetchedRecord, FetchedRecords};
pub(super) use self::client::{Client, PLACEHOLDER_GROUP};
use self::join::Assignors;
use self::partition::{PartitionKey, PartitionState};
use self::stall::Stall;
use self::state::{Assignment, Phase};
use super::Cluster;
use super::native::{self, ClientError, Queue};
use super::producer::Writer;
use crate::contract::ConsumerSession;
use crate::step::Step;
use crate::{ConsumerOptions, Error, PartitionId, Result, Start, TopicName, TopicPartition};

/// librdkafka must be polled now and then, even if nothing wakes the consumer.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

pub struct Session {
    cluster: Cluster,
    options: ConsumerOptions,
    /// A queue of records for each of the options' topics. They are declared before the client because
    /// they must be dropped first.
    messages: Vec<Queue>,
    /// The queue that the buffer was last filled from.
    turn: usize,
    client: Client,
    assignors: Assignors,
    /// An eventfd that becomes readable when any queue stops being empty.
    wakeup: Arc<OwnedFd>,
    /// The partition count of each of the options' topics. It is 0 while the topic is missing.
    partition_counts: Vec<usize>,
    /// Those counts when the session was opened.
    initial_counts: Vec<usize>,
    /// The topics in which the group had a commit when the session was opened.
    joined_topics: Vec<TopicName>,
    /// When the partition counts were last read.
    refreshed: Instant,
    /// When the commits were last renewed.
    renewed: Instant,
    partitions: BTreeMap<PartitionKey, PartitionState>,
    buffer: FetchBuffer,
    /// What the caller has yet to be told. It comes before any records.
    steps: VecDeque<Step>,
    output: Option<Writer>,
    /// In place of `output`, if the results go to a folder.
    landings: Option<landing::Landings>,
    /// After this error no commit is sent, since those in memory may cover records that were not
    /// handled, or whose results were not stored.
    failure: Option<Error>,
    stall: Option<Stall>,
    assignment: Assignment,
    phase: Phase,
    /// Set for a member that joins only to commit where its group stands, and fetches nothing.
    only_commits: bool,
}

impl ConsumerSession for Session {
    type Records<'a> = FetchedRecords<'a>;

    fn advance(&mut self, wants_records: bool, timeout: Duration) -> Result<Step> {
        let began = Instant::now();
        while self.phase != Phase::Closed {
            self.drain_queues(wants_records)?;
            if wants_records && self.buffer.is_empty() && !self.is_caught_up() {
                self.check_stall()?;
            } else {
                self.stall = None;
            }
            if let Some(step) = self.steps.pop_front() {
                return Ok(step);
            } else if wants_records && !self.buffer.is_empty() {
                self.phase.resume_reading();
                return Ok(Step::Records);
            } else if wants_records && self.is_caught_up() {
                self.write_commits()?;
                if self.phase != Phase::CaughtUp {
                    self.phase = Phase::CaughtUp;
                    return Ok(Step::CaughtUp);
                }
            }
            let left = timeout.saturating_sub(began.elapsed());
            if left.is_zero() || self.sleep(left) {
                break;
            }
        }
        Ok(Step::Idle)
    }

    fn take(&mut self, max: usize) -> FetchedRecords<'_> {
        let taken = self.buffer.take(max, &self.options.topics);
        for record in taken.records {
            if let Some(state) = self.partitions.get_mut(&record.origin) {
                state.polled_to = record.offset.next();
            }
        }
        taken
    }

    fn release(&mut self) -> Result<()> {
        self.check_no_pending_output()?;
        // Until the caller has heard of a revocation, it may still be at work on those partitions.
        let is_unreported = self.steps.iter().any(|step| matches!(step, Step::Revoking(_)));
        if matches!(self.assignment, Assignment::Revoking) && !is_unreported {
            self.write_commits()?;
            self.hand_over()?;
        }
        Ok(())
    }

    fn suspend(&mut self, topic: &TopicName, partition: PartitionId) -> Result<()> {
        self.suspend_partition(topic, partition)
    }

    fn read_again(&mut self, topic: &TopicName, partition: PartitionId) -> Result<()> {
        self.read_from_commit(topic, partition)
    }

    fn is_drained(&mut self) -> Result<bool> {
        self.drain_queues(true)?;
        if self.steps.is_empty() && self.is_caught_up() {
            return Ok(true);
        }
        self.phase.resume_reading();
        // A caller whose idle timeout has passed asks again at once, and would otherwise spin.
        if self.steps.is_empty() && self.buffer.is_empty() {
            self.sleep(Duration::from_millis(10));
        }
        Ok(false)
    }

    /// Leaving starts a rebalance, and the members that are left read to where the partitions end then.
    /// So no record is left behind.
    fn finish(&mut self) -> Result<bool> {
        self.check_no_pending_output()?;
        if self.phase == Phase::Closed {
            return Ok(true);
        }
        let is_drained = self.is_drained()?;
        if is_drained {
            self.close()?;
        }
        Ok(is_drained)
    }

    fn close(&mut self) -> Result<()> {
        let joined = if self.phase == Phase::Unpolled { self.commit_starts() } else { Ok(()) };
        joined.and(self.leave())
    }
}

impl Session {
    pub fn open(cluster: &Cluster, options: ConsumerOptions) -> Result<Self> {
        // This fails early, and with the reason, if no broker answers or the password is wrong.
        cluster.admin()?;
        let wakeup = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        let wakeup = Arc::new(wakeup.map_err(|cause| Error::os("wait for events", cause))?);
        let assignors = Assignors::first_choice(cluster, &options);

        let joined_topics = match options.starting_group() {
            Some(group) if options.start == Start::End => {
                cluster.all_commits(group)?.into_keys().map(|id| id.topic).collect()
            }
            _ => Vec::new(),
        };
        let (messages, client) = join::connect(cluster, &options, assignors, &wakeup)?;
        let mut session = Self {
            cluster: cluster.clone(),
            messages,
            turn: 0,
            client,
            assignors,
            wakeup,
            partition_counts: vec![0; options.topics.len()],
            initial_counts: Vec::new(),
            joined_topics,
            refreshed: Instant::now(),
            renewed: Instant::now(),
            partitions: BTreeMap::new(),
            buffer: FetchBuffer::default(),
            steps: VecDeque::new(),
            output: None,
            landings: None,
            failure: None,
            stall: None,
            assignment: if options.group.is_some() {
                Assignment::Pending
            } else {
                Assignment::Active
            },
            phase: Phase::Unpolled,
            only_commits: false,
            options,
        };
        session.refresh_metadata()?;
        session.subscribe()?;
        Ok(session)
    }

    /// Returns `None` for a topic that the consumer does not read.
    fn key_of(&self, topic: &TopicName, partition: PartitionId) -> Option<PartitionKey> {
        self.key_of_bytes(topic.as_str().as_bytes(), partition)
    }

    /// Takes the name as librdkafka gives it, so that it need not be parsed for every record.
    fn key_of_bytes(&self, topic: &[u8], partition: PartitionId) -> Option<PartitionKey> {
        let topic_index =
            self.options.topics.iter().position(|it| it.as_str().as_bytes() == topic)?;
        Some(PartitionKey { topic_index, partition })
    }

    fn error(&self, cause: &ClientError) -> Error {
        self.error_in(None, cause)
    }

    /// The error for a failure to read, in the partition that librdkafka has named, if it has.
    fn error_in(&self, id: Option<TopicPartition>, cause: &ClientError) -> Error {
        let mut action = format!("read topic '{}'", self.options.topics[0]);
        if let Some(group) = &self.options.group {
            action += &format!(" in group '{group}'");
        }
        let error = self.cluster.error(action, cause);
        match (id, &self.options.topics[..]) {
            (Some(id), _) => error.in_partition(&id.topic, id.partition),
            (None, [only]) => error.in_topic(only),
            (None, _) => error,
        }
    }

    fn is_caught_up(&self) -> bool {
        self.has_its_share()
            && self.buffer.is_empty()
            && self.partitions.values().all(PartitionState::is_caught_up)
    }

    /// Waits up to `time` for any queue. Returns whether the caller's interrupt is readable.
    fn sleep(&self, time: Duration) -> bool {
        let mut fds = vec![PollFd::new(&self.wakeup, PollFlags::IN)];
        if let Some(interrupt) = &self.options.interrupt {
            fds.push(PollFd::from_borrowed_fd(interrupt.as_fd(), PollFlags::IN));
        }
        let _ = poll(&mut fds, Timespec::try_from(time.min(LONGEST_SLEEP)).ok().as_ref());
        // Reading an eventfd resets it.
        let _ = rustix::io::read(&self.wakeup, &mut [0; 8]);
        fds.get(1).is_some_and(|interrupt| !interrupt.revents().is_empty())
    }

    fn leave(&mut self) -> Result<()> {
        if self.phase == Phase::Closed {
            return Ok(());
        }
        self.phase = Phase::Closed;
        // Any rebalance must be answered even if the commit fails, or leaving the group would hang.
        let committed = self.write_commits();
        let handed_over = self.hand_over();
        self.partitions.clear();
        if self.assignment.take_offer().is_some() {
            let _ = self.client.accept(&native::list([]));
        }
        self.client.leave();
        committed.and(handed_over)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.leave();
    }
}
