//! `kq-admin backup` of a quiet store: what it copies, keeps and refuses.

use std::fs;
use std::os::unix::fs::MetadataExt;

use kq_tests::{Kq, seq};

use super::{contents, fill, moment, segments, topic};

/// Backs up into `copy`, and checks that this is sound and shows what the store does.
#[track_caller]
fn backs_up(kq: &Kq) {
    kq.sh("kq-admin backup copy; kq-admin verify --store copy").prints("");
    let show = "kq-admin topic list --json; kq-admin group list --json; kq-consume t -J";
    kq.sh(show).env("KQ_STORE", "copy").prints(kq.sh(show).ok());
}

#[test]
fn a_backup_is_a_store_with_the_settings_commits_and_named_inputs() {
    let kq = topic("--partitions 3 --retention 7d");
    kq.sh("seq 9 | kq-produce t --id nine; kq-consume t -g g -n 4; kq-admin topic create empty")
        .ok();
    backs_up(&kq);
    kq.sh("kq-admin topic alter t --partitions 4 --compression zstd").warns("keys move");
    kq.sh("kq-admin group reset g --shift-by -1 --execute").ok();
    backs_up(&kq);
    kq.sh("rm -r store; cp -R copy store; seq 10 | kq-produce t --id nine").run().exits(0);
    kq.sh("kq-consume t -g g").prints(seq(2..=10));
}

#[test]
fn run_again_it_copies_only_what_is_new_and_lets_go_of_what_was_trimmed() {
    let kq = topic("--segment-size 2K");
    fill(&kq, 0, 6);
    let cut = moment();
    fill(&kq, 600, 4);
    backs_up(&kq);
    let once = contents(&kq.path("copy"));
    backs_up(&kq);
    assert!(contents(&kq.path("copy")) == once);

    // While they are open, no new file can get their inodes.
    let open = segments(&kq, "copy").into_iter().map(|path| fs::File::open(path).unwrap());
    let open: Vec<_> = open.collect();
    fill(&kq, 1000, 6);
    backs_up(&kq);
    assert!(open.iter().all(|file| file.metadata().unwrap().nlink() == 1));

    kq.sh(format!("kq-admin topic trim t --before {cut} --execute")).ok();
    kq.sh("kq-admin backup copy").warns("that a trim took");
    backs_up(&kq);
    assert_eq!(segments(&kq, "copy").len(), segments(&kq, "store").len());
}

#[test]
fn it_follows_compaction() {
    let kq = topic("--compact");
    for records in ["a:1\nb:1\nc:1", "a:2", "b:", "d:1"] {
        kq.sh("kq-produce t -K : -Z").stdin(records).ok();
        backs_up(&kq);
        kq.sh("kq-admin prune").ok();
        backs_up(&kq);
    }
    assert_eq!(segments(&kq, "copy").len(), 1);
}

#[test]
fn what_the_store_no_longer_has_is_set_aside_and_can_be_put_back() {
    let kq = topic("");
    kq.sh("seq 3 | kq-produce t; kq-consume t -g g; kq-admin backup copy
           kq-admin group delete g --execute; kq-admin topic delete t --execute
           kq-produce t --partitions 1 -m new")
        .ok();
    kq.sh("kq-admin backup copy").warns("copy/removed/");
    backs_up(&kq);
    kq.sh("ls copy/removed/*/groups/*/group.toml").ok();
    kq.sh("cp -R copy/removed/*/topics/t store/topics/old; kq-consume old").prints(seq(1..=3));
}

#[test]
fn it_refuses_a_folder_where_it_would_destroy_something() {
    let kq = topic("");
    kq.sh("seq 3 | kq-produce t; cp -R store older; kq-produce t -m 4; kq-admin backup copy
           cp -R copy used; kq-produce t --store used -m 5
           kq-produce t --store other --partitions 1 -m x
           mkdir papers; echo mine >papers/will; ln -s store link")
        .ok();
    let bytes = || Vec::from_iter(contents(&kq.path("")).into_values().filter(|it| !it.is_empty()));
    let before = bytes();
    for (args, part) in [
        ("store", "within the store"),
        ("link/topics/new/deeper", "within the store"),
        ("papers", "not a kq store"),
        ("other", "is no backup"),
        ("used", "has been written to since"),
        ("copy --store older", "is ahead of the store"),
        ("store --store copy", "is no backup"),
        ("copy --store nowhere", "does not exist"),
    ] {
        kq.sh(format!("kq-admin backup {args}")).fails(1, part);
    }
    assert!(bytes() == before);
}

#[test]
fn damage_is_never_copied_and_leaves_the_last_backup_as_it_was() {
    let kq = topic("");
    kq.sh("seq 3 | kq-produce t; kq-admin backup copy; kq-produce t -m 4; kq-produce t -m 5").ok();
    super::empty_the_journal(&kq);
    let segment = &segments(&kq, "store")[0];
    let sound = kq.read(segment);
    kq.write(segment, [&sound[..sound.len() - 1], b"?"].concat());
    kq.sh("kq-admin backup copy").fails(1, "damaged at offset 4");
    kq.sh("kq-admin verify --store copy; kq-consume t --store copy").prints(seq(1..=3));
    kq.write(segment, sound);
    backs_up(&kq);
}

#[test]
fn a_segment_that_is_missing_from_the_backup_or_cut_short_is_copied_again() {
    let kq = topic("--segment-size 1K");
    fill(&kq, 0, 8);
    backs_up(&kq);
    for segment in segments(&kq, "copy") {
        fs::remove_file(&segment).unwrap();
        backs_up(&kq);
        let sound = kq.read(&segment);
        kq.write(&segment, &sound[..sound.len() - 1]);
        backs_up(&kq);
    }
}

#[test]
fn it_follows_a_compaction_that_leaves_every_batch_its_size() {
    let kq = topic("--compact");
    // The first batch loses a record of six bytes, and gains two columns of three.
    kq.sh("printf 'a:11\nb:1\nc:1\nd:1' | kq-produce t -K :; kq-produce t -k a -m 2").ok();
    backs_up(&kq);
    let size = kq.column("topic list", "bytes");
    kq.sh("kq-admin prune").ok();
    assert_eq!(kq.column("topic list", "bytes"), size);
    backs_up(&kq);
}

#[test]
fn a_group_that_was_renamed_by_hand_is_an_error_and_not_an_endless_wait() {
    let kq = topic("");
    kq.sh(r#"kq-consume t -g g; cd store/groups/*; echo 'name = "h"' >group.toml"#).ok();
    kq.sh("kq-admin backup copy").fails(1, "it names another group than its folder");
}

#[test]
fn a_topic_that_is_copied_in_beside_its_original_is_backed_up_as_another() {
    let kq = topic("");
    kq.sh("kq-produce t -m 1; kq-admin backup saved; cp -a saved/topics/t old").ok();
    kq.sh("kq-produce t -m 2; kq-consume t -g g; kq-admin backup saved").ok();
    kq.sh("cp -a old store/topics/a; cp -a old store/topics/z").ok();
    kq.sh("for n in 3 4; do kq-produce t -m $n; kq-admin backup saved; done").prints("");
    kq.sh("for name in a z; do kq-consume $name --store saved; done").prints("1\n1\n");

    kq.sh("kq-admin topic delete a --execute; kq-admin backup saved").warns("/topics/a until");
    kq.sh("kq-admin verify --store saved/removed/*; kq-admin verify --store saved").prints("");
    kq.sh("kq-consume t -g g --store saved").prints("3\n4\n");
}
