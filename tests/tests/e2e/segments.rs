//! Topics of many segments: reading across them, seeking into them, and damage to them.

use std::fs;
use std::path::PathBuf;

use kq_tests::{Kq, seq, sorted};

/// Record N is at offset N / 2 of partition N % 2.
fn many_segments() -> Kq {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 2 --segment-size 1K
           for n in $(seq 0 100 1100); do seq $n $((n + 99)) | kq-produce t; done")
        .ok();
    assert!(files(&kq, "log").len() >= 4);
    kq
}

/// The files of partition 0 that have this extension, oldest first.
fn files(kq: &Kq, extension: &str) -> Vec<PathBuf> {
    let paths = kq.sh(format!(r#"ls "$KQ_STORE"/topics/t/0/*.{extension}"#)).ok();
    sorted(paths).lines().map(PathBuf::from).collect()
}

/// Checks that a run fails by `part`, having printed only sound records, with no gap.
#[track_caller]
fn stops_short(kq: &Kq, command: &str, part: &str) -> u64 {
    let printed = kq.sh(command).fails(1, part).text();
    let count = printed.lines().count() as u64;
    kq_tests::assert_same(printed, seq(0..count));
    count
}

#[test]
fn reading_crosses_segments_and_can_start_anywhere() {
    let kq = many_segments();
    kq.sh("kq-consume t").prints(seq(0..1200));
    for offset in (0..=600).step_by(50).flat_map(|edge: u64| [edge.saturating_sub(1), edge]) {
        kq.sh(format!("kq-consume t -o {offset}")).prints(seq(2 * offset..1200));
    }
    kq.sh("kq-consume t -o -333").prints(seq(534..1200));
    kq.sh("for run in $(seq 8); do kq-consume t -g g -n 151; done").prints(seq(0..1200));
}

#[test]
fn one_long_input_is_spread_over_segments() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --segment-size 64K; seq 0 299999 | kq-produce t").ok();
    assert!(files(&kq, "log").len() > 1);
    kq.sh("kq-consume t -o 123456").prints(seq(123_456..300_000));
}

#[test]
fn an_index_is_only_a_cache() {
    let kq = Kq::new();
    kq.sh("seq 0 399999 | kq-produce t --partitions 1").ok();
    let index = &files(&kq, "index")[0];
    let sound = fs::read(index).unwrap();
    assert!(!sound.is_empty());
    let seek = || kq.sh("kq-consume t -o 333333 -n 2").prints("333333\n333334\n");
    seek();
    for damaged in [sound.iter().map(|byte| byte ^ 1).collect(), sound[1..].to_vec(), vec![]] {
        fs::write(index, damaged).unwrap();
        seek();
    }
    fs::remove_file(index).unwrap();
    seek();
    kq.sh("kq-produce t -m 400000; kq-consume t -o -2").prints("399999\n400000\n");
}

#[test]
fn a_flipped_bit_is_never_delivered_or_skipped() {
    let (kq, mut random) = (many_segments(), fastrand::Rng::with_seed(1));
    let segments = files(&kq, "log");
    // The last segment may have spare room at its end.
    for segment in &segments[..segments.len() - 1] {
        let sound = fs::read(segment).unwrap();
        for _ in 0..20 {
            let mut damaged = sound.clone();
            damaged[random.usize(..sound.len())] ^= 1 << random.u8(..8);
            fs::write(segment, damaged).unwrap();
            stops_short(&kq, "kq-consume t", segment.to_str().unwrap());
        }
        fs::write(segment, sound).unwrap();
    }
    kq.sh("kq-consume t").prints(seq(0..1200));
}

#[test]
fn a_segment_that_is_cut_short_or_missing_is_damage() {
    let kq = many_segments();
    for segment in files(&kq, "log") {
        let sound = fs::read(&segment).unwrap();
        for length in [0, 10, 100] {
            fs::write(&segment, &sound[..length]).unwrap();
            stops_short(&kq, "kq-consume t", "topics/t/0");
        }
        fs::remove_file(&segment).unwrap();
        stops_short(&kq, "kq-consume t", "topics/t/0");
        fs::write(&segment, sound).unwrap();
    }
}

#[test]
fn a_group_stops_at_damage_and_goes_on_from_there_once_it_is_mended() {
    let kq = many_segments();
    let segment = &files(&kq, "log")[1];
    let sound = fs::read(segment).unwrap();
    fs::write(segment, vec![0; sound.len()]).unwrap();
    let printed = stops_short(&kq, "kq-consume t -g g", "damaged");
    assert!(printed > 0);
    kq.sh("kq-consume t -g g").fails(1, "damaged");
    kq.sh("kq-consume t -p 1").prints(seq((1..1200).step_by(2)));

    fs::write(segment, sound).unwrap();
    kq.sh("kq-consume t -g g").prints(seq(printed..1200));
}

#[test]
fn bytes_past_the_end_of_the_log_never_happened() {
    let kq = Kq::new();
    kq.sh(r#"seq 3 | kq-produce t --partitions 1
             cp "$KQ_STORE"/topics/t/head before
             kq-produce t -m 'its producer died before it saved the head'
             cat before >"$KQ_STORE"/topics/t/head"#)
        .ok();
    kq.sh("kq-consume t").prints(seq(1..=3));
    kq.sh("kq-produce t -m 4; kq-consume t").prints(seq(1..=4));
}

#[test]
fn a_ruined_head_is_never_taken_for_an_empty_topic() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1").ok();
    let head = kq.store().join("topics/t/head");
    let sound = fs::read(&head).unwrap();
    for ruined in [vec![], vec![0; sound.len()]] {
        fs::write(&head, ruined).unwrap();
        for command in ["kq-consume t", "kq-produce t -m x", "kq-admin topic describe t"] {
            kq.sh(command).fails(1, "head is damaged");
        }
    }
    fs::write(&head, sound).unwrap();
    kq.sh("kq-consume t").prints(seq(1..=3));
}

#[test]
fn a_commit_past_the_end_of_a_restored_log_is_an_error() {
    let kq = Kq::new();
    kq.sh(r#"seq 3 | kq-produce t --partitions 1
             cp -R "$KQ_STORE"/topics/t older
             seq 4 6 | kq-produce t
             kq-consume t -g g
             rm -r "$KQ_STORE"/topics/t
             mv older "$KQ_STORE"/topics/t"#)
        .ok();
    kq.sh("kq-consume t -g g").fails(1, "6");
}
