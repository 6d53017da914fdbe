//! A task on its way through attempts and halvings, and what is said and done when one fails.

use std::time::Duration;

use kq_core::cli::{Failure, Time, remedy, say};

use super::crew::Crew;
use super::policy::{Case, Decision, Failed};
use super::spool;
use super::task::{Source, Task};

/// What holds one of the scheduler's slots.
pub struct Work {
    pub task: Task,
    /// From 1.
    pub attempt: u32,
    is_half: bool,
    /// The other halves, of which the last is next.
    halves: Vec<Task>,
}

pub enum Next {
    /// Run the work again, after this long.
    Run(Duration),
    /// The task is dealt with.
    Commit,
    /// The run is ending, and leaves the task.
    Leave,
}

impl Work {
    pub fn new(task: Task) -> Self {
        Self { task, attempt: 1, is_half: false, halves: Vec::new() }
    }

    pub fn reads(&self, source: &Source) -> bool {
        self.halves.iter().chain([&self.task]).any(|task| task.ranges.contains_key(source))
    }

    /// Moves on to the next half, and says whether there was one.
    pub fn advance(&mut self) -> bool {
        let Some(half) = self.halves.pop() else { return false };
        (self.task, self.attempt, self.is_half) = (half, 1, true);
        true
    }

    /// Acts on a failed attempt. An error ends the run.
    pub fn after_failure(&mut self, crew: &Crew<'_>, failed: &Failed) -> Result<Next, Failure> {
        let error = format!("{} {}", crew.handler.command[0].display(), failed.how);
        let what = format!("{}: {error}", self.name(crew));
        if crew.run.stop.is_requested() {
            say(format!("{what}; {LEFT}"));
            return Ok(Next::Leave);
        }
        let (policy, mut office) = (&crew.handler.policy, crew.dead_letters.lock());
        let (blame, attempt, records) = (failed.blame, self.attempt, self.task.records);
        let case = Case { blame, attempt, records, is_half: self.is_half, streak: office.streak };
        match (policy.decide(case), &crew.handler.dead_letter) {
            (Decision::Retry(delay), _) => {
                say(format!("{what}; retry {attempt} of {} in {}", policy.retries, Time(delay)));
                self.attempt = attempt.saturating_add(1);
                Ok(Next::Run(delay))
            }
            (Decision::Halve, _) => {
                if !self.is_half {
                    say(format!("{what}; halving it to find the bad records"));
                }
                self.halves.extend(self.task.halve().map_err(spool::failed)?.into_iter().rev());
                self.advance();
                Ok(Next::Run(Duration::ZERO))
            }
            (Decision::DeadLetter, Some(topic)) => {
                let details = self.task.details().map_err(spool::failed)?;
                office.send(crew, topic, &details, &error).map_err(|cause| {
                    Failure::new(format!("{what}, and cannot be dead-lettered: {cause}")).and(LEFT)
                })?;
                say(format!("{what}; moved to topic '{topic}'"));
                Ok(Next::Commit)
            }
            _ => Err(Failure::new(what).and(self.remedy(crew, case))),
        }
    }

    /// Its records, as a message names them.
    pub fn name(&self, crew: &Crew<'_>) -> String {
        let Some(first) = &self.task.first else { return "no record".into() };
        let (topic, partition) = (&crew.run.plan.topics[first.source.0], first.source.1);
        let first = format!("topic '{topic}' partition {partition} offset {}", first.offset());
        match self.task.records {
            1 => first,
            records => format!("a batch of {records} records from {first}"),
        }
    }

    fn remedy(&self, crew: &Crew<'_>, case: Case) -> String {
        match &self.task.first {
            _ if case.blame == super::policy::Blame::World => LEFT.into(),
            _ if crew.handler.dead_letter.is_some() => format!(
                "{LEFT}, since the last {} were all dead-lettered (--max-failures)",
                case.streak
            ),
            Some(place) if case.records == 1 => {
                let (topic, partition) = (&crew.run.plan.topics[place.source.0], place.source.1);
                let (offset, store) = (place.offset(), remedy::store_flag(&crew.run.plan.store));
                let flags =
                    format!("-t {topic} -p {partition} --offset {offset} --execute {store}");
                let skip = remedy::admin("group skip", crew.handler.group.as_str(), &flags);
                format!("{LEFT}; to pass it, use --dead-letter, or run: {skip}")
            }
            _ => format!("{LEFT}; --dead-letter would find the bad records and set them aside"),
        }
    }
}

pub const LEFT: &str = "it is left for the next run";
