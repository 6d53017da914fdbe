//! What a backup keeps in `removed/` after a trim or a repair, and for how long.

use std::fs;
use std::os::unix::fs::MetadataExt;

use kq_core::{Offset, PartitionId, Store};
use kq_tests::{Kq, seq};

use super::{fill, moment, segments, topic};

const TRIM_ALL: &str = "kq-admin topic trim t --before 2100-01-01 --execute";
const DAY: u64 = 86_400;
/// A batch of 100 numbers of four digits: its header, and a length, digits and newline for each.
const BATCH: usize = 64 + 100 * 6;

/// Three segments of four batches, backed up into `copy`. The number at offset N is 1000 + N.
fn backed_up(flags: &str) -> Kq {
    let kq = topic(&format!("--segment-size {} {flags}", 4 * BATCH));
    fill(&kq, 1000, 12);
    super::empty_the_journal(&kq);
    kq.sh("kq-admin backup copy").prints("");
    kq
}

/// Flips a bit in the body of the batch that starts at offset `100 * batch`.
fn damage(kq: &Kq, store: &str, batch: usize) {
    let segment = &segments(kq, store)[batch / 4];
    let mut bytes = kq.read(segment);
    bytes[batch % 4 * BATCH + 200] ^= 1;
    kq.write(segment, bytes);
}

/// The stores in `copy/removed` whose names end so, oldest first.
fn removed(kq: &Kq, ending: &str) -> Vec<String> {
    let entries = fs::read_dir(kq.path("copy/removed")).into_iter().flatten();
    let names =
        entries.map(|entry| format!("copy/removed/{}", entry.unwrap().file_name().display()));
    let mut names: Vec<_> = names.filter(|name| name.ends_with(ending)).collect();
    names.sort();
    names
}

/// Checks that a store is sound, and has the numbers of just these offsets, each at its own.
#[track_caller]
fn holds(kq: &Kq, store: &str, offsets: impl IntoIterator<Item = u64>) {
    let lines: Vec<_> = offsets.into_iter().map(|n| format!("{n} {}\n", 1000 + n)).collect();
    kq.sh(r"kq-admin verify; kq-consume t -f '%o %s\n'")
        .env("KQ_STORE", store)
        .prints(lines.concat());
    assert_eq!(kq.column(format!("topic list --store {store}"), "records"), [lines.len() as u64]);
}

fn trim(kq: &Kq, before: u64) {
    let before = [(PartitionId::new(0).unwrap(), Offset::new(before))].into();
    Store::open(kq.store()).unwrap().trim(&"t".parse().unwrap(), &before).unwrap();
}

