//! Running a command for each record, and committing the record when it exits 0.
//!
//! Each consumer is a `member`, whose `batcher` makes records into `task`s. The `scheduler` says
//! which task may run, and a `job` runs the `command` for it. If the command fails, the `policy`
//! decides whether the task is tried again, halved, or sent as a `dead_letter` within the `limit`,
//! and `work` carries that out. With `--keep-going`, `parking` sets a failed key aside instead.
//! With `--to`, a task's `results` are stored with its commit. If this process dies, the `guardian`
//! ends the commands. A `worker` is one job that takes many tasks.

mod batcher;
mod capture;
mod clock;
mod command;
mod context;
mod dead_letter;
mod details;
mod diagnosis;
mod family;
pub mod guardian;
mod job;
mod last_line;
mod limit;
mod location;
mod member;
mod parking;
mod policy;
mod reaper;
mod results;
mod scheduler;
mod spawn;
mod spill;
mod stdin;
mod task;
mod work;
mod worker;

use kq_core::cli::Failure;
use kq_core::cli::internals::{self, ChosenSizes};
use kq_core::{Consumer, ErrorKind, Store, TopicInfo, TopicName, TopicSettings};

pub use self::context::HandlerContext;
use self::member::Member;
pub use self::spill::failed as spill_failed;
use crate::epoll::Epoll;

/// Runs the command for one consumer's records, until they are all handled or the run stops.
pub fn handle(
    context: &HandlerContext<'_>,
    consumer: Consumer,
    epoll: Epoll,
) -> Result<(), Failure> {
    if let Some(to) = &context.run.plan.to {
        context.results.prepare(&to.store, &to.topic)?;
    }
    Member::new(context, consumer, epoll).run()
}

/// Describes a topic, after creating it if it is missing.
pub fn ensure_topic(
    store: &Store,
    topic: &TopicName,
    partitions: u32,
    settings: &TopicSettings,
) -> kq_core::Result<TopicInfo> {
    match store.topic(topic) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        found => return found,
    }
    match internals::create_topic(store, topic, partitions, settings, ChosenSizes::default()) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => store.topic(topic),
    }
}
