//! A topic on Kafka as the far end of a stream.
//!
//! A stream has one name for its transactional id and for a group that nobody joins. Its count is the
//! metadata of that group's commit in the topic's first partition, since a commit is the only state that
//! a transaction can carry beside its records.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;

use super::sender::Sender;
use super::{Offsets, Writer};
use crate::contract::TopicWriter;
use crate::destination::CountedWriter;
use crate::kafka::Cluster;
use crate::kafka::lookup::END;
use crate::kafka::native::{self, Code, Membership};
use crate::{
    GroupName, NewRecord, Offset, PartitionId, ProducerOptions, Result, TopicName, TopicPartition,
};

/// How long readers wait for a killed member's transaction, if no successor aborts it sooner.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(60);
/// A count that is older than this is committed again before a transaction relies on it. Brokers keep
/// a commit for a minute at the least.
const RENEW_AFTER: Duration = Duration::from_secs(10);
/// How long a cluster that answers may take to add the count to a transaction.
const ADD_COUNT_TIMEOUT: Duration = Duration::from_secs(20);

const STREAM_WORD: &str = "forward-";
const COUNT_PREFIX: &str = "kq-transactions:";

pub struct CountedTransactions {
    /// It sends each record at once, within the open transaction.
    writer: Writer,
    group: GroupName,
    place: TopicPartition,
    /// When the count was last committed outside a transaction, and where `place` ended then. That end
    /// is the commit's offset, so that no monitor sees a lag that grows.
    renewed: Option<(Instant, Offset)>,
    is_open: bool,
}

/// Whether a group on a cluster only holds a stream's count, and reads nothing.
pub fn is_stream(group: &str) -> bool {
    let is_token = |text: &str| text.len() == 16 && text.bytes().all(|it| it.is_ascii_hexdigit());
    group.rsplit_once(STREAM_WORD).is_some_and(|(_, token)| is_token(token))
}

impl Cluster {
    /// Taking the transactional id fences the stream's last writer, and ends its open transaction.
    pub fn counted_writer(&self, topic: &TopicName, token: u64) -> Result<CountedTransactions> {
        let id = self.transactional_id(&format!("{STREAM_WORD}{token:016x}"));
        let cluster = &self.reconnected();
        let mut writer = Writer::new(cluster, topic, &ProducerOptions::new())?;
        let (settings, time) = (&writer.account.settings, Some(TRANSACTION_TIMEOUT));
        writer.sender = Some(Sender::with_id(
            cluster,
            topic,
            settings,
            writer.settings_are_known,
            time,
            false,
            &id,
        )?);
        let place = TopicPartition::new(topic, PartitionId::at(0));
        Ok(CountedTransactions { writer, group: id.parse()?, place, renewed: None, is_open: false })
    }
}

impl CountedTransactions {
    /// Fails if the sender has been abandoned.
    fn sender(&mut self) -> Result<&mut Sender> {
        self.writer.failure.clone().map_or(Ok(()), Err)?;
        self.writer.sender(None)
    }

    fn commit_of(&self, count: u64, offset: Offset) -> TopicPartitionList {
        let list = native::list([(&self.place, offset.0 as i64)]);
        for mut entry in list.elements() {
            entry.set_metadata(format!("{COUNT_PREFIX}{count}"));
        }
        list
    }

    /// Sees to it that the cluster has the count. Otherwise a transaction that was never committed
    /// would look like one whose count has expired. Returns the offset to commit.
    fn renew(&mut self, count: u64) -> Result<Offset> {
        if let Some((_, end)) = self.renewed.filter(|(when, _)| when.elapsed() < RENEW_AFTER) {
            return Ok(end);
        }
        // No epoch fences a plain commit, so this one must not undo what a successor has counted.
        if self.count()?.is_some_and(|stored| stored != count) {
            let action = format!("commit for group '{}'", self.group);
            return Err(self.writer.cluster.error(action, &Code::Fenced.into()));
        }
        let (cluster, now) = (&self.writer.cluster, Instant::now());
        let ends = cluster.offsets(std::slice::from_ref(&self.place), END)?;
        let end = ends.into_iter().flatten().next().unwrap_or_default();
        let list = self.commit_of(count, end);
        cluster.ask(format_args!("commit for group '{}'", self.group), |admin| {
            admin.set_commits(&self.group, &list)
        })?;
        self.renewed = Some((now, end));
        Ok(end)
    }
}

impl CountedWriter for CountedTransactions {
    const FORGETS_COUNTS: bool = true;

    fn count(&mut self) -> Result<Option<u64>> {
        let list = native::list([(&self.place, 0)]);
        let action = format!("read the commits of group '{}'", self.group);
        let entries = self
            .writer
            .cluster
            .ask(action, |admin| admin.commits(&self.group, Some(&list), true))?;
        let text = entries.first().and_then(|entry| str::from_utf8(&entry.metadata).ok());
        Ok(text.and_then(|text| text.strip_prefix(COUNT_PREFIX)?.parse().ok()))
    }

    #[inline]
    fn append(&mut self, record: &NewRecord<'_>) -> Result<()> {
        if !self.is_open {
            self.sender()?.begin()?;
            self.is_open = true;
        }
        self.writer.append(record)
    }

    fn is_holding(&self) -> bool {
        self.is_open
    }

    fn prepare(&mut self, count: u64) -> Result<()> {
        self.writer.flush()?;
        let end = self.renew(count)?;
        let member = Arc::new(Membership::none_in(&self.group)?);
        let offsets = Offsets { list: self.commit_of(count + 1, end), member };
        let added = self.writer.add_offsets(offsets, ADD_COUNT_TIMEOUT);
        added.inspect_err(|error| self.writer.failure = Some(error.clone()))
    }

    fn commit(&mut self, _: u64) -> Result<()> {
        self.is_open = false;
        self.sender()?.commit().map_err(|(error, _)| error)
    }
}

impl Drop for CountedTransactions {
    fn drop(&mut self) {
        if let Some(sender) = self.writer.sender.as_mut().filter(|_| self.is_open) {
            sender.abort();
        }
    }
}
