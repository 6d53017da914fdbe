//! `--worker`: a command that stays up. It gets one task at a time through its `input`, and gives an
//! `answer` to each. A member keeps its workers in a `pool`.
//!
//! A worker's process is a [`Job`], so it is timed, ended and guarded as any command is.

mod answer;
mod input;
mod pool;

use std::io::BufRead;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use kq_core::cli::internals::Spill;
use kq_core::cli::{Failure, say};

use self::answer::{Answer, AnswerReader, Reading, first_line};
use self::input::{Input, Taken};
pub use self::pool::Pool;
use super::context::HandlerContext;
use super::diagnosis::diagnose_answer;
use super::job::Job;
use super::last_line::MAX_QUOTE;
use super::policy::{Blame, Failed};
use super::spill;
use crate::epoll::Epoll;

/// Starting and ending are no part of a record's time, so a shorter `--timeout` is raised to these.
const TIME_TO_START: Duration = Duration::from_secs(60);
const TIME_TO_END: Duration = Duration::from_secs(10);
/// Nothing signals that a pipe has been read, so a new worker's is looked at this often.
const START_INTERVAL: Duration = Duration::from_millis(10);
/// How long a worker may be silent before the user gets a hint. One that has answered before is more
/// likely to be slow than to be wrong.
const FIRST_SILENCE: Duration = Duration::from_secs(5);
const LATER_SILENCE: Duration = Duration::from_secs(60);

const PROTOCOL: &str = "a worker reads a record, and then prints one line: a number from 0 to 255, \
    and perhaps a space and some text; other output goes to stderr";

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It has its first task, and is not known to have read any of it.
    Starting,
    Busy,
    Idle,
}

/// What has become of a worker's task.
pub enum Outcome {
    /// The text of the answer, which is the result.
    Done(Spill),
    Failed(Failed),
    /// The worker has ended after an earlier task, without taking this one up. That was no attempt.
    Unread,
}

struct Worker<'a> {
    context: &'a HandlerContext<'a>,
    /// The job comes before the input so that it is dropped first: a worker that saw its input end
    /// would take half a record for a whole one.
    job: Job<'a>,
    input: Input,
    answers: AnswerReader,
    state: State,
    has_answered: bool,
    /// Set once it has answered out of turn. Its earlier answers may then have been for other records.
    is_out_of_step: bool,
    /// When to look at how much the worker has read, for its start or for a hint.
    next_look: Option<Instant>,
    token: u64,
}

