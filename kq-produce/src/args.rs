//! The command line, as typed.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Parser, ValueEnum};
use kq_core::cli::parse::{self, Bytes};
use kq_core::cli::{Common, Tool};
use kq_core::{PartitionId, TopicName};

use crate::cut::FieldPath;

const EXAMPLES: &str = r"Examples:
  # Five records, spread over a new topic's three partitions
  seq 5 | kq-produce orders --partitions 3

  # One record with a key and a header
  kq-produce orders -k alice -H source=shop -m '2 coffees'

  # Lines of KEY<TAB>VALUE
  kq-produce orders -K '\t' export.tsv

  # JSON keyed by a field, with bad records set aside
  kq-produce orders --key-field customer.id --rejects bad.jsonl orders.jsonl

  # A copy of a topic, with its keys, headers and times
  kq-produce orders-copy -i envelope --atomic -- kq-consume orders -J

  # Today's export, whole and once, however often this runs
  kq-produce orders --id export-$(date +%F) --atomic -- ./export.sh

  # A log's new lines, through any rotation; from cron, or with -F as they come
  kq-produce app-log --tail /var/log/app.log

  # Each file that is dropped into a folder, once
  kq-produce orders --id-per-file --atomic inbox";

/// Append records to a topic, one for each line of input
///
/// The topic is created if it is missing. Lines from a slow pipe are stored as they come. Exit 0
/// means that every record is on the disk. A run that fails or is interrupted says "stored N
/// records", and those are exactly the first N.
#[derive(Parser)]
#[command(name = "kq-produce", version, max_term_width = 100)]
#[command(override_usage = "kq-produce [OPTIONS] TOPIC [FILE]... [-- COMMAND [ARG]...]")]
#[command(after_help = "--help lists every option, with examples.", after_long_help = EXAMPLES)]
pub struct Args {
    /// The topic to append to
    #[arg(required_unless_present = "generate")]
    pub topic: Option<TopicName>,

    /// Files to read [default: stdin, also written -]
    ///
    /// Text that is compressed with gzip, zstd, xz or bzip2 is unpacked.
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,

