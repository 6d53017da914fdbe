//! What the flags mean, checked as far as can be without the store.

mod file_budget;
mod handler;
mod selection;
mod to;

use std::io::{self, IsTerminal};
use std::time::Duration;

use kq_core::cli::Failure;
use kq_core::cli::internals::{
    committing_in_order, delayed, lingering, peeking, selecting, selecting_latest,
    with_output_store, with_parked_records,
};
use kq_core::{Assignor, ConsumerOptions, Error, ErrorKind, GroupName, Start, Store, TopicName};

pub use self::handler::{HandlerPlan, PLACEHOLDER};
pub use self::to::ToPlan;
use crate::args::{self, Args};
use crate::format::Format;

pub struct Plan {
    pub store: Store,
    pub options: ConsumerOptions,
    pub topics: Vec<TopicName>,
    /// The group that the run joins.
    pub group: Option<GroupName>,
    /// With `--peek`, the group whose handled records are left out. The run then has no `group`.
    pub peeked: Option<GroupName>,
    /// Whether `-k`, `-H` or `--grep` was given.
    pub has_filter: bool,
    /// `-o`, if it was given.
    pub offset: Option<Start>,
    pub follows: bool,
    pub idle_timeout: Option<Duration>,
    /// How long ago a record must have been appended.
    pub delay: Duration,
    pub count: Option<u64>,
    /// Whether no flag leaves out records by their place, their time or what they hold.
    pub reads_all: bool,
    pub format: Format,
    /// Whether `--commit taken` was given.
    pub commits_taken: bool,
    /// How many members the run is asked to be.
    pub threads: usize,
    pub handler: Option<HandlerPlan>,
    /// Where the results go. Without a handler, they are copies of the records.
    pub to: Option<ToPlan>,
    /// Whether stderr is a terminal, and `-q` was not given.
    pub is_watched: bool,
}

impl Plan {
    pub fn new(args: Args) -> Result<Self, Failure> {
        let start = args.offset.unwrap_or_default();
        selection::check_group(&args)?;
        let (store, to) = to::stores(&args)?;
        let (group, peeked) = if args.peek { (None, args.group) } else { (args.group, None) };
        let filter = selection::filter(&args.filter)?;
        let has_filter = !filter.is_empty();
        let names_records =
            has_filter || args.since.is_some() || args.offset.is_some() || args.count.is_some();
        let follows = args.follow || args.idle_timeout.is_some();
        if let (Some(since), Some(until)) = (args.since, args.until)
            && since > until
        {
            return Err(Failure::usage("--since is later than --until"));
        }
        if args.handler.linger.is_some() && !follows {
            return Err(Failure::usage(
                "--linger needs -F, since a run without it reads no new records",
            ));
        }
        let reads_all = start == Start::Beginning
            && !has_filter
            && args.partition.is_empty()
            && args.since.is_none()
            && args.until.is_none();
        let end = args.delimiter.as_deref().unwrap_or(if args.nul { b"\0" } else { b"\n" });
        let format = match args.format {
            Some(format) => format,
            None if args.json => Format::json(end),
            None => Format::plain(args.key_delimiter, end),
        };
        let mut options = ConsumerOptions::new(args.topics.clone())
            .follow(follows)
            .start(start)
            .since(args.since)
            .until(args.until)
            .partitions(args.partition);
        let select = if args.filter.latest { selecting_latest } else { selecting };
        let delay = args.delay.unwrap_or_default();
        options = delayed(select(options, filter), delay);
        if let Some(group) = &group {
            options = options.group(group.clone());
        }
        if let Some(group) = &peeked {
            options = peeking(options, group.clone());
        }
        match args.assignor {
            Some(args::Assignor::Range) => options = options.assignor(Assignor::Range),
            Some(args::Assignor::RoundRobin) => options = options.assignor(Assignor::RoundRobin),
            None => {}
        }
        if group.is_none() && !args.handler.command.is_empty() {
            selection::check_replay(&args.handler, names_records)?;
        }
        let threads = args.threads.unwrap_or(1).into();
        let handler = HandlerPlan::new(args.handler, &args.topics, args.to.to, &format, threads)?;
        if let Some(handler) = &handler {
            options =
                with_parked_records(lingering(options, handler.linger), handler.parked_records());
        }
        if let Some(to) = &to {
            options = options.output(to.topic.clone());
            if to.is_elsewhere {
                options = with_output_store(options, to.store.clone());
            }
            if handler.is_none() {
                options = committing_in_order(options);
            }
        }
        Ok(Self {
            threads,
            commits_taken: args.commit == Some(args::Commit::Taken),
            handler,
            to,
            store,
            options,
            topics: args.topics,
            group,
            peeked,
            has_filter,
            offset: args.offset,
            follows,
            idle_timeout: args.idle_timeout,
            delay,
            count: args.count,
            reads_all,
            format,
            is_watched: !args.common.quiet && io::stderr().is_terminal(),
        })
    }

    pub fn prints_records(&self) -> bool {
        self.handler.is_none() && self.to.is_none()
    }

    pub fn commits_printed_records(&self) -> bool {
        self.group.is_some() && self.prints_records()
    }

    /// The index of a topic in [`Self::topics`].
    pub fn topic_index(&self, topic: &TopicName) -> usize {
        self.topics.iter().position(|known| known == topic).unwrap_or(0)
    }

    /// If the store lacks the topic, the error that names it, the store and the nearest name.
    pub fn missing_topic_error(&self, topic: &TopicName) -> Option<Error> {
        self.store.topic(topic).err().filter(|error| error.kind() == ErrorKind::NotFound)
    }
}
