//! A topic's folder: making it, opening it, and its locks.

use super::journal::JournalCache;
use crate::local::Root;
use crate::local::format::batch::Seed;
use crate::local::format::head::Head;
use crate::local::format::manifest::{self, TopicFile, TopicId};
use crate::local::format::register::{Pair, Part};
use crate::local::register::Register;
use crate::local::root::TOPICS;
use crate::local::sys::{Dir, File, Lock, Open, Version};
use crate::{Error, ErrorKind, PartitionId, Result};
use crate::{TopicInfo, TopicName, TopicSettings};

const TOPIC_FILE: &str = "topic.toml";
const HEAD: &str = "head";
const APPEND_LOCK: &str = "append.lock";
const TURNSTILE: &str = "turnstile.lock";
const MAINTENANCE_LOCK: &str = "maintenance.lock";
const NAMES_LOCK: &str = "names.lock";
const LOCKS: [&str; 4] = [APPEND_LOCK, TURNSTILE, MAINTENANCE_LOCK, NAMES_LOCK];

#[derive(Debug)]
pub struct Topic {
    pub name: TopicName,
    pub id: TopicId,
    /// The settings as they were when the topic was opened.
    pub settings: TopicSettings,
    pub dir: Dir,
    /// Open for reading only.
    pub head: Register<Head>,
    pub(super) journal: JournalCache,
    pub root: Root,
}

impl Topic {
    pub fn names(root: &Root) -> Result<Vec<TopicName>> {
        let mut names: Vec<_> = root.list(TOPICS)?.iter().flat_map(|name| name.parse()).collect();
        names.sort();
        Ok(names)
    }

    /// Returns false if the topic exists.
    pub fn create(
        root: &Root,
        name: &TopicName,
        partitions: u32,
        settings: &TopicSettings,
    ) -> Result<bool> {
        let head = Head::new(TopicId::random(), partitions as usize);
        let is_new = Self::create_as(root, name, &head, settings)?;
        root.take_on_ballast();
        Ok(is_new)
    }

    /// Like `create`, but with the given head, so that a backup's copy keeps the topic's id.
    pub fn create_as(
        root: &Root,
        name: &TopicName,
        head: &Head,
        settings: &TopicSettings,
    ) -> Result<bool> {
        let topics = root.dir().ensure_dir(TOPICS)?;
        let is_new = topics.publish_dir(name.as_str(), |dir| {
            for name in LOCKS {
                dir.create_lock(name)?;
            }
            dir.create_synced(TOPIC_FILE, TopicFile::encode(head.id, settings).as_bytes())?;
            Register::create(dir, HEAD, head)
        })?;
        topics.sync_upwards()?;
        Ok(is_new)
    }

