//! The text that goes with a commit on Kafka: what was finished out of turn, and what has failed.
//!
//! After the commit's offset come pairs of numbers, a gap and a length for each finished range. A pair
//! whose length is 0 finishes nothing, so a release that knows only ranges passes over it. The first
//! numbers of those pairs hold the streak and then the retry states.
//!
//! While keys are parked, the text has another tag, and the parking comes before the pairs. A release
//! that does not know that tag starts at the commit's offset, and so loses no parked record.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use crate::Offset;
use crate::commit::{Commit, Parking};
use crate::retry::{Retry, Streak};
use crate::wire::{Reader, put_varint};

const TAG: &str = "kq1:";
const PARKING_TAG: &str = "kq2:";
/// What fits the 4,096 characters that a broker takes by default.
const MAX_BYTES: usize = (4096 - TAG.len()) / 4 * 3;

/// The commit at `next`. Metadata that kq did not write is ignored.
pub fn decode(next: Offset, metadata: &[u8]) -> Commit {
    let with_ranges = || {
        let (tag, text) = metadata.split_at_checked(TAG.len())?;
        let bytes = BASE64_STANDARD_NO_PAD.decode(text).ok()?;
        let (mut bytes, mut commit, mut failures) = (Reader(&bytes), Commit::at(next), Vec::new());
        // Another tool may have moved the offset and left the metadata, which then no longer applies.
        bytes.varint().filter(|&written| written == next.0)?;
        let parking = match str::from_utf8(tag) {
            Ok(TAG) => None,
            Ok(PARKING_TAG) => Some(Parking::decode(&mut bytes)?),
            _ => return None,
        };
        for (gap, length) in bytes.rest(|bytes| bytes.varint().zip(bytes.varint()))? {
            if length == 0 {
                failures.push(gap);
            } else {
                let start = commit.reach() + gap;
                commit.mark_done(start..start + length);
            }
        }
        if let Some(parking) = parking {
            commit.set_parking(parking);
        }
        decode_failures(next, &failures, &mut commit);
        Some(commit)
    };
    with_ranges().unwrap_or(Commit::at(next))
}

/// Reads the streak and the retry states. It stops at the first that is malformed, and that is no error,
/// since the finished ranges are valid without them.
fn decode_failures(next: Offset, numbers: &[u64], commit: &mut Commit) {
    let Some((&[count, last], mut rest)) = numbers.split_first_chunk() else { return };
    commit.streak = Streak { count, last: last as i64 };
    while let [distance, count, more @ ..] = rest
        && let Some((numbers, more)) = more.split_at_checked(*count as usize)
        && let Some(retry) = Retry::from_numbers(numbers)
    {
        commit.set_retry(next + *distance, Some(retry));
        rest = more;
    }
}

/// Returns the metadata, and whether all the finished ranges have fitted. The records of a range that is
/// left out are handled again after a rebalance. So the parked keys and the ranges come first, and the
/// retry states get the room that is left, oldest first.
pub fn encode(commit: &Commit) -> (String, bool) {
    let has_failures = !commit.retries().is_empty() || commit.streak != Streak::default();
    if commit.done().ranges().is_empty() && commit.parking().is_none() && !has_failures {
        return (String::new(), true);
    }
    let mut bytes = Vec::new();
    put_varint(&mut bytes, commit.next().0);
    let before = bytes.len();
    let is_parking_whole = commit.parking().is_none_or(|parking| put_parking(&mut bytes, parking));
    let tag = if bytes.len() > before { PARKING_TAG } else { TAG };
    let is_whole = put_ranges(&mut bytes, commit) && is_parking_whole;
    if is_whole && has_failures {
        put_failures(&mut bytes, commit);
    }
    (format!("{tag}{}", BASE64_STANDARD_NO_PAD.encode(bytes)), is_whole)
}

/// Adds the parked keys with as many of their ranges as fit, or nothing if the keys alone do not.
/// Returns whether all has fitted.
fn put_parking(bytes: &mut Vec<u8>, whole: &Parking) -> bool {
    let (before, mut parking) = (bytes.len(), whole.clone());
    loop {
        parking.encode(bytes);
        if bytes.len() <= MAX_BYTES {
            return parking == *whole;
        }
        bytes.truncate(before);
        if !parking.shorten() {
            return false;
        }
    }
}

