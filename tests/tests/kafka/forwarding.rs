//! `--to-store` between a folder and a cluster, through kills and outages.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use kq_tests::{Kq, Signal, assert_same, cases, seed, seq, sorted, wait_for, wait_until};

/// With `KQ_TEST_EFFORT=10`, a million records go through 50 kills of each forwarder and two outages.
const ROUNDS: usize = 5;
const RECORDS_PER_ROUND: usize = 20_000;
const KEYS: usize = 101;

/// One forwarder of the chain from the folder `a` through the cluster to the folders `b` and `c`.
struct Hop<'a> {
    kq: &'a Kq,
    from: String,
    to: String,
}

impl Hop<'_> {
    fn command(&self) -> String {
        format!("kq-consume t -g g --store {} --to t --to-store {}", self.from, self.to)
    }

    /// On Kafka this counts the records of an open transaction too.
    fn written(&self) -> u64 {
        self.kq.column(format!("topic describe t --store {}", self.to), "end").iter().sum()
    }

    fn kill_at_work(&self, random: &mut fastrand::Rng) {
        let before = self.written();
        let follower = self.kq.spawn(format!("{} -F", self.command()));
        wait_until("the forwarder is at work", || {
            self.written() > before || !follower.is_running()
        });
        thread::sleep(Duration::from_micros(random.u64(..60_000)));
        assert!(follower.is_running(), "{}", follower.stderr());
        follower.stop(Signal::KILL);
    }
}

fn produce(kq: &Kq, numbers: std::ops::Range<usize>) {
    let lines: String = numbers.map(|n| format!("k{}={n} {:0200}\n", n % KEYS, 0)).collect();
    kq.sh("kq-produce t --store a -K =").stdin(lines).ok();
}

fn assert_each_once_and_in_order(kq: &Kq, reader: &str, count: usize) {
    let mut next_of_key = BTreeMap::new();
    let numbers = kq.sh(format!("{reader} | cut -d ' ' -f 1")).ok();
    for number in numbers.lines().map(|line| line.parse::<usize>().expect("a number")) {
        let next = next_of_key.entry(number % KEYS).or_insert(number % KEYS);
        assert_eq!(number, *next, "in `{reader}`");
        *next += KEYS;
    }
    assert_eq!(numbers.lines().count(), count, "in `{reader}`");
}

