//! A run that commits at its end. Each of its threads is a member, which prints its share and then
//! waits here, still holding its partitions, for the one verdict on the pipeline.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use kq_core::cli::internals::is_drained;
use kq_core::cli::{Failure, is_folder, say};
use kq_core::{Consumer, Event};

use super::error::PrintError;
use super::pending::Pending;
use super::pipeline::SharedPipeline;
use super::printer::Printer;
use super::{POLL_SIZE, watch_reader};
use crate::context::RunContext;
use crate::epoll::Epoll;
use crate::notices;

pub struct PipedRun<'a> {
    run: &'a RunContext<'a>,
    state: Mutex<State>,
    pipeline: SharedPipeline,
    /// How many members have seen `--idle-timeout` pass, and have had no record since.
    idle_members: AtomicUsize,
    was_rebalanced: AtomicBool,
}

#[derive(Default)]
struct State {
    members: Vec<(Consumer, Pending)>,
    /// Why some member's records have not all been taken.
    undelivered: Option<PrintError>,
}

impl<'a> PipedRun<'a> {
    pub fn new(run: &'a RunContext<'a>) -> Self {
        Self {
            run,
            state: Mutex::default(),
            pipeline: SharedPipeline::default(),
            idle_members: 0.into(),
            was_rebalanced: false.into(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Prints one member's records, and returns when the reader has taken them.
    pub fn print(&self, mut consumer: Consumer, epoll: &Epoll) -> Result<(), Failure> {
        watch_reader(self.run, epoll)?;
        let (read_error, delivered, pending) = thread::scope(|scope| {
            let mut printer = Printer::new(self.run, scope).with_pipeline(&self.pipeline);
            // What was read before damage is still delivered and committed.
            let (read_error, printed) = match self.print_records(&mut consumer, &mut printer) {
                Err(PrintError::Reading(error)) => (Some(error), Ok(())),
                printed => (None, printed),
            };
            let delivered = printed.and_then(|()| printer.deliver(&mut consumer));
            (read_error, delivered, printer.into_pending())
        });
        let mut state = self.state();
        state.members.push((consumer, pending));
        if let Err(error) = delivered {
            state.undelivered.get_or_insert(error);
            self.run.stop.request();
        }
        read_error.map_or(Ok(()), |error| Err(error.into()))
    }

    fn print_records(
        &self,
        consumer: &mut Consumer,
        printer: &mut Printer<'_, '_>,
    ) -> Result<(), PrintError> {
        let run = self.run;
        let mut has_printed = false;
        let mut is_idle = false;
        while !run.stop.is_requested() {
            let idle_time_left = if is_idle { Duration::MAX } else { run.idle_time_left() };
            let timeout = idle_time_left.min(printer.poll_timeout());
            match consumer.poll_at_most(POLL_SIZE, timeout).map_err(PrintError::Reading)? {
                Event::Records(records) => {
                    if is_idle {
                        is_idle = false;
                        self.idle_members.fetch_sub(1, Ordering::SeqCst);
                    }
                    if !has_printed {
                        has_printed = true;
                        self.pipeline.find()?;
                    }
                    printer.add(records);
                    printer.write_if_full(consumer)?;
                }
                // Only a pause, or a rebalance on Kafka, revokes a piped run's partitions. Others wait
                // for them, so the run ends here, and commits what it has printed.
                Event::Revoking(_) if has_printed => {
                    self.was_rebalanced.store(true, Ordering::SeqCst);
                    run.stop.request();
                }
                Event::Revoking(_) => consumer.release()?,
                Event::CaughtUp if !run.plan.follows => {
                    if is_drained(consumer).map_err(PrintError::Reading)? {
                        break;
                    }
                }
                Event::Idle if !run.stop.is_requested() => {
                    printer.on_idle(consumer)?;
                    if !is_idle
                        && run.idle_time_left() == Duration::ZERO
                        && is_drained(consumer).map_err(PrintError::Reading)?
                    {
                        // No other member can read this one's partitions, so it stays until all are idle.
                        is_idle = true;
                        if self.idle_members.fetch_add(1, Ordering::SeqCst) + 1 == run.threads {
                            run.stop.request();
                        }
                    }
                }
                event => notices::tell_of_event(event),
            }
        }
        Ok(())
    }

    /// Commits the records of all the members, or none. Every member must have printed by now.
    pub fn commit(self) -> Result<(), Failure> {
        let State { mut members, undelivered } = mem::take(&mut *self.state());
        let verdict = match (self.pipeline.take(), undelivered) {
            (Err(fault), _) => Err(Failure::new(fault)),
            (Ok(mut pipeline), None) => pipeline.close_and_wait_for_success().map_err(Failure::new),
            (Ok(pipeline), Some(PrintError::ReaderGone)) => {
                Err(Failure::new(pipeline.explain_early_close()))
            }
            (Ok(_), Some(PrintError::Stdout(cause))) => Err(Failure::of_stdout(cause)),
            (Ok(_), Some(PrintError::Reading(error) | PrintError::Committing(error))) => {
                Err(error.into())
            }
        };
        let group = self.run.plan.group.as_ref().map_or("", |group| group.as_str());
        verdict.map_err(|failure| {
            failure.and(format!(
                "nothing is committed for group '{group}', so the records will come again"
            ))
        })?;

        // No member leaves before all have committed, so that the next run finds the whole commit.
        for (consumer, pending) in members.iter_mut().filter(|(_, pending)| !pending.is_empty()) {
            pending.commit(consumer, &self.run.plan.topics).map_err(|error| {
                Failure::from(error).and("the records that are not committed will come again")
            })?;
        }
        for (consumer, _) in members {
            consumer.close()?;
        }
        if self.was_rebalanced.into_inner() {
            let cause = if is_folder(&self.run.plan.store) { "pause" } else { "rebalance" };
            say(format!(
                "a {cause} of group '{group}' ended this run; what it printed is committed, and the \
                 rest is left for another member or the next run"
            ));
        }
        Ok(())
    }
}
