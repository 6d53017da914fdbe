//! Finding and reporting what keeps a member from a partition that is assigned to it.

use std::time::{Duration, Instant};

use super::feed::Feed;
use crate::local::group::{Member, Peer};
use crate::local::sys::process::Process;
use crate::suggestion::Suggestion;
use crate::{Error, ErrorKind, PartitionId, Result, TopicPartition};

/// How often to search for an obstacle. A hand-over normally takes less time, and the search may
/// walk through `/proc`.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// Waiting for a piped run is normal, and cron mails any output, so only a long wait is reported.
const REPORT_PIPED_RUN_AFTER: Duration = Duration::from_secs(10);
/// How many members are checked for being stopped. If each member of a large group checked all the
/// others, leaving would take minutes.
const MEMBERS_TO_CHECK: usize = 32;

/// A member's wait for partitions that others still hold.
pub struct Stall {
    began: Instant,
    last_check: Instant,
    reported: Option<Obstacle>,
}

/// What keeps a member from a partition.
#[derive(Clone, PartialEq)]
enum Obstacle {
    StoppedMember(TopicPartition, Process),
    /// A process that a dead member's handler has left behind, if it can be seen.
    Orphan(TopicPartition, Option<Process>),
    StoppedPipedRun(Process),
    /// A piped run that is still running.
    PipedRun(Peer),
}

impl Obstacle {
    fn error(&self) -> Error {
        match self {
            Self::StoppedMember(place, process) => stopped("waiting for", place, process),
            Self::Orphan(place, process) => {
                let process = process.as_ref().map_or("a process".into(), Process::to_string);
                let why = format!("{process} was left behind by a dead member's handler; end it");
                unread("waiting for", place, &why)
            }
            Self::StoppedPipedRun(process) => {
                let message = format!("waiting for a run into a pipe: {process} is stopped");
                Error::new(ErrorKind::Busy, message)
                    .with_suggestion(Suggestion::ContinueProcess(process.pid))
            }
            Self::PipedRun(run) => {
                let message = format!(
                    "waiting for {run}, which prints into a pipe and keeps its partitions until \
                     its run ends"
                );
                Error::new(ErrorKind::Busy, message).with_suggestion(Suggestion::CommitSooner)
            }
        }
    }
}

fn stopped(opening: &str, place: &TopicPartition, process: &Process) -> Error {
    unread(opening, place, &format!("{process} is stopped"))
        .with_suggestion(Suggestion::ContinueProcess(process.pid))
}

fn unread(opening: &str, TopicPartition { topic, partition }: &TopicPartition, why: &str) -> Error {
    let message = format!("{opening} topic '{topic}' partition {partition}: {why}");
    Error::new(ErrorKind::Busy, message).in_partition(topic, *partition)
}

impl Stall {
    pub fn new() -> Self {
        Self { began: Instant::now(), last_check: Instant::now(), reported: None }
    }

    /// Returns the obstacle as an error, if it is one that the user should know of and it has not
    /// been reported yet.
    pub fn new_obstacle(
        &mut self,
        member: &Member,
        feeds: &[Feed],
        assignment: &[TopicPartition],
    ) -> Result<Option<Error>> {
        if self.last_check.elapsed() < CHECK_INTERVAL {
            return Ok(None);
        }
        self.last_check = Instant::now();
        let mut cause = obstacle(member, feeds, assignment)?;
        if cause.is_none() && self.began.elapsed() >= REPORT_PIPED_RUN_AFTER {
            cause = member.awaited_run().map(piped_run);
        }
        if cause == self.reported {
            return Ok(None);
        }
        self.reported = cause;
        Ok(self.reported.as_ref().map(Obstacle::error))
    }
}

/// A member that leaves counts on the others to read their partitions. This returns an error that
/// names one that will not, because it is stopped.
pub fn stopped_owner(member: &Member, feeds: &[Feed]) -> Result<Option<Error>> {
    for (member_id, process) in member.stopped_members(MEMBERS_TO_CHECK) {
        for (feed, share) in feeds.iter().filter_map(|feed| Some((feed, feed.share.as_ref()?))) {
            for partition in PartitionId::all(feed.reader.partitions()) {
                if share.holder(partition)? == Some(member_id) {
                    let place = TopicPartition::new(feed.name(), partition);
                    return Ok(Some(stopped("nobody reads", &place, &process)));
                }
            }
        }
    }
    Ok(None)
}

fn piped_run(run: &Peer) -> Obstacle {
    run.stopped_process().map_or_else(|| Obstacle::PipedRun(run.clone()), Obstacle::StoppedPipedRun)
}

fn obstacle(
    member: &Member,
    feeds: &[Feed],
    assignment: &[TopicPartition],
) -> Result<Option<Obstacle>> {
    for (feed, share) in feeds.iter().filter_map(|feed| Some((feed, feed.share.as_ref()?))) {
        for partition in feed.lacking(assignment) {
            let Some(member_id) = share.holder(partition)? else { continue };
            let place = TopicPartition::new(feed.name(), partition);
            if let Some(peer) = member.peer(member_id)? {
                if let Some(process) = peer.stopped_process() {
                    return Ok(Some(Obstacle::StoppedMember(place, process)));
                }
            } else if share.holder(partition)? == Some(member_id) {
                // The holder is checked a second time, since a member that has just left normally
                // would have released the lock by now.
                return Ok(Some(Obstacle::Orphan(place, share.holder_process(partition))));
            }
        }
    }
    Ok(None)
}
