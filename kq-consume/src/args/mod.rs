//! The command line, as typed.

mod filter;
mod handler;
mod to;

use std::time::Duration;

use clap::{Parser, ValueEnum, value_parser};
use kq_core::cli::parse::{self, Bytes};
use kq_core::cli::{Common, Tool};
use kq_core::{GroupName, Offset, PartitionId, Start, TopicName};

pub use self::filter::FilterArgs;
pub use self::handler::{BATCH_ALL, HandlerArgs, Order, ResultFormat};
use self::to::ToArgs;
use crate::format::Format;
use crate::program::{NEEDS_DASHES, is_command};

const EXAMPLES: &str = r#"Examples:
  # Look at a topic, and move nothing
  kq-consume orders

  # The last ten of each partition, and then whatever comes
  kq-consume orders -o -10 -F

  # What happened to one order, and its state now
  kq-consume orders -k 4711 -J
  kq-consume orders -k 4711 --latest

  # Today's refunds from the shop
  kq-consume orders --since 24h -H source=shop --grep '(?i)refund'

  # The next ten that a group will get, left for it
  kq-consume orders -g billing --peek -n 10

  # What this group has not seen yet
  kq-consume orders -g archive >> orders.txt

  # The same into a pipeline: if a stage fails, the records come again
  kq-consume orders -g totals | sort | ./load.sh

  # The last hour, with keys, headers and times
  kq-consume orders --since 1h -J

  # Each order once, eight at a time, each customer's in turn
  kq-consume orders -g billing -j 8 --retries 3 --dead-letter failed -- ./charge.sh

  # A program that stays up, reads a record a line, and answers 0 for each
  kq-consume orders -g score --worker -j 4 -- python3 score.py

  # The value in a shell script: as an argument, never within the script's text
  kq-consume orders -g mail -- sh -c './send --to="$1" >>sent.log' sh {}

  # A backlog of JSON into a table of one column; COPY's default format would eat its backslashes
  kq-consume orders -g warehouse --batch all -- \
    psql -qXc "copy documents from stdin (format csv, quote e'\x01', delimiter e'\x02')"

  # Forward a topic to a cluster, each record once, and wait out its outages
  kq-consume events -g ship -F --to events --to-store kafka://broker1:9092

  # Where each record lies
  kq-consume orders -f '%p:%o %k %s\n'"#;

/// Print a topic's records in written order, or run a command for each
///
/// It prints the records that are there when it starts, one value a line, and exits. In a group it
/// shares the partitions with the other members. It commits a record once that has been synced to a
/// file, or its COMMAND has succeeded. A run into a pipe commits at its end, and only if the reader
/// has taken every record and, on Linux 6.15 or later, the rest of the pipeline succeeds.
#[derive(Parser)]
#[command(name = "kq-consume", version, max_term_width = 100)]
#[command(override_usage = "kq-consume [OPTIONS] TOPIC... [-- COMMAND [ARG]...]")]
#[command(after_help = "--help lists every option, with examples.", after_long_help = EXAMPLES)]
pub struct Args {
    /// The topics to read
    #[arg(value_name = "TOPIC", required_unless_present = "generate", value_parser = topic)]
    pub topics: Vec<TopicName>,

    /// Join this group, and start where it left off
    ///
    /// A new group starts at the oldest record. Without a group nothing is written to the store, so
    /// read permission is enough.
    #[arg(short, long, value_name = "NAME")]
    pub group: Option<GroupName>,

    /// With -g, print what the group has not handled, and neither join nor commit
    ///
    /// Records that were finished out of turn are left out. It creates nothing, and read permission is
    /// enough. Filters, -p, -o, --since and --until then narrow what it prints.
    #[arg(long, requires = "group", hide_short_help = true)]
    #[arg(conflicts_with_all = ["commit", "threads", "assignor"])]
    pub peek: bool,

    /// Wait for more, or for the topic to exist
    #[arg(short = 'F', long)]
    pub follow: bool,

    /// Follow, and exit 0 after this long without a record
    #[arg(long, value_name = "TIME", value_parser = parse::duration, hide_short_help = true)]
    pub idle_timeout: Option<Duration>,

    /// Take each record only once it was appended this long ago
    ///
    /// A run without -F leaves the later records for the next run. On Kafka it goes by a record's own
    /// time.
    #[arg(long, value_name = "TIME", value_parser = parse::duration, hide_short_help = true)]
    pub delay: Option<Duration>,

    /// Stop after N records
    ///
    /// A group commits those N and no more.
    #[arg(short = 'n', long, value_name = "N")]
    pub count: Option<u64>,

    /// Read only this partition (repeatable)
    #[arg(short, long, value_name = "N")]
    pub partition: Vec<PartitionId>,

