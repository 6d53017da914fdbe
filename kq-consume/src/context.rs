//! What all the consumers of one run share: the plan, stdout, the progress, and when to stop.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kq_core::cli::{Failure, ProgressBar, Stop, Unit, is_folder};

use crate::backlog;
use crate::commit_rule::CommitRule;
use crate::outage::Outage;
use crate::plan::Plan;
use crate::quota::Quota;
use crate::stdout::Stdout;

pub struct RunContext<'a> {
    pub plan: &'a Plan,
    pub stop: Stop,
    pub stdout: Stdout,
    pub rule: CommitRule,
    /// How many consumers the run has, each on a thread of its own.
    pub threads: usize,
    pub shows_progress: bool,
    pub progress: ProgressBar,
    pub quota: Quota,
    pub outage: Outage,
    began: Instant,
    /// When the last record was done, in microseconds after the run began.
    last_record: AtomicU64,
}

impl<'a> RunContext<'a> {
    pub fn new(plan: &'a Plan, stop: Stop) -> Result<Self, Failure> {
        let prints_to_screen = plan.prints_records() && io::stdout().is_terminal();
        let shows_progress = plan.is_watched && !prints_to_screen;
        let stdout = Stdout::new(plan.group.is_some()).map_err(Failure::of_stdout)?;
        let rule = CommitRule::of(plan, &stdout);
        // On Kafka, a second thread's joining would start a rebalance, which ends a piped run.
        let needs_one_thread = rule == CommitRule::AtEnd && !is_folder(&plan.store);
        let run = Self {
            plan,
            stop,
            stdout,
            rule,
            threads: if needs_one_thread { 1 } else { plan.threads },
            shows_progress,
            progress: ProgressBar::start(
                shows_progress,
                Unit::Records,
                backlog::estimator(plan, rule),
            ),
            quota: Quota::new(plan.count),
            outage: Outage::default(),
            began: Instant::now(),
            last_record: AtomicU64::new(0),
        };
        // With `-n 0` the quota is spent from the start, and this requests the stop.
        run.note_done(0);
        Ok(run)
    }

    /// Notes that records which were claimed from the quota are printed or handled. That restarts
    /// the idle timeout, and stops the run if they were the last that `-n` allows.
    pub fn note_done(&self, count: u64) {
        if self.plan.idle_timeout.is_some() {
            self.last_record.store(self.began.elapsed().as_micros() as u64, Ordering::Relaxed);
        }
        if count > 0 {
            self.outage.end(self.plan);
        }
        if self.quota.spend(count) {
            self.stop.request();
        }
    }

    /// How much of `--idle-timeout` is left. Without that flag it is [`Duration::MAX`].
    pub fn idle_time_left(&self) -> Duration {
        let last_record = Duration::from_micros(self.last_record.load(Ordering::Relaxed));
        let idle = self.began.elapsed().saturating_sub(last_record);
        self.plan.idle_timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(idle))
    }
}
