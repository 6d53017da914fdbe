//! A group's files and folders that hold nothing, which people and copying tools tend to drop.

use std::path::PathBuf;

use super::folder::{GROUPS, Group, LOCK, MEMBERS};
use super::share::SEATS;
use crate::Result;
use crate::local::log::Topic;

/// Those that the topic's groups lack. They are made anew if `restores`.
pub fn missing_empties(topic: &Topic, restores: bool) -> Result<Vec<PathBuf>> {
    let mut missing = Vec::new();
    for group in Group::all(&topic.root)? {
        let group = group?;
        let Some(reading) = group.dir.find_dir(&topic.id.to_string())? else { continue };
        let path = format!("{GROUPS}/{}/{}", group.name, topic.id);
        for (dir, name) in [(&group.dir, LOCK), (&group.dir, MEMBERS), (&reading, SEATS)] {
            // A folder that is being deleted has lost its name first.
            if dir.size_and_inode(name)?.is_some() || !topic.root.dir().leads_to(&path, &reading)? {
                continue;
            }
            if restores {
                match name {
                    LOCK => dir.create_lock(name)?,
                    MEMBERS => drop(dir.ensure_dir(name)?),
                    // A live member has its seats in the file that is gone.
                    _ => group.lock_while_empty().and_then(|_lock| dir.create_synced(name, b""))?,
                }
            }
            missing.push(dir.path().join(name));
        }
        if restores {
            // Also for what a repair that died has put back.
            reading.sync_upwards()?;
        }
    }
    Ok(missing)
}
