//! `group wait`, `group delete -t`, a skip of a handled record, and reports on records that have gone.

use kq_tests::{Kq, Signal, seq, wait_for};

use crate::fixtures::two_by_two;

#[test]
fn a_wait_ends_once_what_was_there_at_its_start_is_handled_in_every_topic() {
    let kq = two_by_two();
    kq.sh("kq-admin group wait a --timeout 20ms")
        .fails(1, "after 20ms, group 'a' is 4 records behind, and no member is running");
    kq.sh("kq-consume t -g a >out; kq-admin group wait a --timeout 0").fails(1, "2 records behind");
    let wait = kq.spawn("kq-admin group wait a");
    kq.sh("kq-consume u -g a >out").ok();
    wait.wait().prints("");
    kq.sh("kq-admin group wait a --timeout 0").prints("");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_wait_ignores_later_records_and_never_takes_lost_ones_for_handled() {
    let start = |kq: &Kq| {
        let wait = kq.spawn("kq-admin group wait a");
        wait.wait_until_asleep();
        wait
    };
    let kq = two_by_two();
    start(&kq).stop(Signal::INT).exits(130);
    let wait = start(&kq);
    kq.sh("kq-produce t -m 4; kq-consume t -g a -n 2; kq-consume u -g a").ok();
    wait.wait().prints("");

    let wait = start(&kq);
    kq.sh("kq-admin topic trim t --before 2100-01-01 --execute").ok();
    wait.wait().fails(1, "has missed records of topic 't'");
    kq.sh("kq-admin group wait a --timeout 0; kq-produce u -m 5").prints("");
    let wait = start(&kq);
    kq.sh("kq-admin topic delete u --execute").ok();
    wait.wait().fails(1, "has lost topic 'u'");

    kq.sh("kq-admin group delete a -t t --execute; kq-admin group wait a")
        .fails(1, "joined no topic");
    kq.sh("kq-admin group wait c").fails(1, "no group 'c'");
}

#[test]
fn a_record_that_later_ones_have_passed_is_waited_for_and_only_those_count_as_handled() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1; kq-consume t -g g -n 0").ok();
    let skip = |offset| format!("kq-admin group skip g -t t -p 0 --offset {offset}");
    kq.sh(format!("{} --execute; kq-consume t -g g -n 1", skip(2))).prints("1\n");
    kq.sh("kq-admin group wait g --timeout 0").fails(1, "1 record behind");
    for offset in [0, 2] {
        let said =
            format!("topic 't' partition 0 offset {offset} is already handled by group 'g'\n");
        kq.sh(format!("{0}; {0} --execute", skip(offset))).prints(said.repeat(2));
    }
    assert!(kq.sh(skip(1)).fails(1, "add --execute").text().starts_with("would mark"));
}

#[test]
fn a_group_is_taken_off_one_topic_while_its_members_go_on_with_another() {
    let kq = two_by_two();
    let delete = "kq-admin group delete a -t u";
    let preview = kq.sh(delete).fails(1, "add --execute").text();
    assert_eq!(preview, "would delete the commits of group 'a' in topic 'u'\n");
    let member = kq.spawn("kq-consume t -g a -F --commit taken");
    wait_for(2, || kq.lag("a"));
    kq.sh("kq-admin group delete a -t t --execute").fails(1, "live member");

    kq.sh(format!("{delete} --execute; kq-admin check a --max-lag 0")).prints("");
    for command in [delete, &format!("{delete} --execute")] {
        kq.sh(command).fails(1, "group 'a' has never read topic 'u'");
    }
    kq.sh("kq-produce t -m 4; kq-admin group wait a").ok();
    member.stop(Signal::TERM).prints(seq(2..=4));
    assert_eq!(kq.lag("b"), 5);
    kq.sh("kq-consume u -g a").prints(seq(1..=3));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_group_that_is_taken_off_holds_no_record_back_even_if_its_commits_were_damaged() {
    let kq = two_by_two();
    kq.sh("kq-admin topic alter t --delete-consumed; kq-consume t -g b; cp -r store/topics/u copy
           id=$(grep -o '[0-9a-f]\\{32\\}' store/topics/t/topic.toml)
           truncate -s 0 store/groups/a-*/$id/offsets
           kq-admin group delete a -t t --execute; kq-admin prune t")
        .ok();
    kq.sh("kq-consume t; mv copy store/topics/copy").prints("");
    // The copy has the id of `u`, and none of its commits.
    kq.sh("kq-admin group delete a -t copy --execute").fails(1, "has never read topic 'copy'");
    assert_eq!(kq.lag("a"), 2);
}

#[test]
fn records_that_were_deleted_unread_fail_check_until_the_group_has_run_or_been_reset() {
    let kq = two_by_two();
    kq.sh("kq-admin topic trim t --before 2100-01-01 --execute").ok();
    let metric = "kq-admin metrics | sed -n 's/^kq_consumergroup_missed_records{.*} //p' | xargs";
    kq.sh(metric).prints("2 0 2 0\n");
    for limit in ["--max-lag 50", "--max-age 1h"] {
        let lines = kq.sh(format!("kq-admin check a {limit}")).run().exits(1).text();
        assert!(lines.starts_with("group 'a' has missed 2 records of topic 't': "), "{lines}");
        assert_eq!(lines.lines().count(), 1);
    }
    kq.sh("kq-admin check --min-members 0").prints("");

    kq.sh("kq-consume t -g a").warns("missed 2 records");
    kq.sh("kq-admin group reset b -t t --shift-by 0 --execute; kq-admin check --max-lag 50").ok();
    kq.sh(metric).prints("0 0 0 0\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn offsets_that_compaction_has_emptied_have_no_lag_and_no_age() {
    for (records, read) in [("a:1 a:", 0), ("b:1 a:1 a:", 1)] {
        let kq = Kq::new();
        kq.sh(format!(
            "kq-admin topic create t --compact; printf '%s\\n' {records} | kq-produce t -K : -Z
             kq-admin prune; kq-consume t -g g -n 0; kq-admin group reset g --to-offset {read} --execute"
        ))
        .ok();
        let row = &kq.admin("lag")[0];
        assert!(
            row["lag"] == 0 && row["age_seconds"].is_null() && row["committed"] == read,
            "{row}"
        );
        kq.sh("kq-admin check --max-age 0; kq-admin group wait g --timeout 0").prints("");

        kq.sh("kq-produce t -k c -m 1").ok();
        assert!(kq.admin("lag")[0]["age_seconds"].is_number());
    }
}
