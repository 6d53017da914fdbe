//! A cause as one line: the limits that are passed, why, and what to do.

use kq_core::Store;
use kq_core::cli::{is_folder, plural, suggested_command};

use super::diagnosis::{self, Backlog, Cause, Group, Limits};
use super::retrying;
use crate::listing;

pub fn line(group: &Group<'_>, limits: &Limits, cause: &Cause<'_>, store: &Store) -> String {
    let symptoms = match *cause {
        Cause::Missed(topic, records) => {
            format!("has missed {} of topic '{topic}'", plural(records, "record"))
        }
        _ => symptoms(group, limits),
    };
    format!("group '{}' {symptoms}: {}", group.name, suggestion(group, cause, store))
}

fn symptoms(group: &Group<'_>, limits: &Limits) -> String {
    let (lag, age) = (diagnosis::lag(&group.partitions), diagnosis::age(&group.partitions));
    let mut symptoms = Vec::new();
    if let Some(limit) = limits.lag.filter(|_| limits.is_too_many(lag)) {
        symptoms.push(format!("is {} behind (limit {limit})", plural(lag, "record")));
    }
    if let Some((age, limit)) = age.zip(limits.age).filter(|_| limits.is_too_old(age)) {
        symptoms.push(format!("is {} behind (limit {})", listing::age(age), listing::age(limit)));
    }
    if let Some(limit) = limits.members.filter(|_| limits.is_too_few(group.members)) {
        symptoms.push(format!("has {} (at least {limit})", plural(group.members as u64, "member")));
    }
    symptoms.join(" and ")
}

fn suggestion(group: &Group<'_>, cause: &Cause<'_>, store: &Store) -> String {
    match *cause {
        Cause::FewMembers => "too few members; start more, or see why they left".into(),
        Cause::NoMember(None) => {
            "no member is running; start its consumer, or see why the last run ended".into()
        }
        Cause::NoMember(Some(topic)) => {
            format!("no member reads topic '{topic}'; start a consumer that does")
        }
        Cause::NeverRead(topic) => {
            let flags = format!("{} -t {topic} --execute", suggested_command::store_flag(store));
            format!(
                "no member reads topic '{topic}'; start a consumer that does or, if the group has joined \
                 it by mistake, run: {}",
                suggested_command::admin("group delete", group.name, &flags)
            )
        }
        Cause::Stopped(pid) => format!(
            "member {}, process {pid}, is stopped, as by Ctrl-Z or SIGSTOP; to let it go on, run: \
             kill -CONT {pid}",
            group.stopped[&pid]
        ),
        Cause::OutOfSight(member) => format!(
            "member {member} makes no progress, and may be stopped or be stuck on a record; it is in \
             another container, so to tell which, run this check there or on the host"
        ),
        Cause::Paused => format!(
            "it has been {}; to let it go on, run: {}",
            group.paused.as_deref().unwrap_or_default(),
            suggested_command::admin(
                "group resume",
                group.name,
                &suggested_command::store_flag(store)
            )
        ),
        Cause::Missed(..) => "retention or a trim took them unread; keep records for longer, and \
                              run the group or reset it to go on without them"
            .into(),
        Cause::Retrying(record, parked) => retrying::explain(&record, parked, store),
        Cause::Delayed(member, delay) => format!(
            "member {member} leaves each record for {}, by its --delay or --linger, and none is overdue; \
             allow for that in the limit",
            listing::age(delay)
        ),
        Cause::Stuck(record) => stuck(group, &record, store),
        Cause::Hot(Backlog { topic, partition, lag, .. }) => format!(
            "one hot partition, {topic}:{partition}, has {lag} records waiting, and only one \
             member can read it; use -j to handle its keys in parallel, or --batch if it is one \
             key, or choose a key that spreads better"
        ),
        Cause::Idle(idle) => format!(
            "more members than partitions, so {idle} of {} idle; new partitions would take none \
             of the backlog, so use -j",
            group.members
        ),
        Cause::Slow { topic, partitions, holders } if holders < partitions => format!(
            "it is moving, but too slowly, with {} on the {partitions} partitions of topic \
             '{topic}'; start more members, or use -j",
            plural(holders as u64, "member")
        ),
        Cause::Slow { topic, .. } => format!(
            "it is moving, but too slowly, and each partition of topic '{topic}' has a member of \
             its own; use -j or --batch"
        ),
    }
}

fn stuck(group: &Group<'_>, record: &Backlog<'_>, store: &Store) -> String {
    let Backlog { topic, partition, oldest, .. } = record;
    let evidence = match record.overtaken {
        0 if !is_folder(store) => {
            "has not moved (if its member was killed, wait until Kafka drops it; if handlers are \
             just slow, use -j)"
                .into()
        }
        0 => "has not moved (if handlers are just slow, use -j)".into(),
        later => format!("has been passed by {}", plural(later, "later record")),
    };
    let store_flag = suggested_command::store_flag(store);
    let flags = format!("{store_flag} -t {topic} -p {partition} --offset {oldest} --execute");
    let skip = suggested_command::admin("group skip", group.name, &flags);
    let suggestion = match record.member {
        // A skip loses the record for good, so it is never offered on a guess.
        Some(member) if !group.singles_out(record) => format!(
            "give {member} a --timeout and a --dead-letter topic; it has other partitions waiting \
             too, so see its own messages for the record at fault"
        ),
        Some(member) => format!(
            "give {member} a --timeout and a --dead-letter topic, or, if the record itself is at \
             fault, {} the group and run: {skip}",
            if is_folder(store) { "pause" } else { "stop" }
        ),
        None => format!("mend its handler, or, if the record itself is at fault, run: {skip}"),
    };
    format!("one stuck record, offset {oldest} of {topic}:{partition}, {evidence}; {suggestion}")
}
