//! Copying a live store into another, which is a store too.
//!
//! A `snapshot` fixes what is to be copied. In the long phase each topic's `copy` gets its new
//! bytes, which the backup's own heads do not show. So a backup that is cut short there still
//! equals the previous backup. Records that a trim or a repair took are kept in `removed`. Then
//! files, heads and commits are installed, in that order, while `backup.unfinished` keeps the
//! backup from being used. Last, the store's `erasures` are repeated in all that is kept.

mod copy;
mod erasures;
mod extract;
mod removed;
mod snapshot;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::copy::Copy;
use self::erasures::StoreErasures;
use self::snapshot::Snapshot;
use super::Meter;
use crate::local::format::manifest::TopicId;
use crate::local::format::offsets::Offsets;
use crate::local::group::{self, GROUPS, Group};
use crate::local::log::Topic;
use crate::local::root::TOPICS;
use crate::local::sys::{Lock, Open, process};
use crate::local::{Root, upgrade};
use crate::suggestion::Suggestion;
use crate::{Error, ErrorKind, GroupName, Kept, Result, units};

const LOCK: &str = "backup.lock";
const REMOVED: &str = "removed";
/// A topic is open only while it is being copied, but two of its locks stay open for longer.
const FILES_PER_TOPIC: u64 = 2;
const OTHER_FILES: u64 = 32;
/// How often the locks of the topics that wait their turn are told of progress. Doing so for each batch
/// would cost the number of topics each time.
const WAITING_LOCKS_INTERVAL: Duration = Duration::from_millis(100);

/// Updates the backup at `to`. Returns the topics and records that it has kept although the store
/// no longer has them.
pub fn backup(root: &Root, to: &Path, meter: Meter<'_>) -> Result<Vec<Kept>> {
    check_file_limit(root)?;
    let backup = open(root, to)?;
    let lock = Lock::take(backup.dir(), LOCK)?;
    upgrade(&backup)?;
    // Such a backup may have paused or resumed a group, and died before it had synced that.
    let was_cut_short = backup.check_finished().is_err();
    let mut snapshot = Snapshot::take(root)?;
    let mut archives = Archives { backup: &backup, last: None };
    let deleted = match_topics(root, &snapshot, &mut archives)?;
    // Expiry comes before copying, since the new records may need the space.
    removed::expire(&backup)?;

    let (ranks, told) = (snapshot.inputs_first(), Cell::new(Instant::now()));
    let (mut sources, mut copies) = (std::mem::take(&mut snapshot.topics).into_iter(), Vec::new());
    while let Some(source) = sources.next() {
        let on_progress = |bytes| {
            if told.get().elapsed() >= WAITING_LOCKS_INTERVAL {
                for waiting in sources.as_slice() {
                    waiting.maintenance.show_progress();
                }
                told.set(Instant::now());
            }
            source.maintenance.show_progress();
            lock.show_progress();
            meter(bytes)
        };
        copies.push(Copy::prepare(root, &source, &backup, &on_progress)?);
    }
    let mut pending = removed::Pending::read(&backup)?;
    let mut erasures = StoreErasures::of_deleted_topics(root)?;
    for copy in &copies {
        erasures.add(&copy.name, copy.head.id, &copy.erasures);
        copy.keep_removed(&mut pending, &|bytes| {
            copy.show_progress();
            lock.show_progress();
            meter(bytes)
        })?;
    }
    copies.sort_by_cached_key(|copy| ranks.get(&copy.head.id));
    backup.mark_unfinished(true)?;
    copies.into_iter().try_for_each(Copy::install)?;
    // A topic that was set aside must not come back once its commits are gone.
    sync_names(&backup, TOPICS)?;

    for name in Group::names(&backup)? {
        if snapshot.groups.binary_search_by_key(&&name, |(group, _)| group).is_err() {
            set_aside(&backup, GROUPS, &group::folder_name(&name), &archives.create()?)?;
        }
    }
    for (name, offsets) in &snapshot.groups {
        group::overwrite(&backup, name, offsets)?;
        group::overwrite_pause(&backup, name, snapshot.pauses.get(name).copied(), was_cut_short)?;
    }
    sync_names(&backup, GROUPS)?;
    backup.mark_unfinished(false)?;
    erasures.repeat_in_removed(&backup, &|_| {
        lock.show_progress();
        meter(0)
    })?;
    Ok(deleted.into_iter().map(Kept::Topic).chain(removed::announce(&backup)?).collect())
}

/// Makes durable the names in `folder` that this backup, or a killed one, has made or moved away.
fn sync_names(backup: &Root, folder: &str) -> Result<()> {
    backup.dir().find_dir(folder)?.map_or(Ok(()), |dir| dir.sync_upwards())
}

fn check_file_limit(root: &Root) -> Result<()> {
    let (topics, limit) = (Topic::names(root)?.len() as u64, process::open_file_limit());
    let needed = FILES_PER_TOPIC * topics + OTHER_FILES;
    if needed <= limit {
        return Ok(());
    }
    let message =
        format!("a backup of {topics} topics needs {needed} open files, and may have {limit}");
    Err(Error::new(ErrorKind::TooLarge, message)
        .with_suggestion(Suggestion::RaiseFileLimit(Some(needed))))
}

