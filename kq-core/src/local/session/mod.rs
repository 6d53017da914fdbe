//! A consumer of a local store. It reads each topic through a `feed`, `merge` chooses the next,
//! and `pace` decides how long it sleeps. In a group, `membership` joins and leaves, and `commits` records what is done.

mod commits;
mod deadlock;
mod feed;
mod membership;
mod merge;
mod output;
mod pace;
mod stall;

use std::collections::VecDeque;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::commits::SYNC_INTERVAL;
use self::deadlock::DeadlockCheck;
use self::feed::Feed;
use self::merge::Merge;
use self::output::ResultWriter;
use self::pace::Pace;
use self::stall::Stall;
use super::Root;
use super::group::Member;
use super::log::{Fill, Selection};
use crate::step::Step;
use crate::{ConsumerOptions, Error, Result, TopicName};

pub struct Session {
    path: PathBuf,
    options: ConsumerOptions,
    /// The topics that a follower still waits for.
    missing: Vec<TopicName>,
    /// Dropped before the member, so that whoever sees the member gone finds its partitions
    /// unlocked.
    feeds: Vec<Feed>,
    member: Option<Member>,
    output: ResultWriter,
    merge: Merge,
    steps: VecDeque<Step>,
    /// Set while the member has been assigned a partition that another still holds, or awaits a piped run.
    stall: Option<Stall>,
    /// Whether the member would have left, but for a piped run that has to end first.
    awaits_piped_run: bool,
    deadlock: DeadlockCheck,
    has_reported_stopped_owner: bool,
    /// Set if a rebalance has stopped half-way. Some partitions may then be owned and not read.
    failure: Option<Error>,
    has_reported_caught_up: bool,
    last_sync: Instant,
    pace: Pace,
}

impl Session {
    /// `root` may only be missing for a follower.
    pub fn open(path: &Path, root: Option<Root>, options: ConsumerOptions) -> Result<Self> {
        let mut session = Self {
            path: path.to_owned(),
            missing: options.topics.clone(),
            options,
            feeds: Vec::new(),
            member: None,
            output: ResultWriter::default(),
            merge: Merge::default(),
            steps: VecDeque::new(),
            stall: None,
            awaits_piped_run: false,
            deadlock: DeadlockCheck::default(),
            has_reported_stopped_owner: false,
            failure: None,
            has_reported_caught_up: false,
            last_sync: Instant::now(),
            pace: Pace::new(),
        };
        if let Some(root) = root {
            if let Some(topic) = &session.options.output
                && session.options.output_store.is_none()
            {
                session.output.prepare(&root, topic)?;
            }
            session.open_topics(&root, session.options.start)?;
        }
        Ok(session)
    }

    pub fn advance(&mut self, wants_records: bool, timeout: Duration) -> Result<Step> {
        self.check_not_failed()?;
        let began = Instant::now();
        let mut now = began;
        loop {
            if self.pace.is_refresh_due(now) {
                self.refresh()?;
            }
            if let Some(step) = self.steps.pop_front() {
                return Ok(step);
            }
            self.merge.forget_due();
            if wants_records {
                let filled = self.fill();
                if let Some(step) = self.steps.pop_front() {
                    // Missed records are reported first. If `fill` also failed, the next call meets
                    // the same error.
                    return Ok(step);
                }
                match filled? {
                    Fill::Records => {
                        self.has_reported_caught_up = false;
                        return Ok(Step::Records);
                    }
                    Fill::Searching => {
                        now = Instant::now();
                        if now - began >= timeout || self.options.is_interrupted() {
                            return Ok(Step::Idle);
                        }
                        continue;
                    }
                    Fill::Later(_) | Fill::AtLimit => {}
                }
                if !self.has_reported_caught_up && self.stall.is_none() {
                    self.has_reported_caught_up = true;
                    return Ok(Step::CaughtUp);
                }
            }
            let left = timeout.saturating_sub(now - began);
            if left.is_zero() || self.sleep(left) {
                return Ok(Step::Idle);
            }
            now = Instant::now();
        }
    }

    fn check_not_failed(&self) -> Result<()> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    pub fn take(&mut self, max: usize) -> Selection<'_> {
        self.feeds[self.merge.current].reader.take(max)
    }

    fn feed_mut(&mut self, topic: &TopicName) -> Option<&mut Feed> {
        self.feeds.iter_mut().find(|feed| feed.name() == topic)
    }

    /// Sleeps for at most `longest`, or until records or a sync of the commits are due. Returns whether the
    /// sleep was interrupted.
    fn sleep(&mut self, longest: Duration) -> bool {
        if self.options.follow {
            let heads = self.feeds.iter().map(|feed| feed.reader.topic.head.file().path());
            if self.pace.watch(heads, self.member.as_ref().map(Member::member_list_path)) {
                return false;
            }
        }
        let sync_in =
            self.is_unsynced().then(|| SYNC_INTERVAL.saturating_sub(self.last_sync.elapsed()));
        let interrupt = self.options.interrupt.as_ref().map(AsFd::as_fd);
        let longest =
            sync_in.into_iter().chain(self.merge.time_until_due()).fold(longest, Duration::min);
        self.pace.sleep(longest, interrupt)
    }

    /// Attends to everything except records: new and deleted topics, commits that are due to be
    /// written or synced, and changes in the group.
    fn refresh(&mut self) -> Result<()> {
        if !self.missing.is_empty()
            && let Some(root) = Root::find(&self.path)?
        {
            self.open_topics(&root, self.options.start.in_a_new_topic())?;
        }
        if self.options.follow || self.member.is_some() {
            for feed in &mut self.feeds {
                feed.refresh()?;
            }
        }
        self.write_commits(false)?;
        self.rebalance().inspect_err(|error| self.failure = Some(error.clone()))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // If this fails, the next member syncs the commits that have been written unsynced.
        let _ = self.close();
    }
}
