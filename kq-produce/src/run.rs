//! The run: open the topic, feed it the inputs, and account for what was stored.

use std::cell::RefCell;
use std::fs::Metadata;
use std::io::{self, IsTerminal};

use kq_core::cli::{Failure, Outcome, Progress, Stop, Unit, plural, say};
use kq_core::{ErrorKind, Header, Producer, ProducerOptions, TopicSettings};

use crate::halt::Halt;
use crate::input::{Context, Input};
use crate::outlet::Outlet;
use crate::partitioner::Partitioner;
use crate::plan::Plan;
use crate::rejects::Rejects;
use crate::sink::Sink;

pub fn run(plan: &Plan, stop: Stop) -> Result<Outcome, Failure> {
    let nothing_stored = |failure: Failure| failure.and("stored 0 records");
    // A file that is missing is found before the ones ahead of it are stored.
    let files = plan.inputs.iter().map(Input::check).collect::<Result<Vec<_>, _>>();
    let files: Vec<_> = files.map_err(nothing_stored)?.into_iter().flatten().collect();
    let total: Option<u64> = files.iter().map(|file| file.is_file().then_some(file.len())).sum();
    let headers: Vec<Header<'_>> =
        plan.headers.iter().map(|(n, v)| (&n[..], Some(&v[..]))).collect();
    let sink = RefCell::new(open_sink(plan, &headers, &files, stop).map_err(nothing_stored)?);

    let is_screen_taken = (plan.prints_offsets && io::stdout().is_terminal())
        || (plan.inputs.contains(&Input::Stdin) && io::stdin().is_terminal());
    let is_wanted = !plan.is_quiet && !is_screen_taken && !files.is_empty();
    let progress = Progress::start(is_wanted, Unit::Bytes, move |_| total);
    let context = Context { sink: &sink, stop, progress: &progress };

    let read = plan.inputs.iter().try_for_each(|input| input.feed(&plan.format, context));
    // Whatever ended the reading, the records before it are stored.
    let ended = sink.borrow_mut().finish().and(read);
    drop(progress);
    report(plan, &sink.into_inner(), ended)
}

fn open_sink<'a>(
    plan: &'a Plan,
    headers: &'a [Header<'a>],
    files: &[Metadata],
    stop: Stop,
) -> Result<Sink<'a>, Failure> {
    let rejects = plan.rejects.as_deref().map(|path| Rejects::open(path, files)).transpose()?;
    let producer = open_topic(plan)?;
    let (count, timeout) = (producer.partitions(), plan.partitioner_timeout);
    let start = |script| Partitioner::start(script, count, timeout, stop).map_err(Failure::new);
    let partitioner = plan.partitioner_command.as_deref().map(start).transpose()?;
    Ok(Sink::new(plan, headers, rejects, partitioner, Outlet::new(producer, plan.prints_offsets)))
}

fn report(plan: &Plan, sink: &Sink<'_>, ended: Result<(), Halt>) -> Result<Outcome, Failure> {
    let producer = sink.outlet.producer();
    // Scripts look for these words, so "records" stays plural.
    let mut account = format!("stored {} records", producer.stored());
    if let unconfirmed @ 1.. = producer.unconfirmed() {
        account += &format!(", and {unconfirmed} more are unconfirmed");
    }
    let set_aside = sink.rejects.as_ref().and_then(Rejects::account);
    if let Some(set_aside) = &set_aside {
        account += &format!(", and {set_aside}");
    }
    match ended {
        Err(Halt::Failed(failure)) => return Err(failure.and(account)),
        Err(halt) => {
            say(format!("{halt}; {account}"));
            return Ok(Outcome::Interruptible);
        }
        Ok(()) if set_aside.is_some() => say(account),
        Ok(()) if plan.is_quiet || !io::stderr().is_terminal() => {}
        Ok(()) => {
            say(format!("stored {} in '{}'", plural(producer.stored(), "record"), plan.topic));
        }
    }
    Ok(Outcome::Complete)
}

fn open_topic(plan: &Plan) -> Result<Producer, Failure> {
    let Plan { store, topic, .. } = plan;
    let options =
        ProducerOptions::new().partitioner(plan.partitioner).receipts(plan.prints_offsets);
    let producer = match store.producer(topic, options.clone()) {
        Err(error) if error.kind() == ErrorKind::NotFound && plan.may_create => {
            create_topic(plan)?;
            store.producer(topic, options)?
        }
        opened => opened?,
    };
    let count = producer.partitions();
    check_partition(plan, count, "has")?;
    if let Some(asked) = plan.partitions.filter(|&asked| asked != count) {
        let has = plural(count, "partition");
        say(format!("topic '{topic}' exists with {has}, so --partitions {asked} has no effect"));
    }
    Ok(producer)
}

fn create_topic(plan: &Plan) -> Result<(), Failure> {
    let (Plan { store, topic, .. }, count) = (plan, plan.partitions.unwrap_or(1));
    check_partition(plan, count, "would be created with")?;
    match store.create_topic(topic, count, &TopicSettings::default()) {
        // This line is how a typo, or cron's other $HOME, gets noticed.
        Ok(()) if plan.partitions.is_none() => {
            say(format!("created topic '{topic}' with 1 partition in the store {store}"));
            Ok(())
        }
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(()),
    }
}

fn check_partition(plan: &Plan, count: u32, has: &str) -> Result<(), Failure> {
    let Some(partition) = plan.partition.filter(|partition| partition.get() >= count) else {
        return Ok(());
    };
    let (topic, count) = (&plan.topic, plural(count, "partition"));
    Err(Failure::new(format!(
        "no partition {partition}: topic '{topic}' {has} {count}, numbered from 0"
    )))
}
