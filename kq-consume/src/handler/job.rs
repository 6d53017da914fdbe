//! One run of the command, from its start until nothing is left of it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use kq_core::cli::internals::Ending;
use kq_core::cli::{Failure, Size, Time, file_limit};
use rustix::event::epoll::EventFlags;
use rustix::process::Signal;

use super::capture::{Captures, MAX_HELD};
use super::command::{self, Call};
use super::context::HandlerContext;
use super::diagnosis::{cannot_start, diagnose};
use super::family::{Family, GRACE};
use super::guardian::GuardianSlot;
use super::policy::{Blame, Failed};
use super::spawn::{Child, Launch};
use crate::epoll::{Epoll, cannot_wait};
use crate::plan::HandlerPlan;
use crate::stdout::Stdout;

/// How long a command's children may outlive it, as those of `>(tee log)` do for a moment.
const TIME_FOR_CHILDREN: Duration = Duration::from_secs(1);
/// Nothing signals the end of processes that are not our own children, so `/proc` is scanned this often.
const SCAN_INTERVAL: Duration = Duration::from_millis(10);

enum State {
    Running,
    /// The command has exited, and some process that it started is still alive.
    Exited {
        status: ExitStatus,
        next_scan: Instant,
    },
    /// The command and all that it started have ended.
    Over(ExitStatus),
}

/// Its times are those of the member's [clock](super::clock).
pub struct Job<'a> {
    handler: &'a HandlerPlan,
    child: Child,
    state: State,
    /// When the family gets its next signal, and which.
    next_signal: Option<(Instant, Signal)>,
    timeout: Option<Duration>,
    /// Why the command is being ended before its time, in words that follow its name.
    cut_short: Option<(Ending, String)>,
    /// A process that outlived the command, and had to be ended.
    leftover: Option<String>,
    pub captures: Captures,
    /// Keeps the command's pid in the guardian's table for as long as the job lasts.
    pub slot: GuardianSlot<'a>,
}

