//! `kq-admin verify` and `repair`, for each kind of damage.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use kq_tests::{Kq, Signal, assert_same, seq, wait_for};

use super::{base, contents, empty_the_journal, fill, missed, preview, segments, topic};

/// A batch of 100 numbers of four digits: its header, and a length, digits and newline for each.
const BATCH: usize = 64 + 100 * 6;

/// Three segments of four batches, the last of them active. The number at offset N is 1000 + N.
fn store() -> (Kq, Vec<PathBuf>) {
    let kq = topic(&format!("--segment-size {}", 4 * BATCH));
    fill(&kq, 1000, 12);
    empty_the_journal(&kq);
    let segments = segments(&kq, "store");
    assert_eq!(Vec::from_iter(segments.iter().map(|path| base(path))), [0, 400, 800]);
    (kq, segments)
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Checks that the damage is named, that repair costs these offsets alone, and that it keeps `cut`.
#[track_caller]
fn repairs(kq: &Kq, named: &str, lost: Range<u64>, cut: &[u8]) {
    kq.sh("kq-admin verify").run().exits(1).says(named).says("kq-admin repair t");
    assert!(preview(kq, "repair t").contains(named));
    assert!(kq.sh("kq-admin repair t --execute").ok().contains(named));
    kq.sh("kq-admin verify t; kq-produce t -m 2200").prints("");

    let kept: Vec<_> = (0..=1200).filter(|offset| !lost.contains(offset)).collect();
    assert_eq!(kq.column("topic list", "records"), [kept.len() as u64]);
    let read = kq.sh(r"kq-consume t -g g -f '%o %s\n'").run().exits(0);
    assert_same(read.text(), String::from_iter(kept.iter().map(|n| format!("{n} {}\n", 1000 + n))));
    assert_eq!((missed(&read.stderr), kq.lag("g")), (lost.end - lost.start, 0));
    let copies = contents(&kq.path("store/topics/t/damaged"));
    assert_same(copies.into_values().flatten().collect::<Vec<_>>(), cut);
}

#[test]
fn a_sound_store_verifies_in_silence_and_needs_no_repair() {
    let (kq, _) = store();
    let before = contents(&kq.store());
    kq.sh("kq-admin verify; kq-admin repair t --execute").prints("topic 't' has no damage\n");
    kq.sh("kq-admin repair t").prints("topic 't' has no damage\n");
    assert!(contents(&kq.store()) == before);
    kq.sh("chmod -R a-w store").ok();
    kq.sh("kq-admin verify; chmod -R u+w store").unprivileged().prints("");
    for command in ["verify tt", "repair tt --execute", "prune tt"] {
        kq.sh(format!("kq-admin {command}")).fails(1, "the nearest is 't'");
    }
}

#[test]
fn the_records_that_the_journal_has_are_not_counted_among_a_missing_segments() {
    let kq = topic("");
    fill(&kq, 0, 2);
    fs::remove_file(&segments(&kq, "store")[0]).unwrap();
    assert!(preview(&kq, "repair t").contains("offsets 0 to 99: the file is missing"));
    assert!(kq.sh("kq-admin repair t --execute").ok().contains("offsets 0 to 99: "));
    kq.sh("kq-consume t -o 100").prints(seq(100..200));
}

/// The command with which a failure of `command` ends.
#[track_caller]
fn offered(kq: &Kq, command: &str) -> String {
    let run = kq.sh(command).run().exits(1);
    run.stderr.rsplit_once("see: ").unwrap().1.trim_end().into()
}

#[test]
fn the_repair_that_verify_offers_is_of_the_store_that_it_read() {
    let (kq, segments) = store();
    edit(&segments[0], |all| all[100] ^= 1);
    kq.sh("cp -a store 'my copy'").ok();
    kq.sh(offered(&kq, "kq-admin verify --store 'my copy'") + " --execute").ok();
    kq.sh("kq-admin verify --store 'my copy'").prints("");
    kq.sh("kq-admin verify").run().exits(1).says("offsets 0 to 99");
}

#[test]
fn a_damaged_group_is_pointed_to_group_delete() {
    let (kq, _) = store();
    kq.sh("kq-consume t -g 'my g' -n 0; echo x >$(ls store/groups/*/*/offsets)").ok();
    kq.sh("kq-admin repair t --execute").warns("kq-admin group delete 'my g' --store ");
    kq.sh(offered(&kq, "kq-admin verify") + " --execute").ok();
    kq.sh("kq-admin verify").prints("");
}

#[test]
fn a_group_is_not_blamed_for_damage_to_its_output() {
    let (kq, _) = store();
    kq.sh("kq-consume t -g g -n 1 --to out -- cat; echo x >store/topics/out/head").ok();
    let run = kq.sh("kq-admin verify").run().exits(1).says("group 'g': ").says("head is damaged");
    assert!(!run.stderr.contains("group delete"), "{}", run.stderr);
}

#[test]
fn a_missing_topic_file_is_cured_by_an_old_copy_of_it() {
    let (kq, _) = store();
    kq.sh("kq-admin backup saved; kq-produce t -m 2200; rm store/topics/t/topic.toml").ok();
    for command in ["verify", "verify t", "repair t --execute"] {
        kq.sh(format!("kq-admin {command}")).fails(1, "copy that one file back from a backup");
    }
    kq.sh("cp saved/topics/t/topic.toml store/topics/t; kq-admin verify; kq-consume t")
        .prints(seq(1000..=2200));
}

#[test]
fn overwritten_bytes_cost_the_batches_that_they_touch() {
    for (segment, bytes, named, batches) in [
        (1, BATCH + 200..BATCH + 210, "offsets 500 to 599: a batch fails its checksum", 1..2),
        (0, 8..12, "offsets 0 to 99: a batch's header fails", 0..1),
        (1, BATCH - 9..BATCH + 9, "offsets 400 to 599", 0..2),
        (2, 3 * BATCH + 30..3 * BATCH + 31, "offsets 1100 to 1199", 3..4),
    ] {
        let (kq, segments) = store();
        edit(&segments[segment], |all| all[bytes].fill(0xff));
        let cut = &kq.read(&segments[segment])[batches.start * BATCH..batches.end * BATCH];
        let offset = |batch: usize| (400 * segment + 100 * batch) as u64;
        repairs(&kq, named, offset(batches.start)..offset(batches.end), cut);
    }
}

#[test]
fn a_file_that_is_cut_short_costs_what_it_lacks() {
    for (segment, extra, named, lost) in [
        (1, 0, "offsets 500 to 799: the records from here on are missing", 500..800),
        (1, 10, "offsets 500 to 799: the file is cut short", 500..800),
        (2, 100, "offsets 900 to 1199: the file is cut short", 900..1200),
    ] {
        let (kq, segments) = store();
        edit(&segments[segment], |all| all.truncate(BATCH + extra));
        repairs(&kq, named, lost, &kq.read(&segments[segment])[BATCH..]);
    }
}

#[test]
fn a_missing_file_costs_its_own_records_wherever_it_was() {
    for (segment, lost) in [(0, 0..400), (1, 400..800), (2, 800..1200)] {
        let (kq, segments) = store();
        fs::remove_file(&segments[segment]).unwrap();
        repairs(&kq, &format!("offsets {} to {}", lost.start, lost.end - 1), lost, b"");
    }
}

#[test]
fn a_missing_partition_folder_is_made_anew() {
    let (kq, _) = store();
    kq.sh("rm -r store/topics/t/0").ok();
    repairs(&kq, "the file is missing", 0..1200, b"");
}

#[test]
fn bytes_after_a_sealed_segments_end_cost_nothing_and_after_the_active_ones_are_no_damage() {
    let (kq, segments) = store();
    for segment in [1, 2] {
        edit(&segments[segment], |all| all.extend([7; 100]));
    }
    repairs(&kq, "before offset 800", 0..0, &[7; 100]);
}

#[test]
fn repair_keeps_the_written_order_and_runs_beside_a_producer_and_a_consumer() {
    let kq = topic("--partitions 2");
    fill(&kq, 1000, 3);
    empty_the_journal(&kq);
    let (producer, follower) = (kq.spawn("kq-produce t"), kq.spawn("kq-consume t -F"));
    producer.send(seq(1300..1400));
    follower.wait_for_lines(400);
    let segment = fs::File::options().write(true).open(&segments(&kq, "store")[0]).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&segment, b"rot", 600).unwrap();
    assert!(kq.sh("kq-admin repair t --execute").ok().contains("partition 0 offsets 50 to 99"));

    producer.send(seq(1400..1500));
    producer.wait().ok();
    wait_for(seq(1000..1500), || follower.stdout());
    follower.stop(Signal::TERM).ok();
    let kept = (1000..1500).filter(|n| n % 2 == 1 || !(1100..1200).contains(n));
    assert_same(kq.sh("kq-consume t").warns("missed 50 records").text(), seq(kept));
}
