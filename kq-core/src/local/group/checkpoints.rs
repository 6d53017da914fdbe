//! Dropping the checkpoints that no group lists any more from the heads of output topics. Every append
//! writes the whole head, and so pays for each checkpoint that stays.
//!
//! A token is listed and synced before its first checkpoint is stored, and only a restore lists it again
//! once it has gone. So a checkpoint may go if its token is durably unlisted at any time after it was seen.

use std::collections::HashSet;

use super::folder::unless_deleted;
use super::{GROUPS, GroupFolder, commits};
use crate::local::format::offsets::Output;
use crate::local::format::register::Pair;
use crate::local::log::Topic;
use crate::local::sys::Open;
use crate::local::{Root, upgrade};
use crate::{Result, TopicName};

/// Drops the checkpoints of outputs whose registers have been durably deleted. Errors are ignored, since
/// the deletion stands, and the next prune drops what is left.
pub(super) fn drop_for_deleted(root: &Root, outputs: &[Output]) {
    for output in outputs {
        if let Ok(Some(topic)) = commits::find(root, output) {
            let _ = drop_checkpoints(&topic, &HashSet::from([output.token]));
        }
    }
}

/// Drops from these topics the checkpoints that no group lists. It reads each group once, and only if
/// there are checkpoints. A topic that cannot be read is left out, and a damaged group keeps them all.
pub fn drop_unlisted_checkpoints(root: &Root, names: &[TopicName]) -> Result<()> {
    let mut seen = Vec::new();
    for name in names {
        let Ok(head) =
            Topic::find(root, name).and_then(|it| it.map(|it| it.newest_head()).transpose())
        else {
            continue;
        };
        let transforms = head.iter().flat_map(|head| &head.checkpoints.transforms);
        let tokens: HashSet<_> = transforms.map(|transform| transform.token).collect();
        if !tokens.is_empty() {
            seen.push((name, tokens));
        }
    }
    // A backup into this store installs the heads before the groups that list their checkpoints.
    if seen.is_empty() || root.check_finished().is_err() {
        return Ok(());
    }
    let listed = match listed_tokens(root) {
        Err(error) if !error.is_failed_call() => return Ok(()),
        listed => listed?,
    };
    // One output that is busy or has gone does not keep the others' checkpoints.
    let mut result = Ok(());
    for (name, tokens) in seen {
        let unlisted = &tokens - &listed;
        if !unlisted.is_empty() {
            let dropped = Topic::open(root, name).and_then(|it| drop_checkpoints(&it, &unlisted));
            result = result.and(unless_deleted(dropped).map(drop));
        }
    }
    result
}

/// The tokens that the groups list, or could list again after a power cut.
fn listed_tokens(root: &Root) -> Result<HashSet<u64>> {
    let mut tokens = HashSet::new();
    for folder in GroupFolder::all(root)? {
        let folder = folder?;
        for id in folder.topic_ids()? {
            let Some(register) = folder.register(id, Open::Read)? else { continue };
            // Only a synced write unlists a token, so the last copy has any that a pending sync would.
            let parts = register.read()?;
            for part in [parts.newer(Pair::Copies), Some(parts.newest())].into_iter().flatten() {
                tokens.extend(register.decode(part)?.outputs.iter().map(|output| output.token));
            }
        }
        folder.dir.finish_deletions()?;
    }
    if let Some(groups) = root.dir().find_dir(GROUPS)? {
        // Whoever deleted a group may have died before this sync.
        groups.sync()?;
    }
    Ok(tokens)
}

fn drop_checkpoints(topic: &Topic, tokens: &HashSet<u64>) -> Result<()> {
    upgrade(&topic.root)?;
    topic.root.even_if_full(|| {
        topic.change_head(|head| {
            head.checkpoints.drop_transforms(|token| tokens.contains(&token));
            Ok(())
        })
    })
}
