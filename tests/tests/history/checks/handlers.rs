//! What handlers are promised. They log to one file, so the order of their steps is known exactly.

use std::collections::HashMap;

use super::{Verdict, ensure};
use crate::history::{History, JOBS, Step};

/// Between a handler's start and its end, no other member starts one in that partition, and nobody
/// starts one for that key. This holds even if the handler's own member has died meanwhile.
pub fn one_owner_at_a_time(history: &History) -> Verdict {
    for (name, group) in &history.groups {
        let (mut running, mut reached) = (Vec::<Step>::new(), HashMap::new());
        for &step in &group.steps {
            let Step { member, record, .. } = step;
            let (partition, key) = (record.place.0, record.id.key());
            if step.is_start {
                // One that was killed logs no end, so it is wrong only if it shows to be alive.
                running.retain(|it| {
                    it.record.place.0 != partition
                        || (it.member == member && it.record.id.key() != key)
                });
                running.push(step);
                let last = reached.insert((partition, key), record.place);
                ensure!(last <= Some(record.place), "{name} went back from {last:?} to {step:?}");
            } else {
                let own = running.iter().position(|it| (it.member, it.record) == (member, record));
                ensure!(own.is_some(), "{name} started another handler before {step:?}");
                running.remove(own.unwrap());
            }
        }
    }
    Ok(())
}

/// A record is started again only after its member was killed, and at most one for each job.
pub fn a_kill_repeats_only_what_ran(history: &History) -> Verdict {
    for (name, group) in &history.groups {
        let (mut starters, mut repeats) = (HashMap::new(), HashMap::new());
        for step in group.steps.iter().filter(|step| step.is_start) {
            if let Some(earlier) = starters.insert(step.record.place, step.member) {
                *repeats.entry(earlier).or_insert(0) += 1;
            }
        }
        for run in group.members.iter().map(|member| member.run) {
            let count = repeats.get(&run.began).copied().unwrap_or(0);
            let most = if run.was_cut_short() { JOBS } else { 0 };
            ensure!(count <= most, "{name} repeated {count} records of {run:?}");
        }
    }
    Ok(())
}
