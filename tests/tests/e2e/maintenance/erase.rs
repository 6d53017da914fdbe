//! `kq-admin topic erase`, and each place where a record's bytes can be.

use std::io::Read;

use kq_tests::{Kq, Signal, assert_same, seq, wait_for};

use super::{contents, empty_the_journal, fill, moment, preview, topic};

const ERASE: &str = "kq-admin topic erase t -k alice --execute";
const SECRET: &str = "kq-produce t -k alice -m SECRET";

/// The files under these folders that hold the secret or its key.
fn traces(kq: &Kq, folders: &str) -> String {
    assert!(folders.split(' ').all(|folder| kq.path(folder).is_dir()));
    // A live process may remove a file during the search, which is no error.
    kq.sh(format!("grep -rls -e SECRET -e alice {folders} || true")).ok()
}

#[test]
fn an_offset_takes_one_record_and_groups_pass_the_gap_in_silence() {
    let kq = topic("");
    kq.sh("printf '1\n2\nSECRET\n4\n' >in; kq-produce t --id x in; kq-consume t -g g -n 1").ok();
    let erase = "topic erase t -p 0 --offset 2";
    assert_eq!(
        preview(&kq, erase),
        "would erase 1 record of topic 't' partition 0, at offset 2\n\
         dead letters and --to results are copies: erase them in their own topics\n"
    );
    let erase = format!("kq-admin {erase} --execute");
    kq.sh(&erase).prints("erased 1 record of topic 't' partition 0, at offset 2\n");
    assert!(kq.sh(&erase).ok().starts_with("topic 't' has no such record"));

    // The named input still counts the erased record, so only its new line is stored.
    kq.sh("echo 5 >>in; kq-produce t --id x in; kq-admin verify").run().exits(0);
    assert_eq!(traces(&kq, "store"), "");
    kq.sh(r"kq-consume t -g g -f '%o %s\n'").prints("1 2\n3 4\n4 5\n");
    assert_eq!((kq.column("topic list", "records"), kq.lag("g")), (vec![4], 0));
}

