//! Copies of the stores that are kept in `tests/stores`.

use std::fs;
use std::path::{Path, PathBuf};

use kq_tests::{Kq, assert_same};

/// The folder of one format.
pub struct Kept(&'static str);

pub const FORMAT_1: Kept = Kept(concat!(env!("CARGO_MANIFEST_DIR"), "/stores/format-1"));
pub const FORMAT_2: Kept = Kept(concat!(env!("CARGO_MANIFEST_DIR"), "/stores/format-2"));

impl Kept {
    /// A scratch folder with these of its stores in it.
    pub fn copy(&self, stores: &[&str]) -> Kq {
        let kq = Kq::new();
        for path in stores.iter().flat_map(|store| self.paths(store)) {
            // Not `fs::copy`: a checkout may be read-only.
            match self.read(&path) {
                Some(bytes) => kq.write(path, bytes),
                None => fs::create_dir(kq.path(path)).expect("a scratch folder"),
            }
        }
        kq
    }

    /// The bytes of a file, or `None` for a folder.
    pub fn read(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        let path = Path::new(self.0).join(path);
        path.is_file().then(|| fs::read(path).expect("a kept file"))
    }

    fn text(&self, path: &str) -> String {
        String::from_utf8(self.read(path).expect("a kept file")).expect("text")
    }

    /// All that is in a store, each folder before what it holds.
    pub fn paths(&self, store: &str) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.text("empty-folders").lines().map(PathBuf::from).collect();
        paths.retain(|path| path.starts_with(store));
        // A folder that holds only empty ones is not in git either.
        let parents = paths.iter().flat_map(|path| path.ancestors().map(PathBuf::from));
        paths = parents.filter(|path| path.starts_with(store)).collect();
        let mut due = vec![PathBuf::from(store)];
        while let Some(path) = due.pop() {
            let entries =
                fs::read_dir(Path::new(self.0).join(&path)).into_iter().flatten().flatten();
            due.extend(entries.map(|entry| path.join(entry.file_name())));
            paths.push(path);
        }
        paths.sort();
        paths.dedup();
        paths
    }

    /// Runs the commands of the file `reads` on a copy, which must print what they did when it was made.
    pub fn check_reads(&self, kq: &Kq) {
        let reads = self.text("reads");
        let commands: Vec<_> = reads.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
        assert!(commands.len() > 10);
        let now: String = commands.iter().map(|it| format!("$ {it}\n{}", kq.sh(it).ok())).collect();
        assert_same(now, reads);
    }
}

/// The topic that a path bears on.
pub fn topic_of(path: &Path) -> &str {
    match path.to_str().expect("text").split('/').collect::<Vec<_>>()[..] {
        [_, "topics", topic, ..] => topic,
        [_, "groups", group, ..] if group.starts_with("till-") => "prices",
        _ => "orders",
    }
}
