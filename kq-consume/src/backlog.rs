//! How many records a run has to get through, for its progress bar.

use kq_core::{GroupName, Store, TopicName};

use crate::commit_rule::CommitRule;
use crate::plan::Plan;

/// Returns a function from the records that are done to the run's total, if that can be told.
/// The progress bar calls it only once it is about to show, so a short run pays nothing.
pub fn estimator(plan: &Plan, rule: CommitRule) -> impl FnOnce(u64) -> Option<u64> + Send + use<> {
    let (store, topics, group) = (plan.store.clone(), plan.topics.clone(), plan.group.clone());
    let (peeked, count) = (plan.peeked.clone(), plan.count);
    let can_be_counted =
        !plan.follows && plan.delay.is_zero() && (plan.reads_all || group.is_some());
    move |done| {
        if !can_be_counted {
            return count;
        }
        let total = match group {
            // Nothing is committed yet, so the lag still counts the records that are done.
            Some(group) if rule == CommitRule::AtEnd => lag(&store, &group, &topics)?,
            Some(group) => done + lag(&store, &group, &topics)?,
            None => match peeked {
                Some(group) => lag(&store, &group, &topics)?,
                None => stored_records(&store, &topics),
            },
        };
        Some(total.min(count.unwrap_or(u64::MAX)))
    }
}

fn lag(store: &Store, group: &GroupName, topics: &[TopicName]) -> Option<u64> {
    let partitions = store.group(group).ok()?.partitions.into_iter();
    Some(partitions.filter(|row| topics.contains(&row.topic)).map(|row| row.lag).sum())
}

fn stored_records(store: &Store, topics: &[TopicName]) -> u64 {
    let topics = topics.iter().flat_map(|topic| store.topic(topic));
    topics.flat_map(|topic| topic.partitions).map(|partition| partition.records).sum()
}
