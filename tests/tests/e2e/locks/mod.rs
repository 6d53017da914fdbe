//! The store's locks, one at a time. The test takes one itself, or stops a process that has it.

mod stopped;
mod waiting;

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use kq_tests::{Child, Kq, wait_until};

const APPEND: &str = "store/topics/t/append.lock";
const TURNSTILE: &str = "store/topics/t/turnstile.lock";
const MAINTENANCE: &str = "store/topics/t/maintenance.lock";
const GROUP: &str = "store/groups/g-*/lock";

/// The one file that a pattern matches.
fn find(kq: &Kq, pattern: &str) -> PathBuf {
    kq.path(kq.sh(format!("ls {pattern}")).ok().trim_end())
}

fn hold(kq: &Kq, pattern: &str) -> Held {
    let file = File::open(find(kq, pattern)).unwrap();
    file.lock().unwrap();
    Held(file)
}

struct Held(File);

impl Held {
    /// Waits until the kernel lists the process as blocked on this lock.
    #[track_caller]
    fn wait_for(&self, waiter: &Child, what: &str) {
        let pid = format!(" WRITE {} ", waiter.pid());
        let inode = format!(":{} ", self.0.metadata().unwrap().ino());
        let is_its = |line: &str| ["-> FLOCK", &pid, &inode].iter().all(|it| line.contains(it));
        let is_blocked = || fs::read_to_string("/proc/locks").unwrap().lines().any(is_its);
        wait_until(what, || is_blocked() || !waiter.is_running());
        assert!(waiter.is_running(), "it is not so that {what}: {}", waiter.stderr());
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // Another test's child shares the descriptor between its fork and its exec.
        self.0.unlock().unwrap();
    }
}

fn is_held(path: &Path) -> bool {
    let file = File::open(path).unwrap();
    file.try_lock().map(|()| Held(file)).is_err()
}

#[test]
fn a_ctrl_z_that_was_put_off_for_a_lock_is_forgotten_when_the_process_is_resumed() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t").ok();
    let held = hold(&kq, MAINTENANCE);
    let alter = kq.spawn("kq-admin topic alter t --retention 1d");
    held.wait_for(&alter, "it waits for the lock");
    for signal in [kq_tests::Signal::TSTP, kq_tests::Signal::CONT] {
        alter.signal(signal);
        wait_until("the signal is handled", || {
            let status = fs::read_to_string(format!("/proc/{}/status", alter.pid())).unwrap();
            status.contains("ShdPnd:\t0000000000000000") && !status.contains("State:\tR")
        });
    }
    drop(held);
    alter.wait().exits(0);
}
