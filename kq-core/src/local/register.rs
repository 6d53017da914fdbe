//! A small file that holds one value through any crash, and is read without a lock.
//!
//! It has four *parts* in two *pairs*: two slots and two copies. Each write replaces the older part of a
//! pair, so a torn write costs only the value being written.
//!
//! - A *synced write* writes a slot, syncs, and writes a copy. The copy shows that the sync happened.
//! - An *unsynced write* is for a value that need only survive a kill. It writes both copies, so the
//!   value survives damage to either.
//! - A slot that is newer than both copies is a *pending sync*: its writer died or its sync failed. To
//!   finish it, write the slot again, sync, and write a copy. The slot must be written again because
//!   Linux does not retry the pages of a failed sync.
//! - A head's sync also covers the bytes that it adds to its journal. So a slot with a pending sync
//!   counts as torn unless those bytes are sound, and finishing the sync writes them again too.

use std::marker::PhantomData;

use super::format::journal::{self, Journal};
use super::format::register::{self as layout, PAGE, Pair, Part, PartId, Parts, ROW};
use super::format::tagged::{self, Value};
use super::sys::{Dir, File, Lock, Open};
use crate::{Error, ErrorKind, Result};

/// A reader that meets a write in progress reads again, but not for ever.
const MAX_READS: usize = 100;

#[derive(Debug)]
pub struct Register<V> {
    file: File,
    allows_unsynced: bool,
    holds: PhantomData<V>,
}

impl<V: Value> Register<V> {
    pub fn create(dir: &Dir, name: &str, value: &V) -> Result<()> {
        dir.create_synced(name, &layout::initial(&value.encode()))
    }

    pub fn open(dir: &Dir, name: &str, open: Open) -> Result<Self> {
        dir.file(name, open).map(|file| Self { file, allows_unsynced: true, holds: PhantomData })
    }

    /// Opens a register that only gets synced writes. Fewer states can follow a crash in such a
    /// register, so more damage can be detected.
    pub fn open_always_synced(dir: &Dir, name: &str, open: Open) -> Result<Self> {
        Ok(Self { allows_unsynced: false, ..Self::open(dir, name, open)? })
    }

