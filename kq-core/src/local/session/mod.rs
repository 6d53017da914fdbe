//! A consumer of a local store. It ties each topic's `feed` to the group, and sleeps at a `pace`.

mod feed;
mod output;
mod pace;
mod stall;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::feed::Feed;
use self::output::Output;
use self::pace::{Pace, Situation};
use self::stall::Stall;
use super::Root;
use super::group::{Group, Member};
use super::log::Topic;
use super::sys::Lock;
use crate::consumer::{NO_OUTPUT, NOT_COMMITTED, Step, not_polled};
use crate::{
    ConsumerOptions, Error, NewRecord, Offset, PartitionId, Records, Result, Start, TopicName,
};

/// Commits are jotted at once, and saved this often.
const SAVE_EVERY: Duration = Duration::from_secs(1);

pub struct Session {
    path: PathBuf,
    options: ConsumerOptions,
    /// The topics that a follower still waits for.
    missing: Vec<TopicName>,
    /// Dropped before the member, so that whoever sees it gone finds its seats free.
    feeds: Vec<Feed>,
    member: Option<Member>,
    output: Output,
    /// The feed that is being read. It is read to its limit before the next.
    current: usize,
    steps: VecDeque<Step>,
    /// Set while the member has been assigned a partition that another still holds.
    stall: Option<Stall>,
    has_said_caught_up: bool,
    saved: Instant,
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
            output: Output::default(),
            current: 0,
            steps: VecDeque::new(),
            stall: None,
            has_said_caught_up: false,
            saved: Instant::now(),
            pace: Pace::new(),
        };
        if let Some(root) = root {
            session.open_topics(&root, session.options.start)?;
        }
        Ok(session)
    }

    /// Opens those of the missing topics that exist, and joins the group with the first.
    fn open_topics(&mut self, root: &Root, start: Start) -> Result<()> {
        let mut feeds = Vec::new();
        for name in &self.missing {
            let topic = if self.options.follow {
                Topic::find(root, name)?
            } else {
                Some(Topic::open(root, name)?)
            };
            feeds.extend(topic.map(|topic| Feed::open(topic, &self.options, start)).transpose()?);
        }
        if let Some(name) = self.options.group.as_ref().filter(|_| !feeds.is_empty()) {
            root.even_if_full(|| {
                let (group, lock) = Group::open_to_join(root, name)?;
                let member = match &mut self.member {
                    Some(member) => member,
                    none => {
                        let (topics, assignor) =
                            (self.options.topics.clone(), self.options.assignor);
                        none.insert(Member::join(root, group, &lock, topics, assignor)?)
                    }
                };
                feeds.iter_mut().try_for_each(|feed| feed.join(&member.group, &lock, start))
            })?;
        }
        self.missing.retain(|name| feeds.iter().all(|feed| feed.name() != name));
        self.feeds.append(&mut feeds);
        Ok(())
    }

    pub fn advance(&mut self, wants_records: bool, timeout: Duration) -> Result<Step> {
        let began = Instant::now();
        let mut now = began;
        loop {
            if self.pace.is_time_to_look(now) {
                self.look()?;
            }
            if let Some(step) = self.steps.pop_front() {
                return Ok(step);
            }
            if wants_records {
                let filled = self.fill();
                if let Some(step) = self.steps.pop_front() {
                    // What was missed comes first. An error comes again.
                    return Ok(step);
                } else if filled? {
                    self.has_said_caught_up = false;
                    return Ok(Step::Records);
                }
                if !self.has_said_caught_up && self.stall.is_none() {
                    self.has_said_caught_up = true;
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

    pub fn take(&mut self, max: usize) -> Records<'_> {
        Records::new(self.feeds[self.current].reader.take(max))
    }

    /// Finds a feed with records. A follower's limits are raised only when all have reached them, so
    /// that a busy topic cannot starve another.
    fn fill(&mut self) -> Result<bool> {
        loop {
            for _ in 0..self.feeds.len() {
                if self.feeds[self.current]
                    .fill(|missed| self.steps.push_back(Step::Missed(missed)))?
                {
                    return Ok(true);
                }
                self.current = (self.current + 1) % self.feeds.len();
            }
            let mut has_more = false;
            for feed in self.feeds.iter_mut().filter(|_| self.options.follow) {
                has_more |= feed.follow()?;
            }
            if !has_more {
                return Ok(false);
            }
        }
    }

    /// Says whether it was interrupted.
    fn sleep(&mut self, longest: Duration) -> bool {
        if self.options.follow {
            let heads = self.feeds.iter().map(|feed| feed.reader.topic.head.file().path());
            if self.pace.watch(heads, self.member.as_ref().map(Member::roster_path)) {
                return false;
            }
        }
        let save_in = self.is_unsaved().then(|| SAVE_EVERY.saturating_sub(self.saved.elapsed()));
        let interrupt = self.options.interrupt.as_ref().map(AsFd::as_fd);
        self.pace.sleep(longest.min(save_in.unwrap_or(longest)), interrupt)
    }

    /// Sees to everything but records: new and deleted topics, the group, and saving.
    fn look(&mut self) -> Result<()> {
        if !self.missing.is_empty()
            && let Some(root) = Root::find(&self.path)?
        {
            self.open_topics(&root, self.options.start.in_a_new_topic())?;
        }
        if self.options.follow || self.member.is_some() {
            self.feeds.iter_mut().try_for_each(Feed::refresh)?;
        }
        self.write_commits(false)?;
        self.rebalance()
    }

    fn rebalance(&mut self) -> Result<()> {
        if let Some(member) = &mut self.member {
            let assignment = member.assignment(partition_counts(&self.feeds), None)?;
            let (mut revoking, mut assigned) = (Vec::new(), Vec::new());
            for feed in &mut self.feeds {
                revoking.extend(feed.revoke_all_but(&assignment));
                assigned.extend(feed.acquire(&assignment, member)?);
            }
            let lacks_some = |feed: &Feed| feed.lacking(&assignment).next().is_some();
            if self.feeds.iter().any(lacks_some) {
                let stall = self.stall.get_or_insert_with(Stall::new);
                self.steps.extend(stall.news(member, &self.feeds, &assignment)?.map(Step::Stalled));
            } else {
                self.stall = None;
            }
            if !revoking.is_empty() {
                self.steps.push_back(Step::Revoking(revoking));
            }
            if !assigned.is_empty() {
                self.has_said_caught_up = false;
                self.steps.push_back(Step::Assigned(assigned));
            }
        }
        self.pace.has_looked(Situation {
            group_size: self.member.as_ref().map_or(0, Member::group_size),
            must_poll: self.stall.is_some() || !self.missing.is_empty(),
        });
        Ok(())
    }

    /// Commits these offsets of owned partitions.
    pub fn commit<'a>(
        &mut self,
        done: impl Iterator<Item = (&'a TopicName, PartitionId, Range<Offset>)>,
    ) -> Result<()> {
        // All or nothing, since results may go with them.
        let place = |(topic, partition, offsets): (&TopicName, _, Range<Offset>)| {
            let is_ours =
                |feed: &Feed| feed.name() == topic && feed.may_commit(partition, offsets.end);
            let feed =
                self.feeds.iter().position(is_ours).ok_or_else(|| not_polled(topic, partition));
            Ok((feed?, partition, offsets))
        };
        for (feed, partition, offsets) in done.map(place).collect::<Result<Vec<_>>>()? {
            self.feeds[feed]
                .share
                .iter_mut()
                .for_each(|share| share.finish(partition, offsets.clone()));
        }
        self.store_commits()
    }

    pub fn commit_all(&mut self) -> Result<()> {
        self.feeds.iter_mut().for_each(Feed::finish_all);
        self.store_commits()
    }

    fn store_commits(&mut self) -> Result<()> {
        if let Some(member) = &mut self.member {
            self.output.store(member, &mut self.feeds)?;
        }
        self.write_commits(false)
    }

    pub fn emit(&mut self, record: &NewRecord<'_>) -> Result<()> {
        match (&self.member, &self.options.output) {
            (Some(member), Some(topic)) => self.output.emit(member, topic, record),
            _ => Err(Error::invalid(NO_OUTPUT)),
        }
    }

    /// Records that were emitted belong with a commit that only their partitions' owner can make.
    fn check_nothing_is_held(&self) -> Result<()> {
        self.output.check()?;
        if self.output.is_holding() {
            return Err(Error::invalid(NOT_COMMITTED));
        }
        Ok(())
    }

    #[cfg(feature = "cli")]
    pub fn seats(&self) -> impl Iterator<Item = std::os::fd::BorrowedFd<'_>> {
        self.feeds.iter().flat_map(|feed| &feed.share).map(|share| share.seats.as_fd())
    }

    fn is_unsaved(&self) -> bool {
        self.feeds.iter().flat_map(|feed| &feed.share).any(|share| share.is_unsaved)
    }

    fn write_commits(&mut self, must_save: bool) -> Result<()> {
        let Some(member) = &self.member else { return Ok(()) };
        self.output.check()?;
        let save = must_save || self.saved.elapsed() >= SAVE_EVERY;
        for share in self.feeds.iter_mut().flat_map(|feed| &mut feed.share) {
            if share.has_changed() || (save && share.is_unsaved) {
                member.root.even_if_full(|| share.write(&member.group.lock()?, save))?;
            }
        }
        if save {
            self.saved = Instant::now();
        }
        Ok(())
    }

    pub fn release(&mut self) -> Result<()> {
        self.check_nothing_is_held()?;
        self.write_commits(false)?;
        self.pace.look_soon();
        self.feeds.iter_mut().flat_map(|feed| &mut feed.share).try_for_each(|share| share.release())
    }

    /// Leaves the group if nothing is left for this member to do.
    ///
    /// The check and the leaving are one hold of the group's lock. So of two members that each count
    /// on the other, the second sees that the first has gone, and that its partitions are now its own.
    pub fn finish(&mut self) -> Result<bool> {
        self.check_nothing_is_held()?;
        self.write_commits(true)?;
        let lock = self.member.as_ref().map(|member| member.group.lock()).transpose()?;
        let is_done = self.is_done(lock.as_ref())?;
        if is_done {
            self.close()?;
        } else {
            self.has_said_caught_up = false;
            self.pace.look_soon();
        }
        Ok(is_done)
    }

    fn is_done(&mut self, lock: Option<&Lock>) -> Result<bool> {
        if let Some(member) = &mut self.member {
            self.feeds.iter_mut().try_for_each(Feed::refresh)?;
            let assignment = member.assignment(partition_counts(&self.feeds), lock)?;
            for feed in &mut self.feeds {
                feed.aim_at_target()?;
                for partition in feed.lacking(&assignment) {
                    // A follower need not wait for a holder, who gets the partition back.
                    if !self.options.follow || !feed.is_held_elsewhere(partition)? {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(!self.fill()? && !self.steps.iter().any(|step| matches!(step, Step::Missed(_))))
    }

    /// Saves the commits and leaves the group, after which there is nothing to poll.
    pub fn close(&mut self) -> Result<()> {
        let saved = self.write_commits(true);
        self.feeds.clear();
        self.missing.clear();
        self.steps.clear();
        self.member = None;
        saved
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // The commits are jotted, and the next member saves them.
        let _ = self.close();
    }
}

fn partition_counts(feeds: &[Feed]) -> BTreeMap<TopicName, usize> {
    feeds.iter().map(|feed| (feed.name().clone(), feed.reader.partitions())).collect()
}
