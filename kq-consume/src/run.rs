//! The run: it opens the consumers, and gives each to the output, the handler or the copy on its own thread.

use std::os::fd::AsFd;
use std::{panic, thread};

use kq_core::cli::internals::{committing_at_end, refusing_deadlock};
use kq_core::cli::{Failure, Outcome, Stop, is_folder, plural, say};
use kq_core::{Consumer, ConsumerOptions, Start};
use rustix::event::epoll::EventFlags;

use crate::commit_rule::CommitRule;
use crate::context::RunContext;
use crate::epoll::{Epoll, WAKE_ONLY, cannot_wait};
use crate::handler::{self, HandlerContext};
use crate::output::{self, PipedRun};
use crate::plan::{HandlerPlan, Plan};
use crate::{copy, notices, outage, preflight};

pub fn run(plan: &Plan, stop: Stop) -> Result<Outcome, Failure> {
    preflight::check(plan)?;
    notices::warn_of_peek_at_new_group(plan);
    if plan.is_watched {
        notices::introduce(plan);
    }
    let run = RunContext::new(plan, stop)?;
    match (&plan.handler, &plan.to) {
        (Some(handler), _) => run_commands(&run, handler)?,
        (None, Some(to)) => for_each_consumer(&run, |consumer, _| copy::copy(&run, to, consumer))?,
        _ if run.rule == CommitRule::AtEnd => print_and_commit_at_end(&run)?,
        _ => for_each_consumer(&run, |consumer, epoll| output::print(&run, consumer, &epoll))?,
    }
    let has_timed_out =
        plan.idle_timeout.is_some() && run.quota.left() > 0 && stop.signal().is_none();
    if has_timed_out {
        notices::tell_of_missing_topics(plan);
    }
    let has_found_nothing = plan.has_filter && run.quota.is_unused() && !stop.is_requested();
    let count = run.progress.finish();
    if plan.is_watched && has_found_nothing {
        notices::tell_of_empty_search(plan);
    }
    if run.shows_progress
        && let Some(group) = &plan.group
    {
        say(format!("committed {} for group '{group}'", plural(count, "record")));
    }
    Ok(if plan.follows { Outcome::Complete } else { Outcome::Interruptible })
}

fn run_commands(run: &RunContext<'_>, handler: &HandlerPlan) -> Result<(), Failure> {
    let context = HandlerContext::new(run, handler);
    let work =
        || for_each_consumer(run, |consumer, epoll| handler::handle(&context, consumer, epoll));
    if run.plan.is_watched { notices::explaining_a_slow_stop(run.stop, work) } else { work() }?;
    context.left_parked().report(run)
}

fn print_and_commit_at_end(run: &RunContext<'_>) -> Result<(), Failure> {
    let piped = PipedRun::new(run);
    let read = for_each_consumer(run, |consumer, epoll| piped.print(consumer, &epoll));
    match (read, piped.commit()) {
        (Err(read_failure), Err(commit_failure)) => Err(read_failure.and(commit_failure)),
        (read, committed) => read.and(committed),
    }
}

/// Runs `work` for each consumer: the first on this thread, and the others on new ones. If one
/// fails, the rest are asked to stop.
fn for_each_consumer(
    run: &RunContext<'_>,
    work: impl Fn(Consumer, Epoll) -> Result<(), Failure> + Sync,
) -> Result<(), Failure> {
    let mut options = refusing_deadlock(run.plan.options.clone(), output::is_within_pipeline_of);
    if run.rule == CommitRule::AtEnd {
        options = committing_at_end(options);
    }
    // All that a late topic has is new to the run, also for a consumer that is opened after an outage.
    let is_late = |topic| run.plan.missing_topic_error(topic).is_some();
    if outage::may_reopen(run.plan)
        && is_folder(&run.plan.store)
        && run.plan.topics.iter().all(is_late)
    {
        options = options.start(Start::Beginning);
    }
    // Every consumer is opened before any reads, so that each member starts with its own share of the
    // partitions.
    let open_all = || (0..run.threads).map(|_| open_consumer(run, &options)).collect();
    let consumers: Vec<_> = outage::retry_through_outages(run, open_all)?.unwrap_or_default();
    let mut consumers = consumers.into_iter();
    let work = &|opened| {
        let mut opened = Some(opened);
        let done = outage::retry_through_outages(run, || {
            let (consumer, epoll) =
                opened.take().map_or_else(|| open_consumer(run, &options), Ok)?;
            work(consumer, epoll)
        });
        done.map(drop).inspect_err(|_| run.stop.request())
    };
    thread::scope(|scope| {
        let first = consumers.next();
        let spawn = |consumer| thread::Builder::new().spawn_scoped(scope, move || work(consumer));
        let threads = consumers.map(spawn).collect::<Result<Vec<_>, _>>().map_err(|cause| {
            run.stop.request();
            Failure::new(format!("cannot start a thread: {cause}; ask for fewer --threads"))
        })?;
        let mut results = vec![first.map_or(Ok(()), work)];
        for thread in threads {
            results.push(thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        report_all_but_last(results.into_iter().filter_map(Result::err).collect())
    })
}

/// A consumer comes with the epoll set that interrupts its polls, as a request to stop does.
fn open_consumer(
    run: &RunContext<'_>,
    options: &ConsumerOptions,
) -> Result<(Consumer, Epoll), Failure> {
    let epoll = Epoll::new()?;
    epoll.add(run.stop, EventFlags::IN, WAKE_ONLY)?;
    let interrupt = epoll.as_fd().try_clone_to_owned().map_err(cannot_wait)?;
    Ok((run.plan.store.consumer(options.clone().interrupt(interrupt))?, epoll))
}

/// Returns the last failure for `main` to report. Threads often fail alike, so repeats are dropped.
fn report_all_but_last(mut failures: Vec<Failure>) -> Result<(), Failure> {
    failures.dedup_by_key(|failure| failure.to_string());
    let Some(last) = failures.pop() else { return Ok(()) };
    for failure in failures {
        say(failure);
    }
    Err(last)
}
