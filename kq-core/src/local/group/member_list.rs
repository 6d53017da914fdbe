//! Who is in a group. Each member has a file named by its member id, and is alive for as long as
//! that file is locked.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::folder::{Group, MEMBERS};
use super::pause::PauseFile;
use super::peer::Peer;
use crate::local::format::member_file::MemberFile;
use crate::local::sys::{Dir, File, Lock, Open, Version};
use crate::{Error, ErrorKind, Result};

/// Orders members by when they joined. An id comes from the clock, so that none is used twice.
pub type MemberId = u64;

/// How many known members a partial check tests for liveness. A member that finds a dead one tells
/// the others by removing its file, so in a large group no member needs to test all the others.
const PARTIAL_CHECK_SIZE: usize = 32;
/// Every member lists every other, so the pause between partial checks grows with the square of the
/// group's size. A group of any size then spends less than half a core on them.
const PAUSE_PER_PAIR: Duration = Duration::from_micros(2);
/// How many members a quiet check tests in rotation, beside the next member after this one.
const QUIET_CHECK_SIZE: usize = 2;
/// Changes this close together may give the folder the same time, on a file system with coarse times.
const TIME_GRANULARITY: Duration = Duration::from_secs(2);
/// In case the folder's time has hidden a change, a quiet check lists it anyway after this long for
/// each member. That costs a member the same in a group of any size.
const RELIST_PER_MEMBER: Duration = Duration::from_millis(100);

/// Which of the known members are tested for liveness. New members are always tested.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    /// For when nothing has hinted at a change. In a large group whose folder is as it was, this tests
    /// a few members and lists none. Otherwise it is a partial check.
    Quiet,
    Partial,
    All,
}

pub struct MemberList {
    dir: Dir,
    pub members: BTreeMap<MemberId, MemberFile>,
    /// Grows with each change to `members`.
    pub version: u64,
    /// The member that this list has added, if any.
    own: MemberId,
    /// The folder's time of modification, and when it was first seen to have that time.
    modified: Option<(Version, Instant)>,
    /// When the last listing began.
    listed: Instant,
    /// The member at which the next partial check starts.
    next_to_check: MemberId,
    next_partial_check: Instant,
}

impl MemberList {
    pub fn open(group: &Group) -> Result<Self> {
        let dir = group.folder.dir.dir(MEMBERS)?;
        Ok(Self {
            dir,
            members: BTreeMap::new(),
            version: 0,
            own: 0,
            modified: None,
            listed: Instant::now(),
            next_to_check: 0,
            next_partial_check: Instant::now(),
        })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Brings `members` up to date, and returns the ids of dead members whose files remain.
    pub fn read(&mut self, check: Check) -> Result<Vec<MemberId>> {
        self.listed = Instant::now();
        let mut listed: Vec<MemberId> =
            self.dir.list()?.iter().flat_map(|name| name.parse()).collect();
        listed.sort_unstable();
        if !self.members.keys().eq(&listed) {
            self.version += 1;
            self.members.retain(|member_id, _| listed.binary_search(member_id).is_ok());
        }

        let first = listed.partition_point(|&member_id| member_id < self.next_to_check);
        listed.rotate_left(first);
        self.next_to_check = listed.get(PARTIAL_CHECK_SIZE).copied().unwrap_or(0);
        let mut dead = Vec::new();
        for (rank, member_id) in listed.into_iter().enumerate() {
            let is_known = self.members.contains_key(&member_id);
            if is_known && check != Check::All && rank >= PARTIAL_CHECK_SIZE {
                continue;
            }
            match self.file_if_alive(member_id)? {
                Some(_) if is_known => {}
                Some(file) => _ = self.members.insert(member_id, decode_member_file(&file)?),
                None => {
                    self.forget(member_id);
                    dead.push(member_id);
                }
            }
        }
        Ok(dead)
    }

    fn forget(&mut self, member_id: MemberId) {
        self.members.remove(&member_id);
        self.version += 1;
    }

    /// Whether the folder's time shows that nobody has joined or left since the last listing.
    fn is_as_listed(&mut self) -> Result<bool> {
        let time = self.dir.version(".")?;
        self.modified.take_if(|&mut (seen, _)| seen != time);
        let (_, first_seen) = *self.modified.get_or_insert_with(|| (time, Instant::now()));
        Ok(self.listed >= first_seen + TIME_GRANULARITY
            && self.listed.elapsed() < RELIST_PER_MEMBER * self.members.len() as u32)
    }

    /// Tests a few members, and removes those that are dead. Each member tests the next, so that every
    /// one is watched, and some in rotation, in case their watchers are stopped.
    fn test_a_few(&mut self) -> Result<()> {
        let from = |first: MemberId| {
            self.members.range(first..).chain(&self.members).map(|(&member_id, _)| member_id)
        };
        let chosen: Vec<_> = from(self.own + 1)
            .take(1)
            .chain(from(self.next_to_check).take(QUIET_CHECK_SIZE))
            .collect();
        self.next_to_check = chosen.last().map_or(0, |last| last + 1);
        for member_id in chosen {
            if self.file_if_alive(member_id)?.is_none() {
                self.forget(member_id);
                self.remove(member_id)?;
            }
        }
        Ok(())
    }

    /// Reads the member's file from the disk, whatever `members` says.
    pub fn peer_if_alive(&self, member_id: MemberId) -> Result<Option<Peer>> {
        let Some(file) = self.file_if_alive(member_id)? else { return Ok(None) };
        Ok(Some(Peer::of(&decode_member_file(&file)?, || Some(file), &mut None)))
    }

    /// Those of `members` that are `wanted`, oldest first. Each is looked up as the iterator comes to it.
    pub fn peers(
        &self,
        wanted: impl Fn(MemberId, &MemberFile) -> bool,
    ) -> impl Iterator<Item = (MemberId, Peer)> {
        let mut flocks = None;
        let members =
            self.members.iter().filter(move |&(&id, member_file)| wanted(id, member_file));
        members.map(move |(&member_id, member_file)| {
            let open = || self.file_if_alive(member_id).ok()?;
            (member_id, Peer::of(member_file, open, &mut flocks))
        })
    }

    pub(super) fn pause_file(&self) -> PauseFile<'_> {
        PauseFile(&self.dir)
    }

