//! One store, shared by Unix users whose umask is 077.

use kq_tests::{Cmd, Kq, Signal, bin_dir, seq, sorted, wait_for};

/// A user's number, which is that of their own group too, and their other group. None has to exist.
type User = (u32, u32);

const SHARED: u32 = 61_000;
const ALICE: User = (61_001, SHARED);
const BOB: User = (61_002, SHARED);
const STRANGER: User = (61_003, 61_003);

/// An empty store of the shared group, and the tools where every user can run them.
fn store(mode: &str) -> Kq {
    let kq = super::scratch();
    kq.sh(format!(
        r#"mkdir bin; for tool in produce consume admin; do cp "$BUILT/kq-$tool" bin; done
           chmod -R 755 .; mkdir -m 777 out; mkdir store; chgrp {SHARED} store; chmod {mode} store"#
    ))
    .env("BUILT", bin_dir())
    .ok();
    kq
}

fn by((id, group): User, kq: &Kq, script: &str) -> Cmd {
    let ids = [format!("--reuid={id}"), format!("--regid={id}"), format!("--groups={group}")];
    let script = format!("umask 077; PATH=$PWD/bin:/usr/bin:/bin; {script}");
    kq.cmd(["setpriv", &ids[0], &ids[1], &ids[2], "sh", "-ec", &script])
}

#[test]
fn two_users_produce_to_one_topic_and_share_a_group() {
    for mode in ["770", "2770", "1777"] {
        let kq = store(mode);
        by(ALICE, &kq, "seq 4 | kq-produce t --partitions 2").ok();
        by(BOB, &kq, "seq 5 8 | kq-produce t --id more; kq-consume t -g g -n 3").prints(seq(1..=3));
        by(ALICE, &kq, "kq-consume t -g g -- cat").prints(seq(4..=8));

        let [first, second] = [ALICE, BOB].map(|user| by(user, &kq, "exec kq-consume t -g g -F"));
        let (first, second) = (first.spawn(), second.spawn());
        wait_for(["t:0", "t:1"], || kq.members("g"));
        first.stop(Signal::KILL);
        by(ALICE, &kq, "seq 9 10 | kq-produce t --atomic").ok();
        second.wait_for_lines(2);
        assert_eq!(sorted(second.stop(Signal::TERM).ok()), seq(9..=10));
    }
}

#[test]
fn each_may_keep_up_what_the_other_has_made() {
    let kq = store("770");
    by(ALICE, &kq, "kq-admin topic create t --retention-size 16K; kq-admin topic create keys").ok();
    for user in [ALICE, BOB, ALICE, BOB] {
        let before = kq.column("topic describe t", "start");
        by(user, &kq, "seq 9000 | kq-produce t; kq-produce keys -k a -m 1 -m 2").ok();
        assert!(kq.column("topic describe t", "start") > before);
        by(user, &kq, "kq-admin topic alter keys --compact; kq-admin prune; kq-consume keys -g g")
            .prints("2\n");
    }
    by(BOB, &kq, "rm store/topics/keys/0/*.log; kq-admin repair keys --execute").ok();
    by(
        ALICE,
        &kq,
        "kq-admin group reset g --to-latest --execute; kq-admin topic trim keys --consumed --execute
         kq-admin verify; kq-admin backup out/copy",
    )
    .ok();
    by(BOB, &kq, "kq-admin group delete g --execute; kq-admin topic delete t --execute").ok();
    kq.sh("ls store/topics store/groups").prints("store/groups:\n\nstore/topics:\nkeys\n");
}

#[test]
fn what_roots_cron_makes_stays_the_owners() {
    let kq = store("700");
    kq.sh(format!("chown {} store", ALICE.0)).ok();
    by(ALICE, &kq, "kq-admin topic create t --compact; kq-produce t -k a -m 1 -m 2").ok();
    kq.sh("umask 077; kq-admin prune; kq-admin topic alter t --retention 1d; kq-consume t -g g")
        .ok();
    by(ALICE, &kq, "kq-produce t -k a -m 3; kq-admin prune; kq-consume t -g g").prints("3\n");
}

#[test]
fn others_get_what_the_folder_gives_them_and_no_more() {
    let kq = store("775");
    by(ALICE, &kq, "kq-produce t --partitions 1 -m 1").ok();
    by(STRANGER, &kq, "kq-admin verify; kq-consume t").prints("1\n");
    for command in ["kq-produce t -m 2", "kq-consume t -g g", "kq-admin topic delete t --execute"] {
        by(STRANGER, &kq, command).fails(1, "Permission denied");
    }
    kq.sh("chmod o= store").ok();
    by(STRANGER, &kq, "kq-consume t").fails(1, "Permission denied");
}

