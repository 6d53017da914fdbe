//! Deleting a topic, with the groups' offsets for it.

use super::erase;
use crate::local::log::Topic;
use crate::local::root::TOPICS;
use crate::local::{Root, group, upgrade};
use crate::{ErrorKind, Result, TopicName};

pub fn delete_topic(root: &Root, name: &TopicName) -> Result<()> {
    let is_damage = |kind| matches!(kind, ErrorKind::Damaged | ErrorKind::Invalid);
    let take_away = || root.dir().dir(TOPICS)?.take_away(name.as_str());
    let keep_erasures =
        |topic: &Topic| root.even_if_full(|| erase::list::keep_after_deletion(topic));
    let taken = Topic::open(root, name).and_then(|topic| {
        upgrade(root)?;
        let (_maintenance, lock) = (topic.maintenance_lock()?, topic.lock()?);
        keep_erasures(&topic)?;
        // With the lock held, no transform can add to its checkpoint between this and the rename.
        group::forget_output(&topic, &topic.synced_head(&lock)?)?;
        root.even_if_full(take_away)
    });
    let taken = match taken {
        // Nobody can be using a damaged topic, and deleting it may be the only remedy.
        Err(error) if is_damage(error.kind()) => {
            if let Ok(topic) = Topic::open_headless(root, name) {
                keep_erasures(&topic)?;
            }
            take_away()
        }
        taken => taken,
    };
    taken?.discard()?;
    root.take_on_ballast();
    group::forget_topic(root, name)
}