impl<'a> Job<'a> {
    /// Starts the command, with no timeout yet. `epoll` reports `token` whenever the job needs a [`Self::check`].
    ///
    /// The inner error fails only this attempt, and the outer error ends the run.
    pub fn start(
        context: &'a HandlerContext<'_>,
        call: &Call<'_>,
        stdin: BorrowedFd<'_>,
        partition_locks: &[BorrowedFd<'_>],
        epoll: &Epoll,
        token: u64,
    ) -> Result<Result<Self, Failed>, Failure> {
        let (captures, pipes) = context.wiring.open(epoll, token)?;
        let mut slot = context.guardian()?.reserve_slot();
        if let Some(pipe) = captures.tapped_stderr() {
            slot.hold_stderr(pipe)?;
        }
        let [stdout, stderr] = pipes.each_ref().map(|pipe| pipe.as_ref().map(AsFd::as_fd));
        let launch = Launch {
            program: call.program(),
            args: &call.args(),
            env: &call.env(),
            stdio: [Some(stdin), stdout, stderr],
            inherited: partition_locks,
            announce: Some(slot.location()),
            file_limit: Some(file_limit::given()),
        };
        let child = match launch.spawn() {
            Ok(child) => child,
            Err(cause)
                if cause.kind() == io::ErrorKind::ArgumentListTooLong
                    && context.handler.takes_value() =>
            {
                return Ok(Err(command::unfit_value("is too long")));
            }
            Err(cause) => return Err(cannot_start(&context.handler.command[0], &cause)),
        };
        let job = Self {
            handler: context.handler,
            child,
            state: State::Running,
            next_signal: None,
            timeout: None,
            cut_short: None,
            leftover: None,
            captures,
            slot,
        };
        epoll.add(&job.child, EventFlags::IN | EventFlags::ONESHOT, token)?;
        Ok(Ok(job))
    }

    /// When the job needs a check, unless its command ends or prints before that.
    pub fn next_check(&self) -> Option<Instant> {
        let next_signal = self.next_signal.map(|(at, _)| at);
        match self.state {
            State::Exited { next_scan, .. } => {
                Some(next_signal.map_or(next_scan, |at| at.min(next_scan)))
            }
            State::Running | State::Over(_) => next_signal,
        }
    }

    /// Gives the command this long from now, in place of any earlier timeout. It is too late for that
    /// once the command is being ended.
    pub fn set_timeout(&mut self, timeout: Option<Duration>, now: Instant) {
        if self.is_running() {
            self.timeout = timeout;
            self.next_signal =
                timeout.and_then(|time| Some((now.checked_add(time)?, Signal::TERM)));
        }
    }

    /// Reads the command's output, and sends any signal that is due. Says whether the job is over.
    pub fn check(&mut self, now: Instant, stdout: &Stdout) -> Result<bool, Failure> {
        self.observe(now, stdout)?;
        self.send_due_signal(now);
        Ok(self.is_over())
    }

    /// Finds out whether the job is over, and reads what it has printed by then.
    pub fn observe(&mut self, now: Instant, stdout: &Stdout) -> Result<(), Failure> {
        self.update_state(now)?;
        // Printing can block for long, and the pid is free for another process by now.
        if self.is_over() && self.captures.may_print() {
            self.slot.clear();
        }
        self.captures.read_available(stdout)?;
        if self.cut_short.is_none() && self.captures.is_flooded() {
            let most = Size(MAX_HELD);
            self.cut_short = Some((
                Ending::Other,
                format!("printed over {most}, which is the most that is held"),
            ));
            self.next_signal = Some((now, Signal::KILL));
        }
        Ok(())
    }

    pub fn send_due_signal(&mut self, now: Instant) {
        if let Some((at, signal)) = self.next_signal
            && at <= now
            && !self.is_over()
        {
            self.signal(signal, now);
        }
    }

    /// Whether the command has not exited, and is not being ended.
    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running) && !self.is_cut_short()
    }

    pub fn is_cut_short(&self) -> bool {
        self.cut_short.is_some()
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, State::Over(_))
    }

    /// The command's exit status, once it has one.
    fn status(&self) -> Option<ExitStatus> {
        match self.state {
            State::Running => None,
            State::Exited { status, .. } | State::Over(status) => Some(status),
        }
    }

    /// Finds out whether the command has exited, and then whether its children have.
    fn update_state(&mut self, now: Instant) -> Result<(), Failure> {
        match self.state {
            State::Running => {
                let Some(status) = self.child.try_wait().map_err(cannot_wait)? else {
                    return Ok(());
                };
                if self.cut_short.is_none() {
                    self.next_signal = Some((now + TIME_FOR_CHILDREN, Signal::TERM));
                    if !self.child.may_have_survivors() {
                        self.state = State::Over(status);
                        return Ok(());
                    }
                }
                self.scan_for_survivors(status, now);
            }
            State::Exited { status, next_scan } if next_scan <= now => {
                self.scan_for_survivors(status, now)
            }
            State::Exited { .. } | State::Over(_) => {}
        }
        Ok(())
    }

    fn scan_for_survivors(&mut self, status: ExitStatus, now: Instant) {
        self.state = match self.survivor() {
            Some(_) => State::Exited { status, next_scan: now + SCAN_INTERVAL },
            None => State::Over(status),
        };
    }

    /// The name of a process of the command's family that is still alive.
    fn survivor(&self) -> Option<String> {
        Family::survivors(&[self.child.family()]).next().map(|(_, name)| name)
    }

    /// Signals the command's family. The first signal also notes why it was needed.
    fn signal(&mut self, signal: Signal, now: Instant) {
        if self.cut_short.is_none() && self.leftover.is_none() {
            match (self.status(), self.timeout) {
                (None, Some(time)) => {
                    self.cut_short =
                        Some((Ending::Timeout, format!("timed out after {}", Time(time))))
                }
                _ => self.leftover = self.survivor(),
            }
        }
        Family::signal(&[self.child.family()], signal);
        self.next_signal = Some((now + GRACE, Signal::KILL));
    }

    /// Prints what is still held of the command's output.
    pub fn print_output(&mut self, stdout: &Stdout) -> Result<(), Failure> {
        let printed = self.captures.print(stdout);
        printed.map_err(|failure| failure.and("the command has run, and its output is lost"))
    }

    /// What to tell the user, if a process has outlived the command.
    pub fn leftover_notice(&self) -> Option<String> {
        let (program, leftover) = (self.handler.command[0].display(), self.leftover.as_ref()?);
        Some(format!(
            "{program} left {leftover} running, which was ended; have it wait for its children, or \
             start them with setsid"
        ))
    }

    /// How the command itself ended, once the job is over. `stop_signal` is the signal that is stopping
    /// the run, if any.
    pub fn exit_verdict(&self, stop_signal: Option<i32>) -> Result<(), Failed> {
        if let Some((ending, how)) = &self.cut_short {
            return Err(Failed { ending: *ending, ..Failed::new(Blame::Unknown, how) });
        }
        let status = self.status().unwrap_or_default();
        if status.success() { Ok(()) } else { Err(diagnose(status, stop_signal)) }
    }

    /// How a handler's job went, once it is over.
    pub fn verdict(&self, stop_signal: Option<i32>) -> Result<(), Failed> {
        self.exit_verdict(stop_signal)?;
        if self.handler.to.is_some() && self.leftover.is_some() {
            let how = "ended before its children, so its output may be cut short";
            return Err(Failed::new(Blame::Unknown, how));
        }
        Ok(())
    }

    /// Adds the command's last line of stderr to a failure.
    pub fn with_stderr(&self, failed: Failed) -> Failed {
        Failed { stderr: self.captures.last_line_of_stderr(), ..failed }
    }
}

impl Drop for Job<'_> {
    /// A job that is dropped before its end must not outlive the member's hold on its partitions.
    fn drop(&mut self) {
        if !self.is_over() {
            Family::signal(&[self.child.family()], Signal::KILL);
        }
        if self.status().is_none() {
            let _ = self.child.wait();
        }
    }
}
