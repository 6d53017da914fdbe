//! `kq-admin prune`

use kq_core::TopicName;
use kq_core::cli::Failure;

use super::Job;

/// Apply the topics' retention and compaction now
///
/// Producers apply retention when they start a segment, so this is for quiet topics, whose last
/// segment it takes too, and for compaction, which nothing else does. It is safe beside live
/// producers and consumers.
#[derive(clap::Args)]
pub struct Prune {
    /// Only this topic
    topic: Option<TopicName>,
}

impl Prune {
    pub fn run(self, job: &Job<'_>) -> Result<(), Failure> {
        let work = job.work("prune", self.topic.as_ref())?;
        let topics = self.topic.map_or_else(|| job.store.topics(), |name| Ok(vec![name]))?;
        let due = topics.iter().take_while(|_| !job.stop.is_requested());
        job.conclude(due.filter_map(|topic| Some(work.prune(topic).err()?.to_string())).collect())
    }
}