#[test]
fn a_new_backup_is_closed_to_whoever_the_store_is_closed_to() {
    let kq = store("770");
    by(ALICE, &kq, "umask 022; kq-produce t --partitions 1 -m 1; kq-admin backup out/copy").ok();
    let of_alices_group = (STRANGER.0, ALICE.0);
    by(of_alices_group, &kq, "kq-consume t --store out/copy").fails(1, "Permission denied");
    by(BOB, &kq, "kq-consume t --store out/copy").prints("1\n");
}

#[test]
fn an_existing_backup_folder_is_closed_to_its_own_group_or_else_refused() {
    let kq = store("770");
    by(
        ALICE,
        &kq,
        "kq-produce t --partitions 1 -m 1; mkdir -m 770 out/copy; kq-admin backup out/copy",
    )
    .ok();
    let of_alices_group = (STRANGER.0, ALICE.0);
    by(of_alices_group, &kq, "kq-consume t --store out/copy").fails(1, "Permission denied");
    by(ALICE, &kq, "kq-admin backup out").fails(1, "is not a kq store");

    kq.sh("mkdir -m 777 public").ok();
    by(ALICE, &kq, "kq-admin backup public").fails(1, "is more open than the store");
    kq.sh("ls public").prints("");
}

#[test]
fn two_users_go_on_sharing_a_backup_after_the_store_is_closed_to_others() {
    let kq = store("775");
    by(ALICE, &kq, "kq-produce t --partitions 1 -m 1; kq-admin backup out/copy").ok();
    by(BOB, &kq, "kq-produce u --partitions 1 -m 1; kq-admin backup out/copy").ok();
    kq.sh("chmod o= store").ok();
    for user in [ALICE, BOB] {
        by(user, &kq, "kq-admin backup out/copy").ok();
        by(STRANGER, &kq, "kq-consume u --store out/copy").fails(1, "Permission denied");
    }
}

#[test]
fn root_does_not_back_up_a_private_store_into_a_strangers_folder() {
    let kq = store("700");
    kq.sh(format!("kq-produce t --partitions 1 -m 1; install -d -m 700 -o {} theirs", STRANGER.0))
        .ok();
    kq.sh("kq-admin backup theirs").fails(1, "belongs to a user whom the store is closed to");
}

#[test]
fn one_user_stores_what_another_has_left_in_the_mailbox_which_readers_cannot_open() {
    let kq = store("775");
    by(ALICE, &kq, "kq-produce t --partitions 2 -m 1").ok();
    let waiter = |user, value| (by(user, &kq, &format!("exec kq-produce t -m {value}")), value);
    for (first, second, value) in [(ALICE, BOB, "alices"), (BOB, ALICE, "bobs")] {
        let [waiter] = kq.stopped_waiters([waiter(first, value)]);
        by(STRANGER, &kq, "cat store/topics/t/mailbox").fails(1, "Permission denied");
        by(second, &kq, "kq-produce t -m holders").ok();
        assert!(by(STRANGER, &kq, "kq-consume t").ok().ends_with(&format!("holders\n{value}\n")));
        waiter.resume().wait().ok();
    }
    by(STRANGER, &kq, "kq-consume t").prints("1\nholders\nalices\nholders\nbobs\n");
}

/// Linux does not tell one user whether another's file is open for writing.
#[test]
fn another_users_upload_is_stored_once_it_is_still_and_waits_longer_in_the_middle_of_a_line() {
    let kq = store("770");
    let scan = "kq-produce t --partitions 1 --id-per-file --atomic";
    let scan_and_print = format!("{scan} inbox; kq-consume t");
    kq.sh("umask 022; mkdir inbox; echo 1 >inbox/a").ok();
    by(ALICE, &kq, &scan_and_print).prints("1\n");
    let modified = kq.path("inbox/a").metadata().unwrap().modified().unwrap();
    assert!(modified.elapsed().unwrap().as_secs() >= 1);

    kq.sh("umask 022; printf '2\\n3' >inbox/b; : >inbox/empty; touch -d '5 seconds ago' inbox/*")
        .ok();
    by(ALICE, &kq, &scan_and_print).prints("1\n");
    by(ALICE, &kq, &format!("{scan} inbox/b inbox/empty"))
        .run()
        .exits(1)
        .says("inbox/b: it has just changed and may not be complete")
        .says("inbox/empty: it has just changed");

    kq.sh("printf 3 >>inbox/b; touch -d '61 seconds ago' inbox/*").ok();
    by(ALICE, &kq, &scan_and_print).prints("1\n2\n33\n");

    kq.sh("umask 022; echo 4 | bzip2 >inbox/c.bz2; echo 5 | gzip >inbox/d.gz").ok();
    by(ALICE, &kq, &format!("{scan} inbox/*; kq-consume t")).prints("1\n2\n33\n4\n5\n");
}
