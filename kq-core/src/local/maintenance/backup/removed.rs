//! The stores in `removed/` that keep what a trim or a repair has taken: making, naming and expiry.
//!
//! Each store is filled under a draft's name, before the backup changes. It is then named
//! `TIME-CAUSE.new` until a backup completes, and `TIME-CAUSE` from then on. So the run that
//! completes a killed backup neither keeps the same records twice nor fails to report them, and the
//! time until expiry counts from that report.

use std::collections::HashMap;

use super::REMOVED;
use super::extract::extract;
use crate::local::Root;
use crate::local::format::head::Head;
use crate::local::format::manifest::TopicId;
use crate::local::log::Topic;
use crate::local::maintenance::Meter;
use crate::local::maintenance::ranges::Ranges;
use crate::local::sys::Dir;
use crate::{Kept, Result, TopicName, units};

/// How many days a backup keeps what a trim took.
const TRIM_DAYS: u32 = 30;
const DAY: i64 = 86_400_000;
const PENDING: &str = ".new";

/// What has taken records from the store.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// A trim by hand.
    Trim,
    /// A repair.
    Repair,
}

/// The name of one of these stores.
#[derive(Clone, Copy, PartialEq)]
struct Name {
    time: i64,
    cause: Cause,
    is_pending: bool,
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let (time, cause) = text.trim_end_matches(PENDING).split_once('-')?;
        let cause = if cause == "trim" { Cause::Trim } else { Cause::Repair };
        let name = Self { time: time.parse().ok()?, cause, is_pending: text.ends_with(PENDING) };
        // A folder that the user has renamed is the user's.
        (name.text() == text).then_some(name)
    }

    fn text(self) -> String {
        let cause = match self.cause {
            Cause::Trim => "trim",
            Cause::Repair => "repair",
        };
        format!("{}-{cause}{}", self.time, if self.is_pending { PENDING } else { "" })
    }

    /// Oldest first.
    fn all(removed: &Dir) -> Result<Vec<Self>> {
        let mut names: Vec<_> = removed.list()?.iter().filter_map(|it| Self::parse(it)).collect();
        names.sort_by_key(|name| name.time);
        Ok(names)
    }

    /// This name, or the first later one that is free.
    fn free_in(mut self, removed: &Dir) -> Result<Self> {
        while removed.size_and_inode(&self.text())?.is_some() {
            self.time = self.time.saturating_add(1);
        }
        Ok(self)
    }

    /// The store's one topic, unless somebody has deleted it.
    fn topic(self, removed: &Dir) -> Result<Option<(Topic, Head)>> {
        let Some(root) = Root::find(&removed.path().join(self.text()))? else { return Ok(None) };
        let Some(name) = Topic::names(&root)?.pop() else { return Ok(None) };
        let topic = Topic::open(&root, &name)?;
        let head = topic.newest_head()?;
        Ok(Some((topic, head)))
    }
}

/// Readings of the clock that all differ, so that the stores of many topics do not compete for a name.
#[derive(Default)]
struct DistinctTimes(i64);

impl DistinctTimes {
    fn now(&mut self) -> i64 {
        self.0 = units::now().max(self.0 + 1);
        self.0
    }
}

/// The stores that interrupted backups have left unreported.
#[derive(Default)]
pub struct Pending {
    by_topic: HashMap<(TopicName, TopicId), Vec<Name>>,
    times: DistinctTimes,
}

impl Pending {
    pub fn read(backup: &Root) -> Result<Self> {
        let mut pending = Self::default();
        let Some(removed) = backup.dir().find_dir(REMOVED)? else { return Ok(pending) };
        for name in Name::all(&removed)?.into_iter().filter(|name| name.is_pending) {
            if let Some((topic, _)) = name.topic(&removed)? {
                pending.by_topic.entry((topic.name, topic.id)).or_default().push(name);
            }
        }
        Ok(pending)
    }
}