    /// The value of the newest valid part, however little is left of the file.
    pub fn salvage(&self) -> Option<V> {
        V::decode(&Parts::salvage(&self.read_rows().ok()?)?.value)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Reads all parts with no lock. While a part is invalid, a write may be in progress, so it
    /// reads again until two reads agree.
    pub fn read(&self) -> Result<Parts> {
        let mut bytes = self.read_rows()?;
        let mut parts = self.valid_parts(&bytes)?;
        for _ in 1..MAX_READS {
            if parts.as_ref().is_some_and(Parts::all_valid) {
                break;
            }
            let again = self.read_rows()?;
            if again == bytes {
                break;
            }
            (parts, bytes) = (self.valid_parts(&again)?, again);
        }
        parts
            .filter(|parts| self.allows_unsynced || !parts.may_have_lost_a_synced_write())
            .ok_or_else(|| {
                Error::damaged(self.file.path(), "it is cut short, or fails its checksums")
            })
    }

    fn valid_parts(&self, rows: &[u8]) -> Result<Option<Parts>> {
        let mut parts = Parts::decode(rows);
        while let Some(pending) = parts.as_ref().filter(|parts| !parts.is_newest_in(Pair::Copies))
            && self.added_to_journal(pending.newest().journal())?.is_none()
        {
            parts = parts.and_then(Parts::without_newer_slot);
        }
        Ok(parts)
    }

    /// The bytes that the last append added to the journal, if they are sound.
    fn added_to_journal(&self, journal: Journal) -> Result<Option<Vec<u8>>> {
        let bytes = self.file.read_range(journal.bytes_from(journal.previous))?;
        Ok(journal.entries(journal.previous, &bytes).is_some().then_some(bytes))
    }

    /// Whether nothing has been written since this part. However large the value is,
    /// this reads one row.
    pub fn is_still_at(&self, part: PartId) -> Result<bool> {
        Ok(layout::highest_claim(&self.file.read_at(0, ROW)?) == Some(part))
    }

    /// The file's bytes as far as the parts go, with zeros in place of a journal.
    fn read_rows(&self) -> Result<Vec<u8>> {
        let first = self.file.read_at(0, ROW)?;
        let later_rows = layout::later_rows(&first);
        let Some(last) = later_rows.last().filter(|_| first.len() == ROW) else { return Ok(first) };
        let mut bytes = vec![0; last + ROW];
        bytes[..ROW].copy_from_slice(&first);
        for &start in &later_rows {
            let row = self.file.read_at(start as u64, ROW)?;
            bytes[start..][..row.len()].copy_from_slice(&row);
        }
        Ok(bytes)
    }

    /// The newest value, read with no lock.
    pub fn value(&self) -> Result<V> {
        self.decode(self.read()?.newest())
    }

    pub fn decode(&self, part: &Part) -> Result<V> {
        V::decode(&part.value).ok_or_else(|| match V::unknown_field(&part.value) {
            Some(tag) => {
                let message =
                    format!("{} uses field {tag}; upgrade kq", self.file.path().display());
                Error::new(ErrorKind::Unsupported, message).with_path(self.file.path())
            }
            None => Error::damaged(self.file.path(), "its value makes no sense"),
        })
    }

    /// Reads the register and finishes any pending sync, so that the caller can change it under the
    /// lock that guards it.
    pub fn edit(&self, _lock: &Lock) -> Result<Edit> {
        loop {
            let mut edit = Edit { parts: self.read()? };
            if edit.parts.is_newest_in(Pair::Copies) {
                return Ok(edit);
            }
            let (column, part) = (edit.parts.newer_column(Pair::Slots), edit.newest().clone());
            let journal = part.journal();
            // After a failed sync, the kernel may drop the bytes at any moment. The slot is then torn.
            if let Some(added) = self.added_to_journal(journal)? {
                self.file.write_at(journal.bytes_from(journal.previous).start, &added)?;
                edit.write(self, column, part)?;
                return edit.confirm(self).map(|()| edit);
            }
        }
    }

    /// Makes room for a value of this size, so that writing one needs no free space.
    pub fn reserve(&self, size: usize) -> Result<()> {
        self.grow_to(layout::file_size(size, Journal::default()) as u64)
    }

    fn grow_to(&self, needed: u64) -> Result<()> {
        let allocated = if needed > ROW as u64 { self.file.size()? } else { needed };
        self.file.write_at(allocated, &vec![0; needed.saturating_sub(allocated) as usize])
    }
}

/// What a register holds while its lock is held. After an error it must not be used again.
pub struct Edit {
    parts: Parts,
}

impl Edit {
    pub fn newest(&self) -> &Part {
        self.parts.newest()
    }

    pub fn is_synced(&self) -> bool {
        self.parts.is_newest_in(Pair::Slots)
    }

    /// Writes and syncs the value again until no part has format 1, which takes two writes. After
    /// that, the decay of a part cannot make the register readable to a process of format 1 that is
    /// still running.
    pub fn upgrade<V: Value>(&mut self, register: &Register<V>) -> Result<()> {
        while self.parts.values().any(tagged::is_format_1) {
            let value = register.decode(self.newest())?.encode();
            self.write_next(register, Pair::Slots, value)?;
            self.confirm(register)?;
        }
        Ok(())
    }

    /// Gives a journal its room, after the rows that are in use, and returns where that starts. The
    /// next value that is written must name it. Returns `None` if the file cannot grow so far.
    ///
    /// The room is written with zeros and synced, so that later syncs change nothing but bytes.
    pub fn make_journal<V: Value>(&mut self, register: &Register<V>) -> Result<Option<u32>> {
        self.upgrade(register)?;
        let (file, start) = (&register.file, self.rows_in_use() * ROW);
        if file.write_at(start as u64, &vec![0; journal::SIZE]).is_err() {
            return file.truncate(start as u64).map(|()| None);
        }
        file.sync().inspect_err(|_| drop(file.truncate(start as u64)))?;
        Ok(Some(start as u32))
    }

