//! Copies of the store that `tests/stores/make` has made.

use std::fs;
use std::path::{Path, PathBuf};

use kq_tests::Kq;

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/stores/format-1");

/// A scratch folder with these of `store` and `backup` in it.
pub fn copy(stores: &[&str]) -> Kq {
    let kq = Kq::new();
    for path in stores.iter().flat_map(|store| paths(store)) {
        // Not `fs::copy`: a checkout may be read-only.
        match read(&path) {
            Some(bytes) => kq.write(path, bytes),
            None => fs::create_dir(kq.path(path)).expect("a scratch folder"),
        }
    }
    kq
}

/// The bytes of a file, or `None` for a folder.
pub fn read(path: impl AsRef<Path>) -> Option<Vec<u8>> {
    let path = Path::new(FOLDER).join(path);
    path.is_file().then(|| fs::read(path).expect("a kept file"))
}

/// All that is in a store, each folder before what it holds.
pub fn paths(store: &str) -> Vec<PathBuf> {
    let empty = String::from_utf8(read("empty-folders").expect("a list")).expect("text");
    let mut paths: Vec<_> = empty.lines().map(PathBuf::from).collect();
    paths.retain(|path| path.starts_with(store));
    let mut due = vec![PathBuf::from(store)];
    while let Some(path) = due.pop() {
        let entries = fs::read_dir(Path::new(FOLDER).join(&path)).into_iter().flatten().flatten();
        due.extend(entries.map(|entry| path.join(entry.file_name())));
        paths.push(path);
    }
    paths.sort();
    paths.dedup();
    paths
}

/// The topic that a path bears on.
pub fn topic_of(path: &Path) -> &str {
    match path.to_str().expect("text").split('/').collect::<Vec<_>>()[..] {
        [_, "topics", topic, ..] => topic,
        [_, "groups", group, ..] if group.starts_with("till-") => "prices",
        _ => "orders",
    }
}
