//! Who waits for a piped run. Such a run commits only at its end, so it cannot hand a partition over.
//!
//! Piped runs of one topic go one at a time, oldest first, so no two can wait for each other.

use std::collections::BTreeMap;

use super::member_list::MemberId;
use crate::TopicName;
use crate::local::format::member_file::MemberFile;

type Members = BTreeMap<MemberId, MemberFile>;

/// For each member, the topics whose partitions it may be assigned. A piped run that waits for its
/// turn has none.
pub fn subscriptions(members: &Members) -> Vec<&[TopicName]> {
    let starts = starts(members);
    let is_queued = |member_file: &MemberFile| {
        let Some(run) = member_file.piped_run else { return false };
        let is_ahead = |&(start, other): &(MemberId, &MemberFile)| {
            start < starts[&run.id].0 && other.shares_a_topic_with(member_file)
        };
        starts.values().any(is_ahead)
    };
    members
        .values()
        .map(|member_file| if is_queued(member_file) { &[] } else { &member_file.topics[..] })
        .collect()
}

/// The oldest member of a piped run that has to end before this member may leave, because the run may
/// leave records unread that this member has to read.
pub fn awaited_by(members: &Members, member_id: MemberId) -> Option<MemberId> {
    let (me, starts) = (members.get(&member_id)?, starts(members));
    let own_start = me.piped_run.map_or(member_id, |run| starts[&run.id].0);
    let is_awaited = |&(start, other): &(MemberId, &MemberFile)| {
        let follows = other.piped_run.is_some_and(|run| run.follows);
        let is_in_the_way = match me.piped_run {
            Some(_) => start < own_start,
            // A newer run counts too, unless it follows: once it has read its share, it does not
            // read a partition that a rebalance gives it.
            None => start < own_start || !follows,
        };
        is_in_the_way && other.shares_a_topic_with(me)
    };
    starts.into_values().filter(is_awaited).map(|(start, _)| start).min()
}

/// Each piped run's oldest member, by the run's id. The threads of two runs may join in any order,
/// so a run is ranked by its oldest member.
fn starts(members: &Members) -> BTreeMap<u64, (MemberId, &MemberFile)> {
    let mut starts = BTreeMap::new();
    for (&member_id, member_file) in members {
        if let Some(run) = member_file.piped_run {
            starts.entry(run.id).or_insert((member_id, member_file));
        }
    }
    starts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Assignor;
    use crate::local::format::member_file::PipedRun;

    /// Parses members in join order, with member ids and process ids that count from 0. Each word
    /// is a member: a letter for each topic, then a digit for the id of its piped run, then F if
    /// that run follows.
    fn members(text: &str) -> Members {
        let member = |(pid, word): (u32, &str)| {
            let letters = word.chars().filter(char::is_ascii_lowercase);
            let topics = letters.map(|letter| letter.to_string().parse().unwrap()).collect();
            let id = word.chars().find_map(|c| c.to_digit(10));
            let piped_run = id.map(|id| PipedRun { id: id.into(), follows: word.ends_with('F') });
            let (host, assignor) = (String::new(), Assignor::Range);
            let (namespace, serial) = (None, 0);
            (
                pid.into(),
                MemberFile {
                    host,
                    pid,
                    namespace,
                    serial,
                    assignor,
                    piped_run,
                    delay: Default::default(),
                    topics,
                },
            )
        };
        (0..).zip(text.split(' ')).map(member).collect()
    }

    #[test]
    fn only_the_oldest_piped_run_of_a_topic_is_due_partitions() {
        for (text, counts) in [
            ("a a1 a", [1, 1, 1]),
            ("a1 a2 a1", [1, 0, 1]),
            ("a2F a1F a", [1, 0, 1]),
            ("a1 b2 ab3", [1, 1, 0]),
        ] {
            let members = members(text);
            let found: Vec<_> = subscriptions(&members).iter().map(|topics| topics.len()).collect();
            assert_eq!(found, counts, "{text}");
        }
    }

    #[test]
    fn a_member_waits_for_the_runs_that_may_leave_it_records() {
        for (text, awaited) in [
            ("a a1 a", [Some(1), None, Some(1)]),
            ("a1 a2 a1", [None, Some(0), None]),
            ("a a1F a", [None, None, Some(1)]),
            ("a1F a2F a3", [None, Some(0), Some(0)]),
            ("a1 a2F b", [None, Some(0), None]),
        ] {
            let members = members(text);
            let found = [0, 1, 2].map(|member_id| awaited_by(&members, member_id));
            assert_eq!(found, awaited, "{text}");
        }
    }
}
