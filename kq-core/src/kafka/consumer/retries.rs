//! Retry states and the streak of dead letters. On Kafka both travel in the metadata of a commit, so
//! each partition holds its own part of the streak.

use super::Session;
use super::partition::PartitionState;
use crate::commit::Commit;
use crate::contract::RetryTracker;
use crate::retry::{Retry, Streak};
use crate::step::not_polled;
use crate::{Offset, PartitionId, Result, TopicName, units};

impl RetryTracker for Session {
    fn commit_of(&self, topic: &TopicName, partition: PartitionId) -> Option<&Commit> {
        Some(&self.partitions.get(&self.key_of(topic, partition)?)?.commit)
    }

    fn commit_mut(&mut self, topic: &TopicName, partition: PartitionId) -> Option<&mut Commit> {
        let state = self.state_of(topic, partition)?;
        state.has_changed = true;
        Some(&mut state.commit)
    }

    fn set_retries<'a>(
        &mut self,
        retries: impl Iterator<Item = (&'a TopicName, PartitionId, Offset, Option<Retry>)>,
    ) -> Result<()> {
        for (topic, partition, offset, retry) in retries {
            if let Some(state) = self.state_of(topic, partition) {
                state.has_changed |= state.commit.set_retry(offset, retry);
            }
        }
        self.write_commits()
    }

    fn clear_streak(&mut self) {
        for state in self.partitions.values_mut() {
            state.has_changed |= state.commit.streak != Streak::default();
            state.commit.streak = Streak::default();
        }
    }

    fn edit_streak<T>(
        &mut self,
        topic: &TopicName,
        partition: PartitionId,
        edit: impl FnOnce(Streak, &mut Streak) -> T,
    ) -> Result<T> {
        let streaks = self.partitions.values().map(|state| state.commit.streak);
        let sum = Streak::sum(streaks, units::now());
        let state = self.state_of(topic, partition).ok_or_else(|| not_polled(topic, partition))?;
        let before = state.commit.streak;
        let result = edit(sum, &mut state.commit.streak);
        state.has_changed |= state.commit.streak != before;
        self.write_commits()?;
        Ok(result)
    }
}

impl Session {
    fn state_of(
        &mut self,
        topic: &TopicName,
        partition: PartitionId,
    ) -> Option<&mut PartitionState> {
        let key = self.key_of(topic, partition)?;
        self.partitions.get_mut(&key)
    }
}