    pub fn find(root: &Root, name: &TopicName) -> Result<Option<Self>> {
        let Some(dir) = root.dir().find_dir(&folder(name))? else { return Ok(None) };
        match read_manifest(&dir)
            .and_then(|file| Ok((file, Register::open_always_synced(&dir, HEAD, Open::Read)?)))
        {
            Ok((manifest, head)) => Ok(Some(Self::new(root, name, dir, &manifest, head))),
            // The topic was deleted while it was being opened.
            Err(_) if !root.dir().leads_to(&folder(name), &dir)? => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Opens a topic whose head may be missing. `topic.toml` then stands in for the head, so
    /// reading the head reports damage.
    pub fn open_headless(root: &Root, name: &TopicName) -> Result<Self> {
        let dir = match root.dir().find_dir(&folder(name))? {
            Some(dir) if dir.find_file(HEAD, Open::Read)?.is_none() => dir,
            _ => return Self::open(root, name),
        };
        let (manifest, head) =
            (read_manifest(&dir)?, Register::open_always_synced(&dir, TOPIC_FILE, Open::Read)?);
        Ok(Self::new(root, name, dir, &manifest, head))
    }

    fn new(
        root: &Root,
        name: &TopicName,
        dir: Dir,
        manifest: &TopicFile,
        head: Register<Head>,
    ) -> Self {
        let (id, settings, journal) = (manifest.id, manifest.settings(), JournalCache::default());
        Self { name: name.clone(), id, settings, dir, head, journal, root: root.clone() }
    }

    /// Replaces a head that is destroyed or stale. The caller holds the maintenance and append
    /// locks.
    pub fn replace_head(&self, head: &Head) -> Result<()> {
        use crate::local::format::tagged::Value;
        self.dir.overwrite(HEAD, &crate::local::format::register::initial(&head.encode()))
    }

    /// The lock files that somebody has removed. They are made anew if `restores` is set, and the
    /// maintenance that follows syncs their names.
    pub fn missing_locks(&self, restores: bool) -> Result<Vec<std::path::PathBuf>> {
        let mut missing = Vec::new();
        for name in LOCKS {
            if self.dir.size_and_inode(name)?.is_none() {
                self.check_present()?;
                if restores {
                    self.dir.create_lock(name)?;
                }
                missing.push(self.dir.path().join(name));
            }
        }
        Ok(missing)
    }

    pub fn current_settings(&self) -> Result<TopicSettings> {
        Ok(read_manifest(&self.dir)?.settings())
    }

    /// Changes whenever `topic.toml` does.
    pub(super) fn settings_version(&self) -> Result<Version> {
        self.dir.version(TOPIC_FILE)
    }

    /// The caller holds the maintenance lock.
    pub fn write_settings(&self, settings: &TopicSettings) -> Result<()> {
        let old = self.dir.file(TOPIC_FILE, Open::Read)?.read_whole()?;
        let new = TopicFile::edit(&old, settings);
        let new = new.unwrap_or_else(|| TopicFile::encode(self.id, settings));
        self.dir.overwrite(TOPIC_FILE, new.as_bytes())
    }

    pub fn open(root: &Root, name: &TopicName) -> Result<Self> {
        if let Some(topic) = Self::find(root, name)? {
            return Ok(topic);
        }
        Err(root.lacks("topic", name.as_str(), Self::names(root)?.iter().map(TopicName::as_str)))
    }

    /// Decodes a head. Fails if its id differs from that in `topic.toml`, since every batch would
    /// then look damaged.
    pub(super) fn head_in(&self, part: &Part) -> Result<Head> {
        let head = self.head.decode(part)?;
        if head.id == self.id {
            return Ok(head);
        }
        let (path, own) = (self.dir.path().join(TOPIC_FILE), head.id);
        Err(Error::invalid(format!(
            "{} has another topic's id; put back id = \"{own}\"",
            path.display()
        ))
        .with_path(path))
    }

    /// The newest head, which its writer may still be syncing. A power cut may undo it, so it suits
    /// only reports and checks.
    pub fn newest_head(&self) -> Result<Head> {
        self.head_in(self.head.read()?.newest())
    }

    /// The newest head, if no crash can take it back.
    pub fn confirmed_head(&self) -> Result<Option<Head>> {
        let parts = self.head.read()?;
        let newest = parts.is_newest_in(Pair::Copies).then(|| parts.newest());
        newest.map(|part| self.head_in(part)).transpose()
    }

    pub fn info(&self) -> Result<TopicInfo> {
        Ok(self.info_at(&self.newest_head()?))
    }

    pub fn info_at(&self, head: &Head) -> TopicInfo {
        let partitions = head.each().map(|(partition, extent)| extent.info(partition));
        let (name, settings) = (self.name.clone(), self.settings.clone());
        TopicInfo { name, settings, settings_are_known: true, partitions: partitions.collect() }
    }

    /// The newest head, after finishing any pending sync, so that no crash can take it back.
    pub fn synced_head(&self, lock: &Lock) -> Result<Head> {
        self.head_in(self.writable_head()?.edit(lock)?.newest())
    }

    /// Changes the head without appending records, and syncs it.
    pub fn change_head<T>(&self, change: impl FnOnce(&mut Head) -> Result<T>) -> Result<T> {
        self.change_head_under(&self.lock()?, change)
    }

    pub fn change_head_under<T>(
        &self,
        lock: &Lock,
        change: impl FnOnce(&mut Head) -> Result<T>,
    ) -> Result<T> {
        let register = self.writable_head()?;
        let mut edit = register.edit(lock)?;
        let before = self.head_in(edit.newest())?;
        let mut head = before.clone();
        let result = change(&mut head)?;
        if head != before {
            edit.write_synced(&register, &head)?;
        }
        Ok(result)
    }

    /// Rewrites all four parts of the head in format 2.
    pub fn upgrade(&self) -> Result<()> {
        let (lock, register) = (self.lock()?, self.writable_head()?);
        register.edit(&lock)?.upgrade(&register)
    }

    pub fn seed(&self, partition: PartitionId) -> Seed {
        Seed::new(self.id, partition)
    }

    /// Takes the lock that guards the head and the active segments.
    pub fn lock(&self) -> Result<Lock> {
        let lock = Lock::take_in_turn(&self.dir, APPEND_LOCK, TURNSTILE);
        self.check_present()?;
        lock
    }

    /// Takes the lock if it is free and nobody stands at the turnstile.
    pub(super) fn try_lock_in_turn(&self) -> Result<Option<Lock>> {
        let lock = Lock::try_take_in_turn(&self.dir, APPEND_LOCK, TURNSTILE);
        if !matches!(lock, Ok(None)) {
            self.check_present()?;
        }
        lock
    }

    /// Opens the lock's file, for [`File::is_locked`].
    pub(super) fn lock_probe(&self) -> Result<File> {
        self.dir.file(APPEND_LOCK, Open::Write)
    }

    /// Whether somebody stands at the turnstile.
    pub(super) fn has_a_queue(&self) -> bool {
        matches!(Lock::try_take(&self.dir, TURNSTILE), Ok(None))
    }

    pub(super) fn try_lock(&self) -> Result<Option<Lock>> {
        Lock::try_take(&self.dir, APPEND_LOCK)
    }

    /// Takes the lock that guards the sealed segments and the settings.
    pub fn maintenance_lock(&self) -> Result<Lock> {
        let lock = Lock::take(&self.dir, MAINTENANCE_LOCK);
        self.check_present()?;
        lock
    }

    pub fn try_maintenance_lock(&self) -> Result<Option<Lock>> {
        Lock::try_take(&self.dir, MAINTENANCE_LOCK)
    }

    /// Opens the file in which each running named input holds a locked range.
    pub(super) fn names_lock(&self) -> Result<File> {
        self.dir.file(NAMES_LOCK, Open::Write)
    }

    pub(super) fn writable_head(&self) -> Result<Register<Head>> {
        Register::open_always_synced(&self.dir, HEAD, Open::Write)
    }

    /// Fails if the topic's name no longer leads to the open folder, which stays usable after a
    /// deletion.
    pub fn check_present(&self) -> Result<()> {
        self.root.check_in_place()?;
        if self.root.dir().leads_to(&folder(&self.name), &self.dir)? {
            return Ok(());
        }
        let (name, store) = (&self.name, self.root.dir().path().display());
        Err(Error::new(ErrorKind::NotFound, format!("topic '{name}' was deleted from {store}"))
            .in_topic(name))
    }
}

fn read_manifest(dir: &Dir) -> Result<TopicFile> {
    let file = dir.file(TOPIC_FILE, Open::Read)?;
    let manifest = manifest::decode(&file.read_whole()?);
    manifest.map_err(|how| {
        Error::invalid(format!("{}, {how}", file.path().display())).with_path(file.path())
    })
}

fn folder(name: &TopicName) -> String {
    format!("{TOPICS}/{name}")
}
