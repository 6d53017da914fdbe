//! Files whose checksums are right, and whose contents are absurd.

use std::path::Path;

use fastrand::Rng;
use kq_tests::{cases, seed};

use crate::kept::FORMAT_1;
use crate::layout::{self, Field, set, varint};
use crate::trial::{Case, Expect, Harm, files, try_all};

const MAX: u64 = u64::MAX;
const EXTREMES: [u64; 8] = [0, 1, 1 << 16, 1 << 31, (1 << 32) - 1, 1 << 53, MAX >> 1, MAX];

/// Changes a segment's batch, and corrects its checksums.
fn batch(
    path: &Path,
    number: usize,
    what: String,
    expect: Expect,
    change: impl Fn(&mut Vec<u8>),
) -> Case {
    let mut segment = FORMAT_1.read(path).expect("a segment");
    let bytes = layout::batches(&segment).remove(number).0;
    let mut batch = segment[bytes.clone()].to_vec();
    change(&mut batch);
    let sum = layout::checksum(&batch[64..]);
    set(&mut batch, (4, 4), sum);
    layout::seal(&mut batch[..64], path);
    segment.splice(bytes, batch);
    let what = format!("batch {number} with {what}");
    Case { path: path.into(), what, harm: Harm::Write(segment), expect }
}

fn register(path: &Path, what: String, expect: Expect, change: impl Fn(&mut Vec<u8>)) -> Case {
    let mut value = layout::value(&FORMAT_1.read(path).expect("a register"));
    change(&mut value);
    Case { path: path.into(), what, harm: Harm::Write(layout::register(99, &value)), expect }
}

#[test]
fn a_batch_that_cannot_be_true_is_damage() {
    let (plain, mut all) = (&files("orders/0/00000000000000000007.log")[0], Vec::new());
    let lies: [(&str, Field, u64); 8] = [
        ("no records and a body", (16, 4), 0),
        ("too many records", (16, 4), MAX),
        ("no offsets", (20, 4), 0),
        ("offsets beyond the end", (20, 4), MAX),
        ("the last offset", (24, 8), MAX - 1),
        ("a stripe that is yet to come", (32, 8), 1000),
        ("a body beyond the end", (8, 4), MAX),
        ("every flag", (12, 4), 255),
    ];
    for (what, field, number) in lies {
        all.push(batch(plain, 0, what.into(), Expect::Loud, |it| set(it, field, number)));
    }
    for path in
        [files("logs/0/00000000000000000008.log"), files("prices/0/00000000000000000008.log")]
    {
        for size in [0, 1 << 30, MAX] {
            let what = format!("a plain size of {size}");
            all.push(batch(&path[0], 0, what, Expect::Loud, |it| {
                it[64..][..varint(size).len()].copy_from_slice(&varint(size));
            }));
        }
    }
    try_all("absurd batches", all);
}

#[test]
fn batches_that_claim_one_place_in_a_stripe_lose_no_record() {
    let path = &files("orders/1/00000000000000000009.log")[0];
    // The places of "order 2.2" and "order 2.4" become those of their neighbours in partition 0.
    let Harm::Write(segment) =
        batch(path, 0, String::new(), Expect::Anything, |it| it[66] = 0).harm
    else {
        unreachable!()
    };
    let kq = FORMAT_1.copy(&["store"]);
    let read = |flags| kq.sh(format!("kq-consume orders -f '%p %o %S\\n' {flags}")).ok();
    let by_partition = "| sort -s -k 1,1";
    let (before, in_order) = (read(""), read(by_partition));
    kq.write(path, segment);
    assert_ne!(read(""), before);
    assert_eq!(read(by_partition), in_order);
}

#[test]
fn a_head_that_cannot_be_true_is_damage() {
    let (path, mut all) = (&files("orders/head")[0], Vec::new());
    let lies: [(&str, Field, u64); 9] = [
        ("a sequence behind its records", (16, 8), 5),
        ("the last sequence number", (16, 8), MAX),
        ("a turn beyond its partitions", (32, 4), 3),
        ("too many partitions", (36, 4), MAX),
        ("a start after the end", (44, 8), 1000),
        ("the last offset", (52, 8), MAX),
        ("records in a segment of no length", (68, 8), 0),
        ("the longest segment", (68, 8), MAX),
        ("the most bytes", (76, 8), MAX),
    ];
    for (what, field, number) in lies {
        all.push(register(path, what.into(), Expect::Loud, |it| set(it, field, number)));
    }
    let last = layout::register(MAX, &layout::value(&FORMAT_1.read(path).unwrap()));
    let (path, what) = (path.clone(), "the last number".into());
    all.push(Case { path, what, harm: Harm::Write(last), expect: Expect::Loud });
    try_all("absurd heads", all);
}

#[test]
fn an_index_that_lies_changes_no_result() {
    let (path, mut random) = (&files(".index")[0], Rng::with_seed(seed()));
    let starts = layout::batches(&FORMAT_1.read(path.with_extension("log")).unwrap());
    let lie = |_| {
        let mut bytes = FORMAT_1.read(path).unwrap();
        for entry in bytes.chunks_mut(20) {
            let start = random.choice(&starts).unwrap().0.start as u64;
            set(entry, (4, 8), random.u64(..6));
            set(entry, (12, 8), [start, start + 1, EXTREMES[random.usize(..8)]][random.usize(..3)]);
            layout::seal(entry, path);
        }
        let what = format!("{bytes:?}");
        Case { path: path.clone(), what, harm: Harm::Write(bytes), expect: Expect::Nothing }
    };
    try_all("forged indexes", (0..cases(6)).map(lie));
}

#[test]
fn no_extreme_number_anywhere_crashes_a_tool() {
    let mut random = Rng::with_seed(seed());
    let kinds = [files(".log"), files("/head"), files("/offsets")];
    let forge = |turn: usize| {
        let path = random.choice(&kinds[turn % 3]).unwrap();
        let (bytes, number) = (FORMAT_1.read(path).unwrap(), EXTREMES[random.usize(..8)]);
        let (size, is_header) = ([4, 8][random.usize(..2)], random.bool());
        if turn.is_multiple_of(3) {
            let batches = layout::batches(&bytes);
            let which = random.usize(..batches.len());
            let (at, with) = match is_header || batches[which].0.len() == 64 {
                true => (8 + random.usize(..56 / size) * size, number.to_le_bytes()[..size].into()),
                false => (random.usize(64..batches[which].0.len().min(80)), varint(number)),
            };
            batch(path, which, format!("{with:?} at byte {at}"), Expect::Anything, |it| {
                it[at..].iter_mut().zip(&with).for_each(|(old, new)| *old = *new);
            })
        } else if turn % 3 == 1 {
            // The topic's numbers, and those of its first partition.
            let field = [(16, 8), (24, 8), (32, 4), (36, 4), (40, 4)];
            let fields: Vec<_> =
                field.into_iter().chain((44..100).step_by(8).map(|at| (at, 8))).collect();
            let field = random.choice(fields).unwrap();
            register(path, format!("{number} in {field:?}"), Expect::Anything, |it| {
                set(it, field, number)
            })
        } else {
            let at = random.usize(7..layout::value(&bytes).len().min(20));
            register(path, format!("{number} at byte {at}"), Expect::Anything, |it| {
                it.splice(at..=at, varint(number));
            })
        }
    };
    try_all("extreme numbers", (0..cases(24)).map(forge));
}