#[test]
fn what_a_trim_took_can_be_brought_back_as_it_was() {
    let kq = topic("--partitions 3");
    kq.sh("seq 20 | sed 's/.*/k&:&/' | kq-produce t -K : -H a=1 --id load").ok();
    let (all, cut) = (kq.sh("kq-consume t -J").ok(), moment());
    kq.sh(format!(
        "kq-produce t -m new; kq-admin backup copy
                   kq-admin topic trim t --before {cut} --execute"
    ))
    .ok();
    kq.sh("kq-admin backup copy")
        .warns("kept 20 records that a trim took from topic 't' in the store ")
        .says("-trim, for 30 days");
    kq.sh("kq-admin backup copy; kq-consume t --store copy").prints("new\n");
    kq.sh("kq-admin verify --store copy/removed/*; kq-consume t -J --store copy/removed/*")
        .prints(all);
    kq.sh("kq-produce t -i envelope --keep-partition -- kq-consume t -J --store copy/removed/*
           kq-consume t")
        .prints(format!("new\n{}", seq(1..=20)));
    // The kept store knows no names, so this load is not taken for a repeat.
    kq.sh("seq 2 | kq-produce t --id load --store copy/removed/*").prints("");
}

#[test]
fn whole_segments_are_kept_without_a_second_copy_and_a_batch_is_cut_exactly() {
    let kq = backed_up("");
    let first = fs::File::open(&segments(&kq, "copy")[0]).unwrap();
    for before in [450, 460] {
        trim(&kq, before);
        kq.sh("kq-admin backup copy").warns("that a trim took");
    }
    let [one, two] = removed(&kq, "").try_into().unwrap();
    holds(&kq, &one, 0..450);
    holds(&kq, &two, 450..460);
    holds(&kq, "copy", 460..1200);
    assert_eq!(
        fs::metadata(&segments(&kq, &one)[0]).unwrap().ino(),
        first.metadata().unwrap().ino()
    );
}

#[test]
fn what_retention_and_consumption_took_is_not_kept() {
    let kq = backed_up("");
    kq.sh("kq-consume t -g g -n 150 >read; kq-admin topic trim t --consumed --execute
           kq-admin topic trim t --before 2000-01-01 --execute; kq-admin backup copy
           kq-admin topic alter t --retention-size 3K; kq-admin prune; kq-admin backup copy")
        .ok();
    holds(&kq, "copy", 800..1200);
    assert_eq!(removed(&kq, ""), [""; 0]);
}

#[test]
fn what_a_trim_by_named_groups_took_is_kept() {
    let kq = backed_up("");
    kq.sh("kq-consume t -g g >read; kq-admin topic trim t --consumed -g g --execute").ok();
    kq.sh("kq-admin backup copy").warns("kept 1200 records");
    holds(&kq, &removed(&kq, "-trim")[0], 0..1200);
}

#[test]
fn what_repairs_took_is_kept_once_with_holes_between() {
    let kq = backed_up("");
    [1, 10].into_iter().for_each(|batch| damage(&kq, "store", batch));
    kq.sh("kq-admin repair t --execute").ok();
    kq.sh("kq-admin backup copy")
        .warns("kept 200 records that a repair took from topic 't'")
        .says("-repair, until you delete it");
    kq.sh("kq-admin topic alter t --retention-size 1K; kq-admin prune; kq-admin backup copy").ok();
    let [kept] = removed(&kq, "").try_into().unwrap();
    holds(&kq, &kept, (100..200).chain(1000..1100));
}

#[test]
fn what_a_repair_took_is_kept_whatever_came_before_the_next_backup() {
    for (flags, then) in [
        ("--compact", "kq-admin prune"),
        ("", "kq-admin topic alter t --retention-size 1K; kq-admin prune"),
        ("--delete-consumed", "kq-consume t -g g 2>missed; kq-admin prune"),
        ("", "kq-consume t -g g 2>missed; kq-admin topic trim t --consumed --execute"),
    ] {
        let kq = backed_up(flags);
        damage(&kq, "store", 5);
        kq.sh(format!("kq-admin repair t --execute; {then}")).ok();
        kq.sh("kq-admin backup copy").warns("kept 100 records that a repair took");
        holds(&kq, &removed(&kq, "-repair")[0], 500..600);
    }
}

#[test]
fn only_what_a_trim_took_is_deleted_after_30_days() {
    let kq = backed_up("");
    damage(&kq, "store", 0);
    kq.sh(format!("kq-admin repair t --execute; kq-admin topic create u; {TRIM_ALL}")).ok();
    kq.sh("kq-admin backup copy; kq-admin topic delete u --execute; kq-admin backup copy")
        .run()
        .exits(0);
    let backup_after =
        |days| kq.sh(format!("shift-clock {} kq-admin backup copy", days * DAY)).ok();
    backup_after(29);
    holds(&kq, &removed(&kq, "-trim")[0], 100..1200);
    backup_after(30);
    assert_eq!(removed(&kq, "-trim"), [""; 0]);
    backup_after(4000);
    holds(&kq, &removed(&kq, "-repair")[0], 0..100);
    kq.sh("ls copy/removed/*/topics/u/head").ok();
}

#[test]
fn a_kept_store_that_was_renamed_or_produced_to_is_never_deleted() {
    let kq = backed_up("");
    for before in [100, 200] {
        trim(&kq, before);
        kq.sh("kq-admin backup copy").warns("kept 100 records");
    }
    let [one, two] = removed(&kq, "").try_into().unwrap();
    kq.sh(format!(
        "mv {one} {one}-mine; kq-produce t -m 1200 --store {two}
                   shift-clock {} kq-admin backup copy",
        99 * DAY
    ))
    .ok();
    holds(&kq, &format!("{one}-mine"), 0..100);
    holds(&kq, &two, 100..=200);
}

#[test]
fn a_topic_that_is_trimmed_and_then_deleted_is_kept_whole() {
    let kq = backed_up("");
    kq.sh(format!("{TRIM_ALL}; kq-admin topic delete t --execute; kq-admin topic create t")).ok();
    kq.sh("kq-admin backup copy").warns("until you delete it");
    kq.sh(format!("shift-clock {} kq-admin backup copy", 99 * DAY)).ok();
    let [kept] = removed(&kq, "").try_into().unwrap();
    holds(&kq, &kept, 0..1200);
}

#[test]
fn damage_in_the_backup_costs_only_its_own_batch() {
    let kq = backed_up("");
    damage(&kq, "copy", 1);
    kq.sh(TRIM_ALL).ok();
    kq.sh("kq-admin backup copy").warns("kept 1100 records");
    let read = kq.sh("kq-admin verify; kq-consume t").env("KQ_STORE", &removed(&kq, "-trim")[0]);
    assert_eq!(read.warns("missed 100 records").text(), seq((1000..1100).chain(1200..2200)));
}

#[test]
fn the_run_that_completes_a_failed_one_reports_what_that_kept_and_keeps_nothing_twice() {
    let kq = backed_up("");
    trim(&kq, 450);
    // A folder in the place of a segment's index fails the run, once it has kept the records.
    kq.sh("kq-produce t -m 2200; mkdir copy/topics/t/0/00000000000000001200.index").ok();
    kq.sh("kq-admin backup copy").fails(1, "was not brought up to date");
    kq.sh("rmdir copy/topics/t/0/00000000000000001200.index").ok();
    trim(&kq, 470);
    let late = kq.sh(format!("shift-clock {} kq-admin backup copy", 40 * DAY));
    late.run().exits(0).says("kept 450 records").says("kept 20 records");
    kq.sh(format!("shift-clock {} kq-admin backup copy", 69 * DAY)).ok();
    let [one, two] = removed(&kq, "").try_into().unwrap();
    holds(&kq, &one, 0..450);
    holds(&kq, &two, 450..470);
}
