//! A consumer's life in its group: joining, taking partitions up and handing them over, and leaving.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Session;
use super::feed::Feed;
use super::pace::Situation;
use super::stall::{self, Stall};
use crate::local::group::{Check, Group, Member};
use crate::local::log::{Fill, Topic};
use crate::local::sys::Lock;
use crate::local::{Root, upgrade};
use crate::step::{Step, not_polled};
use crate::{ConsumerOptions, PartitionId, Result, Start, TopicName, TopicPartition};

/// How long a member rests after a piped run has kept it from leaving.
const LEAVE_RETRY_DELAY: Duration = Duration::from_millis(20);

impl Session {
    /// Opens those of the missing topics that exist, and joins the group when the first topic is
    /// found.
    pub(super) fn open_topics(&mut self, root: &Root, start: Start) -> Result<()> {
        let mut feeds = Vec::new();
        for name in &self.missing {
            let topic = if self.options.follow {
                Topic::find(root, name)
            } else {
                Topic::open(root, name).map(Some)
            };
            let open = |topic| Feed::open(root, topic, &self.options, start);
            let feed = topic.and_then(|topic| topic.map(open).transpose());
            if let Some(feed) = feed.map_err(|error| error.in_topic(name))? {
                feeds.push(feed);
            }
        }
        if let Some(name) = &self.options.group
            && !feeds.is_empty()
        {
            root.check_finished()?;
            upgrade(root)?;
            root.even_if_full(|| {
                let (group, lock) = Group::open_to_join(root, name)?;
                let member = match &mut self.member {
                    Some(member) => member,
                    none => none.insert(Member::join(root, group, &lock, &self.options)?),
                };
                feeds
                    .iter_mut()
                    .try_for_each(|feed| feed.join(&member.group, &lock, start, &self.options))
            })?;
        }
        self.missing.retain(|name| feeds.iter().all(|feed| feed.name() != name));
        self.feeds.append(&mut feeds);
        Ok(())
    }

    /// Revokes and acquires partitions to match the current assignment, and queues the steps that
    /// tell the caller.
    pub(super) fn rebalance(&mut self) -> Result<()> {
        if let Some(member) = &mut self.member {
            let check = if self.pace.is_quiet() { Check::Quiet } else { Check::Partial };
            let assignment = assignment(member, &self.feeds, &self.options, check)?;
            let (mut revoking, mut assigned) = (Vec::new(), Vec::new());
            for feed in &mut self.feeds {
                // A piped run hands nothing over to other members, but a pause asks it to end.
                if self.options.piped_run.is_none() || member.was_paused() {
                    revoking.extend(feed.revoke_all_but(&assignment));
                }
                assigned.extend(feed.acquire(&assignment, member)?);
            }
            let lacks_some = |feed: &Feed| feed.lacking(&assignment).next().is_some();
            let awaited_run = member.awaited_run();
            self.deadlock.check(awaited_run.and_then(|run| run.pid), &self.options)?;
            // A piped run has no partitions until its turn comes, so it waits from the start.
            self.awaits_piped_run = awaited_run.is_some()
                && (self.awaits_piped_run || self.options.piped_run.is_some());
            if self.awaits_piped_run || self.feeds.iter().any(lacks_some) {
                let stall = self.stall.get_or_insert_with(Stall::new);
                if let Some(cause) = stall.new_obstacle(member, &self.feeds, &assignment)? {
                    self.steps.push_back(Step::Stalled(cause));
                }
            } else {
                self.stall = None;
            }
            if !revoking.is_empty() {
                self.steps.push_back(Step::Revoking(revoking));
            }
            if !assigned.is_empty() {
                self.has_reported_caught_up = false;
                self.steps.push_back(Step::Assigned(assigned));
            }
        }
        self.pace.note_refreshed(Situation {
            group_size: self.member.as_ref().map_or(0, Member::group_size),
            must_poll: self.stall.is_some() || !self.missing.is_empty(),
        });
        Ok(())
    }

