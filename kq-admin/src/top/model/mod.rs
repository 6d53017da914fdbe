//! Rates, trends and forecasts, worked out from a series of surveys. It does no I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use kq_core::cli::internals::groups::first_failure;
use kq_core::{GroupName, Lag, Survey, TopicName};

use crate::{faults, paused};

/// How many samples a trend keeps.
pub const HISTORY: usize = 60;
/// Rates are means over this long.
const WINDOW: Duration = Duration::from_secs(10);
/// A backlog that is younger than this is only records in flight, and the group is keeping up.
const IN_FLIGHT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Model {
    /// The furthest behind first.
    pub readers: Vec<Reader>,
    pub topics: Vec<Topic>,
    pub free_bytes: Option<u64>,
    pub faults: Vec<String>,
}

/// One group in one topic.
pub struct Reader {
    pub group: GroupName,
    pub topic: TopicName,
    /// The members that hold its partitions, and those of the group that hold nothing at all.
    pub members: usize,
    pub idle: usize,
    pub age: Option<Duration>,
    /// How long the group has been paused.
    pub paused: Option<Duration>,
    pub parked: u64,
    pub series: Series,
}

pub struct Topic {
    pub name: TopicName,
    pub partitions: usize,
    pub records: u64,
    pub bytes: Option<u64>,
    pub series: Series,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    Unknown,
    CaughtUp,
    KeepingUp,
    CatchingUp(Duration),
    /// It handles records, but no faster than they come.
    Never,
    Stalled,
    NoMember,
    /// It has been paused for this long.
    Paused(Duration),
    /// This many keys are parked, and nobody can tell when they will recover.
    Parked(u64),
}

/// Sums over a topic's partitions.
#[derive(Clone, Copy)]
struct Sample {
    time: Instant,
    end: u64,
    lag: u64,
    /// How many offsets the group has passed. Compaction makes this less than `end - lag`.
    done: u64,
    /// How many of the offsets in `done` were deleted before the group reached them.
    missed: u64,
}

/// The latest samples, oldest first.
#[derive(Default)]
pub struct Series(VecDeque<Sample>);

impl Model {
    pub fn update(&mut self, time: Instant, survey: Survey) {
        let mut past: BTreeMap<_, _> =
            self.readers.drain(..).map(|it| ((it.group, it.topic), it.series)).collect();
        for group in &survey.groups {
            for rows in group.partitions.chunk_by(|a, b| a.topic == b.topic) {
                let sum = |of: fn(&Lag) -> u64| rows.iter().map(of).sum();
                let (end, lag) = (sum(|it| it.end.get()), sum(|it| it.lag));
                let done = sum(|it| it.oldest.unwrap_or(it.end).get() + it.finished);
                let missed = sum(|it| it.oldest.unwrap_or(it.end).get() - it.committed.get());
                let key = (group.name.clone(), rows[0].topic.clone());
                let series = past.remove(&key).unwrap_or_default();
                self.readers.push(Reader {
                    group: key.0,
                    topic: key.1,
                    members: rows.iter().flat_map(|it| &it.member).collect::<BTreeSet<_>>().len(),
                    idle: group.members.iter().filter(|it| it.partitions.is_empty()).count(),
                    age: rows.iter().filter_map(|it| it.age).max(),
                    paused: paused::duration(group),
                    // Keys whose records are being handled again are left to the forecast.
                    parked: sum(|it| if first_failure(it).is_some() { it.parked } else { 0 }),
                    series: series.with(Sample { time, end, lag, done, missed }),
                });
            }
        }
        // Groups that keep up stay in order of name, so that their rows do not jump about.
        self.readers.sort_by_key(|it| Reverse(it.is_behind().then(|| it.series.lag())));

        let mut past: BTreeMap<_, _> =
            self.topics.drain(..).map(|it| (it.name, it.series)).collect();
        for topic in survey.topics {
            let end = topic.partitions.iter().map(|it| it.end.get()).sum();
            let series = past.remove(&topic.name).unwrap_or_default();
            self.topics.push(Topic {
                name: topic.name,
                partitions: topic.partitions.len(),
                records: topic.partitions.iter().map(|it| it.records).sum(),
                bytes: topic.partitions.iter().map(|it| it.bytes).sum(),
                series: series.with(Sample { time, end, lag: 0, done: 0, missed: 0 }),
            });
        }
        self.free_bytes = survey.free_bytes;
        self.faults = survey.faults.iter().map(faults::describe).collect();
    }
}

impl Reader {
    pub fn is_behind(&self) -> bool {
        !matches!(self.outlook(), Outlook::CaughtUp | Outlook::KeepingUp)
    }

    pub fn outlook(&self) -> Outlook {
        if let Some(time) = self.paused {
            return Outlook::Paused(time);
        }
        if self.parked > 0 {
            return Outlook::Parked(self.parked);
        }
        let Some((first, last, seconds)) = self.series.window().filter(|_| self.members > 0) else {
            return match (self.series.lag(), self.members) {
                (0, _) => Outlook::CaughtUp,
                (_, 0) => Outlook::NoMember,
                _ => Outlook::Unknown,
            };
        };
        if last.lag == 0 && last.end == first.end {
            Outlook::CaughtUp
        } else if last.lag == 0 || self.age.is_some_and(|age| age < IN_FLIGHT) {
            Outlook::KeepingUp
        } else if handled(first, last) == 0 {
            Outlook::Stalled
        } else if last.lag < first.lag {
            let left = seconds * last.lag as f64 / (first.lag - last.lag) as f64;
            Duration::try_from_secs_f64(left.ceil()).map_or(Outlook::Never, Outlook::CatchingUp)
        } else {
            Outlook::Never
        }
    }
}

impl Series {
    fn with(mut self, sample: Sample) -> Self {
        // The topic was made anew, or the group was reset: the past says nothing of the present.
        if self.0.back().is_some_and(|last| sample.end < last.end || sample.done < last.done) {
            self.0.clear();
        }
        if self.0.len() == HISTORY {
            self.0.pop_front();
        }
        self.0.push_back(sample);
        self
    }

    /// The two samples that rates go by, and the seconds between them.
    fn window(&self) -> Option<(&Sample, &Sample, f64)> {
        let last = self.0.back()?;
        let first = self.0.iter().rfind(|it| last.time - it.time >= WINDOW).or(self.0.front())?;
        (first.time < last.time).then(|| (first, last, (last.time - first.time).as_secs_f64()))
    }

    pub fn lag(&self) -> u64 {
        self.0.back().map_or(0, |last| last.lag)
    }

    pub fn rate_in(&self) -> Option<f64> {
        self.window().map(|(first, last, seconds)| (last.end - first.end) as f64 / seconds)
    }

    pub fn rate_out(&self) -> Option<f64> {
        self.window().map(|(first, last, seconds)| handled(first, last) as f64 / seconds)
    }

    pub fn lags(&self) -> Vec<f64> {
        self.0.iter().map(|sample| sample.lag as f64).collect()
    }

    /// The rate in from each sample to the next.
    pub fn rates_in(&self) -> Vec<f64> {
        let rate =
            |(a, b): (&Sample, &Sample)| (b.end - a.end) as f64 / (b.time - a.time).as_secs_f64();
        self.0.iter().zip(self.0.iter().skip(1)).map(rate).collect()
    }
}

/// How many records the group handled between two samples. Records that retention removed do not
/// count.
fn handled(first: &Sample, last: &Sample) -> u64 {
    (last.done - first.done).saturating_sub(last.missed.saturating_sub(first.missed))
}

#[cfg(test)]
mod tests;
