//! What the flags of a handler mean: the command, and how to run it.

use std::ffi::OsString;
use std::time::Duration;

use kq_core::TopicName;
use kq_core::cli::Failure;
use kq_core::cli::internals::ParkedRecords;

use super::file_budget::FileBudget;
use crate::args::{HandlerArgs, Order, ResultFormat};
use crate::format::Format;

/// The argument that becomes the record's value.
pub const PLACEHOLDER: &str = "{}";

const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);
const DEFAULT_MAX_RETRY_DELAY: Duration = Duration::from_secs(300);

pub struct HandlerPlan {
    /// The program and its arguments. It is never empty.
    pub command: Vec<OsString>,
    /// Whether the command stays up, and answers for one task after another.
    pub is_worker: bool,
    /// How many commands each member may run at once.
    pub jobs: usize,
    /// Whether that is fewer than `-j` asks for, because of the limit on open files.
    pub is_short_of_files: bool,
    /// The most that the same limit lets a member's waiting tasks weigh.
    pub max_window: u64,
    pub order: Order,
    /// The most records in a batch, if there are batches.
    pub batch: Option<u64>,
    /// How long a batch may wait to fill.
    pub linger: Duration,
    pub keeps_going: bool,
    pub retries: u32,
    /// The wait before the first retry.
    pub retry_delay: Duration,
    pub max_retry_delay: Duration,
    pub timeout: Option<Duration>,
    /// The least time between the starts of two commands, from `--rate`.
    pub interval: Duration,
    pub dead_letter: Option<TopicName>,
    /// How many records in a row may be dead-lettered. It is 0 without `--dead-letter`.
    pub max_dead_letters: u64,
    /// The topic that stores what the commands print.
    pub to: Option<TopicName>,
    pub to_format: ResultFormat,
}

impl HandlerPlan {
    /// Returns `None` if no command was given.
    pub fn new(
        flags: HandlerArgs,
        topics: &[TopicName],
        to: Option<TopicName>,
        format: &Format,
        members: usize,
    ) -> Result<Option<Self>, Failure> {
        let Some(program) = flags.command.first() else { return Ok(None) };
        let retry_delay = flags.retry_delay.unwrap_or(DEFAULT_RETRY_DELAY);
        let jobs = flags.jobs.unwrap_or(1).into();
        let budget = FileBudget::claim(jobs, members, flags.worker);
        let handler = Self {
            command: flags.command.clone(),
            is_worker: flags.worker,
            jobs: budget.jobs,
            is_short_of_files: budget.jobs < jobs,
            max_window: budget.window,
            order: flags.order.unwrap_or_default(),
            batch: flags.batch,
            retries: flags.retries.unwrap_or(0),
            linger: flags.linger.unwrap_or_default(),
            keeps_going: flags.keep_going,
            retry_delay,
            max_retry_delay: flags
                .max_retry_delay
                .unwrap_or(DEFAULT_MAX_RETRY_DELAY.max(retry_delay)),
            max_dead_letters: match (&flags.dead_letter, flags.max_failures.unwrap_or(10)) {
                (None, _) => 0,
                (Some(_), 0) => u64::MAX,
                (Some(_), most) => most,
            },
            timeout: flags.timeout,
            interval: flags.rate.unwrap_or_default(),
            dead_letter: flags.dead_letter,
            to,
            to_format: flags.to_format.unwrap_or_default(),
        };
        if program == PLACEHOLDER {
            return Err(Failure::usage("{} can be an argument, but not the command"));
        }
        if handler.batch.is_some() && handler.takes_value() {
            return Err(Failure::usage(
                "{} is one value, and --batch has many; read them on stdin",
            ));
        }
        if let Some(topic) = handler.dead_letter.as_ref().filter(|topic| topics.contains(topic)) {
            let mistake =
                format!("--dead-letter cannot be '{topic}': the run would read its own output");
            return Err(Failure::usage(mistake));
        }
        if handler.is_worker {
            handler.check_worker(format)?;
        }
        Ok(Some(handler))
    }

    /// Whether failing keys are parked. Under another `--order`, records or partitions are.
    pub fn parks_keys(&self) -> bool {
        self.keeps_going && self.order == Order::Key
    }

    /// What the members do about the records of keys that are parked.
    pub fn parked_records(&self) -> ParkedRecords {
        if self.parks_keys() { ParkedRecords::Leave } else { ParkedRecords::Read }
    }

    fn check_worker(&self, format: &Format) -> Result<(), Failure> {
        let mistake = if self.takes_value() {
            "{} is one value, and a worker gets many; read them on stdin"
        } else if self.batch.is_some() && self.to.is_some() {
            "a worker answers once for a whole --batch, so --to would have no result for each \
             record; leave out --batch, since a worker's results share their appends anyway"
        } else if !format.is_framed() {
            "a worker could not tell where a record ends; end -f with \\n"
        } else {
            return Ok(());
        };
        Err(Failure::usage(mistake))
    }

    /// Whether a failure needs the command's last line of stderr, which is then always captured.
    pub fn keeps_stderr(&self) -> bool {
        self.dead_letter.is_some()
    }

    /// Whether results are stored without their records' keys, and so lose their order in the next stage.
    pub fn drops_keys(&self) -> bool {
        self.batch.is_some() && self.to.is_some() && self.to_format == ResultFormat::Lines
    }

    pub fn takes_value(&self) -> bool {
        self.command.iter().any(|arg| arg == PLACEHOLDER)
    }

    /// An argument that holds the placeholder among other text, where it is not replaced.
    pub fn literal_braces(&self) -> Option<&OsString> {
        let mut others = self.command.iter().filter(|&arg| arg != PLACEHOLDER);
        others.find(|arg| arg.to_string_lossy().contains(PLACEHOLDER))
    }
}
