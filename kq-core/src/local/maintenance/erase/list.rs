//! The files that list erasures: one in a topic's folder, and one in the store for each deleted
//! topic that had any, since a backup keeps a deleted topic.

use crate::local::Root;
use crate::local::format::erasures::Erasures;
use crate::local::format::manifest::TopicId;
use crate::local::log::Topic;
use crate::local::sys::{Dir, Open};
use crate::{Error, ErrorKind, Result};

/// The name of a topic's file, and of the store's folder.
const ERASED: &str = "erased";

pub fn read(topic: &Topic) -> Result<Erasures> {
    read_file(&topic.dir, ERASED)
}

/// Like [`read`], but a damaged list counts as empty. That suits a backup's copy, which then has its
/// erasures repeated.
pub fn read_if_sound(topic: &Topic) -> Result<Erasures> {
    match read(topic) {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(Erasures::default()),
        result => result,
    }
}

/// Durably replaces the topic's list. The caller holds the maintenance lock.
pub fn write(topic: &Topic, erasures: &Erasures) -> Result<()> {
    topic.dir.overwrite(ERASED, &erasures.encode())
}

/// Durably adds to the topic's list. The caller holds the maintenance lock.
pub fn add(topic: &Topic, new: &Erasures) -> Result<()> {
    add_to_file(&topic.dir, ERASED, new)
}

/// Durably copies the list of a topic that is about to be deleted.
pub fn keep_after_deletion(topic: &Topic) -> Result<()> {
    let erasures = read_if_sound(topic)?;
    if erasures.is_empty() {
        return Ok(());
    }
    add_to_file(&topic.root.dir().ensure_dir(ERASED)?, &topic.id.to_string(), &erasures)?;
    topic.root.dir().sync()
}

pub fn of_deleted_topics(root: &Root) -> Result<Vec<(TopicId, Erasures)>> {
    let Some(dir) = root.dir().find_dir(ERASED)? else { return Ok(Vec::new()) };
    let ids = dir.list()?.into_iter().flat_map(|name| name.parse::<TopicId>());
    ids.map(|id| Ok((id, read_file(&dir, &id.to_string())?))).collect()
}

fn add_to_file(dir: &Dir, name: &str, new: &Erasures) -> Result<()> {
    let mut all = read_file(dir, name)?;
    all.add(new);
    dir.overwrite(name, &all.encode())
}

fn read_file(dir: &Dir, name: &str) -> Result<Erasures> {
    let Some(file) = dir.find_file(name, Open::Read)? else { return Ok(Erasures::default()) };
    Erasures::decode(&file.read_whole()?).ok_or_else(|| {
        let message = format!(
            "{} is damaged; remove it, and erase again what a backup may still hold",
            file.path().display()
        );
        Error::new(ErrorKind::Damaged, message).with_path(file.path())
    })
}
