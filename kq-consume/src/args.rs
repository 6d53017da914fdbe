//! The command line, as typed.

use std::time::Duration;

use clap::Parser;
use kq_core::cli::parse::{self, Bytes};
use kq_core::cli::{Common, Tool};
use kq_core::{GroupName, Offset, PartitionId, Start, TopicName};

use crate::output::Format;

const EXAMPLES: &str = r"Examples:
  # Look at a topic, and move nothing
  kq-consume orders

  # The last ten of each partition, and then whatever comes
  kq-consume orders -o -10 -F

  # What this group has not seen yet
  kq-consume orders -g archive >> orders.txt

  # Where each record lies
  kq-consume orders -f '%p:%o %k %s\n'";

/// Print a topic's records, in the order they were written
///
/// It prints the records that are there when it starts, one value a line, and exits. In a group it
/// shares the partitions with the other members, and commits a record once that has been synced to a
/// file or taken out of the pipe. A reader that takes a record and then fails has lost it for the
/// group.
#[derive(Parser)]
#[command(name = "kq-consume", version, max_term_width = 100)]
#[command(override_usage = "kq-consume [OPTIONS] TOPIC...")]
#[command(after_help = "--help lists every option, with examples.", after_long_help = EXAMPLES)]
pub struct Args {
    /// The topics to read
    #[arg(value_name = "TOPIC", required_unless_present = "generate")]
    pub topics: Vec<TopicName>,

    /// Join this group, and start where it left off
    ///
    /// A new group starts at the oldest record. Without a group nothing is written to the store, so
    /// read permission is enough.
    #[arg(short, long, value_name = "NAME")]
    pub group: Option<GroupName>,

    /// Wait for more, or for the topic to exist
    #[arg(short = 'F', long)]
    pub follow: bool,

    /// Follow, and exit 0 after this long without a record
    #[arg(long, value_name = "TIME", value_parser = parse::duration, hide_short_help = true)]
    pub idle_timeout: Option<Duration>,

    /// Stop after N records
    ///
    /// A group commits those N and no more.
    #[arg(short = 'n', long, value_name = "N")]
    pub count: Option<u64>,

    /// Read only this partition (repeatable)
    #[arg(short, long, value_name = "N", conflicts_with = "group")]
    pub partition: Vec<PartitionId>,

    /// beginning, end, an offset, or -N for the last N
    ///
    /// It applies to each partition. With -g it is beginning or end, and counts only when the group
    /// first joins the topic.
    #[arg(short, long, value_name = "WHERE", allow_hyphen_values = true, value_parser = start)]
    pub offset: Option<Start>,

    /// Print the key and SEP before the value
    ///
    /// \n, \t, \r, \0, \\ and \xNN are understood.
    #[arg(short = 'K', long, value_name = "SEP", allow_hyphen_values = true)]
    #[arg(value_parser = parse::separator)]
    pub key_delimiter: Option<Bytes>,

    /// Print each record as TEXT, such as '%p:%o %s\n'
    ///
    /// %s is the value and %k the key, %S and %K their lengths (-1 for null), %t the topic, %p the
    /// partition, %o the offset, %T the time in milliseconds, %I the time in RFC 3339, %h the
    /// headers and %% a percent sign. No newline is added.
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(value_parser = Format::parse, conflicts_with = "key_delimiter")]
    pub format: Option<Format>,

    #[command(flatten)]
    pub common: Common,
}

impl Tool for Args {
    fn common(&self) -> &Common {
        &self.common
    }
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
