//! Reading records, alone or as a member of a group.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use crate::backend::{Backend, KafkaSession, map, on};
use crate::contract::{ConsumerSession, OffsetCommitter};
use crate::latest::Latest;
use crate::local::session::Session;
use crate::step::Step;
use crate::{
    ConsumerOptions, Error, Missed, NewRecord, Offset, PartitionId, Records, Result, TopicName,
    TopicPartition,
};

/// What a poll brought.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The next records of one topic, in the order that they were written.
    Records(Records<'a>),
    /// The member now owns these partitions.
    Assigned(Vec<TopicPartition>),
    /// These partitions are due to another member, or the group has been paused, and no more of their
    /// records will come. Finish or forget those that did, commit, and call [`Consumer::release`]. The
    /// other member, or the pause, waits for that.
    Revoking(Vec<TopicPartition>),
    /// A partition is due to this member, but a process that is stopped, or was left behind by a
    /// dead member, holds it. The member waits on. The error names the process. It also comes once
    /// before a member finishes, if a stopped member holds a partition of its own.
    Stalled(Error),
    /// Records were taken out of the topic before this consumer, or its group, had read them.
    Missed(Missed),
    /// All that there is to read has been polled. It comes once, until there has been more. Commit,
    /// and call [`Consumer::finish`] unless you are following.
    CaughtUp,
    /// The time ran out, or the wait was [interrupted](crate::ConsumerOptions::interrupt).
    Idle,
}

/// Reads topics in written order. [`for_each`](Self::for_each) is the loop that most programs want, and
/// the example below is what that does.
///
/// A commit survives a kill at once, and a power cut within a second or when the consumer ends.
/// What was polled but not committed goes to the partition's next owner. Without a group, the
/// commit methods do nothing. Dropping a consumer closes it, but hides any error.
///
/// ```
/// use std::time::Duration;
///
/// use kq_core::{ConsumerOptions, Event};
/// # use kq_core::{NewRecord, ProducerOptions, Store, TopicName, TopicSettings};
/// # let folder = tempfile::tempdir()?;
/// # let store = Store::open(&folder)?;
/// # let orders: TopicName = "orders".parse()?;
/// # store.create_topic(&orders, 2, &TopicSettings::default())?;
/// # store.producer(&orders, ProducerOptions::new())?.append(NewRecord::new(b"tea"))?;
///
/// let mut consumer = store.consumer(ConsumerOptions::new([orders]).group("billing".parse()?))?;
/// let mut values = Vec::new();
/// loop {
///     match consumer.poll(Duration::from_secs(1))? {
///         Event::Records(records) => {
///             values.extend(records.filter_map(|record| record.value().map(<[u8]>::to_vec)));
///             consumer.commit()?;
///         }
///         Event::Missed(missed) => eprintln!("{missed}"),
///         Event::Revoking(_) => consumer.release()?,
///         Event::CaughtUp => {
///             if consumer.finish()? {
///                 break;
///             }
///         }
///         _ => {}
///     }
/// }
/// assert_eq!(values, [b"tea"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Consumer {
    pub(crate) session: Backend<Session, KafkaSession>,
    pub(crate) options: ConsumerOptions,
    latest: Option<Latest>,
    is_finished: bool,
}

impl Consumer {
    pub(crate) fn new(session: Backend<Session, KafkaSession>, options: ConsumerOptions) -> Self {
        let latest = options.latest.clone().map(Latest::new);
        Self { session, options, latest, is_finished: false }
    }

    /// Whether records are held back that the session has already handed out.
    pub(crate) fn holds_latest(&self) -> bool {
        self.latest.as_ref().is_some_and(Latest::is_holding)
    }

    fn check_open(&self) -> Result<()> {
        if self.is_finished {
            return Err(Error::invalid("the consumer has finished; commit before that"));
        }
        Ok(())
    }

