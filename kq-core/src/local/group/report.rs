//! A group as an onlooker sees it: members, commits and lag. It takes no lock and writes nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Group;
use super::roster::{Check, Roster, Ticket};
use super::share::{OFFSETS, SEATS};
use crate::local::Root;
use crate::local::format::manifest::TopicId;
use crate::local::format::offsets::Offsets;
use crate::local::log::{Cursor, Topic};
use crate::local::register::Register;
use crate::local::sys::Open;
use crate::{GroupInfo, Lag, MemberInfo, PartitionId, Result, TopicPartition, units};

pub fn describe(root: &Root, group: &Group) -> Result<GroupInfo> {
    let mut roster = Roster::open(group)?;
    roster.read(Check::All)?;
    let members = roster.members.into_iter().map(|(ticket, card)| {
        let (name, pid) = (card.name(), Some(card.pid));
        (ticket, MemberInfo { name, pid, host: card.host, partitions: Vec::new() })
    });
    let mut members: BTreeMap<_, _> = members.collect();

    let mut partitions = Vec::new();
    for id in group.topic_ids()? {
        partitions.extend(lag_in_topic(root, group, id, &mut members)?);
    }
    partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
    members.values_mut().for_each(|member| member.partitions.sort());
    Ok(GroupInfo { name: group.name.clone(), members: members.into_values().collect(), partitions })
}

/// Also notes which of the topic's partitions each member holds.
fn lag_in_topic(
    root: &Root,
    group: &Group,
    id: TopicId,
    members: &mut BTreeMap<Ticket, MemberInfo>,
) -> Result<Vec<Lag>> {
    let Some(dir) = group.dir.find_dir(&id.to_string())? else { return Ok(Vec::new()) };
    // The commits before the head: the other way round, they could be ahead of it.
    let register = Register::open(&dir, OFFSETS, Open::Read)?;
    let offsets = register.decode(register.read()?.newest(), Offsets::decode)?;
    let topic = Topic::find(root, &offsets.topic)?;
    let Some(topic) = topic.filter(|topic| topic.id == id && !offsets.commits.is_empty()) else {
        return Ok(Vec::new());
    };
    let head = topic.newest_head()?;
    let seats = (!members.is_empty()).then(|| dir.file(SEATS, Open::Read)).transpose()?;

    let mut rows = Vec::new();
    for (partition, extent) in PartitionId::all(head.partitions.len()).zip(&head.partitions) {
        let mut commit = offsets.commit(partition);
        group.check_commit(&topic, partition, &commit, extent)?;
        let committed = commit.next();
        commit.advance(extent.start);
        let appended = Cursor::append_time(&topic, partition, extent, commit.next())?;
        let age = appended.map(|time| units::now().saturating_sub(time).max(0) as u64);

        let holder = seats.as_ref().map(|seats| seats.seat_holder(partition.into())).transpose()?;
        let member = holder.flatten().and_then(|ticket| members.get_mut(&ticket)).map(|member| {
            member.partitions.push(TopicPartition::new(&topic.name, partition));
            member.name.clone()
        });
        rows.push(Lag {
            topic: topic.name.clone(),
            partition,
            committed,
            end: extent.end,
            lag: commit.waiting(extent.end),
            age: age.map(Duration::from_millis),
            member,
        });
    }
    Ok(rows)
}
