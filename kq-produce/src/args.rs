//! The command line, as typed.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use kq_core::cli::parse::{self, Bytes};
use kq_core::cli::{Common, Tool};
use kq_core::{PartitionId, TopicName};

const EXAMPLES: &str = r"Examples:
  # Five records, spread over a new topic's three partitions
  seq 5 | kq-produce orders --partitions 3

  # One record with a key and a header
  kq-produce orders -k alice -H source=shop -m '2 coffees'

  # Lines of KEY<TAB>VALUE
  kq-produce orders -K '\t' export.tsv

  # A log, line by line as it grows
  tail -F app.log | kq-produce app-log";

/// Append records to a topic, one for each line of input
///
/// The topic is created if it is missing. Lines from a slow pipe are stored as they come. Exit 0
/// means that every record is on the disk. A run that fails or is interrupted says "stored N
/// records", and those are exactly the first N.
#[derive(Parser)]
#[command(name = "kq-produce", version, max_term_width = 100)]
#[command(override_usage = "kq-produce [OPTIONS] TOPIC [FILE]...")]
#[command(after_help = "--help lists every option, with examples.", after_long_help = EXAMPLES)]
pub struct Args {
    /// The topic to append to
    #[arg(required_unless_present = "generate")]
    pub topic: Option<TopicName>,

    /// Files to read [default: stdin, also written -]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,

    /// One record, in place of input (repeatable)
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["files", "delimiter"])]
    pub message: Vec<OsString>,

    /// The key of every record
    ///
    /// Records of one key go to one partition: the one that Kafka's Java client would choose.
    #[arg(short, long, allow_hyphen_values = true, conflicts_with = "key_delimiter")]
    pub key: Option<OsString>,

    /// The key is what stands before the first SEP
    ///
    /// A record without SEP is an error. \n, \t, \r, \0, \\ and \xNN are understood.
    #[arg(short = 'K', long, value_name = "SEP", allow_hyphen_values = true)]
    #[arg(value_parser = parse::separator)]
    pub key_delimiter: Option<Bytes>,

    /// A header for every record (repeatable)
    #[arg(short = 'H', long, value_name = "NAME=VALUE")]
    pub header: Vec<OsString>,

    /// Records end at SEP, and all other bytes are kept
    ///
    /// Without it, LF and CRLF end a record, a byte-order mark is dropped, and UTF-16 with one is
    /// decoded. -D '\n' is the byte-exact way to read lines.
    #[arg(short = 'D', long, value_name = "SEP", allow_hyphen_values = true)]
    #[arg(value_parser = parse::separator)]
    pub delimiter: Option<Bytes>,

    /// Send everything to this partition
    #[arg(short, long, value_name = "N", conflicts_with = "partitioner")]
    pub partition: Option<PartitionId>,

    /// Where records without a key go [default: round-robin]
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub partitioner: Option<Partitioner>,

    /// Partitions, if the topic is new [default: 1]
    #[arg(long, value_name = "N", value_parser = parse::partitions)]
    pub partitions: Option<u32>,

    /// Fail if the topic does not exist
    #[arg(long, hide_short_help = true)]
    pub no_create: bool,

    /// Print PARTITION<TAB>OFFSET for each record, once it is safe
    #[arg(long, hide_short_help = true)]
    pub print_offsets: bool,

    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Partitioner {
    /// Each partition in turn, carrying on from run to run
    RoundRobin,
    /// A partition drawn for each record
    Random,
    /// A partition drawn for each append
    Sticky,
}

impl Tool for Args {
    fn common(&self) -> &Common {
        &self.common
    }
}
