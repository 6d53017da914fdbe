//! What disks, file systems and people do to files: flipped bits, zeros, cuts, additions, deletions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use kq_tests::{cases, seed};

use crate::kept::FORMAT_1;
use crate::layout;
use crate::trial::{Case, Expect, Harm, files, try_all};

const WAYS: usize = 8;

/// Spoils a file in one of [`WAYS`], at the byte `at` where that matters.
fn spoil(path: &Path, way: usize, at: usize, random: &mut Rng, expect: Expect) -> Case {
    let mut bytes = FORMAT_1.read(path).unwrap_or_default();
    let most = 1 << random.u32(..15);
    let (size, count) = (bytes.len(), random.usize(1..=most));
    let range = at.min(size)..size.min(at + count);
    let what = match way {
        0 => {
            let bit = random.u8(..8);
            bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << bit);
            format!("bit {bit} of byte {at} flipped")
        }
        1 => {
            bytes[range.clone()].fill(0);
            format!("bytes {range:?} zeroed")
        }
        2 => {
            random.fill(&mut bytes[range.clone()]);
            format!("noise in bytes {range:?}")
        }
        3 => {
            bytes.truncate(at);
            format!("cut to {at} bytes")
        }
        4 => {
            bytes.clear();
            "emptied".into()
        }
        5 => {
            bytes.resize(size + count, 0);
            format!("{count} zeros added")
        }
        6 => {
            bytes.extend_from_within(range.start..);
            format!("its own bytes from {at} on added")
        }
        _ => return Case { path: path.into(), what: "deleted".into(), harm: Harm::Delete, expect },
    };
    Case { path: path.into(), what, harm: Harm::Write(bytes), expect }
}

/// Each way `rounds` times, in one of these files, at a byte that `aim` picks.
fn spoil_some(
    ending: &str,
    rounds: usize,
    expect: Expect,
    aim: fn(&[u8], &mut Rng) -> usize,
) -> impl Iterator<Item = Case> {
    let (files, mut random) = (files(ending), Rng::with_seed(seed()));
    (0..cases(rounds) * WAYS).map(move |number| {
        let path = random.choice(&files).expect("such a file");
        let at = aim(&FORMAT_1.read(path).expect("a file"), &mut random);
        spoil(path, number % WAYS, at, &mut random, expect)
    })
}

fn anywhere(bytes: &[u8], random: &mut Rng) -> usize {
    random.usize(..bytes.len().max(1))
}

fn in_a_batch(segment: &[u8], random: &mut Rng) -> usize {
    let (bytes, _) = random.choice(layout::batches(segment)).expect("a batch");
    [bytes.start, bytes.start + random.usize(..64), random.usize(bytes)][random.usize(..3)]
}

fn in_a_part(register: &[u8], random: &mut Rng) -> usize {
    let part = layout::part(register, random.usize(..4));
    part[[random.usize(..16), random.usize(..part.len()), part.len() - 1][random.usize(..3)]]
}

#[test]
fn a_damaged_segment_is_loud_and_a_repair_keeps_every_sound_record() {
    try_all("segments", spoil_some(".log", 4, Expect::Mendable, in_a_batch));
}

#[test]
fn damage_to_an_index_changes_no_result() {
    try_all("indexes", spoil_some(".index", 1, Expect::Nothing, anywhere));
}

#[test]
fn damage_to_one_part_of_a_register_changes_no_result() {
    let (mut random, mut all) = (Rng::with_seed(seed()), Vec::new());
    let registers = [files("orders/head"), files("sizes/head"), files("/offsets")].concat();
    for (path, column) in registers.iter().flat_map(|path| (0..4).map(move |it| (path, it))) {
        for _ in 0..cases(1) {
            let mut bytes = FORMAT_1.read(path).unwrap();
            let part = layout::part(&bytes, column);
            let (at, is_zeroed) = (*random.choice(&part).unwrap(), random.bool());
            part.iter().filter(|_| is_zeroed).for_each(|&at| bytes[at] = 0);
            bytes[at] ^= 1 << random.u8(..8);
            let what = format!("part {column} spoilt at byte {at}, and zeroed: {is_zeroed}");
            let harm = Harm::Write(bytes);
            all.push(Case { path: path.clone(), what, harm, expect: Expect::Nothing });
        }
    }
    try_all("one part of a register", all);
}