    /// Run this, and read its stdout; if it fails, so does the run
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["files", "message"])]
    #[arg(hide_short_help = true)]
    pub command: Vec<OsString>,

    /// One record, in place of input (repeatable)
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["files", "delimiter", "nul"])]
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

    /// The key is this JSON field, such as customer.id
    ///
    /// It is a string's content, or a number exactly as written. Anything else, or no such field,
    /// is a bad record. \. is a dot within a name. Implies -i json, unless -i json-array is given.
    #[arg(long, value_name = "PATH", conflicts_with_all = ["key", "key_delimiter"])]
    pub key_field: Option<FieldPath>,

    /// The key is the name of the record's file, as it was given
    #[arg(long, conflicts_with_all = ["key", "key_delimiter", "key_field"], hide_short_help = true)]
    pub key_filename: bool,

    /// A header for every record (repeatable); NAME alone has a null value
    #[arg(short = 'H', long, value_name = "NAME=VALUE", hide_short_help = true)]
    pub header: Vec<OsString>,

    /// Store an empty key or value as null
    #[arg(short = 'Z', long, hide_short_help = true)]
    pub empty_as_null: bool,

    /// lines, json, json-array, envelope or whole
    ///
    /// A record is a line of text by default. With json it is a value, on one line or
    /// pretty-printed, and with json-array an element; either is checked, and stored without its
    /// white space. An envelope is what kq-consume -J or kcat -J prints, with a key, headers and
    /// time. With whole, each file is one record, byte for byte.
    #[arg(short, long, value_name = "FORMAT", hide_possible_values = true)]
    pub input: Option<Format>,

    /// Records end at SEP, and all other bytes are kept
    ///
    /// Without it, LF and CRLF end a record, a byte-order mark is dropped, and UTF-16 with one is
    /// decoded. -D '\n' is the byte-exact way to read lines.
    #[arg(short = 'D', long, value_name = "SEP", allow_hyphen_values = true)]
    #[arg(value_parser = parse::separator, hide_short_help = true)]
    pub delimiter: Option<Bytes>,

    /// Records end at NUL, as from find -print0
    #[arg(short = '0', conflicts_with = "delimiter", hide_short_help = true)]
    pub nul: bool,

    /// Append bad records to FILE, and go on
    ///
    /// They are written as they came, and counted on stderr. Without it, the first bad record ends
    /// the run, and all before it are stored. Broken syntax in a JSON array ends it either way.
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    pub rejects: Option<PathBuf>,

    /// Name the input, so that a rerun repeats nothing
    ///
    /// Only the records after those already stored under NAME are stored. An input that does not
    /// begin with those is refused. An unfinished last line counts as a record, so name only finished
    /// inputs. Runs with one name take turns, and a topic never forgets a name.
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub id: Option<String>,

    /// Store each FILE once; a folder stands for its files
    ///
    /// Each is an input of its own, named by its absolute path. Of a folder, the regular files that
    /// are not hidden are read, in name order. A file that has changed or has a bad record is named,
    /// and the others go on, with exit 1. One that is still being written is left for a later run.
    /// With --atomic, each file is stored whole or not at all. A path is never forgotten, so a later
    /// file needs a name of its own.
    #[arg(long, conflicts_with_all = ["id", "partitioner_cmd"])]
    pub id_per_file: bool,

    /// Store the lines of each FILE that the topic lacks
    ///
    /// The topic keeps each file's position with its records, so runs may overlap or be killed, and
    /// no line is lost or repeated. A file is followed through rotation and compression. An unfinished
    /// last line waits. A bad line, or a file that is gone, is named once, and the run goes on, with
    /// exit 1.
    #[arg(long, conflicts_with_all = ["id", "id_per_file", "atomic", "partitioner_cmd"])]
    pub tail: bool,

    /// With --tail: go on until a signal, and wait for a file that is missing
    #[arg(short = 'F', long, requires = "tail", hide_short_help = true)]
    pub follow: bool,

    /// With --tail: more rotated files, such as 'old/app.log*' (repeatable)
    ///
    /// Those beside FILE, such as FILE.1 and FILE-20261225.gz, are found without it. Quote the
    /// pattern. Among several FILEs, a match belongs to the one whose name it starts with.
    #[arg(long, value_name = "GLOB", requires = "tail", hide_short_help = true)]
    pub rotated: Vec<String>,

    /// Store the whole input, or none of it
    ///
    /// It waits on the store's disk until it has ended, and so needs room there twice. In a pipe, a
    /// writer that fails looks like one that has finished: give it as the COMMAND.
    #[arg(long)]
    pub atomic: bool,

    /// Send everything to this partition; -1 leaves the choice to kq
    #[arg(short, long, value_name = "N", group = "route", hide_short_help = true)]
    #[arg(allow_negative_numbers = true, value_parser = chosen_partition)]
    pub partition: Option<ChosenPartition>,

    /// With -i envelope: send each record to the partition that it names
    #[arg(long, group = "route", hide_short_help = true)]
    pub keep_partition: bool,

    /// Where records without a key go [default: round-robin]
    #[arg(long, value_name = "NAME", group = "route", hide_short_help = true)]
    pub partitioner: Option<Partitioner>,

    /// Have a command choose every record's partition
    ///
    /// It is started once, by sh -c, with the partition count in $KQ_PARTITIONS. It reads a line of
    /// KEY<TAB>VALUE for each record, with tabs, newlines and backslashes escaped, and prints a line
    /// with a partition's number for each. It may buffer them: a record is stored once its line has
    /// come.
    #[arg(long, value_name = "CMD", group = "route", hide_short_help = true)]
    pub partitioner_cmd: Option<OsString>,

    /// Fail if that command is waited for this long, and does not read, print or end [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse::duration, hide_short_help = true)]
    #[arg(requires = "partitioner_cmd")]
    pub partitioner_timeout: Option<Duration>,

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

/// The value of `-p`. As in kcat, -1 chooses none.
#[derive(Clone, Copy)]
pub struct ChosenPartition(pub Option<PartitionId>);

fn chosen_partition(text: &str) -> Result<ChosenPartition, kq_core::Error> {
    Ok(ChosenPartition(if text == "-1" { None } else { Some(text.parse()?) }))
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Lines,
    Json,
    JsonArray,
    Envelope,
    Whole,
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
