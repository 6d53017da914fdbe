//! The files that list erasures: one in a topic's folder, and one in the store for each deleted
//! topic that had any, since a backup keeps a deleted topic. A topic in a backup's `removed/` also
//! lists the erasures that have been repeated in it.

use crate::local::Root;
use crate::local::format::erasures::Erasures;
use crate::local::format::manifest::TopicId;
use crate::local::log::Topic;
use crate::local::sys::{Dir, Open};
use crate::{Error, ErrorKind, Result};

/// The name of a topic's file, and of the store's folder.
const ERASED: &str = "erased";
const REPEATED: &str = "erased.repeated";

pub fn read(topic: &Topic) -> Result<Erasures> {
    read_file(&topic.dir, ERASED)
}

/// Like [`read`], but a damaged list counts as empty. That suits a backup's copy, which is about to
/// be replaced.
pub fn read_if_sound(topic: &Topic) -> Result<Erasures> {
    read_file_if_sound(&topic.dir, ERASED)
}

/// Durably replaces the topic's list. The caller holds the maintenance lock.
pub fn write(topic: &Topic, erasures: &Erasures) -> Result<()> {
    topic.dir.overwrite(ERASED, &erasures.encode())
}

/// Durably adds to the topic's list. The caller holds the maintenance lock.
pub fn add(topic: &Topic, new: &Erasures) -> Result<()> {
    let mut all = read(topic)?;
    all.add(new);
    write(topic, &all)
}

/// The erasures that backups have completed in a topic of `removed/`. The topic's own list does not
/// show that, since an erasure is listed before its records are gone.
pub fn repeated(topic: &Topic) -> Result<Erasures> {
    read_file_if_sound(&topic.dir, REPEATED)
}

/// Durably notes that these erasures are complete in a topic of `removed/`. The caller holds the
/// maintenance lock.
pub fn mark_repeated(topic: &Topic, erasures: &Erasures) -> Result<()> {
    let head = topic.newest_head()?;
    if head.is_copy {
        // If the topic is restored, other backups still have to hear of the erasures. Its new records
        // will reuse the offsets and sequence numbers past its end, so those are left out.
        let mut own = read_if_sound(topic)?;
        own.add(&erasures.within(&head));
        write(topic, &own)?;
    }
    topic.dir.overwrite(REPEATED, &erasures.encode())
}

/// Durably copies the list of a topic that is about to be deleted.
pub fn keep_after_deletion(topic: &Topic) -> Result<()> {
    let (own, repeated) = (read_if_sound(topic)?, repeated(topic)?);
    if own.is_empty() && repeated.is_empty() {
        return Ok(());
    }
    let (dir, name) = (topic.root.dir().ensure_dir(ERASED)?, topic.id.to_string());
    // A topic that was restored from `removed/` has been deleted before. The erasures that have been
    // repeated in it since then must not apply to its new records.
    let mut all = read_file_if_sound(&dir, &name)?.without(&repeated);
    all.add(&own);
    dir.overwrite(&name, &all.encode())?;
    topic.root.dir().sync()
}

pub fn of_deleted_topics(root: &Root) -> Result<Vec<(TopicId, Erasures)>> {
    let Some(dir) = root.dir().find_dir(ERASED)? else { return Ok(Vec::new()) };
    let ids = dir.list()?.into_iter().flat_map(|name| name.parse::<TopicId>());
    ids.map(|id| Ok((id, read_file(&dir, &id.to_string())?))).collect()
}

fn read_file_if_sound(dir: &Dir, name: &str) -> Result<Erasures> {
    match read_file(dir, name) {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(Erasures::default()),
        result => result,
    }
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
