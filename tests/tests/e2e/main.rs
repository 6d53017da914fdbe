//! The tools, end to end. One binary links once, and runs every test in parallel.

mod admin;
mod bad_input;
mod consume;
mod delivery;
mod follow;
mod groups;
mod help;
mod kills;
mod library;
mod messages;
mod partitions;
mod produce;
mod rebalance;
mod round_trip;
mod segments;
mod signals;
mod store;
mod terminal;
