//! The files and folders of a disk at one moment.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crc_fast::{CrcAlgorithm, Digest};

pub const PAGE: usize = 4096;
pub type Page = [u8; PAGE];

/// A file's bytes. A page that is left out is zeros, as is whatever lies past the size.
#[derive(Clone, Default, PartialEq)]
pub struct Bytes {
    pub size: usize,
    pages: BTreeMap<usize, Rc<Page>>,
}

impl Bytes {
    pub fn page(&self, number: usize) -> Page {
        self.pages.get(&number).map_or([0; PAGE], |page| **page)
    }

    pub fn set_page(&mut self, number: usize, page: Page) {
        match page == [0; PAGE] {
            true => self.pages.remove(&number),
            false => self.pages.insert(number, page.into()),
        };
    }

    /// The pages that have something at or after a position.
    pub fn pages_from(&self, position: usize) -> Vec<usize> {
        self.pages.range(position / PAGE..).map(|(&number, _)| number).collect()
    }

    pub fn resize(&mut self, size: usize) {
        for number in self.pages_from(size) {
            let mut page = self.page(number);
            page[size.saturating_sub(number * PAGE)..].fill(0);
            self.set_page(number, page);
        }
        self.size = size;
    }
}

impl From<&[u8]> for Bytes {
    fn from(all: &[u8]) -> Self {
        let mut bytes = Self { size: all.len(), ..Self::default() };
        for (number, chunk) in all.chunks(PAGE).enumerate() {
            let mut page = [0; PAGE];
            page[..chunk.len()].copy_from_slice(chunk);
            bytes.set_page(number, page);
        }
        bytes
    }
}

/// Each path with its bytes, or with none for a folder. A folder sorts before what is in it.
#[derive(Clone, Default, PartialEq)]
pub struct Image(pub BTreeMap<PathBuf, Option<Bytes>>);

impl Image {
    pub fn read(root: &Path) -> Self {
        let (mut image, mut folders) = (Self::default(), vec![root.to_owned()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let bytes = path.is_file().then(|| fs::read(&path).unwrap()[..].into());
                folders.extend(bytes.is_none().then(|| path.clone()));
                image.0.insert(path.strip_prefix(root).unwrap().to_owned(), bytes);
            }
        }
        image
    }

    /// Makes it all that `root` holds.
    pub fn write(&self, root: &Path) {
        fs::remove_dir_all(root).unwrap();
        fs::create_dir(root).unwrap();
        for (path, bytes) in &self.0 {
            let Some(bytes) = bytes else {
                fs::create_dir(root.join(path)).unwrap();
                continue;
            };
            let file = fs::File::create(root.join(path)).unwrap();
            for (number, page) in &bytes.pages {
                file.write_all_at(&page[..], (number * PAGE) as u64).unwrap();
            }
            file.set_len(bytes.size as u64).unwrap();
        }
    }

    pub fn first_difference<'a>(&'a self, other: &'a Self) -> Option<&'a PathBuf> {
        self.0.keys().chain(other.0.keys()).find(|&path| self.0.get(path) != other.0.get(path))
    }

    pub fn fingerprint(&self) -> u64 {
        let mut digest = Digest::new(CrcAlgorithm::Crc64Nvme);
        for (path, bytes) in &self.0 {
            digest.update(path.as_os_str().as_encoded_bytes());
            let Some(bytes) = bytes else { continue };
            digest.update(&bytes.size.to_le_bytes());
            for (number, page) in &bytes.pages {
                digest.update(&number.to_le_bytes());
                digest.update(&page[..]);
            }
        }
        digest.finalize()
    }
}