    /// beginning, end, an offset, or -N for the last N
    ///
    /// It applies to each partition, and before any filter: -o -1000 --grep X searches the last
    /// 1,000. With -g it is beginning or end, and counts only when the group first joins the topic.
    #[arg(short, long, value_name = "WHERE", allow_hyphen_values = true, value_parser = start)]
    pub offset: Option<Start>,

    /// Only records from this moment on
    ///
    /// It goes by a record's own time. A moment is RFC 3339, 2026-12-25 or '2026-12-25 09:00' in
    /// local time, @EPOCH_SECONDS, or a time such as 2h, meaning that long ago.
    #[arg(long, value_name = "MOMENT", value_parser = parse::moment, hide_short_help = true)]
    pub since: Option<i64>,

    /// Only records from before this moment
    ///
    /// With -F it goes on following after that, since records' own times come in any order.
    #[arg(long, value_name = "MOMENT", value_parser = parse::moment, hide_short_help = true)]
    pub until: Option<i64>,

    #[command(flatten)]
    pub filter: FilterArgs,

    /// Print the key and SEP before the value
    ///
    /// \n, \t, \r, \0, \\ and \xNN are understood.
    #[arg(short = 'K', long, value_name = "SEP", allow_hyphen_values = true)]
    #[arg(value_parser = parse::separator)]
    pub key_delimiter: Option<Bytes>,

    /// End each record with SEP, in place of a newline
    #[arg(short = 'D', long, value_name = "SEP", allow_hyphen_values = true)]
    #[arg(value_parser = parse::terminator, hide_short_help = true)]
    pub delimiter: Option<Bytes>,

    /// End each record with NUL, as for xargs -0
    #[arg(short = '0', conflicts_with = "delimiter", hide_short_help = true)]
    pub nul: bool,

    /// Print each record whole, as a JSON object
    ///
    /// The names are kcat's: topic, partition, offset, ts, key, payload, and headers if there are
    /// any. What is not UTF-8 is base64, and key_encoding, payload_encoding or headers_encoding says
    /// so. kq-produce -i envelope reads it back.
    #[arg(short = 'J', long, conflicts_with = "key_delimiter")]
    pub json: bool,

    /// Print each record as TEXT, such as '%p:%o %s\n'
    ///
    /// %s is the value and %k the key, %S and %K their lengths (-1 for null), %t the topic, %p the
    /// partition, %o the offset, %T the time in milliseconds, %I the time in RFC 3339, %h the
    /// headers, %R the value's length as four big-endian bytes, and %% a percent sign. No newline is
    /// added.
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(value_parser = Format::parse)]
    #[arg(conflicts_with_all = ["key_delimiter", "delimiter", "nul", "json"])]
    pub format: Option<Format>,

    /// Into a pipe, commit each record as the reader takes it
    ///
    /// By default a run into a pipe commits all or nothing, and keeps its partitions until it ends.
    /// This suits a very long drain, and piped members that share a group. But a reader that takes
    /// records and then fails has lost them for the group. It changes nothing for other outputs.
    #[arg(long, value_name = "WHEN", requires = "group", hide_short_help = true)]
    #[arg(conflicts_with_all = ["command", "handler"])]
    pub commit: Option<Commit>,

    /// Be N members of the group, one thread each
    ///
    /// They share one -n and one output. Members beyond the partition count get no records; -j has
    /// no such limit.
    #[arg(long, value_name = "N", requires = "group", hide_short_help = true)]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,

    /// How the group shares out partitions [default: as its live members do, else range]
    #[arg(long, value_name = "NAME", requires = "group", hide_short_help = true)]
    pub assignor: Option<Assignor>,

    #[command(flatten)]
    pub handler: HandlerArgs,

    #[command(flatten)]
    pub to: ToArgs,

    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Commit {
    /// Once the record has left the pipe, whatever becomes of the reader
    Taken,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Assignor {
    /// Topic by topic, members in join order get runs of partitions
    Range,
    /// All partitions of all topics are dealt out in turn
    RoundRobin,
}

impl Tool for Args {
    fn common(&self) -> &Common {
        &self.common
    }
}

fn topic(text: &str) -> Result<TopicName, String> {
    text.parse().map_err(|error: kq_core::Error| {
        if is_command(text) { format!("{error}; {NEEDS_DASHES}") } else { error.to_string() }
    })
}

fn start(text: &str) -> Result<Start, &'static str> {
    let number =
        |digits: &str| digits.parse().map_err(|_| "expected beginning, end, an offset or -N");
    Ok(match (text, text.strip_prefix('-')) {
        ("beginning", _) => Start::Beginning,
        ("end", _) => Start::End,
        (_, Some(count)) => Start::Last(number(count)?),
        (offset, None) => Start::At(Offset::new(number(offset)?)),
    })
}
