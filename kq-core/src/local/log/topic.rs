//! A topic's folder: making it, opening it, and its locks.

use crate::local::Root;
use crate::local::format::batch::Seed;
use crate::local::format::head::{Extent, Head};
use crate::local::format::manifest::{self, TopicFile, TopicId};
use crate::local::format::register::Pair;
use crate::local::register::Register;
use crate::local::sys::{Dir, File, Lock, Open};
use crate::{Error, ErrorKind, PartitionId, PartitionInfo, Result};
use crate::{TopicInfo, TopicName, TopicSettings};

const TOPICS: &str = "topics";
const TOPIC_FILE: &str = "topic.toml";
const HEAD: &str = "head";
const APPEND_LOCK: &str = "append.lock";
const TURNSTILE: &str = "turnstile.lock";
const NAMES_LOCK: &str = "names.lock";

#[derive(Debug)]
pub struct Topic {
    pub name: TopicName,
    pub id: TopicId,
    pub settings: TopicSettings,
    pub(super) dir: Dir,
    /// Open for reading only.
    pub head: Register,
    root: Root,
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
        let topics = root.dir().ensure_dir(TOPICS)?;
        let is_new = topics.publish_dir(name.as_str(), |dir| {
            [APPEND_LOCK, TURNSTILE, NAMES_LOCK]
                .iter()
                .try_for_each(|name| dir.create_lock(name))?;
            dir.create_synced(
                TOPIC_FILE,
                TopicFile::encode(TopicId::random(), settings).as_bytes(),
            )?;
            Register::create(dir, HEAD, &Head::new(partitions as usize).encode())
        })?;
        topics.sync_upwards()?;
        Ok(is_new)
    }

    pub fn find(root: &Root, name: &TopicName) -> Result<Option<Self>> {
        let Some(dir) = root.dir().find_dir(&folder(name))? else { return Ok(None) };
        let file = dir.file(TOPIC_FILE, Open::Read)?;
        let manifest: TopicFile = manifest::decode(&file.read_whole()?)
            .map_err(|how| Error::invalid(format!("{}, {how}", file.path().display())))?;
        let head = Register::open(&dir, HEAD, Open::Read)?;
        let (id, settings) = (manifest.id, manifest.settings());
        Ok(Some(Self { name: name.clone(), id, settings, dir, head, root: root.clone() }))
    }

    pub fn open(root: &Root, name: &TopicName) -> Result<Self> {
        if let Some(topic) = Self::find(root, name)? {
            return Ok(topic);
        }
        Err(root.lacks("topic", name.as_str(), Self::names(root)?.iter().map(TopicName::as_str)))
    }

    /// The newest head, which its writer may still be syncing. It is for reports, not for promises.
    pub fn newest_head(&self) -> Result<Head> {
        self.head.decode(self.head.read()?.newest(), Head::decode)
    }

    /// The newest head, if no crash can take it back.
    pub fn confirmed_head(&self) -> Result<Option<Head>> {
        let parts = self.head.read()?;
        let newest = parts.is_newest_in(Pair::Copies).then(|| parts.newest());
        newest.map(|part| self.head.decode(part, Head::decode)).transpose()
    }

    pub fn info(&self) -> Result<TopicInfo> {
        Ok(self.info_at(&self.newest_head()?))
    }

    pub fn info_at(&self, head: &Head) -> TopicInfo {
        let partitions = head.partitions.iter().enumerate();
        let partitions = partitions.map(|(index, extent)| PartitionInfo {
            id: PartitionId::at(index),
            start: extent.start,
            end: extent.end,
            records: extent.end.since(extent.start),
            bytes: Some(extent.sealed_bytes + extent.length.0),
        });
        let (name, settings) = (self.name.clone(), self.settings.clone());
        TopicInfo { name, settings, partitions: partitions.collect() }
    }

    pub fn grow(&self, partitions: usize) -> Result<()> {
        self.change_head(|head| {
            let (name, has) = (&self.name, head.partitions.len());
            if partitions < has {
                return Err(Error::invalid(format!(
                    "topic '{name}' has {has} partitions and cannot shrink to {partitions}; copy \
                     it into a new topic"
                )));
            }
            head.partitions.resize(partitions, Extent::default());
            Ok(())
        })
    }

    /// Saves a change to the head that comes with no records.
    pub(super) fn change_head<T>(&self, change: impl FnOnce(&mut Head) -> Result<T>) -> Result<T> {
        let (lock, register) = (self.lock()?, self.writable_head()?);
        let mut edit = register.edit(&lock)?;
        let mut head = register.decode(edit.newest(), Head::decode)?;
        let (result, head) = (change(&mut head)?, head.encode());
        if head != edit.newest().value {
            edit.save(&register, head)?;
        }
        Ok(result)
    }

    pub(super) fn seed(&self, partition: PartitionId) -> Seed {
        Seed::new(self.id, partition)
    }

    /// Takes the lock that guards the head and the active segments.
    pub(super) fn lock(&self) -> Result<Lock> {
        let lock = Lock::take_in_turn(&self.dir, APPEND_LOCK, TURNSTILE);
        self.check_present()?;
        lock
    }

    pub(super) fn try_lock(&self) -> Result<Option<Lock>> {
        Lock::try_take(&self.dir, APPEND_LOCK)
    }

    /// The file with a seat for each named input.
    pub(super) fn names_lock(&self) -> Result<File> {
        self.dir.file(NAMES_LOCK, Open::Write)
    }

    pub(super) fn writable_head(&self) -> Result<Register> {
        Register::open(&self.dir, HEAD, Open::Write)
    }

    /// Fails if the name no longer leads here. An open folder outlives its deletion.
    pub fn check_present(&self) -> Result<()> {
        if self.root.dir().leads_to(&folder(&self.name), &self.dir)? {
            return Ok(());
        }
        let (name, store) = (&self.name, self.root.dir().path().display());
        Err(Error::new(ErrorKind::NotFound, format!("topic '{name}' was deleted from {store}")))
    }

    /// Fails if the topic's `count` partitions do not include this one.
    pub fn check_partition(&self, partition: PartitionId, count: usize) -> Result<()> {
        let has = match count {
            _ if partition.index() < count => return Ok(()),
            1 => "only partition 0".to_owned(),
            _ => format!("partitions 0 to {}", count - 1),
        };
        let message = format!("topic '{}' has no partition {partition}: it has {has}", self.name);
        Err(Error::new(ErrorKind::NotFound, message))
    }
}

fn folder(name: &TopicName) -> String {
    format!("{TOPICS}/{name}")
}
