//! `kq-admin verify`

use std::collections::BTreeSet;

use kq_core::cli::Failure;
use kq_core::{Depth, Scope, TopicName};

use super::{Job, describe};
use crate::faults;

/// Check every checksum and offset
///
/// It is silent if all is well. Otherwise it names each damaged range, and exits 1. It writes
/// nothing, and is safe beside live producers and consumers.
#[derive(clap::Args)]
pub struct Verify {
    /// Only this topic
    topic: Option<TopicName>,
}

impl Verify {
    pub fn run(self, job: &Job<'_>) -> Result<(), Failure> {
        let (work, mut scope) = (job.work("verify", self.topic.as_ref())?, Scope::default());
        (scope.topic, scope.depth) = (self.topic, Depth::Groups);
        let survey = job.store.survey(&scope)?;
        let topics: Vec<_> = survey.topics.into_iter().map(|topic| topic.name).collect();
        let mut complaints: Vec<_> = survey.faults.iter().map(faults::describe).collect();

        let mut damaged = BTreeSet::new();
        for topic in topics.iter().take_while(|_| !job.stop.is_requested()) {
            match work.verify(topic) {
                Ok(found) => complaints.extend(found.iter().map(|damage| {
                    damaged.insert(topic);
                    describe(topic, damage)
                })),
                Err(error) => complaints.push(error.to_string()),
            }
        }
        complaints.extend(damaged.into_iter().map(|topic| {
            format!("topic '{topic}' is damaged; restore it from a backup, or see: kq-admin repair {topic}")
        }));
        job.conclude(complaints)
    }
}
