//! Choosing the records that come next: those of the oldest append in any of the topics, once that
//! append is as old as the consumer's delay.

use std::time::Duration;

use super::Session;
use crate::local::log::Fill;
use crate::step::Step;
use crate::{Result, units};

/// Where the merge of a consumer's topics stands. All times are milliseconds since 1970.
#[derive(Default)]
pub struct Merge {
    /// The feed whose records are being handed out.
    pub current: usize,
    /// A follower has seen every append from before this time, in all its topics.
    horizon: i64,
    /// When the oldest append is due, if the delay has held it back.
    due: Option<i64>,
}

impl Merge {
    /// A consumer that does not ask for records is not woken for them.
    pub fn forget_due(&mut self) {
        self.due = None;
    }

    pub fn time_until_due(&self) -> Option<Duration> {
        self.due.map(units::time_until)
    }
}

/// The oldest append that has not been read.
struct Oldest {
    feed: usize,
    time: i64,
    /// The time of the oldest in any other topic.
    next_elsewhere: i64,
}

impl Session {
    /// Finds records to take. It never returns [`Fill::Later`], since records that are not due count
    /// as not there yet.
    pub(super) fn fill(&mut self) -> Result<Fill> {
        if self.feeds.get(self.merge.current).is_some_and(|feed| feed.reader.has_records()) {
            return self.fill_feed(self.merge.current, i64::MAX);
        }
        loop {
            let Some(Oldest { feed, time, next_elsewhere }) = self.oldest_append()? else {
                if self.raise_limits()? {
                    continue;
                }
                return Ok(Fill::AtLimit);
            };
            if self.options.follow && self.feeds.len() > 1 && time >= self.merge.horizon {
                // Another topic may have had an earlier append since its head was read.
                self.merge.horizon = units::now().max(time.saturating_add(1));
                self.raise_limits()?;
                continue;
            }
            let mut latest = next_elsewhere;
            if !self.options.delay.is_zero() {
                let (due, now) = (units::time_after(time, self.options.delay), units::now());
                if due > now {
                    self.merge.due = Some(due);
                    self.feeds.iter_mut().for_each(|feed| feed.reader.unmap());
                    return Ok(Fill::AtLimit);
                }
                latest = latest.min(time.saturating_add(now - due));
            }
            self.merge.current = feed;
            return Ok(match self.fill_feed(feed, latest)? {
                Fill::Records => Fill::Records,
                // All that was read has been left out.
                Fill::Searching | Fill::Later(_) => Fill::Searching,
                Fill::AtLimit => continue,
            });
        }
    }

    /// Appends of one millisecond go by the order in which their topics were opened.
    fn oldest_append(&mut self) -> Result<Option<Oldest>> {
        let mut oldest = None::<Oldest>;
        for feed in 0..self.feeds.len() {
            let Fill::Later(time) = self.fill_feed(feed, i64::MIN)? else { continue };
            match &mut oldest {
                Some(oldest) if oldest.time <= time => {
                    oldest.next_elsewhere = oldest.next_elsewhere.min(time);
                }
                _ => {
                    let next_elsewhere = oldest.map_or(i64::MAX, |newer| newer.time);
                    oldest = Some(Oldest { feed, time, next_elsewhere });
                }
            }
        }
        Ok(oldest)
    }

    fn fill_feed(&mut self, index: usize, latest: i64) -> Result<Fill> {
        let feed = &mut self.feeds[index];
        let filled = feed.fill(latest, |missed| self.steps.push_back(Step::Missed(missed)));
        filled.map_err(|error| error.in_topic(feed.name()))
    }

    /// Returns whether any feed has more to read now.
    fn raise_limits(&mut self) -> Result<bool> {
        let mut has_more = false;
        for feed in &mut self.feeds {
            has_more |=
                if self.options.follow { feed.follow()? } else { feed.outrun_compaction()? };
        }
        Ok(has_more)
    }
}
