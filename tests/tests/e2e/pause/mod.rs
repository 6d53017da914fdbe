//! `kq-admin group pause` and `resume`: the commands, what they allow, and how reports show a pause.

mod members;

use kq_tests::{Child, Kq, Signal, seq, wait_for};

const PAUSE: &str = "kq-admin group pause g";
const RESUME: &str = "kq-admin group resume g";

/// Topic `t` has the records 1 to 3 in one partition, and group `g` has joined it.
fn three_records() -> Kq {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1; kq-consume t -g g -n 0").ok();
    kq
}

/// A follower whose command has begun record 1, and ends once the file `hold` has gone.
fn member_at_work(kq: &Kq) -> Child {
    kq.write("hold", "");
    let work = "echo $0 >>begun; while test -e hold; do sleep 0.01; done; echo $0";
    let member = kq.spawn(format!("kq-consume t -g g -F -- sh -c '{work}' {{}}"));
    wait_for(true, || kq.path("begun").exists());
    member
}

fn wait_until_paused(kq: &Kq) {
    wait_for(true, || kq.admin("group list")[0]["paused_since"].is_string());
}

#[test]
fn a_pause_returns_once_the_work_in_hand_is_committed_and_no_more_begins() {
    let kq = three_records();
    let member = member_at_work(&kq);
    let at_work =
        format!("process {} is at work, and still holds topic 't' partition 0", member.pid());
    kq.sh(format!("{PAUSE} --timeout 10ms"))
        .fails(1, "after 10ms, group 'g' is paused")
        .says(&at_work);
    kq.sh("kq-admin group reset g --to-latest --execute").fails(1, &at_work);

    let pause = kq.spawn(PAUSE);
    pause.wait_until_asleep();
    kq.sh("rm hold").ok();
    pause.wait().prints("");
    assert_eq!((kq.lag("g"), kq.members("g")), (2, vec![String::new()]));
    kq.sh("cat begun").prints("1\n");

    kq.sh(format!("{RESUME}; kq-admin group wait g")).prints("");
    member.stop(Signal::TERM).prints(seq(1..=3));
}

#[test]
fn a_wait_for_the_members_ends_at_a_signal_or_a_resume() {
    let kq = three_records();
    let _member = member_at_work(&kq);
    let pause = kq.spawn(PAUSE);
    wait_until_paused(&kq);
    pause.stop(Signal::TERM).fails(143, "stays paused");

    kq.sh(RESUME).ok();
    let pause = kq.spawn(PAUSE);
    wait_until_paused(&kq);
    kq.sh(RESUME).ok();
    pause.wait().fails(1, "was resumed meanwhile");
}

#[test]
fn every_kind_of_run_from_cron_exits_0_in_silence_and_handles_nothing() {
    let kq = three_records();
    kq.sh(PAUSE).prints("");
    // Later runs would wait for this one if the group were not paused.
    let _piped_follower = kq.spawn("kq-consume t -g g -F -n 9");
    wait_for([""], || kq.members("g"));
    for flags in [
        "",
        "-n 2 --threads 2",
        ">out; cat out",
        "--commit taken",
        "--idle-timeout 1ms",
        "-j 2 -- cat",
        "--batch all --to u -- cat",
    ] {
        kq.sh(format!("kq-consume t -g g {flags}")).prints("");
    }
    assert_eq!(kq.lag("g"), 3);
    kq.sh("kq-consume t -g g").on_terminal().run().exits(0).says("group 'g' is paused");
}

#[test]
fn a_reset_and_a_skip_work_beside_paused_members_and_a_deletion_does_not() {
    let kq = three_records();
    let member = kq.spawn("kq-consume t u -g g -F --threads 2 --commit taken");
    kq.sh("kq-produce u --partitions 2 -m 4").ok();
    member.wait_for_lines(4);
    let reset = "kq-admin group reset g --to-earliest --execute >/dev/null";
    kq.sh(reset).fails(1, "or pause the group: kq-admin group pause g");

    kq.sh(format!("{PAUSE}; {reset}; kq-admin group skip g -t t -p 0 --offset 1 --execute")).ok();
    kq.sh("kq-admin group delete g --execute").fails(1, "2 live members");
    kq.sh("kq-admin group delete g -t u --execute").fails(1, "2 live members in topic 'u'");
    assert_eq!((kq.lag("g"), kq.members("g")), (3, vec![String::new(); 2]));
    kq.sh(format!("{RESUME}; kq-admin group wait g")).ok();
    assert_eq!(kq_tests::sorted(member.stop(Signal::TERM).ok()), "1\n1\n2\n3\n3\n4\n4\n");
}

#[test]
fn both_commands_can_be_repeated_and_neither_makes_a_group() {
    let kq = three_records();
    kq.sh("kq-admin group pause gg").fails(1, "no group 'gg'").says("kq-consume TOPIC -g gg -n 0");
    kq.sh("kq-admin group resume gg").fails(1, "no group 'gg'");
    assert_eq!(kq.admin("group list").len(), 1);

    let file = "store/groups/*/members/paused";
    let first = kq.sh(format!("{RESUME}; {PAUSE}; cat {file}")).ok();
    kq.sh(format!("{PAUSE}; cat {file}")).prints(first);
    // A damaged file still pauses the group, and can still be removed.
    kq.sh(format!("truncate -s 3 {file}; kq-consume t -g g")).prints("");
    wait_until_paused(&kq);
    kq.sh(format!("{RESUME}; {RESUME}; kq-consume t -g g")).prints(seq(1..=3));
}

#[test]
fn reports_say_since_when_and_check_still_fails() {
    let kq = three_records();
    kq.sh(format!("{PAUSE}; echo 2020-01-02T03:04:05.678Z | tee store/groups/*/members/paused"))
        .ok();
    let _member = kq.spawn("kq-consume t -g g -F");
    wait_for([""], || kq.members("g"));
    let since = "paused since 2020-01-02T03:04:05Z (";
    for report in ["lag", "group list", "group describe g"] {
        assert_eq!(kq.admin(report)[0]["paused_since"], "2020-01-02T03:04:05Z");
        kq.sh(format!("kq-admin {report}")).warns(since);
    }
    let metrics = "kq-admin metrics | grep ^kq_consumergroup_paused | sed 's/{.*}//'";
    kq.sh(metrics).prints(
        "kq_consumergroup_paused 1\nkq_consumergroup_paused_timestamp_seconds 1577934245\n",
    );
    kq.sh("kq-admin group wait g --timeout 0").fails(1, since);

    kq.sh("kq-admin check --max-lag 3 --min-members 1").prints("");
    let line = kq.sh("kq-admin check --max-lag 2").run().exits(1).text();
    assert!(line.contains(since) && line.lines().count() == 1, "{line}");
    kq.sh(line.split_once("run: ").unwrap().1).ok();
    kq.sh(metrics).prints("kq_consumergroup_paused 0\n");
    assert_eq!(kq.admin("group list")[0].get("paused_since"), None);
}

#[test]
fn a_backup_has_the_pause_and_its_time_until_one_is_made_after_the_resume() {
    let kq = three_records();
    let file = "groups/*/members/paused";
    kq.sh(format!("{PAUSE}; kq-admin backup b; cmp store/{file} b/{file}; cp -r b restored")).ok();
    kq.sh("kq-consume t -g g --store restored").prints("");
    kq.sh(format!("{RESUME}; kq-admin backup b; kq-consume t -g g --store b")).prints(seq(1..=3));
}
