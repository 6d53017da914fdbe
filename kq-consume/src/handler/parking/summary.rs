//! What a run leaves parked, and what that means for its exit code.

use std::collections::BTreeMap;
use std::time::Instant;

use kq_core::cli::{Failure, plural, say};

use super::Due;
use crate::context::RunContext;
use crate::handler::location::{InputPartition, Unit};
use crate::handler::work::rounded_up;

/// The members of a run share one, since a partition may pass from one of them to another.
#[derive(Default)]
pub struct Summary(BTreeMap<(InputPartition, Unit), Due>);

impl Summary {
    pub(super) fn note(&mut self, input: InputPartition, unit: Unit, due: Due) {
        self.0.insert((input, unit), due);
    }

    /// When a unit is due, if this run has used up its retries and is not to try it again.
    pub fn spent(&self, input: InputPartition, unit: Unit) -> Option<Due> {
        self.0.get(&(input, unit)).copied().filter(|due| due.time.is_none())
    }

    /// Fails if anything is out of retries. What only waits is no failure, and a run from cron says
    /// nothing of it.
    pub fn report(&self, run: &RunContext<'_>) -> Result<(), Failure> {
        if let Some(spent) = self.count(|due| due.is_spent).filter(|_| run.stop.signal().is_none())
        {
            return Err(Failure::new(format!("out of retries: {spent}; the next run tries again")));
        }
        if let Some(parked) = self.count(|_| true).filter(|_| run.plan.is_watched)
            && let Some(due) = self.0.values().filter_map(|due| due.time).min()
        {
            let wait = rounded_up(due.saturating_duration_since(Instant::now()));
            say(format!("left waiting: {parked}; the next retry is due in {wait}"));
        }
        Ok(())
    }

    /// Says how many keys, records and partitions `counts` holds for, unless it holds for none.
    fn count(&self, counts: impl Fn(&Due) -> bool) -> Option<String> {
        let mut by_noun = BTreeMap::new();
        for ((_, unit), _) in self.0.iter().filter(|(_, due)| counts(due)) {
            let noun = match unit {
                Unit::Key(_) => "parked key",
                Unit::Record(_) => "parked record",
                Unit::Partition => "parked partition",
            };
            *by_noun.entry(noun).or_insert(0u64) += 1;
        }
        let parts: Vec<_> = by_noun.into_iter().map(|(noun, count)| plural(count, noun)).collect();
        (!parts.is_empty()).then(|| parts.join(" and "))
    }
}
