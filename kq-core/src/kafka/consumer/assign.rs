//! Taking partitions up and handing them over. A member starts each at its group's commit, and a
//! consumer without a group where its options say, or at the commit of the group that it peeks at.

use std::time::Instant;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer;

use super::Session;
use super::partition::{PartitionKey, PartitionState};
use super::state::Assignment;
use crate::contract::ConsumerSession;
use crate::kafka::group_offsets::Commits;
use crate::kafka::lookup::all_partitions;
use crate::kafka::native::{self, Code, Event};
use crate::step::Step;
use crate::{Error, ErrorKind, Result, Start, TopicName, TopicPartition};

impl Session {
    /// Looks for new topics and partitions, which a consumer without a group then starts to read. Fails
    /// if a topic has been deleted, or is missing and not followed.
    pub(super) fn refresh_metadata(&mut self) -> Result<()> {
        let chosen = &self.options.partitions;
        let mut added = Vec::new();
        for (name, known) in self.options.topics.iter().zip(&mut self.partition_counts) {
            let count = match self.cluster.find_partition_count(name)? {
                Some(count) => count,
                None if *known > 0 => {
                    let message = format!("topic '{name}' was deleted from {}", self.cluster);
                    return Err(Error::new(ErrorKind::NotFound, message).in_topic(name));
                }
                None if self.options.follow => continue,
                // This fails with the name of the nearest topic, unless the topic has just been made.
                None => self.cluster.partition_count(name)?,
            };
            chosen.iter().try_for_each(|partition| partition.check_in(name, count))?;
            let is_wanted =
                |id: &TopicPartition| chosen.is_empty() || chosen.contains(&id.partition);
            added.extend(all_partitions(name, count).into_iter().skip(*known).filter(is_wanted));
            *known = count.max(*known);
        }
        if self.initial_counts.is_empty() {
            self.initial_counts = self.partition_counts.clone();
        }
        if self.options.group.is_none() && !added.is_empty() {
            let commits = match &self.options.peeked {
                Some(group) => self.cluster.stable_commits(group, &added)?,
                None => Commits::new(),
            };
            let starts = self.open_partitions(&added, commits)?;
            let assigned = self.client.client.incremental_assign(&starts);
            assigned.map_err(|error| self.error(&error.into()))?;
        }
        Ok(())
    }

    pub(super) fn rebalance(&mut self, event: &Event) -> Result<()> {
        let entries = event.entries().map_err(|cause| self.error(&cause))?;
        let partitions: Vec<_> = entries.into_iter().map(|entry| entry.id).collect();
        self.phase.resume_reading();
        if event.check().is_err_and(|cause| cause.code == Code::AssignPartitions) {
            self.assignment = Assignment::Offered(partitions);
            return self.accept_offer();
        }
        for state in self.partitions.values_mut() {
            state.is_revoked |= partitions.contains(&state.id);
        }
        self.buffer.retain(|key| self.partitions.get(key).is_some_and(|state| !state.is_revoked));
        self.assignment = Assignment::Revoking;
        if partitions.is_empty() {
            return self.release();
        }
        self.steps.push_back(Step::Revoking(partitions));
        Ok(())
    }

    /// Starts to read the offered partitions, unless an open transaction can still change their commits.
    /// That may take minutes to time out, so this does not wait, and the next poll asks again.
    pub(super) fn accept_offer(&mut self) -> Result<()> {
        let (Some(group), Assignment::Offered(offered)) = (&self.options.group, &self.assignment)
        else {
            return Ok(());
        };
        let Some(commits) = self.cluster.commits_if_stable(group, offered).transpose() else {
            return Ok(());
        };
        let partitions = self.assignment.take_offer().unwrap_or_default();
        let commits = commits.and_then(|commits| self.claim_landings(&partitions, commits));
        let opened = commits.and_then(|commits| self.open_partitions(&partitions, commits));
        // The group must be answered even if this member is about to fail, or leaving it would hang.
        let answered = match &opened {
            Ok(starts) => self.client.accept(starts),
            Err(_) => self.client.accept(&native::list([])),
        };
        answered.map_err(|cause| self.error(&cause))?;
        opened?;
        self.confirm_claims(&partitions)?;
        self.write_commits()?;
        self.assignment = if self.client.is_cooperative() {
            Assignment::Partial { ask_at: Instant::now() }
        } else {
            Assignment::Active
        };
        if !partitions.is_empty() {
            self.steps.push_back(Step::Assigned(partitions));
        }
        Ok(())
    }

