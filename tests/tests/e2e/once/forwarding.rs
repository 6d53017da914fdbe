//! `--to-store` into a folder. On Kafka, the topic that is read lies in the cluster.

use kq_tests::{Kq, Signal, assert_same, seq, sorted, wait_for};

use super::topic_with;

const FORWARD: &str = "kq-consume t -g g --to t --to-store far";

fn arrived(kq: &Kq) -> String {
    sorted(kq.sh("kq-consume t --store far 2>/dev/null || true").ok())
}

fn admin(kq: &Kq, command: &str) {
    kq.sh(format!("kq-admin {command} --execute")).run().exits(0);
}

#[test]
fn copies_and_the_results_of_commands_and_workers_arrive_once() {
    let kq = topic_with(5);
    let worker = r#"--worker -- sh -c 'while read -r value; do echo "0 $value"; done'"#;
    for (round, how) in (1..).zip(["", "-j 3 -- cat", "--batch 2 -- cat", worker, "--threads 2"]) {
        kq.sh(format!("{FORWARD} {how} && {FORWARD} {how}")).ok();
        assert_same(arrived(&kq), seq(1..=round * 5));
        assert_eq!(kq.lag("g"), 0);
        kq.sh("kq-produce t").stdin(seq(round * 5 + 1..=round * 5 + 5)).ok();
    }
}

#[test]
fn a_reset_sends_records_again_and_a_skip_leaves_one_out() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1").stdin(seq(0..3)).ok();
    kq.sh(FORWARD).ok();
    admin(&kq, "group reset g --to-offset 0");
    admin(&kq, "group skip g -t t -p 0 --offset 1");
    kq.sh(format!("{FORWARD} && kq-consume t --store far")).prints("0\n1\n2\n0\n2\n");
}

#[test]
fn a_topic_that_is_made_anew_is_forwarded_from_its_start() {
    let kq = topic_with(2);
    kq.sh(FORWARD).ok();
    admin(&kq, "topic delete t");
    kq.sh("kq-produce t --partitions 3").stdin(seq(3..=20)).ok();
    kq.sh(FORWARD).ok();
    assert_same(arrived(&kq), seq(1..=20));
}

#[test]
fn a_parked_key_arrives_later_and_once() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -K =").stdin("a=1\nb=2\na=3\nb=4\n").ok();
    let picky = r#"--keep-going -- sh -c 'test $KQ_KEY = b -o -e mended && cat'"#;
    kq.sh(format!("{FORWARD} {picky}")).run().exits(1);
    kq.sh("kq-consume t --store far").prints("2\n4\n");
    kq.sh(format!("touch mended && {FORWARD} {picky}")).run().exits(0);
    kq.sh("kq-consume t --store far").prints("2\n4\n1\n3\n");
}

#[test]
fn followers_share_the_partitions_and_hand_them_over() {
    let kq = topic_with(100);
    let mut members = Vec::new();
    for round in 1..=3 {
        members.push(kq.spawn(format!("{FORWARD} -F")));
        wait_for(round as usize, || kq.members("g").len());
        kq.sh("kq-produce t").stdin(seq(round * 100 + 1..=round * 100 + 100)).ok();
    }
    wait_for(seq(1..=400), || arrived(&kq));
    for member in members {
        member.stop(Signal::TERM).ok();
    }
    kq.sh(FORWARD).ok();
    assert_same(arrived(&kq), seq(1..=400));
}

#[cfg(not(feature = "kafka"))]
mod from_a_folder {
    use super::*;

    #[test]
    fn a_paused_follower_obeys_a_reset_and_a_new_group_starts_again() {
        let kq = topic_with(1);
        let follower = kq.spawn(format!("{FORWARD} -F"));
        wait_for("1\n", || arrived(&kq));
        kq.sh("kq-admin group pause g").run().exits(0);
        admin(&kq, "group reset g --to-offset 0");
        kq.sh("kq-admin group resume g").run().exits(0);
        wait_for("1\n1\n", || arrived(&kq));
        follower.stop(Signal::TERM).ok();
        admin(&kq, "group delete g");
        kq.sh(FORWARD).ok();
        assert_eq!(arrived(&kq), "1\n1\n1\n");
    }

    #[test]
    fn a_transaction_into_a_deleted_topic_holds_the_group_until_a_reset_decides() {
        let kq = Kq::new();
        kq.sh("kq-produce t --partitions 1").stdin(seq(0..4)).ok();
        let vandal = "mkdir first || kq-admin topic delete t --store far --execute; cat";
        kq.sh(format!("{FORWARD} --batch 2 -- sh -c '{vandal}'")).run().exits(1);

        let range = "topic 't' partition 0 offsets 2 to 3";
        kq.sh("kq-consume t -g g").fails(1, range);
        kq.sh("kq-admin group reset g --to-offset 2 --execute").run().exits(1).says(range);
        kq.sh(FORWARD).fails(1, "lacks results that group 'g' has stored there");
        assert_eq!((arrived(&kq), kq.lag("g")), (String::new(), 2));
        admin(&kq, "group reset g --to-offset 2");
        kq.sh(FORWARD).ok();
        assert_eq!(arrived(&kq), "2\n3\n");
    }

    #[test]
    fn an_append_whose_checkpoint_has_moved_is_refused() {
        let kq = topic_with(1);
        let follower = kq.spawn(format!("{FORWARD} -F"));
        wait_for("1\n", || arrived(&kq));
        wait_for(0, || kq.lag("g"));
        kq.sh("kq-admin backup twin").run().exits(0);
        kq.sh(format!("export KQ_STORE=twin; kq-produce t -m 2 && {FORWARD}")).ok();

        kq.sh("kq-produce t -m 2").ok();
        follower.wait().fails(1, "has moved");
        assert_eq!(arrived(&kq), "1\n2\n");
    }

    #[test]
    fn a_target_that_is_restored_to_before_the_first_forward_stops_the_forwarder() {
        let kq = topic_with(1);
        kq.sh(format!("kq-admin topic create t --store far; cp -a far empty; {FORWARD}")).ok();
        kq.sh(format!("rm -r far; mv empty far; kq-produce t -m 2; {FORWARD}"))
            .fails(1, "lacks results");
    }

    #[test]
    fn a_restore_of_either_store_stops_the_forwarder() {
        let kq = topic_with(1);
        kq.sh(format!("{FORWARD}; cp -a far old-far; cp -a $KQ_STORE old")).ok();
        kq.sh(format!("kq-produce t -m 2; {FORWARD}; kq-produce t -m 3")).ok();
        kq.sh(format!("export KQ_STORE=old; kq-produce t -m 2; {FORWARD}"))
            .fails(1, "has later results than group 'g' knows of");
        kq.sh(format!("rm -r far; mv old-far far; {FORWARD}")).fails(1, "lacks results");
        admin(&kq, "group reset g --to-offset 0");
        kq.sh(FORWARD).ok();
        assert_eq!(arrived(&kq), "1\n1\n2\n3\n");
    }
}
