//! The words in which a task, its failure and the way past it are told to the user.

use std::time::Duration;

use kq_core::cli::{Time, quoted_key, say, suggested_command};

use super::{Park, Work};
use crate::args::Order;
use crate::handler::context::HandlerContext;
use crate::handler::limit::Refusal;
use crate::handler::location::Unit;
use crate::handler::policy::Blame;

impl HandlerContext<'_> {
    /// Ends each message about a task that the run does not finish.
    pub fn left(&self) -> &'static str {
        if self.run.plan.group.is_some() {
            "it is left for the next run"
        } else {
            "the replay ends here"
        }
    }
}

impl Work {
    /// Says why nothing runs, since a wait that an earlier run has begun would look like a hang.
    pub fn announce_wait(&self, context: &HandlerContext<'_>, wait: Duration) {
        let (name, failures) = (self.name(context), self.retry.failures);
        say(format!("{name}: attempt {failures} has failed; the next is in {}", rounded_up(wait)));
    }

    /// The task's records, as a message names them.
    pub fn name(&self, context: &HandlerContext<'_>) -> String {
        let Some(first) = &self.task.first else { return "no record".into() };
        let (topic, partition) = (first.input.topic(context.run.plan), first.input.partition);
        let first = format!("topic '{topic}' partition {partition} offset {}", first.offset());
        match self.task.records {
            1 => first,
            records => format!("a batch of {records} records from {first}"),
        }
    }

    /// What the user can do about a failure that ends the run.
    pub(super) fn advice(&self, context: &HandlerContext<'_>, blame: Blame) -> String {
        let (plan, left) = (context.run.plan, context.left());
        let Some(group) = &plan.group else { return left.into() };
        match (blame, &self.task.first) {
            (Blame::World, _) => left.into(),
            (Blame::Setup, _) => {
                format!("{left}; if the record is at fault, have the command exit 65")
            }
            (_, Some(record)) if self.task.records == 1 => {
                let (topic, partition) = (record.input.topic(plan), record.input.partition);
                let (offset, store) = (record.offset(), suggested_command::store_flag(&plan.store));
                let flags =
                    format!("-t {topic} -p {partition} --offset {offset} --execute {store}");
                let skip = suggested_command::admin("group skip", group.as_str(), &flags);
                format!("{left}; to pass it, use --dead-letter, or run: {skip}")
            }
            _ => format!("{left}; --dead-letter would find the bad records and set them aside"),
        }
    }
}

impl Park {
    /// Says what has failed, what is parked for it, and until when.
    pub fn message(&self, context: &HandlerContext<'_>, unit: Unit, key: Option<&[u8]>) -> String {
        let Self { what, attempt, delay, is_spent } = self;
        let parked = match unit {
            Unit::Key(_) => format!("key {} is parked", quoted_key(key.unwrap_or_default())),
            Unit::Record(_) => "it is parked".into(),
            Unit::Partition if context.handler.order == Order::Partition => {
                "the partition is parked".into()
            }
            Unit::Partition => "no more keys can be parked, so the whole partition is".into(),
        };
        let (retries, delay) = (context.policy.retries, Time(*delay));
        match (is_spent, context.run.plan.follows) {
            (false, _) => format!("{what}; {parked}; retry {attempt} of {retries} in {delay}"),
            (true, true) => {
                format!("{what}; {parked}, out of retries; it is tried again in {delay}")
            }
            (true, false) => format!("{what}; {parked}, out of retries; {}", context.left()),
        }
    }
}

pub(super) fn explain_refusal(refusal: &Refusal) -> String {
    match *refusal {
        Refusal::Run(count) => format!(
            "since the last {count} were all dead-lettered (--max-failures); see whether they are \
             truly bad, because the next run may dead-letter more"
        ),
        Refusal::Group { count, wait } => format!(
            "since the last {count} were all dead-lettered (--max-failures); mend the command or what \
             it needs, or run once with --max-failures 0 if the records are at fault; one more may go \
             in {}",
            rounded_up(wait)
        ),
    }
}

/// Rounds up to whole seconds, or to whole minutes from two minutes on.
pub fn rounded_up(wait: Duration) -> Time {
    let unit = if wait < Duration::from_secs(120) { 1 } else { 60 };
    let seconds = wait.as_secs() + u64::from(wait.subsec_nanos() > 0);
    Time(Duration::from_secs(seconds.next_multiple_of(unit)))
}
