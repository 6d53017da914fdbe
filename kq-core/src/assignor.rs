//! Which member of a group reads which partition. Every member works it out alone, and they agree.

use std::collections::BTreeMap;
use std::fmt;

use crate::{PartitionId, TopicName, TopicPartition};

/// How a group shares out partitions. Both ways give what Kafka's assignors of the same name do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Assignor {
    /// Topic by topic, members in join order get runs of partitions, the earlier ones any extra.
    #[default]
    Range,
    /// All partitions of all topics are dealt out in turn, which evens out several topics.
    RoundRobin,
}

impl fmt::Display for Assignor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Range => "range",
            Self::RoundRobin => "round-robin",
        })
    }
}

impl Assignor {
    /// The partitions of member `me`, given the topics that each member reads, in join order, and
    /// each topic's partition count.
    pub(crate) fn share(
        self,
        members: &[&[TopicName]],
        counts: &BTreeMap<TopicName, usize>,
        me: usize,
    ) -> Vec<TopicPartition> {
        let mut share = Vec::new();
        let mut turn = 0;
        for (topic, &count) in counts {
            let readers: Vec<_> =
                (0..members.len()).filter(|&m| members[m].contains(topic)).collect();
            let Some(&first) = readers.first() else { continue };
            let mut take = |index| share.push(TopicPartition::new(topic, PartitionId::at(index)));
            match self {
                Self::Range => {
                    let Ok(rank) = readers.binary_search(&me) else { continue };
                    let (each, extra) = (count / readers.len(), count % readers.len());
                    let start = |rank: usize| rank * each + rank.min(extra);
                    (start(rank)..start(rank + 1)).for_each(take);
                }
                Self::RoundRobin => {
                    for index in 0..count {
                        let next = readers.partition_point(|&member| member < turn);
                        let member = readers.get(next).copied().unwrap_or(first);
                        turn = member + 1;
                        if member == me {
                            take(index);
                        }
                    }
                }
            }
        }
        share
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Topics are single letters: `counts` is for a, b and c, and "ab" is a member that reads two.
    fn assign(assignor: Assignor, counts: &[usize], members: &[&str]) -> Vec<String> {
        let name = |letter: char| letter.to_string().parse::<TopicName>().unwrap();
        let counts = ('a'..).map(name).zip(counts.iter().copied()).collect();
        let members: Vec<Vec<_>> = members.iter().map(|m| m.chars().map(name).collect()).collect();
        let members: Vec<_> = members.iter().map(Vec::as_slice).collect();
        let show = |p: &TopicPartition| format!("{}{}", p.topic, p.partition);
        let share = |me| assignor.share(&members, &counts, me).iter().map(show).collect::<Vec<_>>();
        (0..members.len()).map(|me| share(me).join(" ")).collect()
    }

    #[test]
    fn range_gives_what_kafka_gives() {
        let range = |counts, members| assign(Assignor::Range, counts, members);
        assert_eq!(range(&[3], &["a", "a"]), ["a0 a1", "a2"]);
        assert_eq!(range(&[2], &["a", "a", "a"]), ["a0", "a1", ""]);
        assert_eq!(range(&[3, 3], &["ab", "ab"]), ["a0 a1 b0 b1", "a2 b2"]);
        assert_eq!(range(&[3, 2], &["a", "ab", "a"]), ["a0", "a1 b0 b1", "a2"]);
        assert_eq!(range(&[5, 4], &["ab"; 4]), ["a0 a1 b0", "a2 b1", "a3 b2", "a4 b3"]);
    }

    #[test]
    fn round_robin_gives_what_kafka_gives() {
        let deal = |counts, members| assign(Assignor::RoundRobin, counts, members);
        assert_eq!(deal(&[3, 3], &["ab", "ab"]), ["a0 a2 b1", "a1 b0 b2"]);
        assert_eq!(deal(&[1, 2, 3], &["a", "ab", "abc"]), ["a0", "b0", "b1 c0 c1 c2"]);
    }
}