    /// Adds the group to an error.
    pub(crate) fn in_group<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.in_group(self.options.group.as_ref()))
    }

    /// Waits up to `timeout` for the next event. A member takes part in rebalances only here, but
    /// it is never thrown out for polling late.
    ///
    /// Records borrow from the consumer. An [`OwnedRecord`](crate::OwnedRecord) outlasts them.
    pub fn poll(&mut self, timeout: Duration) -> Result<Event<'_>> {
        self.poll_at_most(usize::MAX, timeout)
    }

    /// Like [`poll`](Self::poll), for at most `max` records. With 0, reading is paused while the
    /// group's events still come.
    pub fn poll_at_most(&mut self, max: usize, timeout: Duration) -> Result<Event<'_>> {
        self.check_open()?;
        let step = match &mut self.latest {
            Some(latest) if max > 0 => latest.advance(&mut self.session, &self.options, timeout),
            _ => on!(&mut self.session, it => ConsumerSession::advance(it, max > 0, timeout)),
        };
        Ok(match self.in_group(step)? {
            Step::Records => Event::Records(match &mut self.latest {
                Some(latest) => latest.take(),
                None => Records::new(map!(&mut self.session, it => ConsumerSession::take(it, max))),
            }),
            Step::Assigned(partitions) => Event::Assigned(partitions),
            Step::Revoking(partitions) => Event::Revoking(partitions),
            Step::Stalled(cause) => Event::Stalled(cause.in_group(self.options.group.as_ref())),
            Step::Missed(missed) => Event::Missed(missed),
            Step::CaughtUp => Event::CaughtUp,
            Step::Idle => Event::Idle,
        })
    }

    /// Holds a record for the [output topic](crate::ConsumerOptions::output). The next commit stores
    /// all that are held: both take effect or neither does, through any crash.
    ///
    /// So emit a record's results just before the commit that covers it, and they are stored exactly
    /// once. Closing drops what is held. After such a commit has failed, every later one does.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use kq_core::{ConsumerOptions, Event, NewRecord};
    /// # let folder = tempfile::tempdir()?;
    /// # let store = kq_core::Store::open(&folder)?;
    /// # let [words, shouts]: [kq_core::TopicName; 2] = ["words".parse()?, "shouts".parse()?];
    /// # store.create_topic(&words, 1, &Default::default())?;
    /// # store.create_topic(&shouts, 1, &Default::default())?;
    /// # store.producer(&words, Default::default())?.append(NewRecord::new(b"tea"))?;
    ///
    /// let options = ConsumerOptions::new([words]).group("shout".parse()?).output(shouts.clone());
    /// let mut consumer = store.consumer(options)?;
    /// loop {
    ///     match consumer.poll(Duration::from_secs(1))? {
    ///         Event::Records(all) => {
    ///             let values = all.filter_map(|record| record.value());
    ///             let loud: Vec<_> = values.map(<[u8]>::to_ascii_uppercase).collect();
    ///             for value in loud {
    ///                 consumer.emit(NewRecord::new(&value))?;
    ///             }
    ///             consumer.commit()?;
    ///         }
    ///         Event::Missed(missed) => eprintln!("{missed}"),
    ///         Event::Revoking(_) => consumer.release()?,
    ///         Event::CaughtUp => {
    ///             if consumer.finish()? {
    ///                 break;
    ///             }
    ///         }
    ///         _ => {}
    ///     }
    /// }
    /// assert_eq!(store.topic(&shouts)?.partitions[0].records, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn emit(&mut self, record: NewRecord<'_>) -> Result<()> {
        self.check_open()?;
        let result = on!(&mut self.session, session => OffsetCommitter::emit(session, &record));
        self.in_group(result)
    }

    /// Commits every record that a poll has returned, even one that was never taken from its
    /// [`Records`]. To take fewer, use [`poll_at_most`](Self::poll_at_most).
    pub fn commit(&mut self) -> Result<()> {
        self.check_open()?;
        let result = on!(&mut self.session, session => OffsetCommitter::commit_all(session));
        self.in_group(result)
    }

    /// Commits these offsets and no others, all of them polled. It is for work that ends out of
    /// turn: before that on an earlier record of its partition.
    ///
    /// Compaction and Kafka's transactions leave offsets with no record, which have to be committed too.
    /// So start each range where the one before it ended. If a partition's first polls bring 3, 4 and 7,
    /// their ranges are `0..4`, `4..5` and `5..8`.
    pub fn commit_ranges<'a>(
        &mut self,
        ranges: impl IntoIterator<Item = (&'a TopicName, PartitionId, Range<Offset>)>,
    ) -> Result<()> {
        self.check_open()?;
        let result =
            on!(&mut self.session, session => OffsetCommitter::commit(session, ranges.into_iter()));
        self.in_group(result)
    }

    /// Hands over the partitions of every [`Event::Revoking`] so far.
    pub fn release(&mut self) -> Result<()> {
        let result = on!(&mut self.session, session => ConsumerSession::release(session));
        self.in_group(result)
    }

    /// Closes the consumer if it has nothing left to read, and says whether it did. It commits nothing,
    /// and once it has closed, a poll or a commit fails.
    ///
    /// A member may have more by now, because another has joined or left; then poll on. If all
    /// members end this way, they leave no record that was there when any of them joined, unless the
    /// group is paused: its members have nothing to read.
    ///
    /// Each call may sync the commits, so call it on [`Event::CaughtUp`] and not after every poll.
    pub fn finish(&mut self) -> Result<bool> {
        if !self.is_finished && !self.holds_latest() {
            let result = on!(&mut self.session, session => ConsumerSession::finish(session));
            self.is_finished = self.in_group(result)?;
        }
        Ok(self.is_finished)
    }

    /// Leaves the group, whatever is left to read. It commits nothing, but makes earlier commits durable.
    ///
    /// On Kafka, a member that has never polled first joins its group and commits where the group starts.
    /// If the group holds that up for a minute, this fails with [`Busy`](crate::ErrorKind::Busy).
    pub fn close(mut self) -> Result<()> {
        let result = on!(&mut self.session, session => ConsumerSession::close(session));
        self.in_group(result)
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").finish_non_exhaustive()
    }
}