/// Durably keeps the records that `held`, a topic of the backup, has at the offsets that are `wanted` in
/// each partition. The caller holds both its locks.
pub fn keep(
    (held, head): (&Topic, &Head),
    mut wanted: Vec<Ranges>,
    cause: Cause,
    pending: &mut Pending,
    meter: Meter<'_>,
) -> Result<()> {
    if wanted.iter().all(|ranges| ranges.span().is_none()) {
        return Ok(());
    }
    leave_out_pending(held, &mut wanted, cause, pending)?;
    let mut has_records = false;
    for ((partition, extent), wanted) in head.each().zip(&mut wanted) {
        let mut with_records = wanted.clone();
        if let Some(span) = wanted.span() {
            let holes = Ranges::of_batches(held, (partition, extent), span, |it| it.count == 0)?;
            with_records.remove_all(&holes);
        }
        match with_records.span() {
            Some(_) => has_records = true,
            None => *wanted = Ranges::default(),
        }
    }
    let removed = held.root.dir().ensure_dir(REMOVED)?;
    if has_records {
        let name = Name { time: pending.times.now(), cause, is_pending: true }.free_in(&removed)?;
        let fill = |dir: &Dir| extract((held, head), &wanted, &Root::create(dir.path())?, meter);
        removed.publish_dir(&name.text(), fill)?;
    }
    // This sync also covers a store whose backup was killed before it had synced the name.
    removed.sync_upwards()
}

/// Removes from `wanted` the offsets that an interrupted backup has already kept, in a store that
/// lasts at least as long as one for `cause` would.
fn leave_out_pending(
    held: &Topic,
    wanted: &mut [Ranges],
    cause: Cause,
    pending: &Pending,
) -> Result<()> {
    let Some(removed) = held.root.dir().find_dir(REMOVED)? else { return Ok(()) };
    for name in pending.by_topic.get(&(held.name.clone(), held.id)).into_iter().flatten() {
        if (name.cause == cause || name.cause == Cause::Repair)
            && let Some((topic, head)) = name.topic(&removed)?
        {
            for ((partition, extent), wanted) in head.each().zip(&mut *wanted) {
                let all = extent.start..extent.end;
                let kept = Ranges::of_batches(&topic, (partition, extent), all, |it| it.count > 0)?;
                wanted.remove_all(&kept);
            }
        }
    }
    Ok(())
}

/// Gives the pending stores their final names, once the backup is complete, and returns what they
/// hold.
pub fn announce(backup: &Root) -> Result<Vec<Kept>> {
    let Some(removed) = backup.dir().find_dir(REMOVED)? else { return Ok(Vec::new()) };
    let (mut kept, mut times) = (Vec::new(), DistinctTimes::default());
    for old in Name::all(&removed)?.into_iter().filter(|name| name.is_pending) {
        let Some((topic, head)) = old.topic(&removed)? else { continue };
        let count = head.each().map(|(partition, extent)| extent.info(partition).records).sum();
        if count == 0 {
            removed.take_away(&old.text())?.discard()?;
            continue;
        }
        // A clock that is behind must not have the records expire early.
        let time = times.now().max(head.clock.time);
        let name = Name { time, is_pending: false, ..old }.free_in(&removed)?;
        removed.replace(&old.text(), &name.text())?;
        let store = removed.path().join(name.text());
        let days = (name.cause == Cause::Trim).then_some(TRIM_DAYS);
        kept.push(Kept::Records { topic: topic.name, count, store, days });
    }
    removed.sync()?;
    Ok(kept)
}

/// Deletes what trims took more than [`TRIM_DAYS`] ago, and the drafts of backups that were killed.
pub fn expire(backup: &Root) -> Result<()> {
    let Some(removed) = backup.dir().find_dir(REMOVED)? else { return Ok(()) };
    removed.sweep();
    let cutoff = units::now().saturating_sub(i64::from(TRIM_DAYS) * DAY);
    for name in Name::all(&removed)? {
        if name.cause == Cause::Trim
            && !name.is_pending
            && name.time <= cutoff
            && is_only_a_copy(&removed, name)?
        {
            removed.take_away(&name.text())?.discard()?;
        }
    }
    Ok(())
}

/// Whether a store is safe to delete. One that has been produced to has records that are nowhere
/// else, and a damaged one may have.
fn is_only_a_copy(removed: &Dir, name: Name) -> Result<bool> {
    let check = || -> Result<bool> {
        let Some(root) = Root::find(&removed.path().join(name.text()))? else { return Ok(false) };
        for topic in Topic::names(&root)? {
            if !Topic::open(&root, &topic)?.newest_head()?.is_copy {
                return Ok(false);
            }
        }
        Ok(true)
    };
    match check() {
        Err(error) if !error.is_failed_call() => Ok(false),
        checked => checked,
    }
}