impl<'a> Worker<'a> {
    /// Starts the command. `epoll` reports `token` whenever the worker needs a [`Self::check`].
    fn start(
        context: &'a HandlerContext<'a>,
        partition_locks: &[BorrowedFd<'_>],
        epoll: &Epoll,
        token: u64,
    ) -> Result<Self, Failure> {
        let (input, stdin) = Input::open()?;
        let call = context.command.call_as_worker();
        let job = Job::start(context, &call, stdin.as_fd(), partition_locks, epoll, token)?;
        let mut job = job.map_err(|failed| Failure::new(failed.how))?;
        job.slot.hold_input(input.as_fd())?;
        Ok(Self {
            context,
            job,
            input,
            answers: AnswerReader::new(),
            state: State::Starting,
            has_answered: false,
            is_out_of_step: false,
            next_look: None,
            token,
        })
    }

    /// Gives a task to a worker that is new or idle.
    fn send(&mut self, text: Box<dyn BufRead>, epoll: &Epoll, now: Instant) -> Result<(), Failure> {
        self.job.captures.forget_stderr();
        if self.state == State::Starting {
            self.job.set_timeout(self.timeout_of_at_least(TIME_TO_START), now);
            self.next_look = Some(now + START_INTERVAL);
        } else {
            self.become_busy(now);
        }
        self.input.begin(text);
        self.write(epoll)
    }

    fn become_busy(&mut self, now: Instant) {
        self.state = State::Busy;
        self.job.set_timeout(self.context.handler.timeout, now);
        self.next_look = Some(now + if self.has_answered { LATER_SILENCE } else { FIRST_SILENCE });
    }

    fn timeout_of_at_least(&self, least: Duration) -> Option<Duration> {
        self.context.handler.timeout.map(|timeout| timeout.max(least))
    }

    /// A worker that has exited gets no more, since a child of its own might read it.
    fn write(&mut self, epoll: &Epoll) -> Result<(), Failure> {
        if self.job.is_running() { self.input.write(epoll, self.token) } else { Ok(()) }
    }

    fn next_check(&self) -> Option<Instant> {
        self.job.next_check().into_iter().chain(self.next_look).min()
    }

    /// Moves the task along, and returns its outcome once it has one. An error ends the run.
    fn check(&mut self, epoll: &Epoll, now: Instant) -> Result<Option<Outcome>, Failure> {
        let stdout = &self.context.run.stdout;
        self.job.observe(now, stdout)?;
        let answered = match self.read_answer()? {
            Some(answer) => Some(self.accept(answer, now)?),
            None => None,
        };
        if self.job.is_over() {
            self.job.print_output(stdout)?;
            let unanswered = self.judge_end()?;
            return Ok(answered.or(unanswered));
        }
        self.write(epoll)?;
        if self.next_look.is_some_and(|due| due <= now) {
            self.look_at_input(now)?;
        }
        self.job.send_due_signal(now);
        Ok(answered)
    }

    fn read_answer(&mut self) -> Result<Option<Answer>, Failure> {
        let output = self.job.captures.take_results();
        // After a timeout the task has failed, whatever the worker says.
        if self.job.is_cut_short() {
            return Ok(None);
        }
        if self.state == State::Idle {
            self.is_out_of_step = output.size() > 0;
            return refuse_output(self.context, &output).map(|()| None);
        }
        match self.answers.read(&output).map_err(spill::failed)? {
            Reading::Unfinished => Ok(None),
            Reading::Answer(answer) => Ok(Some(answer)),
            Reading::Malformed(line) => Err(breach(self.context, &line, "which is no answer")),
            Reading::Surplus(line) => {
                self.is_out_of_step = true;
                Err(breach(self.context, &line, NOT_DUE))
            }
        }
    }

    fn accept(&mut self, answer: Answer, now: Instant) -> Result<Outcome, Failure> {
        if self.input.taken()? != Taken::All {
            self.is_out_of_step = true;
            return Err(breach(self.context, &answer.line, "before it had read all of its input"));
        }
        (self.state, self.has_answered, self.next_look) = (State::Idle, true, None);
        self.job.set_timeout(None, now);
        if answer.code == 0 {
            return Ok(Outcome::Done(answer.text));
        }
        let failed = diagnose_answer(answer.code, answer.reason(), self.context.run.stop.signal());
        Ok(Outcome::Failed(self.job.with_stderr(failed)))
    }

    /// Finds out whether a new worker has begun to read, or else why a busy one is silent.
    fn look_at_input(&mut self, now: Instant) -> Result<(), Failure> {
        match (self.state, self.input.taken()?) {
            (State::Starting, Taken::Nothing) => self.next_look = Some(now + START_INTERVAL),
            (State::Starting, _) => self.become_busy(now),
            (_, Taken::All) => {
                self.next_look = None;
                self.context.hint_at_flushing();
            }
            _ => self.next_look = Some(now + FIRST_SILENCE),
        }
        Ok(())
    }

    /// What the worker's end means for its task, if it has one.
    fn judge_end(&self) -> Result<Option<Outcome>, Failure> {
        let program = self.context.handler.command[0].display();
        let ending = self.job.exit_verdict(self.context.run.stop.signal()).err();
        let how = ending.as_ref().map_or("exited 0", |failed| &failed.how);
        let blame = ending.as_ref().map(|failed| failed.blame);
        let has_read = self.state != State::Idle && self.input.taken()? != Taken::Nothing;
        // One that leaves by choice after an answer may have read ahead, as Node's streams do.
        let has_retired = self.has_answered && ending.is_none();
        if has_read && !has_retired {
            if self.job.is_cut_short() && !self.has_answered {
                self.context.hint_at_flushing();
            }
            let failed =
                ending.unwrap_or_else(|| Failed::new(Blame::Unknown, "exited 0 without an answer"));
            return Ok(Some(Outcome::Failed(self.job.with_stderr(failed))));
        }
        match blame {
            // It has died of the signal that is stopping the run.
            Some(Blame::Signal) => {}
            _ if !self.has_answered => {
                return Err(Failure::new(format!(
                    "{program} could not be started as a worker: it {how} without reading its first \
                     record"
                )));
            }
            Some(_) => say(format!("{program} {how} between two records")),
            None => {}
        }
        Ok((self.state != State::Idle).then_some(Outcome::Unread))
    }

    /// Closes an idle worker's stdin, and returns its job to be waited for.
    fn close(mut self, now: Instant) -> Job<'a> {
        self.job.set_timeout(self.timeout_of_at_least(TIME_TO_END), now);
        self.job.slot.release_input();
        self.job
    }
}

const NOT_DUE: &str = "when no answer was due";

/// Fails if a worker that has no task has printed anything. Its answers may then have been taken
/// for those of other records.
fn refuse_output(context: &HandlerContext<'_>, output: &Spill) -> Result<(), Failure> {
    if output.size() == 0 {
        return Ok(());
    }
    let start = output.read_at(0, MAX_QUOTE).map_err(spill::failed)?;
    Err(breach(context, &first_line(&start), NOT_DUE))
}

/// The failure for a line that a worker should not have printed.
fn breach(context: &HandlerContext<'_>, line: &str, why: &str) -> Failure {
    let program = context.handler.command[0].display();
    Failure::new(format!("{program} printed '{line}', {why} ({PROTOCOL})"))
}
