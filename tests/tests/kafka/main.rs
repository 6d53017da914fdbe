//! The tools on Apache Kafka, end to end. `scripts/test-kafka` runs these.
//!
//! A module of `../e2e` runs here too once it is named below. Whatever in it holds only for a folder
//! is marked `#[cfg(not(feature = "kafka"))]`.

mod commits;
mod ends;
mod failover;
mod forwarding;
mod joining;
mod manual;
mod peers;
mod pipelines;
mod quotas;
mod refusals;
mod restricted;
mod retention;
mod rights;
mod security;
mod timers;
mod topics;

#[path = "../e2e"]
#[allow(dead_code, unused_imports, reason = "the tests for a folder use the rest")]
mod shared {
    mod admin;
    mod assignment;
    mod check;
    mod consume;
    mod delivery;
    mod find;
    pub mod fixtures;
    mod follow;
    mod formats;
    mod group_commands;
    mod groups;
    mod handlers;
    mod latest;
    mod maintenance;
    mod messages;
    mod metrics;
    mod once;
    mod parked_reports;
    mod peek;
    mod period;
    mod produce;
    mod rebalance;
    mod round_trip;
    mod signals;
    mod threads;
    mod top;
    mod waiting;
}

use shared::fixtures;
