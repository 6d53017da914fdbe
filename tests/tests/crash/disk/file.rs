//! One file: what the page cache has of it, and what the disk may have instead.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Fate;
use super::image::{Bytes, PAGE, Page};

const SECTOR: usize = 512;

#[derive(Clone, Default)]
pub struct File {
    pub cached: Bytes,
    /// The sizes that it has had since the last sync, oldest first.
    sizes: Vec<usize>,
    pages: BTreeMap<usize, Unsynced>,
}

#[derive(Clone, Default)]
struct Unsynced {
    /// What it has held since the last sync, oldest first.
    earlier: Vec<Page>,
    is_dirty: bool,
}

impl File {
    pub fn synced(cached: Bytes) -> Self {
        Self { cached, ..Self::default() }
    }

    pub fn is_at_risk(&self) -> bool {
        !self.sizes.is_empty() || !self.pages.is_empty()
    }

    pub fn write(&mut self, mut position: usize, mut bytes: &[u8]) {
        self.resize(self.cached.size.max(position + bytes.len()));
        while !bytes.is_empty() {
            let (number, start) = (position / PAGE, position % PAGE);
            let (mut page, count) = (self.dirty(number), bytes.len().min(PAGE - start));
            page[start..][..count].copy_from_slice(&bytes[..count]);
            self.cached.set_page(number, page);
            (position, bytes) = (position + count, &bytes[count..]);
        }
    }

    pub fn resize(&mut self, size: usize) {
        if size < self.cached.size {
            self.cached.pages_from(size).into_iter().for_each(|number| _ = self.dirty(number));
        }
        self.sizes.extend(Some(self.cached.size).filter(|&old| old != size));
        self.cached.resize(size);
    }

    fn dirty(&mut self, number: usize) -> Page {
        let (page, unsynced) = (self.cached.page(number), self.pages.entry(number).or_default());
        unsynced.earlier.push(page);
        unsynced.is_dirty = true;
        page
    }

    pub fn sync(&mut self) {
        self.sizes.clear();
        self.pages.retain(|_, page| !page.is_dirty);
    }

    /// Linux counts the pages as written, so the next sync succeeds and leaves them out.
    pub fn fail_to_sync(&mut self) {
        self.pages.values_mut().for_each(|page| page.is_dirty = false);
    }

    pub fn after_power_cut(&self, fate: Fate, random: &mut Rng) -> Bytes {
        let mut bytes = self.cached.clone();
        let size = match fate {
            Fate::Kept => return bytes,
            Fate::Lost => self.sizes.first().copied(),
            Fate::Torn => random.choice(&self.sizes).copied().filter(|_| random.bool()),
        };
        for (&number, Unsynced { earlier, .. }) in &self.pages {
            let newest = self.cached.page(number);
            bytes.set_page(
                number,
                if fate == Fate::Lost { earlier[0] } else { tear(earlier, newest, random) },
            );
        }
        bytes.resize(size.unwrap_or(self.cached.size));
        bytes
    }
}

/// Each sector is from any of the page's moments, and some are from two.
fn tear(earlier: &[Page], mut page: Page, random: &mut Rng) -> Page {
    for start in (0..PAGE).step_by(SECTOR) {
        let (old, end) = (&earlier[random.usize(..earlier.len())], start + SECTOR);
        let split = start + random.usize(..SECTOR);
        let lost = [start..start, start..end, start..split, split..end];
        let lost = random.choice(lost).unwrap();
        page[lost.clone()].copy_from_slice(&old[lost]);
    }
    page
}