/// Gives the backup the snapshot's topics and no others. Returns the paths that the other topics
/// were moved to.
fn match_topics(
    root: &Root,
    snapshot: &Snapshot,
    archives: &mut Archives<'_>,
) -> Result<Vec<PathBuf>> {
    let (backup, mut gone, mut present) = (archives.backup, Vec::new(), HashSet::new());
    for name in Topic::names(backup)? {
        let held = Topic::open(backup, &name)?;
        copy::check_is_a_copy(&held, root, snapshot)?;
        if snapshot.topic(&name, held.id).is_none() {
            gone.push(name);
        }
        present.insert((held.name, held.id));
    }
    let mut new = Vec::from_iter(&snapshot.topics);
    new.retain(|source| !present.contains(&(source.name.clone(), source.head.id)));
    if !gone.is_empty() || !new.is_empty() {
        backup.mark_unfinished(true)?;
    }
    let commits = if gone.is_empty() { HashMap::new() } else { commits_by_topic(backup)? };
    let removed = gone.iter().map(|name| {
        let topic = Topic::open(backup, name)?;
        let mut commits = commits.get(&topic.id).cloned().unwrap_or_default();
        if snapshot.has_id(topic.id) {
            // The topic was a copy, or has one. The commits of the other may be ahead of its log.
            commits.retain(|(_, offsets)| offsets.topic == *name);
        }
        set_topic_aside(&topic, &commits, archives)
    });
    let removed = removed.collect::<Result<_>>()?;
    for source in new {
        copy::create(backup, &Topic::open(root, &source.name)?)?;
    }
    Ok(removed)
}

/// Opens or creates the backup's store, after checking that `to` is safe to write to.
fn open(root: &Root, to: &Path) -> Result<Root> {
    // The nearest folder that exists says where `to` really is.
    let real = |path: &Path| path.ancestors().find_map(|path| path.canonicalize().ok());
    let to = &std::path::absolute(to).map_err(|cause| Error::io("find", to, cause))?;
    if real(to).zip(real(root.dir().path())).is_some_and(|(to, store)| to.starts_with(store)) {
        let message = format!("{} is within the store; back it up somewhere else", to.display());
        return Err(Error::invalid(message).with_path(to));
    }
    // A store that was named by mistake must keep its permissions.
    if let Some(found) = Root::find(to)? {
        copy::check_holds_only_copies(&found)?;
    }
    let backup = Root::create_like(to, root)?;
    if backup.dir().find_file(LOCK, Open::Write)?.is_none() {
        backup.dir().publish(LOCK, |draft| backup.dir().create_lock(draft))?;
    }
    Ok(backup)
}

/// Creates stores in the backup's `removed/`, for the topics and groups that the source no longer has.
struct Archives<'a> {
    backup: &'a Root,
    /// The time that the last one was named after. Only the first needs a listing of the folder.
    last: Option<i64>,
}

impl Archives<'_> {
    fn create(&mut self) -> Result<Root> {
        let removed = self.backup.dir().ensure_dir(REMOVED)?;
        if self.last.is_none() {
            self.last = removed.list()?.into_iter().flat_map(|name| name.parse()).max();
        }
        let time = units::now().max(self.last.map_or(i64::MIN, |last| last.saturating_add(1)));
        self.last = Some(time);
        Root::create(removed.create_dir(&time.to_string())?.path())
    }
}

/// For each topic, the groups that have joined it and their offsets there.
fn commits_by_topic(backup: &Root) -> Result<HashMap<TopicId, Vec<(GroupName, Offsets)>>> {
    let mut commits = HashMap::<_, Vec<_>>::new();
    for name in Group::names(backup)? {
        for (id, offsets) in group::registers(backup, &name)? {
            commits.entry(id).or_default().push((name.clone(), offsets));
        }
    }
    Ok(commits)
}

/// Moves a topic and its groups' commits to an archive. A backup destroys no topic, since the
/// deletion may be the very mistake that the backup is needed for.
fn set_topic_aside(
    topic: &Topic,
    commits: &[(GroupName, Offsets)],
    archives: &mut Archives<'_>,
) -> Result<PathBuf> {
    let (_maintenance, archive) = (topic.maintenance_lock()?, archives.create()?);
    for (name, offsets) in commits {
        group::overwrite(&archive, name, &[(topic.id, offsets.clone())])?;
    }
    set_aside(archives.backup, TOPICS, topic.name.as_str(), &archive)
}

fn set_aside(backup: &Root, folder: &str, name: &str, archive: &Root) -> Result<PathBuf> {
    let (from, to) = (backup.dir().dir(folder)?, archive.dir().ensure_dir(folder)?);
    // The folders above `to` are synced first, or a power cut could keep the move and lose its
    // destination.
    to.sync_upwards()?;
    from.move_to(name, &to)?;
    Ok(to.path().join(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{NewRecord, ProducerOptions, Store, TopicSettings};

    #[test]
    fn no_producer_can_append_to_a_backup_while_it_is_being_added_to() {
        let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (store, name) = (Store::open(&folder).unwrap(), "t".parse().unwrap());
        store.create_topic(&name, 1, &TopicSettings::default()).unwrap();
        let mut producer = store.producer(&name, ProducerOptions::new()).unwrap();
        producer.append(NewRecord::new(b"tea")).and_then(|()| producer.flush()).unwrap();

        let was_free = std::cell::Cell::new(None);
        let look = |_| {
            let lock = std::fs::File::open(copy.path().join("topics/t/append.lock")).unwrap();
            was_free.set(Some(lock.try_lock().is_ok()));
            Ok(())
        };
        backup(&Root::create(folder.path()).unwrap(), copy.path(), &look).unwrap();
        assert_eq!(was_free.get(), Some(false));
    }
}