    /// Answers the rebalance that revokes partitions, if one is waiting, and forgets those partitions.
    pub(super) fn hand_over(&mut self) -> Result<()> {
        if !matches!(self.assignment, Assignment::Revoking) {
            return Ok(());
        }
        self.assignment = Assignment::Pending;
        let revoked = self.partitions.extract_if(.., |_, state| state.is_revoked);
        let revoked: Vec<_> = revoked.map(|(_, state)| state).collect();
        // librdkafka would keep a partition paused even after it is assigned again.
        let halted = revoked.iter().filter(|state| state.halt.is_some());
        let _ = self.client.client.resume(&native::list(halted.map(|state| (&state.id, 0))));
        let fetching = revoked.iter().filter(|state| state.is_fetching);
        let list = native::list(fetching.map(|state| (&state.id, 0)));
        self.client.give_up(&list).map_err(|cause| self.error(&cause))
    }

    /// Makes the state of each partition, and returns the offsets that librdkafka is to fetch from.
    fn open_partitions(
        &mut self,
        partitions: &[TopicPartition],
        mut commits: Commits,
    ) -> Result<TopicPartitionList> {
        let extents = self.cluster.extents(partitions)?;
        let period_starts = match self.options.period.since {
            Some(time) => Some(self.cluster.offsets(partitions, time.max(0))?),
            None => None,
        };

        let mut starts = Vec::new();
        for (index, (id, extent)) in partitions.iter().zip(&extents).enumerate() {
            let Some(key) = self.key_of(&id.topic, id.partition) else { continue };
            let commit = commits.remove(id);
            if let (Some(group), Some(commit)) = (self.options.starting_group(), &commit) {
                commit.check(group, id, extent.end)?;
            }
            let mut done = self.start_in(&id.topic, key).done_in(extent.start..extent.end, commit);
            if let Some(period_starts) = &period_starts {
                done.advance(period_starts[index].unwrap_or(extent.end));
            }
            let target = if self.options.follow { None } else { Some(extent.end) };
            let mut state =
                PartitionState::new(id.clone(), done, target, self.options.parked_records);
            // Even a commit that the group has already is sent again, so that it does not expire.
            state.has_changed = true;
            state.backlog_end = self.options.latest.is_some().then_some(extent.end);
            state.defers_gaps = self.options.piped_run.is_some() || self.options.commits_in_order;
            // Records that were deleted unread are left for a member that can tell of them.
            if !self.only_commits
                && let Some(missed) = state.skip_deleted(extent.start)
            {
                self.steps.push_back(Step::Missed(missed));
            }
            if !self.only_commits && !state.is_past_target() {
                self.client.divert(id, &self.messages[key.topic_index]);
                state.fetched_to = state.received_to.min(extent.end);
                state.is_fetching = true;
                starts.push((id, state.fetched_to.0 as i64));
            }
            self.partitions.insert(key, state);
        }
        Ok(native::list(starts))
    }

    /// Where to start in a partition without a commit. If the partition is newer than the group or the
    /// consumer, none of its records is old enough to be skipped.
    fn start_in(&self, topic: &TopicName, key: PartitionKey) -> Start {
        if self.joined_topics.contains(topic) {
            Start::Beginning
        } else if key.partition.index() >= self.initial_counts[key.topic_index] {
            self.options.start.in_a_new_topic()
        } else {
            self.options.start
        }
    }
}
