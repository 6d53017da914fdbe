//! A store on a disk with no free byte.

use std::io;

use kq_tests::{Kq, seq};

const TMPFS: &str = "mount -t tmpfs -o size=8m kq store";
const EXT4: &str =
    "truncate -s 16M image; mkfs.ext4 -q -b 4096 -m 0 image; mount -o loop image store";

/// The store is a small disk of its own, which only this thread and its children see.
struct Disk(Kq);

impl Disk {
    fn mount(how: &str) -> Self {
        let kq = super::scratch();
        // SAFETY: it gives this thread its own mounts and working folder, which nothing relies on.
        assert_eq!(
            unsafe { libc::unshare(libc::CLONE_NEWNS) },
            0,
            "{}",
            io::Error::last_os_error()
        );
        kq.sh(format!("mount --make-rprivate /; mkdir store; {how}")).ok();
        Self(kq)
    }

    /// Another program takes every block that is free.
    fn fill(&self) {
        let fill = "dd if=/dev/zero of=store/filler bs=4096 oflag=append conv=notrunc";
        // ext4 holds some blocks back until what it has is written.
        kq_tests::wait_until("the disk is full", || {
            let run = self.0.sh(format!("sync -f store; {fill}")).run();
            run.says("No space left").stderr.contains("\n0 bytes copied")
        });
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.0.sh("umount -l store").run();
    }
}

/// Produces numbers until the disk is full, and returns how many it took.
fn overflow(disk: &Disk) -> u64 {
    let run = disk.0.sh("seq -f %0100.0f 0 200000 | kq-produce t").fails(1, "No space left");
    disk.fill();
    assert!(run.stored() > 10_000);
    run.stored()
}

fn drains_and_is_trimmed(how: &str) {
    let disk = Disk::mount(how);
    let kq = &disk.0;
    kq.sh("kq-admin topic create t --partitions 3 --segment-size 256K").ok();
    let stored = overflow(&disk);
    kq.sh("seq 100000 | kq-produce t --atomic").fails(1, "No space left");

    let numbers = |script: &str| kq.sh(format!("{script} | awk '{{ print $1 + 0 }}'"));
    numbers("kq-consume t -g g -n 3 -- cat").prints(seq(0..3));
    disk.fill();
    numbers("kq-consume t -g g").prints(seq(3..stored));
    disk.fill();
    kq.sh("kq-consume t -g second -o end; kq-admin group reset second --to-earliest --execute")
        .ok();
    disk.fill();
    kq.sh("kq-admin verify; kq-admin group delete second --execute").ok();
    disk.fill();
    assert_eq!(kq.lag("g"), 0);
    kq.sh("kq-admin topic trim t --consumed --execute").ok();
    kq.sh("seq 100000 | kq-produce t; kq-admin verify; kq-consume t -g g").prints(seq(1..=100_000));
    kq.sh("stat -c %s store/ballast").prints(seq([512 << 10]));
}

fn is_freed_by_retention_or_deletion(how: &str) {
    let disk = Disk::mount(how);
    let kq = &disk.0;
    kq.sh("kq-admin topic create t --segment-size 256K").ok();
    overflow(&disk);
    kq.sh("kq-admin topic alter t --retention-size 1M").ok();
    disk.fill();
    kq.sh("kq-admin prune; seq 100000 | kq-produce t; kq-admin verify").ok();
    disk.fill();
    kq.sh("kq-admin topic delete t --execute; kq-produce u --partitions 1 -m 1").ok();
}

#[test]
fn on_tmpfs_a_new_group_drains_it_and_a_trim_lets_producing_resume() {
    drains_and_is_trimmed(TMPFS);
}

#[test]
fn on_ext4_a_new_group_drains_it_and_a_trim_lets_producing_resume() {
    drains_and_is_trimmed(EXT4);
}

#[test]
fn on_tmpfs_retention_can_be_set_and_a_topic_deleted() {
    is_freed_by_retention_or_deletion(TMPFS);
}

#[test]
fn on_ext4_retention_can_be_set_and_a_topic_deleted() {
    is_freed_by_retention_or_deletion(EXT4);
}

#[test]
fn a_backup_that_fills_its_disk_is_still_the_last_one() {
    let disk = Disk::mount(TMPFS);
    let kq = &disk.0;
    let sh = |script: &str| kq.sh(script).env("KQ_STORE", "live");
    sh("seq 3 | kq-produce t --partitions 2; kq-admin backup store; seq 4 99999 | kq-produce t")
        .ok();
    disk.fill();
    sh("kq-admin backup store").fails(1, "No space left");
    kq.sh("kq-admin verify; kq-consume t; rm store/filler").prints(seq(1..=3));
    sh("kq-admin backup store; kq-consume t --store store").prints(seq(1..=99_999));
}
