//! The store that is a Kafka cluster, through librdkafka. `docs/kafka.md` says what holds there.
//!
//! A `cluster` answers for `topics`, `groups` and a `survey` of both, and makes each `producer` and
//! `consumer` a client of its own. All unsafe code is in `native`.

mod ages;
mod cluster;
mod commit;
mod config;
pub mod consumer;
mod groups;
mod metadata;
mod native;
pub mod producer;
mod settings;
mod survey;
mod topics;

pub use cluster::Cluster;
