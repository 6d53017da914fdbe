//! Creating and removing names atomically. A file or folder has a draft's name while it is being
//! made or removed, so nobody sees half of it, or sees it before it has its permissions.

use std::time::Duration;
use std::{fs, io};

use rustix::io::Errno;

use super::Dir;
use super::dir::{DRAFT, deleted};
use crate::Result;

/// Making something takes milliseconds, so the maker of a draft this old is dead.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A folder that has been renamed to a draft for deletion, and still takes up space.
#[must_use]
pub struct Taken {
    parent: Dir,
    draft: String,
}

impl Taken {
    pub fn discard(self) -> Result<()> {
        self.parent.discard(&self.draft).map_err(self.parent.failed("remove", &self.draft))
    }
}

fn draft_name() -> String {
    format!("{DRAFT}{:016x}", fastrand::u64(..))
}

impl Dir {
    /// Opens a folder, after making it if need be. The new name is not synced.
    pub fn ensure_dir(&self, name: &str) -> Result<Self> {
        if let Some(dir) = self.find_dir(name)? {
            return Ok(dir);
        }
        self.publish(name, |draft| self.create_dir(draft).map(drop))?;
        self.dir(name)
    }

    /// Makes a folder that appears whole or not at all. Returns false if the name was taken.
    pub fn publish_dir(&self, name: &str, fill: impl FnOnce(&Self) -> Result<()>) -> Result<bool> {
        if self.is_due_for_listing(name.as_bytes()) {
            self.sweep();
        }
        self.publish(name, |draft| {
            let dir = self.create_dir(draft)?;
            fill(&dir)?;
            dir.sync()
        })
    }

    /// Calls `make` to create something under a draft's name, and then renames it to `name`.
    /// Returns false if that name is taken.
    pub fn publish(&self, name: &str, make: impl FnOnce(&str) -> Result<()>) -> Result<bool> {
        let draft = draft_name();
        let published = make(&draft).and_then(|()| self.rename_if_free(&draft, self, name));
        if !matches!(published, Ok(true)) {
            // A draft that stays does no harm, and a later sweep tries again.
            let _ = self.discard(&draft);
        }
        published
    }

    /// Gives a file new bytes, all at once and durably.
    pub fn overwrite(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let draft = draft_name();
        let replaced = self.create_synced(&draft, bytes).and_then(|()| self.replace(&draft, name));
        replaced.inspect_err(|_| drop(self.discard(&draft)))?;
        self.sync()
    }

    /// Renames a file over another.
    pub fn replace(&self, from: &str, to: &str) -> Result<()> {
        rustix::fs::renameat(&self.fd, from, &self.fd, to).map_err(self.failed("replace", to))
    }

    pub fn move_to(&self, name: &str, to: &Self) -> Result<()> {
        if self.rename_if_free(name, to, name)? {
            return Ok(());
        }
        Err(self.failed("move", name)(Errno::EXIST))
    }

    /// Durably renames a folder to a draft, which is the first step of deleting it.
    pub fn take_away(&self, name: &str) -> Result<Taken> {
        let (parent, draft) = (self.dir(".")?, draft_name());
        match rustix::fs::renameat(&self.fd, name, &self.fd, &draft) {
            Err(Errno::NOENT) => return Err(deleted(&self.path().join(name))),
            renamed => renamed.map_err(|cause| self.rename_failed("remove", name, cause))?,
        }
        self.sync()?;
        Ok(Taken { parent, draft })
    }

    /// Makes durable the deletions in this folder whose process may have died before its sync. Each of
    /// those has left a draft.
    pub fn finish_deletions(&self) -> Result<()> {
        if self.list_all()?.iter().any(|name| name.starts_with(DRAFT)) {
            self.sync()
        } else {
            Ok(())
        }
    }

    /// Removes the drafts of processes that were killed.
    pub fn sweep(&self) {
        for name in self.list_all().iter().flatten().filter(|name| name.starts_with(DRAFT)) {
            let made =
                fs::symlink_metadata(self.path().join(name)).and_then(|meta| meta.modified());
            if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
                let _ = self.discard(name);
            }
        }
    }

    /// Durably removes all drafts, however new. The caller knows that nobody is making one.
    pub fn discard_drafts(&self) -> Result<()> {
        for name in self.list_all()?.iter().filter(|name| name.starts_with(DRAFT)) {
            self.discard(name).map_err(self.failed("remove", name))?;
        }
        self.sync()
    }

    fn discard(&self, draft: &str) -> io::Result<()> {
        match self.remove(draft).or_else(|_| fs::remove_dir_all(self.path().join(draft))) {
            // FUSE keeps a hidden name for a removed file until it is closed. The other entries are
            // removed now, and a later sweep removes the folders that remain.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
                for entry in fs::read_dir(self.path().join(draft))? {
                    let path = entry?.path();
                    let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
                }
                Ok(())
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::local::sys::Open;

    #[test]
    fn a_file_that_went_with_its_folder_is_no_damage() {
        let scratch = tempfile::tempdir().unwrap();
        let root = Dir::root(scratch.path()).unwrap().unwrap();
        let dir = root.ensure_dir("a").unwrap();
        let error_kind = || dir.file("lock", Open::Read).unwrap_err().kind();
        assert_eq!(error_kind(), ErrorKind::Damaged);

        let taken = root.take_away("a").unwrap();
        assert_eq!(error_kind(), ErrorKind::NotFound);
        assert_eq!(root.take_away("a").err().unwrap().kind(), ErrorKind::NotFound);
        taken.discard().unwrap();
        root.ensure_dir("a").unwrap();
        assert_eq!(error_kind(), ErrorKind::NotFound);
    }
}
