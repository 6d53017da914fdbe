//! The flags that run a command for each record, as typed.

use std::ffi::OsString;
use std::time::Duration;

use clap::{ValueEnum, value_parser};
use kq_core::TopicName;
use kq_core::cli::parse;

/// The batch size that `--batch all` stands for.
pub const BATCH_ALL: u64 = u64::MAX;

#[derive(clap::Args)]
#[group(id = "handler", requires = "command")]
pub struct HandlerArgs {
    /// Run this for each record; commit when it exits 0
    ///
    /// It needs -g, unless it replays records that -k, -H, --grep, --since, -o or -n choose. The record is on its stdin, as it would have been printed, and an argument that
    /// is exactly {} becomes the value. Braces within a longer argument stay as they are, and no
    /// shell is involved: for one, write sh -c './send "$1"' sh {}. The environment has KQ_STORE,
    /// KQ_TOPIC, KQ_PARTITION, KQ_OFFSET, KQ_TIMESTAMP, KQ_ATTEMPT and KQ_KEY. Exit 65 says that the
    /// record is bad, so it is not retried. Exit 75 says that the world is, so it is never
    /// dead-lettered. Exit 126 and 127 say that it could not start, and end the run.
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,

    /// Start the command once, and have it answer for each record
    ///
    /// It reads a record from stdin, as that would have been printed, and prints one line: a number
    /// that means what an exit code does, and perhaps a space and some text. The text is the reason
    /// for a failure, or with --to the result. It must flush each answer, and print all else to
    /// stderr. -j N runs N workers. With --batch, a line with the count comes first, and one answer
    /// covers the batch. A worker that dies or times out fails its record, and is started again.
    #[arg(long, hide_short_help = true)]
    pub worker: bool,

    /// Run up to N commands at once, keys in order
    ///
    /// That is for each member, however few partitions it has. A command's output is held until it
    /// ends, so that none is interleaved.
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,

    /// What never runs at once or out of turn [default: key]
    #[arg(long, value_name = "WHAT", hide_short_help = true)]
    pub order: Option<Order>,

    /// Give each command up to N records, or all
    ///
    /// They are on its stdin, and KQ_COUNT says how many. Without --linger, a batch never waits to fill. Before
    /// dead-lettering, a failed batch is halved until the bad records stand alone.
    #[arg(long, value_name = "N|all", value_parser = batch, hide_short_help = true)]
    pub batch: Option<u64>,

    /// Let a follower's batch wait this long to fill
    ///
    /// As in --batch 500 --linger 5s: 500 records or 5 seconds. The wait counts from the append of the
    /// batch's first record, so a backlog is never slowed.
    #[arg(long, value_name = "TIME", requires = "batch", value_parser = parse::duration)]
    #[arg(hide_short_help = true)]
    pub linger: Option<Duration>,

    /// Let other keys go on while one waits for a retry, or has failed
    ///
    /// The key is parked with all of its later records, and keeps its order. It stays parked from run
    /// to run. A run without -F does not wait for it, and exits 1 only if it is out of retries. The
    /// next run then tries it again, and a follower does after the longest retry delay.
    #[arg(long, hide_short_help = true)]
    pub keep_going: bool,

    /// Try a failed command again, up to N times [default: 0]
    ///
    /// The group keeps the count of failed attempts and the time of the next, so another member or
    /// the next run goes on from there. A run that ends because they are spent clears them.
    #[arg(long, value_name = "N", hide_short_help = true)]
    pub retries: Option<u32>,

    /// The wait before the first retry; it doubles each time [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = parse::duration, hide_short_help = true)]
    pub retry_delay: Option<Duration>,

    /// The longest wait before a retry [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = max_retry_delay, hide_short_help = true)]
    pub max_retry_delay: Option<Duration>,

    /// End a command and its children after this long, as a failure
    ///
    /// They get SIGTERM, and SIGKILL two seconds later.
    #[arg(long, value_name = "TIME", value_parser = timeout, hide_short_help = true)]
    pub timeout: Option<Duration>,

    /// Start at most this many commands, as in 10/s or 100/5m
    ///
    /// The starts are spread evenly, over all members of this process.
    #[arg(long, value_name = "N/TIME", value_parser = interval, hide_short_help = true)]
    pub rate: Option<Duration>,

    /// Move a record that has failed for good to this topic, and go on
    ///
    /// It gets the headers kq.topic, kq.partition, kq.offset, kq.group, kq.error, kq.time, kq.attempts
    /// and kq.stderr. Without this flag the run ends with exit 1, and leaves the record for the next.
    #[arg(long, value_name = "TOPIC", hide_short_help = true)]
    pub dead_letter: Option<TopicName>,

    /// Dead-letter at most N in a row, then end the run; 0 for no limit [default: 10]
    ///
    /// The group keeps the count across runs, until a command succeeds, a record is skipped or the
    /// group is reset. At the limit, one more record may go every ten minutes. Exit 65 counts only
    /// within a run.
    #[arg(long, value_name = "N", requires = "dead_letter", hide_short_help = true)]
    pub max_failures: Option<u64>,

    /// What each line for --to is [default: lines]
    #[arg(long, value_name = "FORMAT", requires = "to", hide_short_help = true)]
    pub to_format: Option<ResultFormat>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum ResultFormat {
    /// A value
    #[default]
    Lines,
    /// A record with its key, headers and time, as -J prints it
    Envelope,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Order {
    /// Records of one key; those without one are free
    #[default]
    Key,
    /// Records of one partition
    Partition,
    /// Nothing
    None,
}

fn batch(text: &str) -> Result<u64, &'static str> {
    let number = if text == "all" { Some(BATCH_ALL) } else { text.parse().ok() };
    number.filter(|&number| number > 0).ok_or("expected a number from 1, or all")
}

fn timeout(text: &str) -> Result<Duration, String> {
    match parse::duration(text).map_err(|error| error.to_string())? {
        Duration::ZERO => {
            Err("no command could end in time; leave the flag out for no limit".into())
        }
        time => Ok(time),
    }
}

fn max_retry_delay(text: &str) -> Result<Duration, String> {
    match parse::duration(text).map_err(|error| error.to_string())? {
        Duration::ZERO => Err("for retries without a wait, use --retry-delay 0s".into()),
        time => Ok(time),
    }
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let interval = text.split_once('/').and_then(|(count, time)| {
        let one = if time.starts_with(char::is_alphabetic) { "1" } else { "" };
        parse::duration(&format!("{one}{time}")).ok()?.checked_div(count.parse().ok()?)
    });
    interval.filter(|interval| !interval.is_zero()).ok_or("expected a rate such as 10/s or 100/5m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_the_time_between_two_starts() {
        for (text, millis) in [("10/s", 100), ("100/5m", 3000), ("2/min", 30_000), ("1/500ms", 500)]
        {
            assert_eq!(interval(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["10", "0/s", "10/0s", "10/", "/s", "-1/s", "10/5"] {
            assert!(interval(text).is_err(), "{text}");
        }
    }
}