#[test]
fn keys_go_from_every_partition_and_their_neighbours_stay_as_they_were() {
    for compression in ["none", "lz4", "zstd"] {
        let kq = topic(&format!("--compression {compression} --segment-size 2K"));
        let input = |n: usize| format!("{}:{n:050}\n", ["alice", "bob", "carol", "alice2"][n % 4]);
        let input: String = (0..200).map(input).collect();
        kq.sh("kq-produce t -K : -H h=v").stdin(&input).ok();
        kq.sh("kq-admin topic alter t --partitions 3").run().exits(0);
        kq.sh("kq-produce t -K : -p 2; kq-admin backup saved").stdin(&input).ok();
        let others = kq.sh(r#"kq-consume t -J | grep -v -e '"alice"' -e '"carol"'"#).ok();

        let said = kq.sh(format!("{ERASE} -k carol")).ok();
        assert!(said.ends_with("100 records of topic 't' partition 2, from offset 0 to 198\n"));
        kq.sh("kq-admin backup saved; kq-admin verify; kq-admin verify --store saved").prints("");
        for store in ["store", "saved"] {
            kq.sh(format!("kq-consume t -J --store {store}")).prints(&others);
        }
    }
}

#[test]
fn the_preview_says_when_an_older_value_becomes_current() {
    let kq = topic("--partitions 2");
    kq.sh("kq-produce t -p 1 -k a -m 1; printf 'a:2\nb:1\nb:\nb:3\n' | kq-produce t -p 0 -K : -Z")
        .ok();
    let shown = |place| preview(&kq, &format!("topic erase t {place}"));
    assert!(
        shown("-p 0 --offset 0").contains("partition 1 offset 0 would become the key's current")
    );
    // These are an older value, a tombstone that is not the last word, and a value after a tombstone.
    for place in ["-p 1 --offset 0", "-p 0 --offset 2", "-p 0 --offset 3", "-k a"] {
        assert!(!shown(place).contains("current"), "{place}");
    }
    kq.sh("kq-admin topic erase t -p 0 --offset 3 --execute").ok();
    assert!(shown("-p 0 --offset 2").contains("partition 0 offset 1 would become"));
}

#[test]
fn a_group_that_is_stuck_on_the_record_goes_on() {
    let kq = topic("");
    kq.sh("printf '1\nSECRET\n3\n' | kq-produce t").ok();
    let consume = "kq-consume t -g g -- grep -v SECRET";
    kq.sh(consume).run().exits(1);
    kq.sh("kq-admin topic erase t -p 0 --offset 1 --execute").ok();
    kq.sh(format!("{consume}; kq-admin check --max-lag 0")).prints("3\n");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    let kq = topic("");
    kq.sh(SECRET).ok();
    let before = contents(&kq.store());
    let erase = |flags| kq.sh(format!("kq-admin topic erase {flags} --execute"));
    for flags in ["t", "t -p 0", "t --offset 0", "t -k a -p 0", "t -k a -p 0 --offset 0"] {
        erase(flags).run().exits(2);
    }
    erase("t -p 0 --offset 1").fails(1, "has not reached offset 1");
    erase("t -p 1 --offset 0").fails(1, "has only partition 0");
    erase("tt -k a").fails(1, "the nearest is 't'");
    assert!(contents(&kq.store()) == before);
}

#[test]
fn a_trimmed_record_goes_from_its_segment_and_from_the_backups() {
    let kq = topic("");
    kq.sh(format!("{SECRET}; kq-produce t -m old")).ok();
    let cut = moment();
    kq.sh("kq-produce t -m new; kq-admin backup saved").ok();
    kq.sh(format!("kq-admin topic trim t --before {cut} --execute")).ok();
    kq.sh("kq-admin backup saved; mv saved/removed/*-trim saved/removed/mine")
        .warns("kept 2 records");
    kq.sh("touch saved/removed/notes; cp -a saved/removed/mine saved/removed/~draft-1").ok();

    kq.sh(format!("{ERASE}; kq-admin backup saved")).ok();
    assert_eq!(traces(&kq, "store saved"), "");
    kq.sh("kq-consume t --store saved/removed/mine; kq-consume t --store saved")
        .prints("old\nnew\n");

    // A later record of the key is no part of the erasure.
    kq.sh("kq-produce t -k alice -m later; kq-admin backup saved").ok();
    kq.sh("kq-admin topic trim t --before 2100-01-01 --execute; kq-admin backup saved")
        .warns("kept 2");
    kq.sh("kq-consume t --store saved/removed/*-trim").prints("new\nlater\n");
}

#[test]
fn a_topic_that_is_deleted_before_the_next_backup_is_kept_without_the_record() {
    let kq = topic("");
    kq.sh(format!("{SECRET}; kq-produce t -m stays; kq-admin backup saved; {ERASE}")).ok();
    kq.sh("kq-admin topic delete t --execute; kq-admin backup saved").warns("is kept in");
    assert_eq!(traces(&kq, "store saved"), "");
    kq.sh("kq-consume t --store saved/removed/*").prints("stays\n");
}

#[test]
fn a_topic_that_is_deleted_because_its_head_is_damaged_is_kept_without_the_record() {
    for damage in ["echo x >", "rm "] {
        let kq = topic("");
        kq.sh(format!("{SECRET}; kq-admin backup saved; {ERASE}; {damage}store/topics/t/head"))
            .ok();
        kq.sh("kq-admin topic delete t --execute; kq-admin backup saved").warns("is kept in");
        assert_eq!(traces(&kq, "store saved"), "", "{damage}");
    }
}

#[test]
fn a_backup_between_two_tries_at_an_erasure_does_not_count_it_as_done() {
    let kq = topic("");
    // An erasure that is killed after its first write leaves its list, and the record.
    let cut_short =
        format!("cp -a store other; {ERASE} --store other; cp other/*/t/erased store/topics/t");
    kq.sh(format!("{SECRET}; {cut_short}; kq-admin backup saved; {ERASE}")).ok();
    kq.sh("kq-admin topic delete t --execute; kq-admin backup saved").warns("is kept in");
    assert_eq!(traces(&kq, "store saved"), "");
}

#[test]
fn a_restored_topic_may_use_the_offsets_and_keys_that_were_erased_after_its_backup() {
    for removal in ["trim t --before 2100-01-01", "delete t"] {
        let kq = topic("");
        kq.sh(format!("{SECRET}; kq-admin backup saved; seq 2 | kq-produce t; {ERASE}")).ok();
        kq.sh("kq-admin topic erase t -p 0 --offset 2 --execute").ok();
        kq.sh("kq-admin topic delete t --execute; kq-admin backup saved").warns("is kept in");

        kq.sh("mv saved/removed/*/topics/t store/topics; rm -r saved/removed/*").ok();
        kq.sh("kq-produce t -k alice -m one; kq-produce t -m two; kq-admin backup saved").ok();
        kq.sh(format!("kq-admin topic {removal} --execute; kq-admin backup saved")).warns("kept");
        kq.sh("kq-consume t --store saved/removed/*").prints("one\ntwo\n");
    }
}

#[test]
fn a_kept_store_whose_head_was_made_anew_is_erased_from() {
    let kq = topic("");
    kq.sh(format!("{SECRET}; kq-produce t -m stays; kq-admin backup saved")).ok();
    kq.sh("kq-admin topic trim t --before 2100-01-01 --execute; kq-admin backup saved")
        .warns("kept");
    kq.sh("cd saved/removed/*; echo x >topics/t/head; kq-admin repair t --execute --store .").ok();
    kq.sh(format!("{ERASE}; kq-admin backup saved")).ok();
    assert_eq!(traces(&kq, "saved"), "");
    kq.sh("kq-consume t --store saved/removed/*").prints("stays\n");
}

#[test]
fn records_that_were_produced_to_a_kept_store_stay() {
    let kq = topic("");
    kq.sh("kq-produce t -m SECRET; kq-admin backup saved").ok();
    kq.sh("kq-admin topic trim t --before 2100-01-01 --execute; kq-admin backup saved")
        .warns("kept");
    kq.sh("kq-produce t -m mine --store saved/removed/*; kq-produce t -m SECRET").ok();
    kq.sh("for n in 0 1; do kq-admin topic erase t -p 0 --offset $n --execute; done").ok();
    kq.sh("kq-admin backup saved; kq-consume t --store saved/removed/*").prints("mine\n");
}

#[test]
fn damage_must_be_repaired_first_and_its_copies_go_unless_they_are_of_other_records() {
    let kq = topic("--partitions 2");
    kq.sh(format!("{SECRET} -p 0; kq-produce t -p 1 -m other; kq-admin backup saved")).ok();
    empty_the_journal(&kq);
    kq.sh("for f in store/topics/t/*/*.log; do printf '?' | dd of=$f bs=1 seek=64 conv=notrunc status=none; done").ok();
    kq.sh(ERASE).fails(1, "kq-admin repair t");
    kq.sh("kq-admin repair t --execute; kq-admin backup saved")
        .warns("kept 2 records that a repair");

    assert!(preview(&kq, "topic erase t -k alice").contains("/damaged/0-0-"));
    kq.sh(format!("{ERASE}; kq-admin backup saved")).ok();
    assert_eq!(traces(&kq, "store saved"), "");
    kq.sh("grep -q other store/topics/t/damaged/*; kq-consume t --store saved/removed/*")
        .prints("other\n");
}

#[test]
fn a_kept_store_with_damage_is_erased_from_and_one_that_cannot_be_read_is_named() {
    let kq = topic("");
    kq.sh(format!("{SECRET}; kq-admin backup saved")).ok();
    kq.sh("kq-admin topic trim t --before 2100-01-01 --execute; kq-admin backup saved")
        .warns("kept");
    kq.sh("cd saved/removed; mv * a; cp -a a b; echo x >a/topics/t/head; echo x >>$(ls b/topics/t/0/*.log)").ok();
    kq.sh(format!("{ERASE}; kq-admin backup saved"))
        .fails(1, "cannot erase records from the store");
    kq.sh("rm -r saved/removed/a").ok();
    assert_eq!(traces(&kq, "saved"), "");
    kq.sh("kq-admin backup saved; kq-admin verify --store saved").prints("");
}

#[test]
fn a_damaged_list_of_erasures_is_reported() {
    let kq = topic("");
    kq.sh(format!("{ERASE}; echo x >>store/topics/t/erased")).ok();
    for command in ["kq-admin verify", "kq-admin backup saved", ERASE] {
        kq.sh(command).fails(1, "erased is damaged; remove it");
    }
}

#[test]
fn stopped_producers_keep_no_copy_in_the_mailbox_and_store_their_records_once() {
    let kq = topic("");
    let served = kq.stopped_waiter("SECRET");
    kq.sh("kq-produce t -m holder").ok();
    let waiting = kq.stopped_waiter("waiting");
    kq.sh("kq-admin topic erase t -p 0 --offset 1 --execute").ok();
    assert_eq!(traces(&kq, "store"), "");
    served.resume().wait().prints("0\t1\n");
    waiting.resume().wait().prints("0\t2\n");
    kq.sh("kq-consume t").prints("holder\nwaiting\n");
}

#[test]
fn a_consumer_that_has_the_segment_open_goes_on_in_the_new_one() {
    let kq = topic("");
    let line = |n| format!("{n:01000}\n");
    let (before, after): (String, String) = ((0..12_000).map(line).collect(), line(12_000));
    kq.sh("kq-produce t").stdin(format!("{before}SECRET\n{after}")).ok();
    let (consumer, mut output) = kq.exec("kq-consume t").spawn_piped();
    let mut read = vec![0];
    output.read_exact(&mut read).unwrap();
    kq.sh("kq-admin topic erase t -p 0 --offset 12000 --execute").ok();
    output.read_to_end(&mut read).unwrap();
    consumer.wait().ok();
    assert_same(read, before + &after);
}

#[test]
fn under_load_nothing_is_left_and_every_group_goes_on_where_it_was() {
    let kq = topic("--partitions 3 --segment-size 4K");
    fill(&kq, 0, 1);
    kq.sh("kq-consume t -g slow -n 10").prints(seq(0..10));
    let follower = kq.spawn("kq-consume t -g live -F");
    let producer = kq.spawn("kq-produce t --id load");
    let upkeep = kq.spawn(
        "sh -ec 'until test -e stop; do kq-admin prune; kq-admin backup saved; kq-admin repair t --execute; done'",
    );
    for round in 1..=8 {
        producer.send(seq(round * 100..round * 100 + 50));
        kq.sh(format!("{SECRET} -p {}", round % 3)).ok();
        let erase = kq.spawn(ERASE);
        producer.send(seq(round * 100 + 50..round * 100 + 100));
        assert!(erase.wait().ok().starts_with("erased 1 record"));
        assert_eq!(traces(&kq, "store"), "");
    }
    kq.write("stop", "");
    upkeep.wait().ok();
    producer.wait().ok();

    wait_for(kq.ends("t"), || kq.column("lag live", "committed"));
    assert_same(follower.stop(Signal::TERM).ok().replace("SECRET\n", ""), seq(0..900));
    kq.sh("kq-admin backup saved; kq-admin verify; kq-admin verify --store saved").prints("");
    assert_eq!(traces(&kq, "store saved"), "");
    for store in ["store", "saved"] {
        kq.sh(format!("kq-consume t -g slow --store {store}")).prints(seq(10..900));
    }
}
