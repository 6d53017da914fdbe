//! A command without a group, which runs for the selected records and commits nothing.

use kq_tests::{seq, sorted};

use super::{By, assert_took_turns, keyed, logged, queue};

#[test]
fn a_replay_runs_for_each_selected_record_and_leaves_no_group() {
    let kq = queue("-K :", keyed(0..9, 3));
    let show = r#"-- sh -c 'echo "$KQ_TOPIC $KQ_OFFSET $KQ_KEY $KQ_ATTEMPT $1"' sh {}"#;
    for _ in 0..2 {
        kq.sh(format!("kq-consume t -k k1 --grep '[14]' {show}"))
            .prints("t 1 k1 1 1\nt 4 k1 1 4\n");
    }
    let selections =
        [("-n 2", 0..2), ("-o 7", 7..9), ("--since 1h", 0..9), ("-k k2 --latest", 8..9)];
    for (flags, values) in selections {
        kq.sh(format!("kq-consume t {flags} -- cat")).prints(seq(values));
    }
    kq.sh("kq-consume t -k k0 --batch 10 -- xargs").prints("0 3 6\n");
    assert!(kq.admin("group list").is_empty());
}

#[test]
fn a_replay_keeps_each_keys_order_under_many_jobs_and_can_use_a_worker() {
    let kq = queue("-K : --partitions 2", keyed(0..24, 3));
    kq.sh("kq-consume t -o beginning -j 4 -- sh work").ok();
    assert_eq!((logged(&kq, "end"), assert_took_turns(&kq, By::Key)), (Vec::from_iter(0..24), 0));

    kq.write("worker", "while read -r value; do echo $value >>seen; echo 0; done");
    kq.sh("kq-consume t -k k0 -k k1 --worker -j 2 -- sh worker").ok();
    assert_eq!(sorted(kq.sh("cat seen").ok()), seq((0..24).filter(|value| value % 3 != 2)));
}

#[test]
fn a_replay_retries_and_ends_at_a_record_that_fails_for_good() {
    let kq = queue("", seq(0..4));
    let command = "sh -c '[ $1 != 2 ] && [ $KQ_ATTEMPT = 2 ] && echo $1' sh {}";
    let line = format!("kq-consume t -o 0 --retries 1 --retry-delay 0s -- {command}");
    let output = kq.sh(line).run().exits(1).says("offset 2: sh exited 1; the replay ends here\n");
    assert_eq!(output.text(), seq(0..2));
}

#[test]
fn a_command_that_may_have_forgotten_its_group_is_refused() {
    let kq = queue("", seq(0..4));
    for flags in ["", "-F", "-p 0", "--until 1h", "-j 4 --retries 3"] {
        kq.sh(format!("kq-consume t {flags} -- cat")).fails(2, "a command needs -g GROUP");
    }
    for flag in ["--to out", "--dead-letter dead", "--keep-going"] {
        kq.sh(format!("kq-consume t -n 1 {flag} -- cat")).fails(2, "a replay commits nothing");
    }
}
