//! What the members of one run share: the command, the guardian, the rate and the dead letters.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::Instant;

use kq_core::cli::{Failure, say};

use super::capture::Wiring;
use super::command::Command;
use super::dead_letter::DeadLetterProducer;
use super::guardian::Guardian;
use super::parking::Summary;
use super::policy::Policy;
use super::results::Results;
use crate::context::RunContext;
use crate::plan::HandlerPlan;

pub struct HandlerContext<'a> {
    pub run: &'a RunContext<'a>,
    pub handler: &'a HandlerPlan,
    pub(super) command: Command<'a>,
    pub(super) wiring: Wiring,
    pub(super) policy: Policy,
    pub(super) results: Results,
    /// Set once the run is ending because a task's retries are spent.
    pub(super) has_given_up: AtomicBool,
    /// Started with the first command.
    guardian: OnceLock<Result<Guardian, String>>,
    dead_letters: Mutex<DeadLetterProducer>,
    /// What the members that have ended have left parked.
    left_parked: Mutex<Summary>,
    /// The earliest time at which `--rate` lets the next command start.
    next_start: Mutex<Instant>,
    flushing_hint: Once,
}

impl<'a> HandlerContext<'a> {
    pub fn new(run: &'a RunContext<'a>, handler: &'a HandlerPlan) -> Self {
        Self {
            run,
            handler,
            command: Command::new(run.plan, handler),
            wiring: Wiring::new(handler, run.plan.threads, run.progress.may_show()),
            dead_letters: Mutex::default(),
            policy: Policy {
                retries: handler.retries,
                delay: handler.retry_delay,
                max_delay: handler.max_retry_delay,
                dead_letters: handler.max_dead_letters,
                keeps_going: handler.keeps_going,
            },
            results: Results::new(handler.to_format),
            has_given_up: AtomicBool::new(false),
            guardian: OnceLock::new(),
            left_parked: Mutex::default(),
            next_start: Mutex::new(Instant::now()),
            flushing_hint: Once::new(),
        }
    }

    pub(super) fn dead_letters(&self) -> MutexGuard<'_, DeadLetterProducer> {
        self.dead_letters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn left_parked(&self) -> MutexGuard<'_, Summary> {
        self.left_parked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn guardian(&self) -> Result<&Guardian, Failure> {
        let start = || Guardian::start(self.run.stop).map_err(|cause| cause.to_string());
        let guardian = self.guardian.get_or_init(start).as_ref();
        guardian
            .map_err(|cause| Failure::new(format!("cannot start the guardian process: {cause}")))
    }

    /// Tells the user, once in a run, the likeliest reason for a worker's silence.
    pub(super) fn hint_at_flushing(&self) {
        self.flushing_hint.call_once(|| {
            say(format!(
                "{} has read a record and not answered; unless it is still at work, have it print \
                 a line for each record and flush stdout, as with print(0, flush=True) in Python",
                self.handler.command[0].display()
            ));
        });
    }

    /// Takes the right to start a command now, or says when `--rate` will next allow one.
    pub(super) fn reserve_start(&self, now: Instant) -> Result<(), Instant> {
        if self.handler.interval.is_zero() {
            return Ok(());
        }
        let mut next = self.next_start.lock().unwrap_or_else(PoisonError::into_inner);
        if now < *next {
            return Err(*next);
        }
        *next = now + self.handler.interval;
        Ok(())
    }
}
