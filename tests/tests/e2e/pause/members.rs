//! Each kind of member lets go at a pause, and starts from the group's state as it is at the resume.

use std::sync::mpsc;

use kq_core::{ConsumerOptions, Store};
use kq_tests::{Kq, Signal, seq, sorted, wait_for};

use super::{PAUSE, RESUME, member_at_work, three_records};

const WAIT: &str = "kq-admin group wait g";

#[test]
fn pauses_under_load_repeat_no_record_and_lose_none() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 4; kq-consume t -g g -n 0; touch a b c").ok();
    let members = ["--threads 2 >>a", "-j 3 -- cat >>b", "--batch 4 -j 2 -- cat >>c"]
        .map(|flags| kq.spawn(format!("kq-consume t -g g -F {flags}")));
    wait_for(4, || kq.members("g").len());
    for round in 0..6 {
        let load = |from: u64| format!("seq {from} {} | kq-produce t", from + 19);
        kq.sh(format!("{}; {PAUSE}", load(round * 40 + 1))).ok();
        let (lag, handled) = (kq.lag("g"), kq.sh("cat a b c").ok().lines().count() as u64);
        assert_eq!(lag + handled, round * 40 + 20);
        kq.sh(load(round * 40 + 21)).ok();
        assert_eq!(kq.lag("g"), lag + 20);
        kq.sh(RESUME).ok();
    }
    kq.sh(WAIT).ok();
    for member in members {
        member.stop(Signal::TERM).ok();
    }
    assert_eq!(sorted(kq.sh("cat a b c").ok()), seq(1..=240));
}

#[test]
fn a_retry_is_not_waited_for_and_keeps_its_attempts_unless_the_group_is_reset() {
    for flags in ["-j 2 --order partition", "--batch 2"] {
        let kq = three_records();
        let work = "test -e mended || exit 75; sed \"s/$/@$KQ_ATTEMPT/\"";
        let retries = "--retries 9 --retry-delay 1h";
        let member =
            kq.spawn(format!("kq-consume t -g g -F -n 3 {flags} {retries} -- sh -c '{work}'"));
        member.wait_for_stderr("retry 1 of 9");
        kq.sh(format!("{PAUSE}; {RESUME}")).ok();
        member.wait_for_stderr("attempt 1 has failed; the next is in");

        kq.sh(format!("{PAUSE}; touch mended; kq-admin group reset g --shift-by 0 --execute")).ok();
        kq.sh(RESUME).ok();
        assert_eq!(member.wait().exits(0).text(), "1@1\n2@1\n3@1\n", "{flags}");
    }
}

#[test]
fn results_that_are_stored_after_a_reset_are_still_committed_with_their_append() {
    let kq = three_records();
    let member = kq.spawn("kq-consume t -g g -F --to u -- cat");
    let reset = "kq-admin group reset g --to-offset 2 --execute";
    kq.sh(format!("{WAIT}; {PAUSE}; {reset}; {RESUME}; {WAIT}; {PAUSE}")).ok();
    kq.sh(format!("cp store/groups/*/*/offsets old; kq-produce t -m 4; {RESUME}; {WAIT}")).ok();
    member.stop(Signal::TERM).ok();
    // This is what a power cut leaves if it comes just after the last append.
    kq.sh("cp old store/groups/*/*/offsets; kq-consume t -g g --to u -- cat").ok();
    kq.sh("kq-consume u").prints("1\n2\n3\n3\n4\n");
}

#[test]
fn a_piped_run_ends_and_commits_what_it_has_printed() {
    let kq = Kq::new();
    // One of its two threads has nothing to print.
    kq.sh("seq 3 | kq-produce t --partitions 2 -p 0").ok();
    let pipeline = kq.sh("kq-consume t -g g -F -n 9 --threads 2 | cat").spawn();
    pipeline.wait_for_lines(3);
    kq.sh(PAUSE).ok();
    assert_eq!(kq.lag("g"), 0);
    assert_eq!(pipeline.wait().warns("a pause of group 'g' ended this run").text(), seq(1..=3));
}

