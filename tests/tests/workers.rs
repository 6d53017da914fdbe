//! The workers that docs/guides/workers.md shows, while they and kq are killed at random.
//!
//! ```text
//! cargo test -p kq-tests --test workers    it needs Python 3 and Node
//! ```

use std::collections::HashSet;
use std::fs;
use std::thread;
use std::time::Duration;

use kq_tests::{Child, Kq, Signal, assert_same, cases, seed};
use rustix::process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal};

const PAGE: &str = include_str!("../../docs/guides/workers.md");
const RECORDS: usize = 100_000;
const KEYS: usize = 50;
/// About how often workers and kq are each killed.
const KILLS: usize = 20;

struct Worker {
    program: &'static str,
    file: &'static str,
}

const PYTHON: Worker = Worker { program: "python3", file: "shout.py" };
const NODE: Worker = Worker { program: "node", file: "shout.mjs" };

impl Worker {
    /// A store whose topic `t` has the records, in a folder with the worker as the manual writes it.
    fn queue(&self) -> Kq {
        let (_, rest) = PAGE.split_once(&format!("$ cat >{} <<'END'\n", self.file)).unwrap();
        let (shown, _) = rest.split_once("> END\n").unwrap();
        let lines: Vec<_> = shown.lines().map(|line| line.strip_prefix("> ").unwrap()).collect();
        assert!(lines.len() <= 5, "{shown}");
        let kq = Kq::new();
        kq.write(self.file, lines.join("\n"));
        let records: String = (0..RECORDS).map(|n| format!("k{}:order {n}\n", n % KEYS)).collect();
        kq.sh("kq-produce t -K : --partitions 4; kq-consume t -g g -n 0").stdin(records).ok();
        kq
    }

    fn command(&self) -> String {
        format!("{} {}", self.program, self.file)
    }

    fn stores_each_result_once(&self) {
        let kq = self.queue();
        drain_under_kills(&kq, &format!("--to out -- {}", self.command()));
        let by_key = |topic| kq.sh(format!("kq-consume {topic} -K : | sort -s -t : -k 1,1")).ok();
        assert_same(by_key("out"), by_key("t").replace("order", "ORDER"));
    }

    /// Without `--to`, only a copy of the answers can show what the worker has handled. Each is in the
    /// copy before kq gets it.
    fn loses_no_record(&self) {
        let kq = self.queue();
        let copy = r#"while IFS= read -r line; do echo "$line" >>answers; echo "$line"; done"#;
        kq.write("copying", format!("{} | {copy}", self.command()));
        let kills = drain_under_kills(&kq, "-- sh copying");
        let answers = String::from_utf8(kq.read("answers")).unwrap();
        let distinct: HashSet<_> = answers.lines().collect();
        let lost = (0..RECORDS).find(|n| !distinct.contains(format!("0 ORDER {n}").as_str()));
        assert_eq!(lost, None);
        // A kill repeats at most the records that the two workers had.
        assert!(answers.lines().count() <= RECORDS + 2 * kills);
    }
}

/// Runs members until no record is left. Each time that some more are committed, it kills a worker or
/// the member. Returns how many kills that came to.
fn drain_under_kills(kq: &Kq, arguments: &str) -> usize {
    let line = format!("kq-consume t -g g --worker -j 2 --retries 99 --retry-delay 0 {arguments}");
    let mut random = fastrand::Rng::with_seed(seed());
    let longest_stride = (RECORDS / cases(KILLS)).max(2) as u64;
    let (mut member, mut worker_kills, mut member_kills) = (kq.spawn(&line), 0, 0);
    loop {
        let target = kq.lag("g").saturating_sub(random.u64(1..longest_stride));
        kq_tests::wait_until("records are committed", || {
            !member.is_running() || kq.lag("g") <= target
        });
        if !member.is_running() {
            let ended = member.wait();
            if kq.lag("g") == 0 {
                break;
            }
            // A worker that is killed as it starts ends the run, and cron would start another.
            ended.exits(1).says("without reading its first record");
            member = kq.spawn(&line);
            continue;
        }
        // The commit that was waited for would otherwise always be the last thing before a kill.
        thread::sleep(Duration::from_micros(random.u64(..20_000)));
        if worker_kills <= member_kills {
            worker_kills += usize::from(kill_a_worker(&member, &mut random).is_some());
        } else {
            member.stop(Signal::KILL);
            member = kq.spawn(&line);
            member_kills += 1;
        }
    }
    println!("killed {worker_kills} workers and {member_kills} members");
    assert!(worker_kills.min(member_kills) >= KILLS / 4);
    worker_kills + member_kills
}

/// Kills the interpreter of one of the member's workers, if it has one just now.
fn kill_a_worker(member: &Child, random: &mut fastrand::Rng) -> Option<()> {
    let is_interpreter = |pid: &u32| {
        let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
        ["python", "node", "MainThread"].iter().any(|start| name.starts_with(start))
    };
    let workers = || {
        let all = children(member.pid())
            .into_iter()
            .flat_map(|pid| children(pid).into_iter().chain([pid]));
        all.filter(is_interpreter).collect::<Vec<_>>()
    };
    let victim = random.choice(workers())?;
    let pidfd = pidfd_open(Pid::from_raw(victim as i32)?, PidfdFlags::empty()).ok()?;
    // The pid could have passed to another process before the descriptor was opened.
    workers().contains(&victim).then(|| pidfd_send_signal(pidfd, Signal::KILL).ok())?
}

fn children(pid: u32) -> Vec<u32> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    list.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

#[test]
fn the_python_worker_has_each_result_stored_once() {
    PYTHON.stores_each_result_once();
}

#[test]
fn the_node_worker_has_each_result_stored_once() {
    NODE.stores_each_result_once();
}

#[test]
fn the_python_worker_loses_no_record() {
    PYTHON.loses_no_record();
}

#[test]
fn the_node_worker_loses_no_record() {
    NODE.loses_no_record();
}
