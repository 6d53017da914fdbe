//! The store that is a Kafka cluster, through librdkafka. `docs/reference/kafka.md` says what holds there.
//!
//! Each layer uses only those before it:
//!
//! 1. `native` wraps librdkafka, and holds all the unsafe code.
//! 2. A `cluster` makes requests, with which `lookup` reads topics and `group_offsets` reads commits.
//! 3. A `producer` and a `consumer` each have a librdkafka client of their own.
//! 4. `topics`, `groups`, `survey` and `clients` implement the store's part of the `contract`.

mod ages;
mod clients;
mod cluster;
mod commit;
mod config;
pub mod consumer;
mod group_offsets;
mod groups;
mod jaas;
mod lookup;
mod native;
mod outage;
pub mod producer;
mod settings;
mod survey;
mod topics;

pub use cluster::Cluster;
pub use outage::is_outage;