/// Returns whether all the ranges have fitted.
fn put_ranges(bytes: &mut Vec<u8>, commit: &Commit) -> bool {
    let mut last = commit.next();
    for range in commit.done().ranges() {
        if !put_pairs(bytes, [(range.start.since(last), range.end.since(range.start))]) {
            return false;
        }
        last = range.end;
    }
    true
}

fn put_failures(bytes: &mut Vec<u8>, commit: &Commit) {
    let Streak { count, last } = commit.streak;
    if !put_pairs(bytes, [(count, 0), (last as u64, 0)]) {
        return;
    }
    for (offset, retry) in commit.retries() {
        let numbers = retry.to_numbers();
        let numbers =
            [offset.since(commit.next()), numbers.len() as u64].into_iter().chain(numbers);
        if !put_pairs(bytes, numbers.map(|number| (number, 0))) {
            return;
        }
    }
}

/// Adds all of these pairs or none, and says whether they have fitted.
fn put_pairs(bytes: &mut Vec<u8>, pairs: impl IntoIterator<Item = (u64, u64)>) -> bool {
    let before = bytes.len();
    for (gap, length) in pairs {
        put_varint(bytes, gap);
        put_varint(bytes, length);
    }
    let fits = bytes.len() <= MAX_BYTES;
    if !fits {
        bytes.truncate(before);
    }
    fits
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// From offset 10 on, this many records that have failed, each followed by one that is done.
    fn failing(count: u64) -> Commit {
        let mut commit = Commit::at(Offset(10));
        commit.streak = Streak { count: 3, last: 1 << 41 };
        let retry = Retry { failures: 2, due: 1 << 41, records: 1, ..Retry::default() };
        for offset in (0..count).map(|n| Offset(10 + 2 * n)) {
            commit.set_retry(offset, Some(retry));
            commit.mark_done(offset + 1..offset + 2);
        }
        commit
    }

    #[test]
    fn the_oldest_retry_states_get_the_room_that_the_ranges_leave() {
        for (count, kept) in [(0, 0), (140, 140), (512, 104), (1500, 3)] {
            let commit = failing(count);
            let (text, is_whole) = encode(&commit);
            assert!(text.len() <= 4096 && is_whole);
            let decoded = decode(Offset(10), text.as_bytes());
            assert_eq!(
                (decoded.done().ranges(), decoded.streak),
                (commit.done().ranges(), commit.streak)
            );
            assert_eq!(decoded.retries().len(), kept);
            assert!(decoded.retries().iter().eq(commit.retries().iter().take(kept)));
        }
    }

    /// This many parked keys, and then this many gaps in what was passed.
    fn parked(keys: u64, gaps: u64) -> Commit {
        let mut commit = Commit::at(Offset(1 << 32));
        let retry = Retry { failures: 9, due: 1 << 41, records: 1, ..Retry::default() };
        for key in 0..keys {
            let offset = commit.reach() + 1000;
            commit.park(crate::commit::KeyHash(key), commit.reach()..offset.next());
            commit.set_retry(offset, Some(retry));
        }
        for _ in 0..gaps {
            commit.mark_passed(commit.reach() + 1..commit.reach() + 2);
        }
        commit
    }

    #[test]
    fn parked_keys_come_back_and_what_does_not_fit_is_not_done() {
        for (keys, gaps, fits) in
            [(1, 0, true), (48, 512, true), (48, 4000, false), (400, 0, false)]
        {
            let commit = parked(keys, gaps);
            let (text, is_whole) = encode(&commit);
            let decoded = decode(commit.next(), text.as_bytes());
            assert!(text.len() <= 4096 && decoded.reach() <= commit.reach());
            assert_eq!((is_whole, decoded == commit), (fits, fits), "{keys} keys, {gaps} gaps");
            assert_eq!(decoded.parked_keys().count() as u64, if keys < 400 { keys } else { 0 });
            assert_eq!(decoded.next(), commit.next());
        }
    }

    #[test]
    fn a_release_that_takes_every_pair_for_a_range_reads_the_same_ranges() {
        let text = encode(&failing(5)).0;
        let bytes = BASE64_STANDARD_NO_PAD.decode(&text[TAG.len()..]).unwrap();
        let mut bytes = Reader(&bytes);
        let mut commit = Commit::at(Offset(bytes.varint().unwrap()));
        for (gap, length) in bytes.rest(|bytes| bytes.varint().zip(bytes.varint())).unwrap() {
            let start = commit.reach() + gap;
            commit.mark_done(start..start + length);
        }
        assert_eq!(commit, failing(5).without_failures());
    }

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
