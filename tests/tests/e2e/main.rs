//! The tools, end to end. One binary links once, and runs every test in parallel.

mod admin;
mod bad_input;
mod consume;
mod delivery;
mod follow;
mod formats;
mod groups;
mod help;
mod kills;
mod library;
mod lossless;
mod messages;
mod partitioner_cmd;
mod partitions;
mod period;
mod produce;
mod rebalance;
mod rejects;
mod round_trip;
mod segments;
mod signals;
mod store;
mod terminal;
