//! `--keep-going` with a million records behind one key, and with as many keys as can be parked.

use std::fs;

use kq_tests::{Child, Kq, Signal, assert_same, seed, seq, wait_for, wait_until};

use super::TURN;

const PARKED: u64 = 1_000_000;
/// One record of a healthy key follows each so many of the failing key.
const SPACING: u64 = 500;
const KEEP_GOING: &str = "--keep-going --retries 1000000 --max-retry-delay 200ms";

/// The key `down` has the values below `PARKED`, and twenty others have some among them.
fn outage() -> Kq {
    let kq = Kq::new();
    let healthy = |n: u64| format!("up{}:{n}\n", n / SPACING % 20);
    let line = |n| format!("down:{n}\n{}", if n % SPACING == 0 { healthy(n) } else { "".into() });
    kq.sh("kq-produce t -K : --partitions 4").stdin((0..PARKED).map(line).collect::<String>()).ok();
    kq
}

fn peak_memory(child: &Child) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", child.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
}

#[test]
fn healthy_keys_pass_a_million_parked_records_which_then_run_once_through_kills_and_rebalances() {
    let (_turn, kq) = (TURN.lock(), outage());
    let fail = r#"-- sh -c '[ $KQ_KEY != down ] || exit 75; cat'"#;
    let member = kq.spawn(format!("kq-consume t -g g -F -j 4 {KEEP_GOING} --to out {fail}"));
    wait_until("the group has joined", || !kq.admin("group list").is_empty());
    wait_for(PARKED, || kq.lag("g"));
    member.wait_for_stderr("retry 3 of");
    let peak = peak_memory(&member);
    println!("the member took {} MiB", peak >> 20);
    assert!(peak < 64 << 20);
    member.stop(Signal::KILL);
    assert_eq!(kq.ends("out"), [PARKED / SPACING]);

    // Each step forward ends a member, and starts another that takes partitions from the first.
    let recover = format!("kq-consume t -g g -F -j 4 {KEEP_GOING} --batch 5000 -J --to out");
    let start = || kq.spawn(format!("{recover} --to-format envelope -- cat"));
    let (mut random, mut members) = (fastrand::Rng::with_seed(seed()), vec![start(), start()]);
    while let lag @ 1.. = kq.lag("g") {
        let target = lag.saturating_sub(random.u64(1..PARKED / 20));
        wait_until("more records are done", || kq.lag("g") <= target);
        let signal = if random.u8(..4) == 0 { Signal::TERM } else { Signal::KILL };
        members.remove(random.usize(..2)).stop(signal);
        members.push(start());
    }
    assert_same(kq.sh("kq-consume out -k down").ok(), seq(0..PARKED));
    assert_eq!(kq.ends("out"), [PARKED + PARKED / SPACING]);
}

#[test]
fn an_outage_of_everything_stops_the_group_at_the_limit_of_parked_keys() {
    let (_turn, kq) = (TURN.lock(), Kq::new());
    let records: String = (0..3000).map(|n| format!("k{}:{n}\n", n % 1500)).collect();
    kq.sh("kq-produce t -K : --partitions 1").stdin(records).ok();
    let run = "kq-consume t -g g --keep-going --retries 5";
    let output = kq.sh(format!("{run} --retry-delay 1h -- false")).run().exits(0);
    assert_eq!(output.stderr.lines().count(), 1001);
    output.says("no more keys can be parked, so the whole partition is");

    kq.sh(format!("{run} --retry-delay 0s --batch 100 -K : -- cat >done")).ok();
    let by_key = |file| kq.sh(format!("{file} | sort -s -t : -k 1,1")).ok();
    assert_same(by_key("cat done"), by_key("kq-consume t -K :"));
    assert_eq!(kq.lag("g"), 0);
}
