//! The run: what its consumers share, and when it ends.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kq_core::Consumer;
use kq_core::cli::{Failure, Outcome, Progress, Stop, Unit};
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

use crate::output::{self, Stdout};
use crate::plan::Plan;

pub struct Run<'a> {
    pub plan: &'a Plan,
    pub stop: Stop,
    pub stdout: Stdout,
    pub progress: Progress,
    /// How many more records `-n` allows.
    quota: AtomicU64,
    began: Instant,
    /// When the last record came, in microseconds after the run began.
    last_record: AtomicU64,
}

pub fn run(plan: &Plan, stop: Stop) -> Result<Outcome, Failure> {
    let shows_progress = !plan.is_quiet && !io::stdout().is_terminal();
    let run = Run {
        plan,
        stop,
        stdout: Stdout::new(plan.group.is_some()).map_err(Failure::of_stdout)?,
        progress: Progress::start(shows_progress, Unit::Records, plan.backlog()),
        quota: AtomicU64::new(plan.count.unwrap_or(u64::MAX)),
        began: Instant::now(),
        last_record: AtomicU64::new(0),
    };
    output::print(&run)?;
    Ok(if plan.follows { Outcome::Complete } else { Outcome::Interruptible })
}

impl Run<'_> {
    /// A consumer whose waiting ends when `alarm` is readable.
    pub fn consumer(&self, alarm: impl AsFd) -> Result<Consumer, Failure> {
        let alarm = alarm.as_fd().try_clone_to_owned().map_err(cannot_wait)?;
        Ok(self.plan.store.consumer(self.plan.options.clone().interrupt(alarm))?)
    }

    /// An epoll set that is readable once the run is to stop, or the reader of stdout has gone.
    pub fn alarm(&self) -> Result<OwnedFd, Failure> {
        let alarm = epoll::create(CreateFlags::CLOEXEC).map_err(cannot_wait)?;
        epoll::add(&alarm, self.stop, EventData::new_u64(0), EventFlags::IN)
            .map_err(cannot_wait)?;
        if self.stdout.is_pipe() {
            epoll::add(&alarm, io::stdout(), EventData::new_u64(0), EventFlags::ERR)
                .map_err(cannot_wait)?;
        }
        Ok(alarm)
    }

    /// Takes up to `wanted` records out of what `-n` allows, and returns how many that was.
    pub fn claim(&self, wanted: usize) -> usize {
        let take = |left: u64| Some(left.saturating_sub(wanted as u64));
        let left = self.quota.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).unwrap_or(0);
        if left <= wanted as u64 {
            self.stop.request();
        }
        left.min(wanted as u64) as usize
    }

    pub fn is_over(&self) -> bool {
        self.stop.is_requested() || self.plan.count == Some(0)
    }

    pub fn note_record(&self) {
        if self.plan.idle_timeout.is_some() {
            self.last_record.store(self.began.elapsed().as_micros() as u64, Ordering::Relaxed);
        }
    }

    /// How much longer to wait for a record.
    pub fn patience(&self) -> Duration {
        let last_record = Duration::from_micros(self.last_record.load(Ordering::Relaxed));
        let idle = self.began.elapsed().saturating_sub(last_record);
        self.plan.idle_timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(idle))
    }
}

pub fn cannot_wait(cause: impl Into<io::Error>) -> Failure {
    Failure::new(format!("cannot wait for events: {}", cause.into()))
}
