//! A commit against the plain set of the records that are done.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;

#[test]
fn only_an_unfinished_offset_has_a_retry_state() {
    let (mut commit, retry) = (Commit::at(Offset(2)), Some(Retry::default()));
    let changes = [1, 2, 4, 4, 6].map(|offset| commit.set_retry(Offset(offset), retry));
    assert_eq!(changes, [false, true, true, false, true]);
    commit.mark_done(Offset(4)..Offset(6));
    assert!(commit.retries().keys().eq(&[Offset(2), Offset(6)]));
    commit.merge(&Commit::at(Offset(3)));
    assert!(commit.retries().keys().eq(&[Offset(6)]));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_commit_is_the_set_of_finished_offsets(
        ranges in prop::collection::vec((0..40u64, 0..4u64), 0..40),
    ) {
        let (mut commit, mut model) = (Commit::default(), BTreeSet::new());
        for (start, length) in ranges {
            commit.mark_done(Offset(start)..Offset(start + length));
            model.extend(start..start + length);

            let waiting: Vec<_> = (0..50).filter(|offset| !model.contains(offset)).collect();
            prop_assert_eq!(commit.next(), Offset(waiting[0]));
            prop_assert_eq!(commit.waiting(Offset(50)), waiting.len() as u64);
            prop_assert!((0..50).all(|o| commit.done().contains(Offset(o)) == model.contains(&o)));
            prop_assert!(commit.done().ranges().windows(2).all(|pair| pair[0].end < pair[1].start));
        }
    }
}

/// A partition whose records have these keys, and a group that works through it.
struct Model {
    keys: Vec<u8>,
    commit: Commit,
    done: BTreeSet<u64>,
    parked: BTreeSet<u64>,
}

impl Model {
    fn hash(&self, offset: u64) -> KeyHash {
        KeyHash::of(&[self.keys[offset as usize]])
    }

    /// The lowest offset of a key that is in neither set.
    fn unread(&self, key: u8) -> Option<u64> {
        (0..self.keys.len() as u64).find(|offset| {
            self.keys[*offset as usize] == key
                && !self.done.contains(offset)
                && !self.parked.contains(offset)
        })
    }

    fn first_parked(&self, key: u8) -> Option<u64> {
        self.parked.iter().copied().find(|&offset| self.keys[offset as usize] == key)
    }

    /// The offsets that a member commits for a record: its own, and those before it that it passed over.
    fn range(&self, offset: u64) -> Range<Offset> {
        let is_passed = |at: &u64| self.done.contains(at) || self.parked.contains(at);
        Offset((0..offset).rev().take_while(is_passed).last().unwrap_or(offset))..Offset(offset + 1)
    }

    fn step(&mut self, action: u8, key: u8) {
        // After a skip the count can be too high. A member then unparks the key when it finds no record.
        if self.first_parked(key).is_none() {
            self.commit.update_parked_key(KeyHash::of(&[key]), |parked| parked.records = 0);
        }
        match (action, self.unread(key), self.first_parked(key)) {
            (0..=3, Some(offset), None) => {
                self.commit.mark_passed(self.range(offset));
                self.done.insert(offset);
            }
            (0..=4, Some(offset), _) => {
                self.commit.park(self.hash(offset), self.range(offset));
                self.parked.insert(offset);
            }
            (5 | 6, _, Some(offset)) => {
                self.commit.update_parked_key(self.hash(offset), |parked| {
                    let (first, records) = (Offset(offset + 1), parked.records - 1);
                    *parked = ParkedKey { first, starts_at_record: false, records };
                });
                self.parked.remove(&offset);
                self.done.insert(offset);
            }
            // A skip, or a consumer that knows nothing of parking.
            (7, _, Some(offset)) => {
                self.commit.mark_done(Offset(offset)..Offset(offset + 1));
                self.parked.remove(&offset);
                self.done.insert(offset);
            }
            _ => {}
        }
    }

    fn done_in(&self, commit: &Commit) -> BTreeSet<u64> {
        let is_done =
            |&at: &u64| commit.is_done(Offset(at), || self.keys.get(at as usize..=at as usize));
        (0..self.keys.len() as u64).filter(is_done).collect()
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn parked_records_are_never_done_and_a_merge_gives_the_later_commit(
        keys in prop::collection::vec(0..3u8, 1..25),
        steps in prop::collection::vec((0..8u8, 0..3u8), 0..60),
    ) {
        let end = Offset(keys.len() as u64);
        let (done, parked) = Default::default();
        let mut model = Model { keys, commit: Commit::default(), done, parked };
        let (mut history, mut register) = (Vec::new(), Commit::default());
        for (action, key) in steps {
            model.step(action, key);
            let commit = &model.commit;
            prop_assert_eq!(&model.done_in(commit), &model.done);
            prop_assert!((0..commit.next().0).all(|offset| model.done.contains(&offset)));
            prop_assert!(commit.waiting(end) >= end.0 - model.done.len() as u64);
            if let Some(earlier) = history.get(usize::from(key) * history.len() / 3) {
                for (mut one, other) in [(commit.clone(), earlier), (Commit::clone(earlier), commit)] {
                    one.merge(other);
                    prop_assert_eq!(&model.done_in(&one), &model.done);
                }
            }
            register.merge(commit);
            prop_assert_eq!(&model.done_in(&register), &model.done);
            history.push(commit.clone());
        }
    }
}

#[test]
fn a_parked_key_costs_the_same_however_many_records_it_has() {
    let (mut commit, key) = (Commit::at(Offset(5)), KeyHash::of(b"down"));
    for offset in (5..1005).map(Offset) {
        match offset.0 % 2 {
            1 => commit.park(key, offset..offset.next()),
            _ => commit.mark_passed(offset..offset.next()),
        }
    }
    assert_eq!((commit.next(), commit.waiting(Offset(1010))), (Offset(5), 505));
    assert!(commit.done().ranges().is_empty() && commit.passed().ranges().is_empty());

    let retry = Some(Retry::default());
    assert_eq!(
        [4, 5, 1005].map(|offset| commit.set_retry(Offset(offset), retry)),
        [false, true, true]
    );
    commit.mark_passed(Offset(0)..Offset(1006));
    assert!(commit.retries().keys().eq(&[Offset(5)]));
    commit.advance(Offset(1006));
    assert_eq!(commit, Commit::at(Offset(1006)));
}

#[test]
fn a_key_that_has_recovered_does_not_linger_in_a_register_and_hide_the_next() {
    let (recovered, failing) = (KeyHash::of(b"recovered"), KeyHash::of(b"failing"));
    let mut commit = Commit::at(Offset(6));
    commit.park(recovered, Offset(6)..Offset(7));
    commit.park(recovered, Offset(7)..Offset(8));
    commit.mark_passed(Offset(9)..Offset(20));
    commit.update_parked_key(recovered, |parked| {
        *parked = ParkedKey { first: Offset(7), starts_at_record: false, records: 1 };
    });
    let mut register = commit.clone();

    commit.update_parked_key(recovered, |parked| parked.records = 0);
    commit.park(failing, Offset(8)..Offset(9));
    commit.mark_passed(Offset(20)..Offset(30));
    register.merge(&commit);
    assert_eq!(register, commit);
}

#[test]
fn the_hash_of_a_key_never_changes() {
    assert_eq!(KeyHash::of(b""), KeyHash(0x2d06_8005_38d3_94c2));
}
