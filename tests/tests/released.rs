//! This release beside the one that wrote format 1, on one store. It needs the repository's history.

use kq_tests::{Child, Cmd, FORMAT_1, Kq, Signal, format_1_bin_dir, manual, seq};

/// The examples of the earlier manual that now print something else, each with the words of its upgrade
/// step in the changelog.
const CHANGED_EXAMPLES: [(&str, &str); 1] =
    [(r"kq-consume unpaid -f '%s\n%h\n'", "A dead letter has three more headers")];

/// A script in which `$old/kq-produce` and the like are the earlier tools.
fn sh(kq: &Kq, script: &str) -> Cmd {
    kq.sh(script).env("old", format_1_bin_dir())
}

fn spawn(kq: &Kq, line: &str) -> Child {
    sh(kq, &format!("exec {line}")).spawn()
}

fn old_store() -> Kq {
    let kq = Kq::new();
    let script = "seq 3 | $old/kq-produce t --partitions 2; $old/kq-consume t -g g -n 1
                  $old/kq-admin topic create other";
    sh(&kq, script).prints("1\n");
    kq
}

#[test]
fn reading_and_backing_up_leave_the_store_to_the_earlier_release() {
    let kq = old_store();
    kq.sh("kq-consume t; kq-admin lag; kq-admin verify; kq-admin backup b").ok();
    sh(&kq, "$old/kq-produce t -m 4; $old/kq-consume t -g g").prints(seq(2..=4));
}

#[test]
fn after_the_upgrade_each_earlier_tool_refuses_the_store_and_changes_nothing() {
    let kq = old_store();
    kq.sh("kq-produce other -m x; cp -a store before").ok();
    for command in [
        "kq-produce t -m lost",
        "kq-produce new -m lost",
        "kq-consume t -g g",
        "kq-admin repair t --execute",
        "kq-admin topic delete t --execute",
        "kq-admin prune",
    ] {
        sh(&kq, &format!("$old/{command}")).fails(1, "has format 2").says("upgrade kq");
    }
    kq.sh("diff -r store before; kq-consume t -g g").prints(seq(2..=3));
}

#[test]
fn earlier_tools_that_are_still_running_fail_even_if_a_part_of_each_register_decays() {
    for part in 0..4 {
        let kq = old_store();
        let producer = spawn(&kq, "$old/kq-produce t --print-offsets");
        producer.send("4\n");
        producer.wait_for_lines(1);
        let member = spawn(&kq, "$old/kq-consume t -g g -F -- cat");
        member.wait_for_lines(3);
        kq_tests::wait_for(0, || kq.lag("g"));

        kq.sh(format!(
            "kq-produce other -m x
             for file in store/topics/t/head store/groups/*/*/offsets; do
                 printf rot | dd of=$file bs=1 seek={} conv=notrunc status=none
             done",
            part * 4096 + 20
        ))
        .ok();
        producer.send("lost\n");
        assert_eq!(producer.wait().exits(1).stored(), 1);
        assert_eq!(member.finish().exits(1).text(), seq(2..=4));
        kq.sh("kq-produce t -m 5; kq-admin verify; kq-consume t -g g").prints("5\n");
    }
}

#[test]
fn a_stopped_earlier_member_does_not_hold_the_upgrade_up() {
    let kq = old_store();
    let member = spawn(&kq, "$old/kq-consume t -g g -F -- cat");
    member.wait_for_lines(2);
    kq_tests::wait_for(0, || kq.lag("g"));
    member.signal(Signal::STOP);
    kq.sh("kq-produce t -m 4").ok();
    member.signal(Signal::CONT);
    assert_eq!(member.finish().exits(1).text(), seq(2..=3));
    kq.sh("kq-consume t -g g").prints("4\n");
}

#[test]
fn all_the_names_that_the_earlier_release_remembered_are_kept() {
    let kq = Kq::new();
    let load =
        |tools: &str| format!("for n in $(seq 200); do {tools}kq-produce t --id f$n -m $n; done");
    sh(&kq, &format!("$old/kq-admin topic create t; {}", load("$old/"))).ok();
    kq.sh(format!("kq-produce t -m 201; {}; kq-consume t", load(""))).prints(seq(1..=201));
}

#[test]
fn each_example_of_the_earlier_manual_prints_the_same_or_has_an_upgrade_step() {
    let git = |words: String| {
        Kq::new().sh(format!(r#"git -C "$ROOT" {words}"#)).env("ROOT", manual::ROOT).ok()
    };
    let pages = git(format!("grep -l '^ *```console' {FORMAT_1} -- '*.md'"));
    assert!(pages.lines().count() > 10, "{pages}");
    let changelog = manual::page("CHANGELOG.md");
    let mut unexplained = Vec::new();
    for page in pages.lines() {
        // Two examples count on commands that take under a second, and a busy machine needs more.
        let text = git(format!("show {page}"))
            .replace(" 0s   -", " ...")
            .replace("sleep 1; fi", "sleep 5; fi");
        for mistake in manual::mistakes(&Kq::new(), &text, |shell| shell) {
            let step = CHANGED_EXAMPLES.iter().find(|(command, _)| *command == mistake.command);
            if !step.is_some_and(|(_, words)| changelog.contains(words)) {
                unexplained.push(format!("{page}, {}", mistake.account));
            }
        }
    }
    assert!(unexplained.is_empty(), "\n{}", unexplained.join("\n"));
}
