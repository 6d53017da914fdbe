//! `kq-admin prune`

use kq_core::cli::{Failure, explain, internals};
use kq_core::{ErrorKind, TopicName};

use super::Job;

/// Apply the topics' retention and compaction now
///
/// Producers apply retention when they start a segment, so this is for quiet topics, whose last
/// segment it takes too, and for compaction, which nothing else does. It is safe beside live
/// producers and consumers.
#[derive(clap::Args)]
#[command(after_long_help = examples!("prune", "prune prices"))]
pub struct Prune {
    /// Only this topic
    topic: Option<TopicName>,
}

impl Prune {
    pub fn run(self, job: &Job<'_>) -> Result<(), Failure> {
        let monitor = job.monitor_without_total("prune")?;
        let is_of_all = self.topic.is_none();
        // This comes first, since the drafts of deleted topics may be what fills the disk.
        let tidied = internals::tidy(job.store, self.topic.as_ref());
        let topics = self.topic.map_or_else(|| job.store.topics(), |name| Ok(vec![name]))?;
        let due = topics.iter().take_while(|_| !job.stop.is_requested());
        let errors = due.filter_map(|topic| {
            internals::prune(job.store, topic, |event| monitor.on_progress(event)).err()
        });
        // A topic that has been deleted since the listing has nothing left to prune.
        let errors = errors.filter(|error| !is_of_all || error.kind() != ErrorKind::NotFound);
        job.conclude(errors.chain(tidied.err()).map(|error| explain(&error)).collect())
    }
}
