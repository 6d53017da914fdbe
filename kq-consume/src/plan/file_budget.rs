//! How much a run can do at once under its limit on open files.
//!
//! Half of the limit is for the commands that run. The rest is for the store, and for the large tasks
//! that wait in temporary files.

use std::fs;

use kq_core::cli::file_limit;

/// A command has a pidfd and a tether, two pipes that each may spill into a file, and two files for
/// a large task.
const FILES_PER_HANDLER: u64 = 8;
/// A worker also has its stdin, and a file that is being copied into that.
const FILES_PER_WORKER: u64 = 10;
/// A waiting task weighs 16 or more for each file that it has, so this leaves them a quarter of the limit.
const WEIGHT_PER_FILE: u64 = 4;
/// The share of the limit that gives a member its full window.
const USUAL_SHARE: u64 = 1024;

pub struct FileBudget {
    /// How many commands each member may run at once.
    pub jobs: usize,
    /// The most that each member's waiting tasks may weigh.
    pub window: u64,
}

impl FileBudget {
    /// Raises the limit as far as the run needs and may. Each member can run at least one command.
    pub fn claim(jobs: usize, members: usize, is_worker: bool) -> Self {
        let per_job = 2 * if is_worker { FILES_PER_WORKER } else { FILES_PER_HANDLER };
        let (jobs, members) = (jobs as u64, members as u64);
        let open = fs::read_dir("/proc/self/fd").map_or(0, Iterator::count) as u64;
        let limit = file_limit::raise(open + members * USUAL_SHARE.max(jobs * per_job));
        let share = limit.saturating_sub(open) / members;
        Self {
            jobs: (share / per_job).clamp(1, jobs) as usize,
            window: share.max(1).saturating_mul(WEIGHT_PER_FILE),
        }
    }
}
