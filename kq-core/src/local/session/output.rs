//! The topic that a member's results go to. The results are stored in one append with the member's
//! commits, which that topic's head holds as checkpoints. Results for another store go by way of the
//! input's share instead.

use super::feed::Feed;
use crate::local::Root;
use crate::local::format::checkpoints::Checkpoint;
use crate::local::group::Member;
use crate::local::log::{Topic, Writer};
use crate::local::writing::open_writer;
use crate::{Error, NewRecord, ProducerOptions, Result, TopicName};

#[derive(Default)]
pub struct ResultWriter {
    writer: Option<Writer>,
    /// Set once results may have been lost. The commits in memory are then ahead of what is stored,
    /// and must not be written.
    failure: Option<Error>,
}

impl ResultWriter {
    /// Opens the topic if it exists already, so that a topic that cannot be written is reported
    /// before any record is handled.
    pub fn prepare(&mut self, root: &Root, to: &TopicName) -> Result<()> {
        self.writer = Topic::find(root, to)?.map(Self::open).transpose()?;
        Ok(())
    }

    fn open(topic: Topic) -> Result<Writer> {
        open_writer(topic, &ProducerOptions::new().atomic(true))
    }

    pub fn emit(&mut self, member: &Member, to: &TopicName, record: &NewRecord<'_>) -> Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(Self::open(Topic::open(&member.root, to)?)?),
        };
        writer.append(record)
    }

    pub fn is_holding(&self) -> bool {
        self.writer.as_ref().is_some_and(Writer::is_holding)
    }

    pub fn check(&self) -> Result<()> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Stores the results with the commits that have changed.
    pub fn store(&mut self, member: &mut Member, feeds: &mut [Feed]) -> Result<()> {
        self.check()?;
        for share in feeds.iter_mut().flat_map(|feed| &mut feed.share) {
            share
                .commit_forwarded(member)
                .inspect_err(|error| self.failure = Some(error.clone()))?;
        }
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let shares = feeds.iter_mut().flat_map(|feed| &mut feed.share);
        let mut changed: Vec<_> =
            shares.filter(|share| writer.is_holding() && share.has_changed()).collect();
        let checkpoints = changed.iter_mut().map(|share| share.checkpoint(member, writer.topic()));
        let checkpoints: Result<Vec<_>> =
            checkpoints.map(|c| c.map(Checkpoint::Transform)).collect();
        let stored = checkpoints.and_then(|checkpoints| writer.flush_with(checkpoints));
        stored.inspect_err(|error| self.failure = Some(error.clone()))?;
        for share in changed {
            share.note_stored(writer.stored_to());
        }
        Ok(())
    }
}