    /// Durably cuts off the room of a journal that no value names, with any entries in it.
    pub fn cut_off_unnamed_journal<V>(&self, register: &Register<V>) -> Result<()> {
        if self.newest().journal().exists() {
            return Ok(());
        }
        let (file, end) = (&register.file, (self.rows_in_use() * ROW) as u64);
        if file.size()? > end {
            file.truncate(end)?;
        }
        // The sync also covers the cut of a process that was killed.
        file.sync()
    }

    fn rows_in_use(&self) -> usize {
        self.parts.values().map(|value| layout::rows(value.len())).max().unwrap_or(1)
    }

    pub fn write_unsynced<V: Value>(&mut self, register: &Register<V>, value: &V) -> Result<()> {
        self.upgrade(register)?;
        self.write_next(register, Pair::Copies, value.encode())?;
        self.copy(register)
    }

    pub fn write_synced<V: Value>(&mut self, register: &Register<V>, value: &V) -> Result<()> {
        self.propose(register, value)?;
        self.confirm(register)
    }

    /// The first half of a synced write, which writes the slot. If it fails, the old value stands.
    pub fn propose<V: Value>(&mut self, register: &Register<V>, value: &V) -> Result<()> {
        self.upgrade(register)?;
        self.write_next(register, Pair::Slots, value.encode())
    }

    /// The second half of a synced write, which syncs and writes the copy. If it fails, either
    /// value may be the one that lasts.
    pub fn confirm<V>(&mut self, register: &Register<V>) -> Result<()> {
        register.file.sync()?;
        self.copy(register)
    }

    /// Writes the newest part over the older copy.
    fn copy<V>(&mut self, register: &Register<V>) -> Result<()> {
        self.write(register, self.parts.older_column(Pair::Copies), self.newest().clone())
    }

    /// Writes `value`, with the next number, over the older part of `pair`.
    fn write_next<V: Value>(
        &mut self,
        register: &Register<V>,
        pair: Pair,
        value: Vec<u8>,
    ) -> Result<()> {
        if value.len() > layout::MAX_VALUE {
            let path = register.file.path().display();
            let message = format!("{path} is full: too many records were finished out of turn");
            return Err(Error::new(ErrorKind::TooLarge, message).with_path(register.file.path()));
        }
        register.grow_to(layout::file_size(value.len(), Journal::in_value(&value)) as u64)?;
        let part = Part { number: self.newest().number + 1, value };
        self.write(register, self.parts.older_column(pair), part)
    }

    fn write<V>(&mut self, register: &Register<V>, column: usize, part: Part) -> Result<()> {
        // The page with the checksum goes last, so a write that fails leaves no valid part.
        for (row, page) in part.encode().chunks(PAGE).enumerate().rev() {
            register.file.write_at(layout::position(column, row, part.journal()) as u64, page)?;
        }
        self.parts.set(column, part);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Any bytes, stored as one field. In format 1 they are stored with no tag.
    #[derive(Debug)]
    struct Bytes(Vec<u8>);

    impl Value for Bytes {
        const TAGS: &[u64] = &[2];

        fn encode(&self) -> Vec<u8> {
            let mut value = tagged::FieldWriter::new();
            value.field(2, |out| out.extend(&self.0));
            value.into_bytes()
        }

        fn decode(bytes: &[u8]) -> Option<Self> {
            if tagged::is_format_1(bytes) {
                return Some(Self(bytes.to_vec()));
            }
            let fields = tagged::Fields::parse(bytes, Self::TAGS)?;
            fields.field(2, |b| b.take(b.0.len())).map(|bytes| Self(bytes.to_vec()))
        }
    }

    fn second() -> Bytes {
        Bytes(b"second".to_vec())
    }

    struct Fixture {
        folder: tempfile::TempDir,
        register: Register<Bytes>,
        lock: Lock,
    }

    impl Fixture {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            let dir = Dir::root(folder.path()).unwrap().unwrap();
            Register::create(&dir, "r", &Bytes(b"first".to_vec())).unwrap();
            dir.create_lock("lock").unwrap();
            let register = Register::open(&dir, "r", Open::Write).unwrap();
            Self { folder, register, lock: Lock::take(&dir, "lock").unwrap() }
        }

        fn edit(&self) -> Edit {
            self.register.edit(&self.lock).unwrap()
        }

        fn bytes(&self) -> Vec<u8> {
            fs::read(self.folder.path().join("r")).unwrap()
        }

        fn value_in(&self, bytes: &[u8]) -> Result<Vec<u8>> {
            fs::write(self.folder.path().join("r"), bytes).unwrap();
            Ok(self.register.value()?.0)
        }
    }

