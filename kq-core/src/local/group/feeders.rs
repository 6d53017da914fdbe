//! The groups that store their results in a topic, as a repair of that topic needs them.

use super::folder::unless_damaged;
use super::share::checkpoint_owner;
use super::{Group, GroupFolder, commits};
use crate::local::format::checkpoints::{Checkpoint, Checkpoints, Transform};
use crate::local::format::manifest::TopicId;
use crate::local::format::offsets::{Offsets, Output};
use crate::local::log::Topic;
use crate::local::sys::Open;
use crate::offset::Sequence;
use crate::{GroupName, PartitionId, Result, TopicName};

/// A group that stores the results of one input topic in the output.
struct Feeder {
    group: GroupName,
    input: TopicId,
    offsets: Offsets,
    output: Output,
}

/// A group whose output lacks some of its results.
pub struct LostResults {
    /// The group.
    pub group: GroupName,
    /// The topic that it reads.
    pub input: TopicName,
    /// How many offsets the group must go back to produce the lost results again.
    pub offsets: u64,
}

/// The groups that store results in `topic`. A damaged group is left out.
fn feeders(topic: &Topic) -> Result<Vec<Feeder>> {
    let mut feeders = Vec::new();
    for name in Group::each_name(&topic.root)? {
        let Some(name) = unless_damaged(name)? else { continue };
        let Some(group) = Group::find(&topic.root, &name)? else { continue };
        for input in group.folder.topic_ids()? {
            let register = unless_damaged(group.folder.register(input, Open::Read))?;
            let Some(register) = register.flatten() else { continue };
            let Some(offsets) = unless_damaged(register.value())? else { continue };
            // A copy of the topic under another name has its id too.
            let is_ours = |it: &&Output| it.id == topic.id && it.topic == topic.name;
            if let Some(output) = offsets.outputs.iter().find(is_ours).cloned() {
                feeders.push(Feeder { group: name.clone(), input, offsets, output });
            }
        }
    }
    Ok(feeders)
}

/// Adds to a rebuilt head the checkpoint of each group whose results all survive. The topic's
/// records are known to be complete below `whole_to`.
pub fn restore_checkpoints(
    topic: &Topic,
    whole_to: Sequence,
    checkpoints: &mut Checkpoints,
) -> Result<()> {
    for Feeder { group, input, offsets, output } in feeders(topic)? {
        let known = checkpoints.transform(output.token).map_or(Sequence(0), |it| it.stored_to);
        if known < output.stored_to && output.stored_to <= whole_to {
            let commits = PartitionId::all(offsets.commits.len()).zip(offsets.commits).collect();
            let (owner, Output { token, stored_to, .. }) =
                (checkpoint_owner(&group, input), output);
            let transform = Transform { owner, token, stored_to, commits };
            checkpoints.set(Checkpoint::Transform(transform), stored_to);
        }
    }
    Ok(())
}

/// Each group that stores its results in the topic, with the topic that it reads.
pub fn feeding_groups(topic: &Topic) -> Result<Vec<(GroupName, TopicName)>> {
    Ok(feeders(topic)?.into_iter().map(|feeder| (feeder.group, feeder.offsets.topic)).collect())
}

/// The groups whose results the topic has lost. With `must_sync`, the groups' pending syncs are
/// finished first, since a repair that died may have just rewound one of them.
pub fn lost_results(topic: &Topic, must_sync: bool) -> Result<Vec<LostResults>> {
    if must_sync {
        for folder in GroupFolder::all(&topic.root)? {
            folder?.finish_pending_syncs()?;
        }
    }
    let mut lost = Vec::new();
    for Feeder { group: name, input, offsets, output } in feeders(topic)? {
        let Some(group) = Group::find(&topic.root, &name)? else { continue };
        let Some(register) = group.folder.register(input, Open::Read)? else { continue };
        let commits = commits::read(&topic.root, &register, Topic::newest_head)?;
        if commits.incomplete_outputs.iter().any(|it| it.token == output.token) {
            let pairs = offsets.commits.iter().zip(&commits.offsets.commits);
            let count = pairs.map(|(done, stored)| stored.waiting(done.reach())).sum();
            lost.push(LostResults { group: name, input: offsets.topic, offsets: count });
        }
    }
    Ok(lost)
}
