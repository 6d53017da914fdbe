//! `--batch`: many records on one command's stdin.

use kq_tests::{Signal, assert_same, ordered_partitions, seq, wait_for};

use super::{By, assert_took_turns, hold, keyed, logged, queue, release, text, wait_for_starts};

const SHOW: &str = "sh -c 'echo $KQ_COUNT: $(cat) $KQ_TOPIC $KQ_OFFSET $KQ_KEY'";

/// As `work`, for a batch of lines `VALUE KEY PARTITION`, which all start before any ends.
const WORK: &str = r#"
batch=$(cat)
echo "$batch" | while read -r value rest; do echo "batch $value $$ $rest"; done >"batch-$$"
first_of_each() { awk -v event="$1" -v by="$2" '!seen[$by]++ { $1 = event; print }' "batch-$$"; }
first_of_each start "$1" >>log
while [ -e "hold-${batch%% *}" ]; do sleep 0.01; done
cat "batch-$$" >>handled
first_of_each end "$1" >>log
"#;

#[test]
#[cfg(not(feature = "kafka"))]
fn a_batch_is_up_to_so_many_records_of_any_partitions_in_written_order() {
    let kq = queue("--partitions 3 -K :", keyed(1..=7, 5));
    kq.sh(format!("kq-consume t -g g --batch 3 -- {SHOW}")).prints("3: 1 2 3\n3: 4 5 6\n1: 7\n");
    kq.sh(format!("kq-consume t -g h --batch all -n 4 -- {SHOW}")).prints("4: 1 2 3 4\n");
    kq.sh(format!("kq-consume t -g h --batch all -j 4 -- {SHOW}")).prints("3: 5 6 7\n");
    assert_eq!(kq.lag("g") + kq.lag("h"), 0);
}

#[test]
fn all_is_one_command_for_a_backlog_of_any_size() {
    let kq = queue(&ordered_partitions(3), seq(0..50_000));
    kq.sh("kq-consume t -g g --batch all -- sh -c 'echo $KQ_COUNT; cat'")
        .prints(format!("50000\n{}", seq(0..50_000)));
}

#[test]
fn a_batch_never_waits_to_fill() {
    let kq = queue("", "1\n2\n");
    let member = kq.spawn(format!("kq-consume t -g g -F --batch 100 -- {SHOW}"));
    member.wait_for_lines(1);
    kq.sh("kq-produce t -m 3").ok();
    member.wait_for_lines(2);
    member.stop(Signal::TERM).prints("2: 1 2\n1: 3\n");
}

#[test]
fn batches_run_at_once_but_never_two_with_one_key_or_partition() {
    for (order, by) in [("key", By::Key), ("partition", By::Partition)] {
        let kq = queue("--partitions 5 -K :", keyed(0..300, 11));
        kq.write("work", WORK);
        hold(&kq, [0]);
        let (flags, field) = (format!(r"--order {order} -f '%s %k %p\n'"), by as usize + 1);
        let member =
            kq.spawn(format!("kq-consume t -g g -j 3 --batch 9 {flags} -- sh work {field}"));
        wait_for(true, || text(&kq, "handled").lines().count() > 50);
        release(&kq, [0]);
        member.wait().ok();

        assert_eq!(assert_took_turns(&kq, by), 0);
        let by_key = "sort -s -k4,4 | cut -d' ' -f2";
        let written = kq.sh(format!(r"kq-consume t -f '- %s - %k\n' | {by_key}")).ok();
        assert_same(kq.sh(format!("<handled {by_key}")).ok(), written);
    }
}

#[test]
fn batches_that_need_no_order_are_consecutive_records() {
    for (produce, consume) in [("", ""), ("-k same", "--order none")] {
        let kq = queue(produce, seq(0..9));
        hold(&kq, [0, 3, 6]);
        let member = kq.spawn(format!("kq-consume t -g g -j 3 --batch 3 {consume} -- sh work"));
        wait_for_starts(&kq, [0, 3, 6]);
        release(&kq, [3]);
        wait_for(6, || kq.lag("g"));
        member.stop(Signal::KILL);
        assert_eq!(logged(&kq, "end"), [3]);
        kq.sh("kq-consume t -g g").prints(seq([0, 1, 2, 6, 7, 8]));
    }
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_failed_batch_is_left_whole() {
    let kq = queue("--partitions 2", seq(1..=8));
    kq.sh("kq-consume t -g g --batch 3 -- sh -c '! grep -q 5'")
        .fails(1, "a batch of 3 records from topic 't' partition 1 offset 1");
    kq.sh("kq-consume t -g g").prints(seq(4..=8));
}

#[test]
fn a_failed_batch_is_halved_until_the_bad_records_stand_alone() {
    let kq = queue(&ordered_partitions(3), seq(1..=8));
    kq.write("picky", "all=$(cat); echo $KQ_ATTEMPT: $all; case $all in *[38]*) exit 1; esac");
    let flags = "--batch 8 --retries 1 --retry-delay 1ms --dead-letter dead";
    let run =
        kq.sh(format!("kq-consume t -g g {flags} -- sh picky")).run().exits(0).says("halving");
    // Only the whole batch and the records that stand alone are retried.
    let attempts = "1: 1 2 3 4 5 6 7 8,2: 1 2 3 4 5 6 7 8,1: 1 2 3 4,1: 1 2,1: 3 4,1: 3,2: 3,1: 4,\
                    1: 5 6 7 8,1: 5 6,1: 7 8,1: 7,1: 8,2: 8,";
    assert_eq!(run.text().replace('\n', ","), attempts);
    kq.sh("kq-consume dead").prints("3\n8\n");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn a_batch_is_not_halved_for_a_fault_of_the_world() {
    let kq = queue("", seq(1..=4));
    let run = kq.sh("kq-consume t -g g --batch 4 --dead-letter dead -- sh -c 'wc -l; exit 75'");
    assert_eq!(run.fails(1, "left for the next run").text(), "4\n");
    assert_eq!(kq.lag("g"), 4);
}

#[test]
fn a_batch_has_none_of_the_variables_of_one_record() {
    let kq = kq_tests::Kq::new();
    kq.sh("kq-produce t --partitions 1 -k k -m 1 -m 2
           kq-consume t -g g --batch 2 -- env | grep -Eo '^KQ_(COUNT|KEY|OFFSET|PARTITION|TIMESTAMP|TOPIC)=.*'")
        .prints("KQ_COUNT=2\n");
}