    #[test]
    fn a_torn_write_costs_only_the_value_being_written() {
        let f = Fixture::new();
        let mut last = b"first".to_vec();
        let steps =
            [(false, 9000), (true, 9000), (true, 10), (false, 10), (false, 20_000), (true, 1)];
        for (step, (is_unsynced, size)) in steps.into_iter().enumerate() {
            let value = vec![step as u8 + 1; size];
            let (mut edit, mut before) = (f.edit(), f.bytes());
            let pair = if is_unsynced { Pair::Copies } else { Pair::Slots };
            edit.write_next(&f.register, pair, Bytes(value.clone()).encode()).unwrap();
            let after = f.bytes();
            before.resize(after.len(), 0);

            // Each sector in turn is the one that missed the disk.
            for sector in (0..after.len()).step_by(512).map(|start| start..start + 512) {
                let mut torn = after.clone();
                torn[sector.clone()].copy_from_slice(&before[sector]);
                let expected = if torn == after { &value } else { &last };
                assert!(f.value_in(&torn).unwrap() == *expected, "step {step}");
            }
            assert_eq!(f.value_in(&after).unwrap(), value);
            last = value;
        }
    }

    #[test]
    fn a_synced_or_unsynced_value_outlives_any_one_decayed_part() {
        for write in [Edit::write_synced, Edit::write_unsynced] {
            let f = Fixture::new();
            write(&mut f.edit(), &f.register, &second()).unwrap();
            let sound = f.bytes();
            for byte in (0..4).flat_map(|column| column * PAGE..column * PAGE + 32) {
                let mut decayed = sound.clone();
                decayed[byte] ^= 0x10;
                assert_eq!(f.value_in(&decayed).unwrap(), b"second");
            }
        }
    }

    #[test]
    fn any_write_leaves_no_part_of_format_1() {
        for write in [Edit::write_synced, Edit::write_unsynced] {
            let f = Fixture::new();
            assert_eq!(f.value_in(&layout::initial(b"old")).unwrap(), b"old");
            write(&mut f.edit(), &f.register, &second()).unwrap();
            let parts = f.register.read().unwrap();
            assert!(parts.all_valid() && !parts.values().any(tagged::is_format_1));
        }
    }

    #[test]
    fn a_field_of_a_later_release_is_no_damage() {
        let mut value = tagged::FieldWriter::new();
        value.number(4, 1);
        let error = Fixture::new().value_in(&layout::initial(&value.into_bytes())).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }

    #[test]
    fn a_dead_writers_slot_is_synced_by_the_next() {
        let f = Fixture::new();
        f.edit().propose(&f.register, &second()).unwrap();
        assert!(!f.register.read().unwrap().is_newest_in(Pair::Copies));
        f.edit();
        assert_eq!(
            f.register.read().unwrap().newer(Pair::Copies).unwrap().value,
            second().encode()
        );
    }

    #[test]
    fn a_register_that_is_cut_short_is_damaged_and_not_just_old() {
        let f = Fixture::new();
        f.edit().write_synced(&f.register, &second()).unwrap();
        let error = f.value_in(&f.bytes()[..PAGE]).unwrap_err();
        assert_eq!(error.kind(), crate::ErrorKind::Damaged);
    }
}
