//! The stated limits, reached all at once by processes that may each open only 1,024 files, and the
//! costs that must stay flat up to thousands of topics or members.
#![cfg(not(feature = "kafka"))]

mod parking;

use std::fs;
use std::sync::Mutex;

use kq_tests::{Calls, Child, Cmd, Kq, Signal, assert_same, seq, sorted, wait_for, wait_until};

/// Each test has the machine to itself.
static TURN: Mutex<()> = Mutex::new(());

/// `ulimit` sets the hard limit too, so kq cannot raise it.
fn limited(kq: &Kq, script: impl AsRef<str>) -> Cmd {
    kq.sh(format!("ulimit -n 1024; {}", script.as_ref()))
}

/// Starts `count` of a command, each with its number in `$i`. The shell outlasts SIGTERM, and fails
/// if any of them does.
fn many(kq: &Kq, count: usize, command: &str) -> Child {
    let script = format!(
        "i=0; while [ $i -lt {count} ]; do {command} & pids=\"$pids $!\"; i=$((i + 1)); done
         trap '' TERM; for pid in $pids; do wait $pid; done"
    );
    limited(kq, script).spawn()
}

fn all_in(kq: &Kq, folder: &str) -> String {
    let files = fs::read_dir(kq.path(folder)).unwrap();
    files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

fn share_each() -> Vec<String> {
    (0..1024).map(|partition| format!("t:{partition}")).collect()
}

/// Each tenth of the way has a deadline of its own, so a slow machine passes and a stuck run fails.
fn wait_to_reach(goal: usize, count: impl Fn() -> usize) {
    for step in (1..=10).map(|tenth| goal * tenth / 10) {
        wait_until(&format!("there are {step} of {goal}"), || count() >= step);
    }
}

/// 200 producers store 50 records each, and 1,024 members print each once.
fn all_at_once(processes: usize, flags: &str) {
    let (_turn, kq) = (TURN.lock(), Kq::new());
    limited(&kq, "mkdir got acks; kq-admin topic create t --partitions 1024").ok();
    let members = many(&kq, processes, &format!("kq-consume t -g g -F {flags} >got/$i"));
    wait_to_reach(1024, || {
        assert_eq!(members.stderr(), "");
        kq.members("g").len()
    });
    wait_for(share_each(), || kq.members("g"));
    limited(&kq, "kq-consume t -g g").fails(1, "1,024 members already");

    // Each stores one record, and the rest only when all 200 have, so all are alive together.
    let input = "{ echo $((i * 50)); cat; seq $((i * 50 + 1)) $((i * 50 + 49)); }";
    kq.sh("mkfifo gate").ok();
    let gate = fs::File::options().read(true).write(true).open(kq.path("gate")).unwrap();
    let producers =
        many(&kq, 200, &format!("{input} <gate | kq-produce t --print-offsets >acks/$i"));
    let stored = || kq.ends("t").iter().sum::<u64>() as usize;
    wait_to_reach(200, stored);
    drop(gate);
    wait_to_reach(10_000, stored);
    producers.wait().ok();
    assert_eq!(all_in(&kq, "acks").lines().count(), 10_000);

    wait_for(0, || kq.lag("g"));
    assert_eq!(limited(&kq, "kq-admin lag g --json").rows().len(), 1024);
    members.signal_group(Signal::TERM);
    members.wait().ok();
    assert_same(sorted(all_in(&kq, "got")), sorted(seq(0..10_000)));
    assert_eq!(kq.members("g"), [""; 0]);
}

#[test]
fn the_most_members_as_processes_share_the_most_partitions_with_200_producers() {
    all_at_once(1024, "");
}

#[test]
fn the_most_members_as_threads_share_the_most_partitions_with_200_producers() {
    all_at_once(16, "--threads 64");
}

#[test]
fn a_killed_members_partition_passes_on_in_the_largest_group() {
    let (_turn, kq) = (TURN.lock(), Kq::new());
    kq.sh("kq-admin topic create t --partitions 1024").ok();
    let victim = kq.spawn("kq-consume t -g g -F");
    wait_for(1, || kq.members("g").len());
    let others = many(&kq, 33, "kq-consume t -g g -F --threads 31");
    wait_for(share_each(), || kq.members("g"));
    victim.stop(Signal::KILL);
    kq.sh("kq-produce t -p 0 -m orphan").ok();
    others.wait_for_lines(1);
    others.signal_group(Signal::TERM);
    assert_eq!(others.wait().ok(), "orphan\n");
}

#[test]
fn more_threads_than_the_limit_allows_are_refused_with_the_remedy() {
    let (_turn, kq) = (TURN.lock(), Kq::new());
    kq.sh("seq 1024 | kq-produce t --partitions 1024").ok();
    limited(&kq, "kq-consume t -g g --threads 1024").fails(1, "ulimit -n");
    assert_eq!((kq.lag("g"), kq.members("g").len()), (1024, 0));
}

#[test]
fn every_command_works_on_the_most_partitions() {
    let (_turn, kq) = (TURN.lock(), Kq::new());
    let run = |script: &str| limited(&kq, script);
    run("kq-admin topic create t --partitions 1024 --delete-consumed
         kq-admin topic create state --partitions 1024 --compact
         kq-admin topic create out --partitions 1024
         seq 2048 | kq-produce t; seq 2049 4096 | kq-produce t --atomic
         seq 2000 | sed 's/$/:old/' | kq-produce state -K : --id old
         seq 2000 | sed 's/$/:new/' | kq-produce state -K :")
    .ok();
    run("kq-consume t").prints(seq(1..=4096));
    run("kq-consume t -g print -n 2048").prints(seq(1..=2048));
    run("kq-consume t -g copy --batch all --to out -- cat; kq-consume out").prints(seq(1..=4096));
    assert_eq!(run("kq-admin lag --json").rows().len(), 2048);
    assert_eq!((kq.lag("print"), kq.lag("copy")), (2048, 0));

    run("kq-admin topic trim t --consumed --execute >/dev/null; kq-admin prune; kq-admin verify")
        .ok();
    run("kq-admin backup copy; kq-admin verify --store copy").ok();
    for store in ["store", "copy"] {
        run(&format!("kq-consume state --store {store}")).prints("new\n".repeat(2000));
        run(&format!("kq-consume t -g print --store {store}")).prints(seq(2049..=4096));
    }
}

#[test]
fn a_backup_takes_496_topics_and_refuses_more_at_once() {
    let (_turn, kq) = (TURN.lock(), Kq::new());
    let run = |script: &str| limited(&kq, script);
    run("for n in $(seq 496); do kq-produce t$n --partitions 1 -m $n; done; kq-admin backup copy
         kq-produce t1 -m more; kq-consume t2 -g g; kq-admin backup copy
         kq-admin prune; kq-admin verify --store copy")
    .ok();
    run("kq-consume t1 t496 --store copy; kq-consume t2 -g g --store copy")
        .prints("1\n496\nmore\n");
    assert_eq!(run("kq-admin topic list --store copy --json").rows().len(), 496);

    run("kq-admin topic create one-more; kq-admin backup other").fails(1, "ulimit -n 1026");
    assert!(!kq.path("other").exists());
}

#[test]
fn backups_list_as_much_for_each_topic_among_thousands_as_among_hundreds() {
    let _turn = TURN.lock();
    let [few, many] = [200, 2000].map(|topics| {
        let kq = Kq::new();
        for hundred in 0..topics / 100 {
            kq.sh(format!("seq -f t{hundred}-%g 100 | xargs -n 1 kq-admin topic create")).ok();
        }
        let listed = || {
            kq.calls("--seccomp-bpf -e getdents64 kq-admin backup copy 2>/dev/null").0.bytes()
                / topics
        };
        let first = listed();
        kq.sh("rm -r store/topics/*").ok();
        [first, listed()]
    });
    for (few, many) in few.into_iter().zip(many) {
        assert!(
            many <= 3 * few,
            "{few} bytes for each of 200 topics, and {many} for each of 2,000"
        );
    }
}

/// The watched member joins first, so that it has a watch however few the user may have.
#[test]
fn an_idle_member_makes_as_few_calls_among_hundreds_as_among_dozens_and_still_sees_a_death() {
    let _turn = TURN.lock();
    for processes in [1, 10] {
        let kq = Kq::new();
        kq.sh("kq-admin topic create t --partitions 2").ok();
        let _watched = kq.spawn("strace -y -s 0 -o trace kq-consume t -g g -F >got");
        wait_for(1, || kq.members("g").len());
        let victim = kq.spawn("kq-consume t -g g -F");
        wait_for(["t:0", "t:1"], || kq.members("g"));
        let others = many(&kq, processes, "kq-consume t -g g -F --threads 50");
        wait_to_reach(2 + 50 * processes, || kq.members("g").len());

        let joined = kq.read("trace").len();
        wait_until("it has woken three times in a row, and made few calls", || {
            let calls = Calls::parse(&String::from_utf8_lossy(&kq.read("trace")[joined..]));
            let is_cheap = |wake: &Calls| wake.count() < 40 && wake.with("getdents").count() == 0;
            let wakes = calls.between("(Timeout)");
            wakes.windows(3).any(|wakes| wakes.iter().all(is_cheap))
        });
        victim.stop(Signal::KILL);
        kq.sh("kq-produce t -p 1 -m orphan").ok();
        others.wait_for_lines(1);
    }
}

/// A member that may have no watch learns of a death only by testing the other members' locks.
#[test]
fn idle_members_without_watches_see_a_death_and_a_newcomer() {
    let (_turn, kq) = (TURN.lock(), Kq::new());
    kq.sh("kq-admin topic create t --partitions 42").ok();
    let victim = kq.spawn("kq-consume t -g g -F");
    wait_for(1, || kq.members("g").len());
    let blind = "-e inotify_init1,getdents64,flock -e inject=inotify_init1:error=EMFILE";
    let others = kq.spawn(format!(
        "strace -f --seccomp-bpf -o trace {blind} kq-consume t -g g -F --threads 40"
    ));
    let wait_for_quiet = |members| {
        wait_for(vec![false; members], || {
            Vec::from_iter(kq.members("g").iter().map(String::is_empty))
        });
        wait_until("they test locks and list nothing", || {
            kq.sh("tail -n 1000 trace | grep -c getdents || true").ok() == "0\n"
        });
    };
    wait_for_quiet(41);
    victim.stop(Signal::KILL);
    kq.sh("kq-produce t -p 0 -m orphan").ok();
    others.wait_for_lines(1);
    wait_for_quiet(40);
    let _newcomer = kq.spawn("kq-consume t -g g -F");
    wait_for(Some("t:41".to_owned()), || kq.members("g").pop());
}