    pub fn partition_locks(&self) -> impl Iterator<Item = std::os::fd::BorrowedFd<'_>> {
        self.feeds
            .iter()
            .flat_map(|feed| &feed.share)
            .map(|share| std::os::fd::AsFd::as_fd(&share.partition_locks))
    }

    /// Writes the commits, and unlocks the partitions that the caller has been told are revoked.
    pub fn release(&mut self) -> Result<()> {
        self.check_nothing_is_held()?;
        // A gap that was kept until after a reset could cover records that are to come again.
        for feed in &mut self.feeds {
            feed.finish_last_gaps();
        }
        self.write_commits(false)?;
        self.pace.refresh_soon();
        for feed in &mut self.feeds {
            // A partition stays locked while its `Revoking` step is queued, since the caller may
            // still be working on it.
            let topic = &feed.reader.topic.name;
            let is_unreported =
                |partition| self.steps.iter().any(|step| step.revokes(topic, partition));
            if let Some(share) = &mut feed.share {
                share.release(is_unreported)?;
            }
        }
        Ok(())
    }

    pub fn suspend(&mut self, topic: &TopicName, partition: PartitionId) -> Result<()> {
        let feed = self.feed_mut(topic).ok_or_else(|| not_polled(topic, partition))?;
        feed.reader.remove(partition);
        Ok(())
    }

    pub fn read_again(&mut self, topic: &TopicName, partition: PartitionId) -> Result<()> {
        let feed = self.feed_mut(topic).ok_or_else(|| not_polled(topic, partition))?;
        feed.read_from_commit(partition);
        self.has_reported_caught_up = false;
        Ok(())
    }

    /// Leaves the group if nothing is left for this member to do.
    ///
    /// The member checks and leaves within one hold of the group's lock. So if two members each
    /// count on the other, the second sees that the first has gone, and that the first one's
    /// partitions are now its own.
    pub fn finish(&mut self) -> Result<bool> {
        self.check_not_failed()?;
        self.check_nothing_is_held()?;
        self.write_commits(true)?;
        let (is_done, lock) = self.check_under_lock()?;
        if is_done {
            for feed in &mut self.feeds {
                feed.finish_last_gaps();
            }
            // The final check may have passed a gap, which must be committed. That is done here,
            // because `close` would wait for the lock that we already hold.
            for feed in &mut self.feeds {
                if let (Some(share), Some(lock)) = (&mut feed.share, &lock)
                    && share.has_changed()
                {
                    share.write(lock, true)?;
                }
            }
            self.close()?;
        }
        Ok(is_done)
    }

    /// Whether nothing is left for this member to do. It stays in the group.
    pub fn is_drained(&mut self) -> Result<bool> {
        self.check_not_failed()?;
        Ok(self.check_under_lock()?.0)
    }

    /// Whether nothing is left for this member to do. If so, the group's lock is still held.
    fn check_under_lock(&mut self) -> Result<(bool, Option<Lock>)> {
        let lock = self.member.as_ref().map(|member| member.group.folder.lock()).transpose()?;
        if self.is_done(lock.as_ref())? {
            return Ok((true, lock));
        }
        drop(lock);
        self.read_on();
        Ok((false, None))
    }

    /// Prepares for more polling after the member has found that it cannot leave yet.
    fn read_on(&mut self) {
        self.has_reported_caught_up = false;
        if self.awaits_piped_run && self.stall.is_some() {
            // A follower whose idle timeout has passed tries to leave again at once. The piped run
            // may last long, so this sleep prevents a busy loop.
            self.sleep(LEAVE_RETRY_DELAY);
        } else {
            self.pace.refresh_soon();
        }
    }

    fn is_done(&mut self, lock: Option<&Lock>) -> Result<bool> {
        if let (Some(member), Some(_)) = (&mut self.member, lock) {
            for feed in &mut self.feeds {
                feed.refresh()?;
            }
            let assignment = assignment(member, &self.feeds, &self.options, Check::All)?;
            self.awaits_piped_run = member.awaited_run().is_some();
            if self.awaits_piped_run {
                return Ok(false);
            }
            for feed in &mut self.feeds {
                feed.aim_at_target()?;
                for partition in feed.lacking(&assignment) {
                    // A follower need not wait for a partition that another member holds. Once the
                    // follower has left, the partition is assigned to that member again.
                    if !self.options.follow || !feed.is_held_elsewhere(partition)? {
                        return Ok(false);
                    }
                }
            }
            if !self.has_reported_stopped_owner
                && let Some(cause) = stall::stopped_owner(member, &self.feeds)?
            {
                self.has_reported_stopped_owner = true;
                self.steps.push_back(Step::Stalled(cause));
            }
        }
        let must_be_reported = |step: &Step| matches!(step, Step::Missed(_) | Step::Stalled(_));
        Ok(self.fill()? == Fill::AtLimit && !self.steps.iter().any(must_be_reported))
    }

    /// Writes and syncs the commits and leaves the group, after which there is nothing to poll.
    pub fn close(&mut self) -> Result<()> {
        for feed in &mut self.feeds {
            feed.finish_last_gaps();
        }
        let written = self.write_commits(true);
        self.feeds.clear();
        self.missing.clear();
        self.steps.clear();
        self.member = None;
        written
    }
}

/// The partitions that are assigned to the member. Those that another thread of its piped run holds
/// are left out, since that thread keeps them until the run ends.
fn assignment(
    member: &mut Member,
    feeds: &[Feed],
    options: &ConsumerOptions,
    check: Check,
) -> Result<Vec<TopicPartition>> {
    let counts: BTreeMap<_, _> =
        feeds.iter().map(|feed| (feed.name().clone(), feed.reader.partitions())).collect();
    let mut due = member.assignment(counts, check)?;
    if options.piped_run.is_some() {
        for feed in feeds {
            for partition in feed.lacking(&due).collect::<Vec<_>>() {
                if feed.is_held_within_run(partition, member)? {
                    due.retain(|place| (&place.topic, place.partition) != (feed.name(), partition));
                }
            }
        }
    }
    Ok(due)
}
