//! What producers, and consumers without a group, are promised.

use std::collections::{HashMap, HashSet};

use super::groups::same_records;
use super::{Verdict, ensure};
use crate::history::{End, History, Keeps, Tick, Topic, Write};
use crate::record::{Id, Record};

/// Whoever saw a record saw it in the same place, and saw no other there.
pub fn each_has_one_place(history: &History) -> Verdict {
    for (name, topic) in &history.topics {
        let reads = topic.looks.iter().chain(history.members_on(name));
        let printed = reads.flat_map(|read| &read.records).chain(&topic.log).copied();
        let (mut ids, mut places) = (HashMap::new(), HashMap::new());
        for Record { place, id } in printed.chain(topic.writes.iter().flat_map(Write::receipts)) {
            let (other, elsewhere) =
                (*ids.entry(place).or_insert(id), *places.entry(id).or_insert(place));
            ensure!(other == id, "{name} {place:?} held both {id:?} and {other:?}");
            ensure!(elsewhere == place, "{name} held {id:?} at both {place:?} and {elsewhere:?}");
            let end = topic.extents.get(place.0 as usize).map_or(0, |extent| extent.1);
            ensure!(place.1 < end, "{name} held {id:?} at {place:?}, and now ends before that");
        }
    }
    Ok(())
}

/// An acknowledged record is still there, unless its topic's settings let it go.
pub fn none_acknowledged_is_lost(history: &History) -> Verdict {
    for (name, topic) in &history.topics {
        let kept: HashSet<_> = topic.log.iter().map(|record| record.id).collect();
        let consumed: HashSet<_> =
            history.members_on(name).flat_map(|read| &read.records).map(|it| it.id).collect();
        let last: HashMap<_, _> = topic.log.iter().map(|it| (it.id.key(), it.place)).collect();
        for write in &topic.writes {
            for id in write.acknowledged().filter(|id| !kept.contains(id)) {
                let may_go =
                    write.places.get(id.n as usize).is_some_and(|&place| match topic.keeps {
                        Keeps::All => false,
                        Keeps::Unconsumed => consumed.contains(&id),
                        Keeps::Newest => place.1 < topic.extents[place.0 as usize].0,
                        Keeps::LastOfEachKey => {
                            last.get(&id.key()).is_some_and(|&last| last > place)
                        }
                    });
                ensure!(may_go, "{name} has lost {id:?}, which run {} stored", write.run.began);
            }
        }
    }
    Ok(())
}

/// The topic has an input's first records, in order and once, however many runs it took.
pub fn each_input_is_a_prefix(history: &History) -> Verdict {
    let is_fed = |topic: &Topic| topic.keeps == Keeps::All && !topic.writes.is_empty();
    for (name, topic) in history.topics.iter().filter(|(_, topic)| is_fed(topic)) {
        let mut counts = HashMap::new();
        for Record { id, .. } in &topic.log {
            let count = counts.entry(id.input).or_insert(0);
            ensure!(id.n == *count, "{name} has {id:?} after {count} records of that input");
            *count += 1;
        }
        for (&input, &count) in &counts {
            let writes: Vec<_> = topic.writes.iter().filter(|it| it.input == input).collect();
            let most = writes.iter().map(|it| it.stored.unwrap_or(it.size)).max().unwrap_or(0);
            ensure!(count <= most, "{name} has {count} records of input {input}, and not {most}");
            let is_split = writes.iter().any(|it| it.is_atomic && count < it.size);
            ensure!(!is_split, "{name} has only {count} records of the atomic input {input}");
        }
    }
    Ok(())
}

/// Every consumer sees the one written order, and that agrees with what happened before what.
pub fn all_see_one_order(history: &History) -> Verdict {
    for (name, topic) in &history.topics {
        // Handlers that run side by side may finish in any order.
        let groups = history.groups.values().filter(|it| it.topic == *name && it.steps.is_empty());
        let members = groups.flat_map(|group| &group.members);
        for read in topic.looks.iter().chain(members) {
            let mut last = HashMap::new();
            for Record { place: (partition, offset), .. } in &read.records {
                let is_later = last.insert(partition, offset).is_none_or(|last| last < offset);
                ensure!(
                    is_later,
                    "run {} went back to {name} {partition} {offset}",
                    read.run.began
                );
            }
        }
        if topic.keeps != Keeps::All {
            continue;
        }
        let ranks = ranks(topic);
        for look in &topic.looks {
            let (run, count) = (look.run, look.records.len());
            ensure!(topic.log.starts_with(&look.records), "run {} saw {name} otherwise", run.began);
            let is_whole = run.end == End::Done && !look.follows;
            let due = if is_whole { stored_by(run.began, topic, &ranks) } else { 0 };
            ensure!(count >= due, "run {} saw {count} records of {name}, and not {due}", run.began);
        }
        for write in &topic.writes {
            let runs = topic.writes.iter().filter(|it| it.input == write.input);
            let began = runs.map(|it| it.run.began).min().unwrap_or_default();
            let first = ranks.get(&Id { input: write.input, n: 0 });
            let is_in_turn = first.is_none_or(|&first| first >= stored_by(began, topic, &ranks));
            ensure!(is_in_turn, "run {began} is in {name} before one that had ended by then");
        }
    }
    Ok(())
}

/// A backup has all that was stored before it began, and its commits agree with its records.
pub fn backups_are_of_one_instant(history: &History) -> Verdict {
    for backup in &history.backups {
        let (topic, since, count) = (&history.topics[backup.topic], backup.since, backup.log.len());
        ensure!(topic.log.starts_with(&backup.log), "backup {since} has other records");
        let due = stored_by(since, topic, &ranks(topic));
        ensure!(count >= due, "backup {since} has {count} records, and not {due}");
        same_records(&backup.log, &backup.results)
            .map_err(|how| format!("backup {since}: {how}"))?;
    }
    Ok(())
}

/// Where each record stands in the written order.
pub(super) fn ranks(topic: &Topic) -> HashMap<Id, usize> {
    topic.log.iter().enumerate().map(|(rank, record)| (record.id, rank)).collect()
}

/// How much of the log was surely there at that time.
pub(super) fn stored_by(time: Tick, topic: &Topic, ranks: &HashMap<Id, usize>) -> usize {
    let earlier = topic.writes.iter().filter(|write| write.run.ended < time);
    let last = earlier.filter_map(|write| ranks.get(&write.acknowledged().next_back()?));
    last.max().map_or(0, |rank| rank + 1)
}
