//! The files in `damaged/` that may hold a record that is being erased. Their bytes fail their
//! checksums and may be compressed, so a file goes whole, unless its headers rule the record out.

use super::Selector;
use crate::local::format::batch::{BatchHeader, HEADER_SIZE};
use crate::local::log::Topic;
use crate::local::maintenance::repair::DAMAGED;
use crate::local::sys::{File, Open};
use crate::{PartitionId, Result};

/// The paths of those files, from the topic's folder.
pub fn suspects(topic: &Topic, selector: &Selector<'_>) -> Result<Vec<String>> {
    let Some(dir) = topic.dir.find_dir(DAMAGED)? else { return Ok(Vec::new()) };
    let mut suspects = Vec::new();
    for name in dir.list()? {
        // A copy of the journal has no partition in its name.
        let partition = name.split('-').next().and_then(|number| number.parse().ok());
        let is_suspect = match partition {
            Some(partition) => may_hold(topic, partition, &dir.file(&name, Open::Read)?, selector)?,
            None => true,
        };
        if is_suspect {
            suspects.push(format!("{DAMAGED}/{name}"));
        }
    }
    suspects.sort();
    Ok(suspects)
}

/// Durably removes those files.
pub fn remove_damaged(topic: &Topic, selector: &Selector<'_>) -> Result<()> {
    for path in suspects(topic, selector)? {
        topic.dir.remove(&path)?;
    }
    // The sync also covers the removals of an erasure that was killed.
    topic.dir.find_dir(DAMAGED)?.map_or(Ok(()), |dir| dir.sync())
}

fn may_hold(
    topic: &Topic,
    partition: PartitionId,
    file: &File,
    selector: &Selector<'_>,
) -> Result<bool> {
    let (size, mut position) = (file.size()?, 0);
    while position < size {
        match BatchHeader::decode(&file.read_at(position, HEADER_SIZE)?, topic.seed(partition)) {
            Some(header) if !selector.may_be_under(partition, &header) => position += header.size(),
            _ => return Ok(true),
        }
    }
    Ok(false)
}
