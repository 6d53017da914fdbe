//! `kq-admin group reset`, `skip` and `delete`

use kq_tests::{Kq, Signal, json, seq, sorted};

use super::{fill, member, moment, preview, topic};

fn commits(kq: &Kq) -> Vec<u64> {
    kq.column("lag g", "committed")
}

#[test]
fn each_target_is_previewed_then_reached_within_the_log() {
    let kq = topic("--partitions 2");
    fill(&kq, 0, 1);
    let first = moment();
    fill(&kq, 100, 1);
    let second = moment();
    fill(&kq, 200, 1);
    kq.sh(format!("kq-admin topic trim t --before {first} --execute; kq-consume t -g g")).ok();

    let mut old = 150;
    for (flags, new) in [
        ("--to-earliest", 50),
        ("--shift-by 7", 57),
        ("--shift-by -3", 54),
        ("--shift-by -99", 50),
        ("--to-latest", 150),
        ("--to-offset 3", 50),
        ("--to-offset 999", 150),
        ("--to-datetime 1d", 50),
        ("--to-datetime 2999-01-01", 150),
        (&format!("--to-datetime {second}"), 100),
        ("--to-offset 140", 140),
    ] {
        let row = |p| json!({"group": "g", "topic": "t", "partition": p, "old": old, "new": new});
        let shown = preview(&kq, &format!("group reset g {flags} --json"));
        assert_eq!(kq.admin(format!("group reset g {flags} --execute")), [row(0), row(1)]);
        assert!(shown.ends_with(&format!("\"old\":{old},\"new\":{new}}}\n")), "{shown}");
        assert_eq!(commits(&kq), [new, new], "{flags}");
        old = new;
    }
    kq.sh("kq-consume t -g g").prints_merged(seq(280..300));
}

#[test]
fn a_reset_is_narrowed_by_topic_and_partition() {
    let kq = topic("--partitions 3");
    kq.sh("seq 6 | kq-produce t; seq 4 | kq-produce u --partitions 2; kq-consume t u -g g").ok();
    kq.sh("kq-admin group reset g --to-earliest -t t -p 0 -p 2 --execute").ok();
    assert_eq!(commits(&kq), [0, 2, 0, 2, 2]);
    kq.sh("kq-admin group reset g --to-offset 1 -p 1 --execute").ok();
    assert_eq!(commits(&kq), [0, 1, 0, 2, 1]);

    kq.sh("kq-admin topic create unread").ok();
    for (args, code, part) in [
        ("g --to-latest -t u -p 2", 1, "no partition 2"),
        ("g --to-latest -t unread", 1, "no commits in topic 'unread'"),
        ("g --to-latest -t tt", 1, "the nearest is 't'"),
        ("gg --to-latest", 1, "the nearest is 'g'"),
        ("new --to-latest", 1, "to make it, run: kq-consume TOPIC -g new -n 0 --store "),
        ("g --to-latest -t unread", 1, "to join, run: kq-consume unread -g g -n 0 --store "),
        ("g", 2, "--to-earliest"),
        ("g --to-latest --shift-by 1", 2, "--shift-by"),
    ] {
        kq.sh(format!("kq-admin group reset {args} --execute")).run().exits(code).says(part);
    }
    assert_eq!(commits(&kq), [0, 1, 0, 2, 1]);
}

#[test]
#[cfg(not(feature = "kafka"))]
fn all_three_are_refused_while_the_group_has_a_member_and_not_once_it_is_killed() {
    let kq = topic("");
    kq.sh("seq 3 | kq-produce t; kq-consume t -g g").ok();
    kq.sh("kq-produce u --partitions 1 -m unread; kq-consume u -g g -n 0").ok();
    let commands = ["reset g --to-earliest", "skip g -t u -p 0 --offset 0", "delete g"]
        .map(|args| format!("kq-admin group {args} --execute"));
    let live = member(&kq);
    for command in &commands {
        kq.sh(command).fails(1, &format!("a live member, process {}", live.pid()));
    }
    assert_eq!(commits(&kq), [3, 0]);
    let handled = kq.sh("kq-admin group skip g -t t -p 0 --offset 0 --execute").ok();
    assert!(handled.contains("already handled"), "{handled}");
    live.stop(Signal::KILL);
    kq.sh(commands.join("; ")).ok();
    assert!(kq.admin("group list").is_empty());
}

#[test]
fn skip_passes_one_record_and_a_reset_forgets_that() {
    let kq = topic("");
    kq.sh("seq 0 5 | kq-produce t").ok();
    let failed = kq.sh("kq-consume t -g g -- test {} != 1").run().exits(1);
    let skip = "group skip g -t t -p 0 --offset";
    failed.says(&format!("kq-admin {skip} 1"));
    assert!(preview(&kq, &format!("{skip} 1")).starts_with("would mark topic 't' partition 0"));
    kq.sh(format!("kq-admin {skip} 1 --execute; kq-admin {skip} 4 --execute")).prints("");
    assert_eq!((commits(&kq), kq.lag("g")), (vec![2], 3));
    kq.sh(format!("kq-admin {skip} 6 --execute")).fails(1, "no record at");
    kq.sh("kq-consume t -g g -n 1").prints("2\n");

    kq.sh("kq-admin group reset g --shift-by 0 --execute").ok();
    kq.sh(format!("kq-admin {skip} 5 --execute; kq-consume t -g g")).prints("3\n4\n");
    assert_eq!(commits(&kq), [6]);
}

#[test]
fn a_deleted_group_starts_afresh_and_the_others_stay() {
    let kq = topic("");
    kq.sh("seq 3 | kq-produce t; kq-consume t -g g; kq-consume t -g other").ok();
    assert_eq!(preview(&kq, "group delete g"), "would delete group 'g' and its commits in 't'\n");
    kq.sh("kq-admin group delete g --execute; kq-consume t -g other").prints("");
    kq.sh("kq-admin group delete g --execute").fails(1, "no group 'g'");
    kq.sh("kq-consume t -g g").prints(seq(1..=3));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn deleting_cures_a_group_whose_commits_are_destroyed() {
    let kq = topic("");
    kq.sh("seq 3 | kq-produce t; kq-consume t -g g; truncate -s 0 store/groups/*/*/offsets").ok();
    kq.sh("kq-admin verify").run().exits(1).says("offsets is damaged").says("group delete g ");
    kq.sh("kq-admin group delete g --execute; kq-admin verify; kq-consume t -g g")
        .prints(seq(1..=3));
}

#[test]
fn the_commits_in_an_outputs_head_do_not_undo_a_reset_or_a_deletion() {
    let kq = topic("");
    let stage = "kq-consume t -g g --to out -- cat";
    kq.sh(format!("seq 3 | kq-produce t; kq-admin topic create out; {stage}")).ok();
    assert_eq!(kq.column("group reset g --to-offset 1 --execute", "old"), [3]);
    assert_eq!(commits(&kq), [1]);
    kq.sh(format!("{stage} ; {stage}; kq-admin group delete g --execute")).ok();
    kq.sh(stage.replace("--to", "-n 1 --to")).ok();
    assert_eq!(commits(&kq), [1]);
    assert_eq!(sorted(kq.sh("kq-consume out").ok()), seq([1, 1, 2, 2, 3, 3]));
}
