//! The text that goes with a commit on Kafka, and says what was finished out of turn.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use crate::Offset;
use crate::commit::Commit;
use crate::wire::{Reader, put_varint};

const TAG: &str = "kq1:";
/// What fits the 4,096 characters that a broker takes by default.
const MAX_BYTES: usize = (4096 - TAG.len()) / 4 * 3;

/// Another program's metadata says nothing to us.
pub fn decode(next: Offset, metadata: &[u8]) -> Commit {
    let with_ranges = || {
        let bytes = BASE64_STANDARD_NO_PAD.decode(metadata.strip_prefix(TAG.as_bytes())?).ok()?;
        let (mut bytes, mut commit) = (Reader(&bytes), Commit::at(next));
        // A tool that moves the offset may leave the metadata.
        bytes.varint().filter(|&written| written == next.0)?;
        for (gap, length) in bytes.rest(|bytes| bytes.varint().zip(bytes.varint()))? {
            let start = commit.reach() + gap;
            commit.finish(start..start + length);
        }
        Some(commit)
    };
    with_ranges().unwrap_or(Commit::at(next))
}

/// Also says whether all of it has fitted. What has not would be handled again after a hand-over.
pub fn encode(commit: &Commit) -> (String, bool) {
    if commit.done().is_empty() {
        return (String::new(), true);
    }
    let (mut bytes, mut last, mut is_whole) = (Vec::new(), commit.next(), true);
    put_varint(&mut bytes, last.0);
    for range in commit.done() {
        let length = bytes.len();
        put_varint(&mut bytes, range.start.since(last));
        put_varint(&mut bytes, range.end.since(range.start));
        last = range.end;
        if bytes.len() > MAX_BYTES {
            bytes.truncate(length);
            is_whole = false;
            break;
        }
    }
    (format!("{TAG}{}", BASE64_STANDARD_NO_PAD.encode(bytes)), is_whole)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_numbers_make_a_commit_that_round_trips(
            numbers in prop::collection::vec(prop_oneof![0..3u64, any::<u64>()], 0..9),
        ) {
            let mut bytes = vec![7];
            numbers.into_iter().for_each(|number| put_varint(&mut bytes, number));
            let text = format!("{TAG}{}", BASE64_STANDARD_NO_PAD.encode(bytes));
            let commit = decode(Offset(7), text.as_bytes());
            prop_assert_eq!(decode(commit.next(), encode(&commit).0.as_bytes()), commit);
        }
    }
}
