//! A producer on Kafka. It chooses partitions as one on a folder does, and its `sender` sends the
//! records to the brokers. An atomic one keeps them on a `stage` first, and then sends one transaction.

mod age_limit;
mod counted;
mod gate;
mod offsets;
mod sender;
mod stage;
mod timeout;
mod window;

use std::time::{Duration, Instant};

use self::age_limit::AgeLimit;
pub use self::counted::{CountedTransactions, is_stream};
pub use self::offsets::Offsets;
use self::sender::Sender;
use self::stage::Stage;
use super::lookup::{END, all_partitions};
use super::native::PROBE_AFTER;
use super::{Cluster, settings};
use crate::contract::{Account, TopicWriter};
use crate::partitioner::{self, Route};
use crate::{
    Error, NewRecord, PartitionId, Partitioner, ProducerOptions, Receipt, Result, TopicName,
};

/// How often a producer that keeps flushing looks for new partitions.
const REFRESH_EVERY: Duration = Duration::from_secs(2);

pub struct Writer {
    cluster: Cluster,
    name: TopicName,
    partitioner: Partitioner,
    wants_receipts: bool,
    /// False if the user may not read the settings, so that those in the account are only assumed.
    settings_are_known: bool,
    age_limit: AgeLimit,
    /// The next partition in round-robin order. It is looked up when a record first needs it.
    cursor: Option<usize>,
    sticky: PartitionId,
    refreshed: Instant,
    /// Only an atomic producer has a stage.
    stage: Option<Stage>,
    sender: Option<Sender>,
    receipts: Vec<Receipt>,
    account: Account,
    failure: Option<Error>,
}

impl TopicWriter for Writer {
    fn append(&mut self, record: &NewRecord<'_>) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.account.settings.check_size(&self.name, record)?;
        self.age_limit.check(&self.name, record)?;
        let partition = self.partition(record)?;
        let taken = match &mut self.stage {
            Some(stage) => stage.push(record, partition),
            None => self.sender(None).and_then(|sender| sender.send(record, partition)),
        };
        self.update_account(taken)
    }

    fn flush(&mut self) -> Result<()> {
        self.flush_with(None)
    }

    fn finish(&mut self) -> Result<()> {
        self.flush()
    }

    fn account(&self) -> &Account {
        &self.account
    }

    /// No record is ever skipped, since a producer on Kafka cannot have an id.
    fn skipped(&self) -> u64 {
        0
    }

    fn take_receipts(&mut self) -> Box<dyn Iterator<Item = Result<Receipt>>> {
        Box::new(std::mem::take(&mut self.receipts).into_iter().map(Ok))
    }
}

impl Writer {
    pub fn new(cluster: &Cluster, name: &TopicName, options: &ProducerOptions) -> Result<Self> {
        if options.id.is_some() {
            return Err(Error::needs_a_folder("an id", cluster));
        }
        let partitions = cluster.partition_count(name)?;
        let described = cluster.describe_if_allowed(name)?;
        let settings =
            described.as_ref().map_or_else(settings::assumed, |it| it.settings(partitions));
        Ok(Self {
            cluster: cluster.clone(),
            name: name.clone(),
            partitioner: options.partitioner,
            wants_receipts: options.receipts,
            settings_are_known: described.is_some(),
            age_limit: AgeLimit::of(described.as_ref(), &settings),
            cursor: None,
            sticky: partitioner::at_random(partitions),
            refreshed: Instant::now(),
            stage: options.atomic.then(Stage::default),
            sender: None,
            receipts: Vec::new(),
            account: Account { partitions, settings, ..Account::default() },
            failure: None,
        })
    }

    /// Whether there are staged records, which only a flush will send.
    pub fn is_holding(&self) -> bool {
        self.stage.as_ref().is_some_and(|stage| stage.records() > 0)
    }

    fn partition(&mut self, record: &NewRecord<'_>) -> Result<PartitionId> {
        let count = self.account.partitions;
        Ok(match self.partitioner.route(record, count) {
            Route::Fixed(partition) if partition.index() < count => partition,
            Route::Fixed(partition) => {
                self.account.partitions = self.cluster.partition_count(&self.name)?;
                partition.check_in(&self.name, self.account.partitions)?;
                partition
            }
            Route::Key => partitioner::of_key(record.key.unwrap_or_default(), count),
            Route::Sticky => self.sticky,
            Route::Turn => {
                let turn = match self.cursor {
                    Some(turn) => turn,
                    None if count == 1 => 0,
                    // Kafka keeps no cursor. If all records so far went round-robin, their count gives it.
                    None => self
                        .cluster
                        .offsets(&all_partitions(&self.name, count), END)?
                        .iter()
                        .flatten()
                        .map(|end| end.0 as usize)
                        .sum(),
                };
                self.cursor = Some(turn % count + 1);
                PartitionId::at(turn % count)
            }
        })
    }

