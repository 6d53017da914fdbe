//! What a group is promised, whoever its members are.

use std::collections::{HashMap, HashSet};

use super::records::{ranks, stored_by};
use super::{Verdict, ensure};
use crate::history::{End, Group, History, Keeps, Read, Tick};
use crate::record::{Place, Record};

/// The groups whose deliveries show in their members' own output.
fn printing(history: &History) -> impl Iterator<Item = (&&str, &Group)> {
    history.groups.iter().filter(|(_, group)| group.output.is_none())
}

/// The members that delivered the record at each place, once for each time.
fn deliveries(group: &Group) -> HashMap<Place, Vec<&Read>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for member in &group.members {
        member.records.iter().for_each(|it| all.entry(it.place).or_default().push(member));
    }
    all
}

pub fn each_is_delivered(history: &History) -> Verdict {
    for (name, group) in printing(history) {
        let deliveries = deliveries(group);
        for record in &history.topics[group.topic].log {
            ensure!(deliveries.contains_key(&record.place), "{name} never got {record:?}");
        }
    }
    Ok(())
}

/// A member that ends by itself has committed all that it delivered, so nobody gets that again.
pub fn only_kills_and_resets_repeat(history: &History) -> Verdict {
    for (name, group) in printing(history) {
        for (place, members) in deliveries(group) {
            let whole: Vec<_> = members.iter().filter(|it| !it.run.was_cut_short()).collect();
            let is_repeated = whole.len() > 1 + group.resets
                || (group.resets == 0
                    && whole.iter().any(|it| members.iter().any(|m| m.run.began > it.run.ended)));
            let runs = || members.iter().map(|member| member.run).collect::<Vec<_>>();
            ensure!(!is_repeated, "{name} got {place:?} again, through {:?}", runs());
        }
    }
    Ok(())
}

/// Once runs that overlapped have all succeeded, what was there when any of them began is handled.
pub fn overlapping_runs_leave_nothing(history: &History) -> Verdict {
    for (name, group) in printing(history).filter(|(_, group)| group.resets == 0) {
        let topic = &history.topics[group.topic];
        let (ranks, mut members) = (ranks(topic), Vec::from_iter(&group.members));
        members.sort_by_key(|member| member.run.began);
        let (mut handled, mut ended, mut all_succeeded) = (HashSet::new(), 0, true);
        for (index, Read { run, follows, records }) in members.iter().enumerate() {
            handled.extend(records.iter().map(|record| record.id));
            ended = ended.max(run.ended);
            all_succeeded &= run.end == End::Done && !follows;
            let is_last = members.get(index + 1).is_none_or(|next| next.run.began > ended);
            if is_last && std::mem::replace(&mut all_succeeded, true) && topic.keeps == Keeps::All {
                let due = &topic.log[..stored_by(run.began, topic, &ranks)];
                let left = due.iter().find(|record| !handled.contains(&record.id));
                ensure!(left.is_none(), "{name} left {left:?} behind, at run {}", run.began);
            }
        }
    }
    Ok(())
}

/// Lag is never negative. A commit that it shows comes after the deliveries, and is never undone.
pub fn lag_tells_the_truth(history: &History) -> Verdict {
    for (name, group) in &history.groups {
        let drops_unread =
            matches!(history.topics[group.topic].keeps, Keeps::Newest | Keeps::LastOfEachKey);
        let began = |members: Vec<&Read>| members.iter().map(|it| it.run.began).collect();
        let began: HashMap<_, Vec<Tick>> =
            deliveries(group).into_iter().map(|(place, members)| (place, began(members))).collect();
        let mut checked = HashMap::new();
        for row in &group.lags {
            let is_possible = (0..=row.end - row.committed).contains(&row.lag);
            ensure!(is_possible, "{name} was shown as {row:?}");
            // The rows are in the order of time, so the first to pass an offset is the strictest.
            let passed = checked.entry(row.partition).or_insert(0);
            ensure!(row.committed >= *passed || group.resets > 0, "{name} went back to {row:?}");
            let offsets = std::mem::replace(passed, row.committed)..row.committed;
            for place in offsets.map(|offset| (row.partition, offset as u64)) {
                let began = began.get(&place).map_or(&[][..], Vec::as_slice);
                let is_delivered = began.iter().any(|&began| began < row.run.ended);
                let is_unseen = drops_unread || group.output.is_some();
                ensure!(is_delivered || is_unseen, "{name} had not got {place:?} at {row:?}");
                let is_repeated = began.iter().any(|&began| began > row.run.ended);
                ensure!(!is_repeated || group.resets > 0, "{name} got {place:?} after {row:?}");
            }
        }
        let last = group.lags.last().map(|row| row.run.began);
        let behind = group.lags.iter().find(|row| Some(row.run.began) == last && row.lag > 0);
        ensure!(behind.is_none(), "{name} ended behind, as {behind:?}");
    }
    Ok(())
}

/// The transform passes each record on as it is.
pub fn results_are_stored_once(history: &History) -> Verdict {
    let log = |topic| &history.topics[topic].log;
    let mut links = history.groups.values().filter_map(|group| Some((group.topic, group.output?)));
    links.try_for_each(|(input, output)| same_records(log(input), log(output)))
}

pub(super) fn same_records(input: &[Record], results: &[Record]) -> Verdict {
    let mut due: HashSet<_> = input.iter().map(|record| record.id).collect();
    for result in results {
        ensure!(due.remove(&result.id), "{result:?} is a result too many");
    }
    ensure!(due.is_empty(), "{:?} has no result", due.iter().min());
    Ok(())
}
