//! A topic of another store that a group's results go to, with `--to-store`.
//!
//! No step can change two stores at once. So the other store counts the transactions that it takes, each
//! in the transaction itself, and after a crash that count tells whether the last one was stored.

use std::fmt::{self, Display};

use crate::backend::{Backend, KafkaCountedWriter, map, on};
use crate::local::CountedAppends;
use crate::{NewRecord, Result, Store, TopicName};

/// The far end of one stream of transactions. Opening it fences any earlier writer of that stream.
pub(crate) trait CountedWriter {
    /// Whether a count can vanish while its records stay. If not, a missing count is 0.
    const FORGETS_COUNTS: bool;

    /// How many transactions are stored, if the store has a count.
    fn count(&mut self) -> Result<Option<u64>>;

    /// Adds a record to the next transaction.
    fn append(&mut self, record: &NewRecord<'_>) -> Result<()>;

    fn is_holding(&self) -> bool;

    /// Does all of the transaction that follows `count` others, short of committing it. After a failure
    /// here, the transaction is certain not to be stored.
    fn prepare(&mut self, count: u64) -> Result<()>;

    /// Stores the records and raises the count from `count`, both or neither.
    fn commit(&mut self, count: u64) -> Result<()>;
}

#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub store: Store,
    pub topic: TopicName,
}

impl Destination {
    pub fn open(&self, token: u64) -> Result<StreamWriter> {
        Ok(StreamWriter(map!(&self.store.0, store => store.counted_writer(&self.topic, token)?)))
    }
}

impl Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic '{}' in {}", self.topic, self.store)
    }
}

/// The [`CountedWriter`] of either back end.
pub(crate) struct StreamWriter(Backend<CountedAppends, KafkaCountedWriter>);

impl StreamWriter {
    pub fn forgets_counts(&self) -> bool {
        fn of<W: CountedWriter>(_: &W) -> bool {
            W::FORGETS_COUNTS
        }
        on!(&self.0, writer => of(writer))
    }

    pub fn count(&mut self) -> Result<Option<u64>> {
        on!(&mut self.0, writer => CountedWriter::count(writer))
    }

    #[inline]
    pub fn append(&mut self, record: &NewRecord<'_>) -> Result<()> {
        on!(&mut self.0, writer => CountedWriter::append(writer, record))
    }

    pub fn is_holding(&self) -> bool {
        on!(&self.0, writer => CountedWriter::is_holding(writer))
    }

    pub fn prepare(&mut self, count: u64) -> Result<()> {
        on!(&mut self.0, writer => CountedWriter::prepare(writer, count))
    }

    pub fn commit(&mut self, count: u64) -> Result<()> {
        on!(&mut self.0, writer => CountedWriter::commit(writer, count))
    }
}