    /// The sender, which is made anew if its transactions would time out sooner than `transaction`.
    fn sender(&mut self, transaction: Option<Duration>) -> Result<&mut Sender> {
        self.sender.take_if(|sender| sender.transaction < transaction);
        Ok(match &mut self.sender {
            Some(sender) => sender,
            none => none.insert(Sender::new(
                &self.cluster,
                &self.name,
                &self.account.settings,
                self.settings_are_known,
                transaction,
                self.wants_receipts,
            )?),
        })
    }

    /// Counts the records that have been acknowledged. After an error in `result`, every later call fails.
    #[inline]
    fn update_account(&mut self, result: Result<()>) -> Result<()> {
        if let Some(sender) = self.sender.as_mut().filter(|_| self.stage.is_none()) {
            self.account.stored += std::mem::take(&mut sender.stored);
            self.receipts.append(&mut sender.receipts);
            self.account.in_doubt = if result.is_err() { sender.in_doubt() } else { 0 };
        }
        result.inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Only an atomic producer that is holding records can be given `offsets`.
    pub fn flush_with(&mut self, offsets: Option<&Offsets>) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let flushed = match (self.stage.as_mut().map(std::mem::take), &mut self.sender) {
            (Some(stage), _) if stage.records() > 0 => self.send_stage(&stage, offsets),
            (None, Some(sender)) => sender.drain(),
            _ => Ok(()),
        };
        self.update_account(flushed)?;
        if self.refreshed.elapsed() >= REFRESH_EVERY {
            // The records are safe. If the cluster has gone since, the next ones will find out.
            let count = self.cluster.find_partition_count(&self.name).ok().flatten().unwrap_or(0);
            self.account.partitions = self.account.partitions.max(count);
            self.refreshed = Instant::now();
        }
        self.sticky = partitioner::at_random(self.account.partitions);
        Ok(())
    }

    /// Sends the records as one transaction, and again with a longer timeout if that runs out.
    fn send_stage(&mut self, stage: &Stage, offsets: Option<&Offsets>) -> Result<()> {
        let is_timeout_fixed = self.cluster.config.get("transaction.timeout.ms").is_some();
        let mut time = timeout::first(stage.bytes());
        loop {
            let began = Instant::now();
            let Err(error) = self.transact(stage, time, offsets) else { return Ok(()) };
            let may_repeat = !is_timeout_fixed && self.account.in_doubt == 0;
            let Some(sender) = self.sender.as_ref().filter(|_| may_repeat) else {
                return Err(error);
            };
            let attempt = timeout::Attempt {
                timeout: sender.transaction.unwrap_or(time),
                took: began.elapsed(),
                acknowledged: sender.stored,
                records: stage.records(),
            };
            time = attempt.next_timeout().ok_or(error)?;
        }
    }

    fn transact(&mut self, stage: &Stage, time: Duration, offsets: Option<&Offsets>) -> Result<()> {
        let records = stage.records();
        let sender = self.sender(Some(time))?;
        sender.stored = 0;
        sender.begin()?;
        // librdkafka's own timeout comes first, if it works, since only that allows another attempt.
        let limit = sender.transaction.unwrap_or(time) + 2 * PROBE_AFTER;
        let sent = stage.replay(|record, partition| sender.send(record, partition));
        let added = sent.and_then(|()| sender.drain()).and_then(|()| match offsets {
            Some(offsets) => self.add_offsets(offsets.clone(), limit),
            None => Ok(()),
        });
        if let Err(error) = added {
            if let Some(sender) = &mut self.sender {
                sender.abort();
            }
            return Err(error);
        }
        let sender = self.sender.as_mut().ok_or_else(offsets::no_transaction)?;
        let receipts = std::mem::take(&mut sender.receipts);
        sender.commit().map_err(|(error, is_in_doubt)| {
            self.account.in_doubt = if is_in_doubt { records } else { 0 };
            error
        })?;
        self.account.stored += records;
        self.receipts.extend(receipts);
        Ok(())
    }
}
