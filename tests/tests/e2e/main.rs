//! The tools, end to end. One binary links once, and runs every test in parallel.
//!
//! Here the store is a folder. `../kafka/main.rs` names the modules that run on Kafka as well.
#![cfg(not(feature = "kafka"))]

mod admin;
mod assignment;
mod background;
mod bad_input;
mod check;
mod clock;
mod consume;
mod delivery;
mod fixtures;
mod follow;
mod for_each;
mod formats;
mod group_commands;
mod groups;
mod guidance;
mod handlers;
mod help;
mod journal;
mod kills;
mod library;
mod library_maintenance;
mod live_copy;
mod locks;
mod lossless;
mod lost_head;
mod mailbox;
mod maintenance;
mod messages;
mod metrics;
mod misreads;
mod moved_store;
mod non_blocking;
mod once;
mod partitioner_cmd;
mod partitions;
mod pause;
mod period;
mod pipelines;
mod produce;
mod rebalance;
mod rejects;
mod restoring;
mod round_trip;
mod segments;
mod signals;
mod store;
mod survey;
mod terminal;
mod threads;
mod top;
mod torn_output;
mod unexpanded;