    fn file_if_alive(&self, member_id: MemberId) -> Result<Option<File>> {
        self.dir.find_file(&member_id.to_string(), Open::Read)?.map_or(Ok(None), File::into_probe)
    }

    /// Like [`Self::read`], but also removes the files of dead members. A large group skips a
    /// partial check that comes too soon after the last check.
    pub fn refresh(&mut self, check: Check) -> Result<()> {
        if check != Check::All && self.members.len() > PARTIAL_CHECK_SIZE {
            if check == Check::Quiet && self.is_as_listed()? {
                return self.test_a_few();
            } else if Instant::now() < self.next_partial_check {
                return Ok(());
            }
        }
        let dead = self.read(check)?;
        self.next_partial_check =
            Instant::now() + PAUSE_PER_PAIR * self.members.len().pow(2) as u32;
        for member_id in dead {
            self.remove(member_id)?;
        }
        Ok(())
    }

    /// Adds a member, which lives until the file is closed. The file is locked before it is named,
    /// so an unlocked one is always a dead member's.
    pub fn add(&mut self, _lock: &Lock, member_file: MemberFile) -> Result<(MemberId, File)> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let after_newest = self.members.last_key_value().map_or(1, |(newest, _)| newest + 1);
        let member_id = after_newest.max(now.as_micros() as u64);

        self.dir.sweep();
        let mut locked = None;
        let is_named = self.dir.publish(&member_id.to_string(), |draft| {
            let file = self.dir.create(draft)?;
            file.write_at(0, &member_file.encode())?;
            locked = file.try_lock()?.then_some(file);
            Ok(())
        })?;
        let Some(file) = locked.filter(|_| is_named) else {
            let message = format!("another program is using {}; try again", self.path().display());
            return Err(Error::new(ErrorKind::Busy, message).with_path(self.path()));
        };
        self.members.insert(member_id, member_file);
        self.version += 1;
        (self.own, self.next_to_check) = (member_id, member_id);
        Ok((member_id, file))
    }

    pub fn remove(&self, member_id: MemberId) -> Result<()> {
        self.dir.remove(&member_id.to_string())
    }
}

fn decode_member_file(file: &File) -> Result<MemberFile> {
    MemberFile::decode(&file.read_whole()?)
        .ok_or_else(|| Error::damaged(file.path(), "it describes no member"))
}
