//! What the fuzz targets check of the decoders. It is no part of the API.

pub use crate::local::format::probe::*;
use crate::{Offset, commit_metadata};

/// Whatever commit the text gives is written back whole, or as far as it fits.
pub fn kafka_commit(next: u64, text: &[u8]) {
    let commit = commit_metadata::decode(Offset(next), text);
    let (text, is_whole) = commit_metadata::encode(&commit);
    let again = commit_metadata::decode(commit.next(), text.as_bytes());
    assert!(text.len() <= 4096 && commit.next() >= Offset(next));
    assert!(again.reach() <= commit.reach());
    assert!(!is_whole || again.without_failures() == commit.without_failures());
    assert!(again.retries().iter().all(|(at, retry)| commit.retries().get(at) == Some(retry)));
}
