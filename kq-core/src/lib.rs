//! Kafka's model with no broker: topics, partitions, consumer groups and offsets in a folder, which
//! any number of processes share. This is the library behind `kq-produce`, `kq-consume` and
//! `kq-admin`, and works on the same stores.
//!
//! It is on no registry: depend on it by `path` or `git`. With the feature `kafka`, a store can also be a Kafka cluster.
//!
//! Start from a [`Store`]. It makes [`Producer`]s and [`Consumer`]s, and reports on topics and groups.
//!
//! ```
//! use kq_core::{ConsumerOptions, GroupName, NewRecord, ProducerOptions, Store, TopicSettings};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let store = Store::open(&folder)?;
//! let (orders, billing) = ("orders".parse()?, "billing".parse::<GroupName>()?);
//! store.create_topic(&orders, 3, &TopicSettings::default().retention_size(1 << 30))?;
//!
//! let mut producer = store.producer(&orders, ProducerOptions::new())?;
//! producer.append(NewRecord::new(b"2 coffees").key(b"alice"))?;
//! producer.append(NewRecord::new(b"1 tea").key(b"bob"))?;
//! producer.flush()?;
//!
//! let consumer = store.consumer(ConsumerOptions::new([orders]).group(billing.clone()))?;
//! consumer.for_each(|record| {
//!     match record {
//!         Ok(record) => println!("{}: {:?}", record.offset(), record.value()),
//!         // Retention deleted some records before this group had read them.
//!         Err(missed) => eprintln!("{missed}"),
//!     }
//!     Ok::<_, kq_core::Error>(())
//! })?;
//! assert!(store.group(&billing)?.partitions.iter().all(|partition| partition.lag == 0));
//! # Ok(())
//! # }
//! ```
//!
//! A store can also be [verified](Store::verify), [repaired](Store::repair) and
//! [backed up](Store::backup). Each [`Error`] has a kind, and names the path, topic, group, partition and
//! offset that it is about.

// The tools use more of the crate than its API does. Their build finds any code that is really dead.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]
#![deny(missing_docs)]

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("kq needs 64-bit Linux");

// The vocabulary.
mod commit;
#[cfg(any(test, feature = "kafka", feature = "probe"))]
mod commit_metadata;
mod config;
mod error;
mod error_context;
mod filter;
mod name;
mod offset;
mod producer_options;
mod progress;
mod record;
mod report;
mod retry;
mod step;
mod subscription;
mod suggestion;
mod suspend;
mod units;
mod wire;

// Decisions, as pure functions.
mod assignor;
mod partitioner;
mod polled;

// The API, and the stores behind it.
mod backend;
mod background;
mod consumer;
mod contract;
mod destination;
mod for_each;
#[cfg(feature = "kafka")]
mod kafka;
mod latest;
mod local;
mod maintenance;
mod owned_record;
mod plain;
mod producer;
mod records;
mod spill;
mod store;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[allow(missing_docs, reason = "only the tools see it")]
#[doc(hidden)]
mod internals;
#[cfg(feature = "probe")]
#[doc(hidden)]
pub mod probe;

pub use assignor::Assignor;
pub use background::Background;
pub use config::{Compression, TopicSettings};
pub use consumer::{Consumer, Event};
pub use error::{Error, ErrorKind, Result};
pub use name::{GroupName, TopicName};
pub use offset::{Offset, PartitionId, TopicPartition};
pub use owned_record::OwnedRecord;
pub use partitioner::Partitioner;
pub use producer::Producer;
pub use producer_options::ProducerOptions;
pub use progress::{Kept, Progress, Repair};
pub use record::{Header, NewRecord, Receipt};
pub use records::{Record, Records};
pub use report::{
    Depth, Fault, GroupInfo, Lag, MemberInfo, PartitionInfo, Scope, Survey, TopicInfo,
};
pub use step::Missed;
pub use store::Store;
pub use subscription::{ConsumerOptions, Start};

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
