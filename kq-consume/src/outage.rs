//! Waiting out a cluster that is down, as a follower with `--to-store` does.
//!
//! Its consumers close when the cluster fails them, and are opened again once it answers. That is as safe
//! as a new run after a kill.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use kq_core::cli::{Failure, is_folder, say};
use kq_core::{Store, TopicName};

use crate::context::RunContext;
use crate::plan::Plan;

/// The pause before each look at the cluster.
const RETRY_DELAY: Duration = Duration::from_millis(500);
/// Work that fails for this long on a cluster that answers, and stores nothing, has a fault that no
/// waiting cures, such as results that outlast their transaction.
const HOPELESS_AFTER: Duration = Duration::from_secs(600);

/// What a run has said about its cluster.
#[derive(Default)]
pub struct Outage {
    is_reported: AtomicBool,
}

impl Outage {
    /// Notes that records are getting through, and says so if the run has reported an outage.
    pub fn end(&self, plan: &Plan) {
        if self.is_reported.swap(false, Ordering::Relaxed)
            && let Some((cluster, _)) = cluster_of(plan)
        {
            say(format!("{cluster} is back"));
        }
    }
}

/// The cluster that the run waits for, and the topic that it needs there. A run with `-n` does not wait,
/// since it could not know how many records an interrupted transaction has stored.
fn cluster_of(plan: &Plan) -> Option<(&Store, &TopicName)> {
    let to =
        plan.to.as_ref().filter(|to| to.is_elsewhere && plan.follows && plan.count.is_none())?;
    let ends = [(&plan.store, plan.topics.first()?), (&to.store, &to.topic)];
    ends.into_iter().find(|(store, _)| !is_folder(store))
}

/// Whether the run opens its consumers again after an outage.
pub fn may_reopen(plan: &Plan) -> bool {
    cluster_of(plan).is_some()
}

pub fn is_waited_out(plan: &Plan, failure: &Failure) -> bool {
    failure.is_outage() && may_reopen(plan)
}

/// Calls `work` again after each outage that it fails with. Returns `None` if the run is asked to stop
/// during one, and fails if `--idle-timeout` passes.
pub fn retry_through_outages<T>(
    run: &RunContext<'_>,
    mut work: impl FnMut() -> Result<T, Failure>,
) -> Result<Option<T>, Failure> {
    let Some((cluster, topic)) = cluster_of(run.plan) else { return work().map(Some) };
    let mut failing_since = Instant::now();
    loop {
        let failure = match work() {
            Err(failure) if failure.is_outage() => failure,
            result => return result.map(Some),
        };
        if !run.outage.is_reported.swap(true, Ordering::Relaxed) {
            say(format!("{failure}; waiting for the cluster"));
            failing_since = Instant::now();
        } else if failing_since.elapsed() >= HOPELESS_AFTER {
            return Err(failure);
        }
        loop {
            if run.stop.is_requested() {
                return Ok(None);
            } else if run.idle_time_left().is_zero() {
                return Err(Failure::new(format!(
                    "{cluster} was not back before --idle-timeout ended the run"
                )));
            }
            thread::sleep(RETRY_DELAY);
            let is_down = |error| Failure::from(error).is_outage();
            if !run.stop.is_requested() && !cluster.topic(topic).is_err_and(is_down) {
                break;
            }
            failing_since = Instant::now();
        }
    }
}
