//! Sharing one sync among many producers. A `waiter` that finds the topic's lock taken leaves its
//! stripe in the mailbox, and the lock's `holder` stores all that wait in its own append.
//!
//! A request is stored if and only if the synced head has its ticket. No append syncs the
//! mailbox, and a producer that cannot use it waits for the lock instead.

mod holder;
mod waiter;

pub use self::holder::Served;
pub use self::waiter::Turn;
use super::Topic;
use crate::Result;
use crate::local::format::mailbox::{BOARD_IN_USE, Board, BoxId, NOTICE_SIZE, REQUEST_SIZE};
use crate::local::sys::{Bell, File, LockRange, Open};

const MAILBOX: &str = "mailbox";
/// A box's lock has the length of its request's ticket. This length is no ticket, so a lock that
/// has it keeps the box and voids the request.
const NO_REQUEST: u64 = 1;

pub struct Mailbox {
    file: File,
    bell: Bell,
    /// The topic's lock file. Asking whether it is locked costs a fraction of trying to take it.
    lock_probe: File,
    /// The inode of the topic's head, as this producer has it open.
    head: u64,
    /// The box that this producer had last, which is the likeliest to be free.
    usual_box: BoxId,
}

impl Mailbox {
    /// Opens the mailbox, if producers of this topic have ever had to wait.
    fn find(topic: &Topic) -> Result<Option<Self>> {
        let Some(file) = topic.dir.find_file(MAILBOX, Open::Write)? else { return Ok(None) };
        let (bell, lock_probe) = (Bell::of(&file)?, topic.lock_probe()?);
        let head = topic.head.file().inode()?;
        Ok(Some(Self { file, bell, lock_probe, head, usual_box: BoxId::default() }))
    }

    /// Brings a producer's mailbox up to date. Another producer may make one at any moment, and one
    /// that has been removed must not be served, since its boxes have the new one's numbers.
    pub fn refresh<'a>(mailbox: &'a mut Option<Self>, topic: &Topic) -> Option<&'a Self> {
        if mailbox.as_ref().is_none_or(|mailbox| mailbox.file.check_named().is_err()) {
            *mailbox = Self::find(topic).unwrap_or(None);
        }
        mailbox.as_ref()
    }

    fn board(&self) -> Result<Board> {
        Ok(Board::decode(&self.file.read_at(0, BOARD_IN_USE)?))
    }

    /// Takes down a box's notice, and overwrites the records in it. The caller has the box's lock.
    fn clear(&self, id: BoxId, size: usize) -> Result<()> {
        self.file.write_at(id.request_position(), &vec![0; size])?;
        self.file.write_at(id.notice_position(), &[0; NOTICE_SIZE])
    }

    /// Clears a box if its owner has died.
    fn reclaim(&self, id: BoxId) -> Result<()> {
        if !self.file.try_lock_range(range(id), NO_REQUEST)? {
            return Ok(());
        }
        self.clear(id, REQUEST_SIZE).and(self.file.unlock_range(range(id)))
    }
}

impl Topic {
    /// Durably overwrites the records in the mailbox that no live producer has there. It goes by
    /// the boxes' bytes, since a power cut can keep a request and lose its notice.
    pub fn wipe_mailbox(&self) -> Result<()> {
        self.wipe_boxes(Mailbox::reclaim)
    }

    /// Like [`Self::wipe_mailbox`], but it overwrites the requests of live producers too, since a
    /// stopped one keeps its request after that has been stored. A holder passes over a request that
    /// fails its checksum, so a producer that still waits takes the lock and stores its records itself.
    pub fn wipe_whole_mailbox(&self) -> Result<()> {
        self.wipe_boxes(|mailbox, id| {
            mailbox.file.write_at(id.request_position(), &[0; REQUEST_SIZE])?;
            mailbox.reclaim(id)
        })
    }

    /// Calls `wipe` for each box that has any bytes of a request, and syncs the mailbox.
    fn wipe_boxes(&self, wipe: fn(&Mailbox, BoxId) -> Result<()>) -> Result<()> {
        let Some(mailbox) = Mailbox::find(self)? else { return Ok(()) };
        for id in BoxId::default().all_from() {
            let request = mailbox.file.read_at(id.request_position(), REQUEST_SIZE)?;
            if request.iter().any(|&byte| byte != 0) {
                wipe(&mailbox, id)?;
            }
        }
        mailbox.file.sync()
    }
}

fn range(id: BoxId) -> LockRange {
    LockRange::numbered(id.index() as u64)
}