#[test]
fn a_damaged_head_never_passes_for_an_older_one() {
    let mut all: Vec<_> = spoil_some("/head", 1, Expect::Mendable, in_a_part).collect();
    for path in [files("orders/head"), files("sizes/head")].concat() {
        // Every choice of two or three parts.
        for spoilt in (0..15u8).filter(|parts| parts.count_ones() > 1) {
            let mut bytes = FORMAT_1.read(&path).unwrap();
            (0..4).filter(|it| spoilt >> it & 1 == 1).for_each(|it| bytes[it * layout::PAGE] ^= 1);
            let (what, harm) = (format!("parts {spoilt:04b} spoilt"), Harm::Write(bytes));
            all.push(Case { path: path.clone(), what, harm, expect: Expect::Mendable });
        }
    }
    try_all("heads", all);
}

#[test]
fn a_group_with_damaged_offsets_fails_or_repeats_and_never_skips() {
    try_all("offsets", spoil_some("/offsets", 2, Expect::Repeats, in_a_part));
}

#[test]
fn damaged_settings_are_named() {
    let some = |name| spoil_some(name, 1, Expect::Named, anywhere);
    try_all("settings", ["store.toml", "topic.toml", "group.toml"].into_iter().flat_map(some));
}

/// What a path is, whichever topic, partition or group it belongs to.
fn kind(path: &Path) -> String {
    let name = path.file_name().expect("a name").to_string_lossy();
    match path.iter().flat_map(|name| name.to_str()).collect::<Vec<_>>()[..] {
        [_, "topics", _] => "topic".into(),
        [_, "groups", _] => "group".into(),
        [_, "groups", _, _] if name.len() == 32 => "reading".into(),
        [.., "members", _] => "member file".into(),
        [_, _, _, _] if layout::partition_of(path).is_some() => "partition".into(),
        [_, "topics", _, _, _] => name.rsplit('.').next().unwrap_or_default().into(),
        _ => name.into(),
    }
}

#[test]
fn every_other_file_and_folder_may_go_or_be_filled_with_noise() {
    let mut kinds = BTreeMap::<String, Vec<PathBuf>>::new();
    for path in FORMAT_1.paths("store") {
        kinds.entry(kind(&path)).or_default().push(path);
    }
    let (mut random, mut all) = (Rng::with_seed(seed()), Vec::new());
    for (kind, paths) in (0..cases(1)).flat_map(|_| &kinds) {
        let path = random.choice(paths).unwrap();
        let mut add = |what: &str, harm, expect| {
            all.push(Case { path: path.clone(), what: what.into(), harm, expect });
        };
        match kind.as_str() {
            // Nothing tells these from a deletion that was meant.
            "store" | "topics" | "topic" => add("deleted", Harm::Delete, Expect::Anything),
            "groups" | "group" | "reading" => add("deleted", Harm::Delete, Expect::Repeats),
            "partition" | "members" => add("deleted", Harm::Delete, Expect::Mendable),
            "damaged" | "bin" => add("deleted", Harm::Delete, Expect::Nothing),
            "index" | "head" | "offsets" => add("stretched", Harm::Stretch, Expect::Nothing),
            // A search through 64 GiB is no hang, but is no test either.
            "log" => {}
            kind if kind.ends_with(".toml") => add("stretched", Harm::Stretch, Expect::Named),
            kind if kind == "member file" || kind.ends_with("lock") => {
                add("deleted", Harm::Delete, Expect::Mendable);
                add(
                    "noise",
                    Harm::Write((0..99).map(|_| random.u8(..)).collect()),
                    Expect::Nothing,
                );
            }
            kind => panic!("no harm is done to {kind}"),
        }
    }
    for harm in [Harm::Write(b"noise".into()), Harm::Write(Vec::new())] {
        let (path, what) = ("store/ballast".into(), "overwritten".into());
        all.push(Case { path, what, harm, expect: Expect::Nothing });
    }
    try_all("other files and folders", all);
}
