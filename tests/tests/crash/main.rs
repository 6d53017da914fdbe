//! The promises, at every point where a run can be cut short. It needs strace.
//!
//! A [scenario](scenarios) is a few commands. Each is recorded, and the record is played on a model
//! of a [disk], which gives the states that a crash could leave. The real tools then open each state,
//! and what they say is held against the [promises].
//!
//! A failure names the command, the point and a folder with the disk. With `--nocapture`, each test
//! prints how many cases it has tried.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "all of it is a test")]

mod disk;
mod faults;
mod lab;
mod locks;
mod power;
mod promises;
mod scenarios;
mod sharing;
mod single_calls;
mod stage;
mod step;
mod trace;
mod view;

use self::lab::Lab;
use self::power::Cutter;
use self::stage::Stage;
use self::step::Step;

/// Of the cases that are too many for every run, effort 1 tries a twentieth, and effort 20 all.
fn is_in_share(random: &mut fastrand::Rng) -> bool {
    random.usize(..20) < kq_tests::cases(1)
}

/// `crash` is given each step of the scenario, and returns how many of `what` it has tried.
fn run(steps: Vec<Step>, what: &str, crash: fn(&mut Cutter<'_>, &Stage) -> usize) {
    let lab = Lab::new();
    let (stages, mut cutter) = (stage::play(&lab, steps), Cutter::new(&lab));
    let count: usize = stages.iter().map(|stage| crash(&mut cutter, stage)).sum();
    assert!(count > 0, "no {what} were tried");
    println!("tried {count} {what} and {} distinct disks", cutter.disks.len());
}

macro_rules! test_scenarios {
    ($($file:ident: $($name:ident)*;)*) => {$($(
        mod $name {
            use crate::scenarios::$file::$name as steps;
            use crate::{faults, locks, run};

            #[test]
            fn survives_a_power_cut() {
                run(steps(), "power cuts", |cutter, stage| cutter.cut_everywhere(stage));
            }

            #[test]
            fn survives_a_second_crash() {
                run(steps(), "first crashes", |cutter, stage| cutter.crash_twice(stage));
            }

            #[test]
            fn survives_a_kill() {
                run(steps(), "kills", |it, stage| faults::kill_everywhere(it.lab, stage, &mut it.random));
            }

            #[test]
            fn survives_a_failing_call() {
                run(steps(), "failing calls", faults::fail_everywhere);
            }

            #[test]
            fn holds_its_locks() {
                run(steps(), "guarded changes", |_, stage| locks::check(stage));
            }
        }
    )*)*};
}

test_scenarios! {
    producing: creating first_use appending rolling large_records named_inputs atomic_inputs
        name_tables rolling_over_leftovers;
    journaling: journaling filling_the_journal journaling_over_leftovers emptying_the_journal
        damaged_journal journal_of_a_lost_head journal_of_a_lost_partition
        journal_in_an_old_head;
    files: logs unsynced_log drop_folders;
    upgrading: upgrade second_upgrade upgrade_of_a_backup;
    consuming: printing handlers retries parking transforms workers resets;
    forwarding: copies forwarding noting settling;
    pausing: pauses backups_of_pauses leaving_a_topic;
    maintenance: settings retention trimming compaction moved_keys repair stale_head lost_results
        damaged_names lost_locks deletion dropped_checkpoints;
    backing_up: backups backups_of_names backups_of_deletions using_a_backup using_half_a_backup
        half_a_backup_and_half_a_roll backups_of_removals backups_of_sealed_segments
        trimming_after_a_repair expiry_in_backups;
    erasing: erasing erasing_after_half_a_merge erasing_an_unnamed_journal erasing_from_backups
        deleting_after_an_erasure;
}

/// A crash here may undo the first repair, and so leave the damage that `lost_results` starts from.
mod half_a_rewind {
    #[test]
    fn holds_its_locks() {
        let steps = crate::scenarios::maintenance::half_a_rewind();
        crate::run(steps, "guarded changes", |_, stage| crate::locks::check(stage));
    }
}

mod wide {
    #[test]
    fn survives_a_power_cut() {
        crate::run(crate::scenarios::producing::wide(), "power cuts", |cutter, stage| {
            let mut end = stage.start.clone();
            stage.events.iter().for_each(|event| end.pass(event));
            cutter.cut_after_exit(stage, &end);
            1
        });
    }
}