/// Stops the broker under the two followers that need it and a third that runs a command, while they have records to forward.
fn go_through_an_outage(kq: &Kq, hops: &[Hop<'_>], first: usize) {
    let middle = first + RECORDS_PER_ROUND / 2;
    let topic = format!("u{first}");
    let with_command =
        format!("kq-consume {topic} -g h --store a --to {topic} --to-store $KQ_STORE");
    let followers =
        [hops[0].command() + " -F", hops[1].command() + " -F", with_command + " -F -- cat"];
    let followers = followers.map(|command| kq.spawn(command));
    let results = || kq.sh(format!("kq-consume {topic} 2>/dev/null || true")).ok();
    kq.sh(format!("kq-produce {topic} --store a --partitions 1 -m before")).ok();
    wait_for("before\n", results);
    let before = hops[0].written();
    produce(kq, first..middle);
    wait_until("the forwarder is at work", || hops[0].written() > before);
    kq.kafka("kill 1").ok();
    produce(kq, middle..first + RECORDS_PER_ROUND);
    kq.sh(format!("kq-produce {topic} --store a -m during")).ok();
    for follower in &followers {
        follower.wait_for_stderr("waiting for the cluster");
    }
    let lag: u64 = kq.column("lag g --store a", "lag").iter().sum();
    assert!(lag >= RECORDS_PER_ROUND as u64 / 2, "{lag}");

    kq.kafka("restart 1").ok();
    wait_for((first + RECORDS_PER_ROUND) as u64, || hops[1].written());
    wait_for("before\nduring\n", results);
    for follower in followers {
        let said = follower.stop(Signal::TERM).exits(0).stderr;
        assert!(said.lines().count() == 2 && said.ends_with("is back\n"), "{said}");
    }
}

#[test]
fn each_record_arrives_once_and_in_order_through_kills_and_outages() {
    let kq = Kq::with_own_cluster("");
    let stores = ["a".into(), kq.store_name(), "b".into(), "c".into()];
    for store in &stores {
        kq.sh(format!("kq-admin topic create t --partitions 3 --store {store}")).ok();
    }
    let hop = |ends: &[String]| Hop { kq: &kq, from: ends[0].clone(), to: ends[1].clone() };
    let hops: Vec<_> = stores.windows(2).map(hop).collect();
    let (rounds, mut random) = (cases(ROUNDS), fastrand::Rng::with_seed(seed()));
    let (outages, mut count) = (cases(1).min(2), 0);

    for round in 0..rounds {
        if (1..=outages).any(|outage| round == outage * rounds / 3) {
            go_through_an_outage(&kq, &hops, count);
            count += RECORDS_PER_ROUND;
        }
        produce(&kq, count..count + RECORDS_PER_ROUND);
        count += RECORDS_PER_ROUND;
        for hop in &hops {
            hop.kill_at_work(&mut random);
            kq.sh(hop.command()).ok();
        }
    }

    let kcat = format!("kcat -b {} -C -t t -eq -X isolation.level=read_committed", kq.brokers());
    for reader in [&kcat, "kq-consume t --store b", "kq-consume t --store c"] {
        assert_each_once_and_in_order(&kq, reader, count);
    }
}

/// The forwarder's first sync is that of its note, just before Kafka commits. If it takes a second to start,
/// the periodic sync of its commits comes first, and the kill is tried again on a copy of the store.
#[test]
fn a_noted_transaction_is_settled_by_the_cluster_or_else_named() {
    let kq = Kq::new();
    let forward = format!("kq-consume t -g g --store a --to t --to-store {}", kq.store_name());
    let forward = format!("{forward} -X linger.ms=1");
    let kill_after_note = |numbers| {
        kq.sh("kq-produce t --store a; rm -rf saved; mv a saved").stdin(seq(numbers)).ok();
        let strace = "strace -o /dev/null -e trace=fdatasync -e inject=fdatasync:signal=KILL";
        wait_until("a run is killed after its note", || {
            let killed = kq.sh(format!("rm -rf a; cp -a saved a; {strace} {forward}")).run();
            assert!(
                !killed.status.success() && !killed.stderr.contains("kq-consume:"),
                "{}",
                killed.stderr
            );
            kq.sh("kq-consume t -g g --store a").run().stderr.contains("was cut short")
        });
    };
    kq.sh(format!("kq-produce t --store a --partitions 1 -m 0 && {forward}")).ok();
    assert!(kq.admin("group list").is_empty());

    kill_after_note(1..3);
    kq.sh("kq-consume t -g g --store a").fails(1, "partition 0 offsets 1 to 2");
    kq.sh(format!("{forward} && kq-consume t")).prints(seq(0..3));

    // Deleting the group that has the count does what its expiry would.
    kill_after_note(3..5);
    let groups = kq.kafka("run consumer-groups --list").ok();
    for group in groups.lines().filter(|name| name.starts_with("kq-forward-")) {
        kq.kafka(format!("run consumer-groups --delete --group {group}")).ok();
    }
    kq.sh(&forward).fails(1, "has stored topic 't' partition 0 offsets 3 to 4");
    kq.sh("kq-admin group reset g --store a --to-offset 3 --execute").run().exits(0);
    kq.sh(format!("{forward} && kq-consume t")).prints(seq(0..5));
}

#[test]
fn a_command_stores_its_results_in_the_cluster_and_two_clusters_are_refused() {
    let kq = Kq::new();
    kq.sh("kq-produce t --store a --partitions 2").stdin(seq(0..6)).ok();
    let forward = "kq-consume t -g g --store a --to t --to-store $KQ_STORE -j 2 -- cat";
    assert_same(sorted(kq.sh(format!("{forward}; {forward}; kq-consume t")).ok()), seq(0..6));
    let elsewhere = kq.store_name().replace("127.0.0.1", "localhost");
    kq.sh(format!("kq-consume t -g g --to u --to-store {elsewhere}")).fails(2, "two clusters");
}

#[test]
fn a_folder_makes_up_for_a_commit_that_kafka_lacks() {
    let kq = Kq::new();
    let forward = "kq-consume t -g g --to t --to-store b";
    kq.sh(format!("kq-produce t --partitions 1 -m 0 && {forward} && kq-produce t -m 1")).ok();
    // Two syncs claim and confirm the partition. Each run is killed at a later one, up to the append's.
    for sync in 3.. {
        let strace = format!("strace -o /dev/null -e inject=fdatasync:signal=KILL:when={sync}");
        assert!(!kq.sh(format!("{strace} {forward}")).run().status.success());
        if kq.sh("kq-consume t --store b -g look").ok().ends_with("1\n") {
            break;
        }
    }
    assert_eq!(kq.lag("g"), 1);
    kq.sh(format!("{forward} && kq-consume t --store b")).prints("0\n1\n");

    kq.sh("kq-admin group delete g --execute").run().exits(0);
    kq.sh(format!("kq-produce t -m 2 && {forward} && kq-consume t --store b")).prints("0\n1\n2\n");
}

#[test]
fn a_member_that_was_cut_off_appends_nothing_after_its_successor() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -m 0").ok();
    let forward = "kq-consume t -g g --to t --to-store b";
    let slow = "sh -c 'touch began; until test -e go; do sleep 0.02; done; cat; touch ended'";
    let zombie = kq.spawn(format!("{forward} -- {slow}"));
    wait_until("the command runs", || kq.path("began").exists());
    zombie.suspend();
    wait_for(0, || kq.members("g").len());
    kq.sh(format!("{forward} && touch go")).ok();
    zombie.resume().wait().fails(1, "the append was refused");
    kq.sh("kq-consume t --store b").prints("0\n");
}
