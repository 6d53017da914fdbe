//! A group's folder: its name, its lock, and a folder for each topic that it reads.

use crate::local::Root;
use crate::local::format::manifest::{self, GroupFile, TopicId};
use crate::local::sys::{Dir, Lock, Open};
use crate::{Error, ErrorKind, GroupName, Result};

pub const GROUPS: &str = "groups";
const GROUP_FILE: &str = "group.toml";
pub(super) const LOCK: &str = "lock";
pub(super) const MEMBERS: &str = "members";

pub struct Group {
    pub name: GroupName,
    pub folder: GroupFolder,
}

/// A group whose name has not been read. Maintenance works on these, so that a damaged `group.toml`
/// hides no commits from it.
pub struct GroupFolder {
    pub(super) dir: Dir,
}

impl Group {
    pub fn names(root: &Root) -> Result<Vec<GroupName>> {
        let mut names = Self::each_name(root)?.into_iter().collect::<Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    /// Each group's name, or why it cannot be read, in no order.
    pub(super) fn each_name(root: &Root) -> Result<Vec<Result<GroupName>>> {
        let name_in = |folder: &String| Ok(Self::in_folder(root, folder)?.map(|group| group.name));
        let folders = root.list(GROUPS)?.into_iter().filter(|folder| is_folder_name(folder));
        Ok(folders.filter_map(|folder| retry_once(|| name_in(&folder)).transpose()).collect())
    }

    /// The groups that have joined a topic, except those that cannot be read. A group that has not
    /// joined it costs only one system call.
    pub(super) fn readers_of(root: &Root, topic: TopicId) -> Result<impl Iterator<Item = Self>> {
        let folders = folders_that_may_read(root, topic)?;
        Ok(folders.filter_map(|folder| Self::in_folder(root, &folder).ok()?))
    }

    pub(super) fn in_folder(root: &Root, folder_name: &str) -> Result<Option<Self>> {
        let Some(folder) = GroupFolder::find(root, folder_name)? else { return Ok(None) };
        let file = folder.dir.file(GROUP_FILE, Open::Read)?;
        let manifest = manifest::decode::<GroupFile>(&file.read_whole()?);
        let name = manifest.map_err(|how| Error::damaged(file.path(), how))?.name;
        if self::folder_name(&name) != folder_name {
            return Err(Error::damaged(file.path(), "it names another group than its folder"));
        }
        Ok(Some(Self { name, folder }))
    }

    pub(super) fn find(root: &Root, name: &GroupName) -> Result<Option<Self>> {
        let folder = GroupFolder::find(root, &folder_name(name))?;
        Ok(folder.map(|folder| Self { name: name.clone(), folder }))
    }

    pub fn open(root: &Root, name: &GroupName) -> Result<Self> {
        if let Some(group) = Self::find(root, name)? {
            return Ok(group);
        }
        let known = Self::each_name(root)?;
        Err(root.lacks("group", name.as_str(), known.iter().flatten().map(GroupName::as_str)))
    }

    pub fn open_or_create(root: &Root, name: &GroupName) -> Result<Self> {
        if let Some(group) = Self::find(root, name)? {
            return Ok(group);
        }
        root.dir().ensure_dir(GROUPS)?.publish_dir(&folder_name(name), |dir| {
            dir.create_lock(LOCK)?;
            dir.create_dir(MEMBERS)?;
            dir.create_synced(GROUP_FILE, GroupFile::encode(name).as_bytes())
        })?;
        Self::open(root, name)
    }

    /// Opens or creates a group, and locks it. If the group was deleted before the lock was taken,
    /// it starts again.
    pub fn open_to_join(root: &Root, name: &GroupName) -> Result<(Self, Lock)> {
        loop {
            let group = Self::open_or_create(root, name)?;
            let lock = group.folder.lock();
            if root.dir().leads_to(&format!("{GROUPS}/{}", folder_name(name)), &group.folder.dir)? {
                return Ok((group, lock?));
            }
        }
    }
}

impl GroupFolder {
    fn find(root: &Root, folder_name: &str) -> Result<Option<Self>> {
        Ok(root.dir().find_dir(&format!("{GROUPS}/{folder_name}"))?.map(|dir| Self { dir }))
    }

    /// Every group's folder, opened one after another.
    pub fn all(root: &Root) -> Result<impl Iterator<Item = Result<Self>>> {
        let names = root.list(GROUPS)?.into_iter().filter(|name| is_folder_name(name));
        Ok(names.filter_map(|name| Self::find(root, &name).transpose()))
    }

    /// Like [`Self::all`], but a group that has not joined the topic costs only one system call.
    pub(super) fn all_that_may_read(
        root: &Root,
        topic: TopicId,
    ) -> Result<impl Iterator<Item = Result<Self>>> {
        Ok(folders_that_may_read(root, topic)?
            .filter_map(|name| Self::find(root, &name).transpose()))
    }

    /// The name of the folder itself, which is made from the group's.
    pub(super) fn file_name(&self) -> String {
        self.dir.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Takes the group's lock, which is held briefly to join, commit or leave.
    pub fn lock(&self) -> Result<Lock> {
        Lock::take(&self.dir, LOCK)
    }

    pub(super) fn topic_ids(&self) -> Result<Vec<TopicId>> {
        Ok(self.dir.list()?.iter().flat_map(|name| name.parse()).collect())
    }
}

/// The names of the groups' folders, except those that are known to have no offsets for the topic.
fn folders_that_may_read(root: &Root, topic: TopicId) -> Result<impl Iterator<Item = String>> {
    let may_read = move |folder: &String| {
        is_folder_name(folder)
            && !matches!(root.dir().size_and_inode(&format!("{GROUPS}/{folder}/{topic}")), Ok(None))
    };
    Ok(root.list(GROUPS)?.into_iter().filter(may_read))
}

/// `None` if the group, or its folder for a topic, has been deleted since it was opened.
pub(super) fn unless_deleted<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// `None` if the group is damaged or gone. A call that has failed says nothing about the group, so that
/// stays an error.
pub(super) fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if !error.is_failed_call() => Ok(None),
        result => result.map(Some),
    }
}

/// Retries a failed read once. Reading something that is being deleted can fail, and the second try
/// then finds it gone, which is not an error.
pub(super) fn retry_once<T>(mut read: impl FnMut() -> Result<T>) -> Result<T> {
    read().or_else(|_| read())
}

/// A readable form of the group's name, followed by a hash that makes it unique.
pub fn folder_name(name: &GroupName) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let slug: String = name.as_str().chars().take(40).map(plain).collect();
    format!("{slug}-{:032x}", xxhash_rust::xxh3::xxh3_128(name.as_str().as_bytes()))
}

fn is_folder_name(name: &str) -> bool {
    name.split_once('-').is_some_and(|(_, hash)| hash.len() == 32 && !hash.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_group_name_makes_one_plain_folder_name_of_its_own() {
        let folder = |name: &str| folder_name(&name.parse().unwrap());
        assert!(folder("../x").starts_with("___x-"));
        assert_ne!(folder("a/b"), folder("a b"));
        assert!(folder(&"x".repeat(200)).len() < 100);
        assert!(is_folder_name(&folder("a-b.c")));
    }
}
