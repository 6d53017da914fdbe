//! A writer, the real logrotate in each of its modes, and runs that are killed, all at once.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use kq_tests::{Child, Kq, Signal, seed};

const LINES: usize = 100_000;
const ROTATIONS: usize = 10;

#[test]
fn create() {
    assert_eq!(run("create"), LINES);
}

#[test]
fn compress() {
    run("create\ncompress");
}

#[test]
fn delaycompress() {
    assert_eq!(run("create\ncompress\ndelaycompress"), LINES);
}

#[test]
fn dateext() {
    assert_eq!(run("nocreate\ndateext\ncompress\ndelaycompress"), LINES);
}

#[test]
fn copytruncate() {
    run("copytruncate");
}

#[test]
fn copytruncate_and_compress() {
    run("copytruncate\ncompress");
}

/// Returns how many whole lines reached a file. logrotate itself loses those that are written after
/// it has copied or compressed one.
fn run(mode: &str) -> usize {
    let kq = Kq::new();
    let tail = |topic| format!("kq-produce {topic} --partitions 2 --tail app.log");
    let (from_cron, following) = (tail("cron"), tail("follower") + " -F");
    kq.sh(format!(": >app.log; {from_cron}; {}", tail("follower"))).ok();

    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        for (number, command, longest_life) in [(0, &from_cron, 60), (1, &following, 300)] {
            let (kq, is_done) = (&kq, &is_done);
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed() + number);
                while !is_done.load(Ordering::SeqCst) {
                    let run = kq.spawn(command);
                    thread::sleep(Duration::from_millis(random.u64(..longest_life)));
                    assert_eq!(run.stop(Signal::KILL).stderr, "");
                }
            });
        }
        let written = scope.spawn(|| write_and_rotate(&kq, mode)).join();
        is_done.store(true, Ordering::SeqCst);
        written.unwrap();
    });
    kq.sh(format!("{from_cron}; {}", tail("follower"))).ok();

    let in_files = kq.sh("for file in app.log*; do zcat -f $file; echo; done").ok();
    let (reached, parts) = numbers(&in_files);
    for topic in ["cron", "follower"] {
        let (stored, stored_parts) = numbers(&kq.sh(format!("kq-consume {topic}")).ok());
        let disorder = stored.windows(2).find(|pair| pair[0] >= pair[1]);
        assert_eq!(disorder, None, "'{topic}' has lines twice, or out of order");
        let stored = BTreeSet::from_iter(stored);
        assert_eq!(reached.iter().find(|it| !stored.contains(it)), None, "'{topic}' lacks a line");
        assert!(stored_parts <= parts, "'{topic}' has a line that no file has cut");
    }
    reached.len()
}

/// The numbers of the whole lines, and how many lines are only parts.
fn numbers(text: &str) -> (Vec<usize>, usize) {
    let number = |line: &str| line.strip_prefix('<')?.strip_suffix('>')?.parse().ok();
    let whole: Vec<usize> = text.lines().filter_map(number).collect();
    let parts = text.lines().filter(|line| !line.is_empty()).count() - whole.len();
    (whole, parts)
}

/// Like a daemon, it goes on writing to a renamed file for a while before it opens the new one.
fn write_and_rotate(kq: &Kq, mode: &str) {
    let path = kq.path("app.log");
    // Between its rename and its `create`, logrotate must find the name free.
    let open = || File::options().append(true).create(mode.contains("nocreate")).open(&path);
    let reopen = |file: &mut File| match open() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {}
        opened => *file = opened.unwrap(),
    };
    let (mut file, mut rotation) = (open().unwrap(), None::<Child>);
    for number in 0..LINES {
        if number % (LINES / ROTATIONS) == LINES / ROTATIONS / 2 {
            if let Some(rotation) = rotation.take() {
                rotation.wait().exits(0);
            }
            reopen(&mut file);
            let format = format!("dateformat -%Y%m%d-{number:06}");
            kq.write("conf", format!("{} {{\nrotate 99\n{format}\n{mode}\n}}\n", path.display()));
            rotation =
                Some(kq.sh("chmod go-w . conf; /usr/sbin/logrotate -f -s state conf").spawn());
        }
        let line = format!("<{number}>\n");
        let (first, second) = line.split_at(if number % 10 == 0 { 2 } else { 0 });
        file.write_all(first.as_bytes()).unwrap();
        if number % 100 == 0 {
            thread::sleep(Duration::from_millis(1));
        }
        file.write_all(second.as_bytes()).unwrap();
        if number % 1000 == 0 {
            reopen(&mut file);
        }
    }
    rotation.unwrap().wait().exits(0);
}