#[test]
fn a_piped_follower_that_has_printed_nothing_waits_for_the_resume() {
    let kq = three_records();
    kq.sh("kq-consume t -g g").ok();
    let member = kq.spawn("kq-consume t -g g -F -n 3");
    wait_for(["t:0"], || kq.members("g"));
    kq.sh(format!("{PAUSE}; kq-admin group reset g --to-earliest --execute; {RESUME}")).ok();
    member.wait().prints(seq(1..=3));
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn a_follower_into_a_pipe_commits_its_last_record_and_goes_on_later() {
    let kq = three_records();
    let member = kq.spawn("kq-consume t -g g -F");
    member.wait_for_lines(3);
    kq.sh(format!("{PAUSE}; kq-produce t -m 4")).ok();
    assert_eq!(kq.lag("g"), 1);
    kq.sh(RESUME).ok();
    member.wait_for_lines(4);
    assert_eq!(member.stdout(), seq(1..=4));
}

#[test]
fn a_stopped_member_is_named_and_holds_the_pause_up_only_while_it_has_a_partition() {
    let kq = three_records();
    let owner = kq.spawn("kq-consume t -g g -F >out");
    wait_for(["t:0"], || kq.members("g"));
    let idle = kq.spawn("kq-consume t -g g -F >out");
    wait_for(["t:0", ""], || kq.members("g"));
    for member in [&idle, &owner] {
        // A member that is stopped while it syncs its commits would keep the group's lock too.
        wait_for(true, || {
            member.suspend();
            let is_free = kq.sh("flock -n store/groups/*/lock true").run().status.success();
            if !is_free {
                member.signal(Signal::CONT);
            }
            is_free
        });
    }
    let advice = format!("resume it (kill -CONT {})", owner.pid());
    kq.sh(format!("{PAUSE} --timeout 0")).fails(1, "is stopped, and still holds").says(&advice);
    owner.stop(Signal::KILL);
    kq.sh(format!("{PAUSE}; kq-admin group reset g --to-earliest --execute")).ok();
}

#[test]
fn a_member_that_is_killed_at_work_leaves_its_record_for_after_the_resume() {
    let kq = three_records();
    let member = member_at_work(&kq);
    let pause = kq.spawn(PAUSE);
    super::wait_until_paused(&kq);
    member.stop(Signal::KILL);
    pause.wait().prints("");
    kq.sh("kq-consume t -g g").prints("");
    kq.sh(format!("{RESUME}; kq-consume t -g g")).prints(seq(1..=3));
}

#[test]
fn a_process_that_a_dead_member_has_left_behind_is_named() {
    let kq = three_records();
    kq.write("hold", "");
    let stray = "touch begun; while test -e hold; do sleep 0.01; done";
    kq.write("work", format!("setsid -w sh -c '{stray}' >/dev/null 2>&1; true"));
    let member = kq.spawn("kq-consume t -g g -- sh work");
    wait_for(true, || kq.path("begun").exists());
    member.stop(Signal::KILL);
    kq.sh(format!("{PAUSE} --timeout 0")).fails(1, "left behind by a dead member's handler");
    kq.sh(format!("rm hold; {PAUSE}")).ok();
}

#[test]
fn the_librarys_loops_take_part() {
    let kq = three_records();
    let store = Store::open(kq.store()).unwrap();
    let options = || ConsumerOptions::new(["t".parse().unwrap()]).group("g".parse().unwrap());
    let (sender, receiver) = mpsc::channel();
    let handle = move |record: kq_core::Record<'_>| {
        sender.send(record.offset().get()).unwrap();
        Ok::<(), kq_core::Error>(())
    };
    let threads = store.consume_in_background(options().follow(true), 2, handle).unwrap();
    kq.sh(format!("{WAIT}; {PAUSE}; kq-admin group reset g --to-offset 1 --execute")).ok();

    let refuse =
        |_: Result<kq_core::Record<'_>, _>| -> kq_core::Result<()> { panic!("it is paused") };
    store.consumer(options()).unwrap().for_each(refuse).unwrap();
    kq.sh(format!("{RESUME}; {WAIT}")).ok();
    threads.stop().unwrap();
    assert_eq!(receiver.try_iter().collect::<Vec<_>>(), [0, 1, 2, 1, 2]);
}
