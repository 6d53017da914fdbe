//! A group's commits, for a consumer that reads what the group has not handled. It takes no lock and
//! writes nothing.

use super::folder::{retry_once, unless_deleted};
use super::{Group, report};
use crate::local::Root;
use crate::local::format::offsets::Offsets;
use crate::local::log::Topic;
use crate::{Error, GroupName, Result};

/// The commits that the group's next member would start from, those stored with results included.
/// Returns `None` if the group does not exist, or has not joined the topic.
pub fn peek(root: &Root, name: &GroupName, topic: &Topic) -> Result<Option<Offsets>> {
    let read = || match Group::find(root, name)? {
        Some(group) => report::offsets(root, &group, topic.id),
        None => Ok(None),
    };
    match unless_deleted(retry_once(read)).map_err(|error| error.in_group(name))?.flatten() {
        Some(Offsets { topic: original, .. }) if original != topic.name => {
            Err(Error::invalid(format!(
                "topic '{}' is a copy of topic '{original}', which group '{name}' reads, so that \
                 group cannot read the copy",
                topic.name
            )))
        }
        offsets => Ok(offsets),
    }
}
