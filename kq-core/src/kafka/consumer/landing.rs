//! A member's results on their way into a folder.
//!
//! The folder's topic has a [`Landing`] for each partition, with the commit that its results stand for. An
//! append moves that first, Kafka's commit follows, and the landing is then confirmed.

use std::collections::BTreeMap;

use super::Session;
use crate::backend::Backend;
use crate::commit::Commit;
use crate::destination::Destination;
use crate::kafka::group_offsets::Commits;
use crate::kafka::native::{ClientError, Code};
use crate::local::format::forwarding::{Landing, checkpoint_name};
use crate::local::format::names::Name;
use crate::local::log::{GuardedWriter, Swap};
use crate::step::NO_OUTPUT;
use crate::{Error, ErrorKind, NewRecord, Offset, PartitionId, Result, TopicPartition};

pub struct Landings {
    destination: Destination,
    results: GuardedWriter,
    /// Changes landings while `results` may hold records that are not due yet.
    notes: GuardedWriter,
    /// Stands for the group and the topic that it reads, which a namesake of that topic is not.
    source: Name,
    owner: u64,
    /// The landings that this member has claimed, as it last wrote them.
    claimed: BTreeMap<PartitionId, Landing>,
}

#[derive(Clone, Copy, PartialEq)]
enum Confirmation {
    /// The results are stored with the landings, before Kafka has the commits.
    Unconfirmed,
    Confirmed,
}

/// A partition whose commit has changed.
struct Change {
    partition: PartitionId,
    commit: Commit,
    /// Where Kafka has the group.
    from: Offset,
}

impl Landings {
    fn name(&self, partition: PartitionId) -> Name {
        checkpoint_name(&[&self.source.to_le_bytes(), &partition.get().to_le_bytes()])
    }

    /// Makes this member the owner of these partitions' landings, so that an earlier owner that has not
    /// heard of the rebalance can append no more.
    fn claim(&mut self, partitions: &[TopicPartition]) -> Result<()> {
        let names: Vec<_> = partitions.iter().map(|id| self.name(id.partition)).collect();
        loop {
            let found = self.notes.read(names.iter().copied(), Landing::decode)?;
            let mut swaps = Vec::new();
            for ((id, &name), old) in partitions.iter().zip(&names).zip(found) {
                let from = old.as_ref().map(Landing::encode);
                let new = Landing { owner: self.owner, ..old.unwrap_or_default() };
                swaps.push(Swap { name, from, to: new.encode() });
                self.claimed.insert(id.partition, new);
            }
            if self.notes.store(swaps)? {
                return Ok(());
            }
        }
    }

    fn write(&mut self, commits: &[Change], confirmation: Confirmation) -> Result<()> {
        let mut swaps = Vec::new();
        for Change { partition, commit, from: on_kafka } in commits {
            let name = self.name(*partition);
            let landing = self.claimed.entry(*partition).or_default();
            let from = Some(landing.encode());
            landing.commit = Some(commit.clone());
            landing.unconfirmed_from =
                (confirmation == Confirmation::Unconfirmed).then_some(*on_kafka);
            swaps.push(Swap { name, from, to: landing.encode() });
        }
        let writer = match confirmation {
            Confirmation::Unconfirmed => &mut self.results,
            Confirmation::Confirmed => &mut self.notes,
        };
        if writer.store(swaps)? {
            return Ok(());
        }
        let message = format!(
            "the group's checkpoint in {} has moved, since another member has taken this one's \
             partitions; the append was refused",
            self.destination
        );
        let cause = ClientError::from(Code::AssignmentLost);
        Err(Error::new(ErrorKind::Busy, message).with_source(cause))
    }
}

impl Session {
    /// Claims the landings of the offered partitions, if the results go to a folder. Returns where the
    /// group stands, given the `commits` that Kafka has.
    pub(super) fn claim_landings(
        &mut self,
        partitions: &[TopicPartition],
        mut commits: Commits,
    ) -> Result<Commits> {
        if self.landings.is_none() && !partitions.is_empty() {
            self.landings = self.open_landings()?;
        }
        let Some(landings) = self.landings.as_mut().filter(|_| !partitions.is_empty()) else {
            return Ok(commits);
        };
        landings.claim(partitions)?;
        for id in partitions {
            if let Some(commit) = landings.claimed[&id.partition].resume_from(commits.remove(id)) {
                commits.insert(id.clone(), commit);
            }
        }
        Ok(commits)
    }

    fn open_landings(&self) -> Result<Option<Landings>> {
        let (Some(destination), Some(group)) = (self.options.destination(), &self.options.group)
        else {
            return Ok(None);
        };
        let Backend::Local(folder) = &destination.store.0 else { return Ok(None) };
        let input = &self.options.topics[0];
        let action = format!("describe topic '{input}'");
        let id = self.cluster.ask(action, |admin| admin.topic_id(input))?;
        let (group, input) = (group.as_str().as_bytes(), input.as_str().as_bytes());
        let source = checkpoint_name(&[group, input, &id.to_le_bytes()]);
        Ok(Some(Landings {
            results: folder.guarded_writer(&destination.topic, source)?,
            notes: folder.guarded_writer(&destination.topic, source)?,
            destination,
            source,
            owner: fastrand::u64(..),
            claimed: BTreeMap::new(),
        }))
    }

    /// Brings Kafka and the landings that were just claimed into step. The commit also proves that the
    /// member was still in the group after its claim, and so has not taken the landings from a successor.
    pub(super) fn confirm_claims(&mut self, partitions: &[TopicPartition]) -> Result<()> {
        if self.landings.is_none() || partitions.is_empty() {
            return Ok(());
        }
        for state in self.partitions.values_mut() {
            state.has_changed |= partitions.contains(&state.id);
        }
        self.confirm(&self.commits_to_land())
    }

    pub(super) fn land(&mut self, record: &NewRecord<'_>) -> Result<()> {
        self.landings.as_mut().ok_or_else(|| Error::invalid(NO_OUTPUT))?.results.append(record)
    }

    pub(super) fn is_landing(&self) -> bool {
        self.landings.as_ref().is_some_and(|landings| landings.results.is_holding())
    }

    /// Stores the results that are held in one append with the commits that have changed.
    pub(super) fn commit_landed(&mut self) -> Result<()> {
        let commits = self.commits_to_land();
        if let Some(landings) = &mut self.landings {
            landings.write(&commits, Confirmation::Unconfirmed)?;
        }
        self.confirm(&commits)
    }

    fn confirm(&mut self, commits: &[Change]) -> Result<()> {
        self.write_commits()?;
        self.landings.as_mut().map_or(Ok(()), |it| it.write(commits, Confirmation::Confirmed))
    }

    fn commits_to_land(&self) -> Vec<Change> {
        let changed = self.partitions.values().filter(|state| state.has_changed);
        changed
            .map(|state| Change {
                partition: state.id.partition,
                commit: state.commit.without_failures(),
                from: state.acknowledged,
            })
            .collect()
    }
}
