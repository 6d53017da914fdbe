//! The topic that a member's results go to. They are stored in one append with its commits, which
//! ride in that topic's head.

use super::feed::Feed;
use crate::local::format::checkpoints::Checkpoint;
use crate::local::group::Member;
use crate::local::log::{Topic, Writer};
use crate::local::upkeep;
use crate::{Error, NewRecord, ProducerOptions, Result, TopicName};

#[derive(Default)]
pub struct Output {
    writer: Option<Writer>,
    /// Once results may have been lost, the commits in memory are ahead of the truth.
    failure: Option<Error>,
}

impl Output {
    pub fn emit(&mut self, member: &Member, to: &TopicName, record: &NewRecord<'_>) -> Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => {
                let options = ProducerOptions::new().atomic(true);
                none.insert(Writer::new(
                    Topic::open(&member.root, to)?,
                    &options,
                    upkeep::after_new_segment,
                )?)
            }
        };
        writer.append(record)
    }

    pub fn is_holding(&self) -> bool {
        self.writer.as_ref().is_some_and(Writer::is_holding)
    }

    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Stores the results with the commits that have changed.
    pub fn store(&mut self, member: &mut Member, feeds: &mut [Feed]) -> Result<()> {
        self.check()?;
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let shares = feeds.iter_mut().flat_map(|feed| &mut feed.share);
        let changed = shares.filter(|share| writer.is_holding() && share.has_changed());
        let checkpoints = changed.map(|share| share.checkpoint(member, writer.topic()));
        let checkpoints: Result<Vec<_>> =
            checkpoints.map(|c| c.map(Checkpoint::Transform)).collect();
        let stored = checkpoints.and_then(|checkpoints| writer.flush_with(checkpoints));
        stored.inspect_err(|error| self.failure = Some(error.clone()))
    }
}
