//! What the flags mean, checked as far as can be without the store.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use kq_core::cli::Failure;
use kq_core::cli::parse::Bytes;
use kq_core::{PartitionId, Partitioner, Store, TopicName};

use crate::args::{self, Args};
use crate::input::{Format, Input};

pub struct Plan {
    pub store: Store,
    pub topic: TopicName,
    /// The partition count that was asked for.
    pub partitions: Option<u32>,
    pub may_create: bool,
    pub inputs: Vec<Input>,
    pub format: Format,
    pub key: Key,
    pub headers: Vec<(Vec<u8>, Vec<u8>)>,
    pub partition: Option<PartitionId>,
    pub partitioner: Partitioner,
    pub prints_offsets: bool,
    pub is_quiet: bool,
}

/// Where a record's key comes from.
pub enum Key {
    None,
    Fixed(Vec<u8>),
    Before(Bytes),
}

impl Plan {
    pub fn new(args: Args) -> Result<Self, Failure> {
        let inputs = match (args.message, args.files) {
            (messages, files) if messages.is_empty() && files.is_empty() => vec![Input::Stdin],
            (messages, files) if messages.is_empty() => {
                files.into_iter().map(Input::file).collect()
            }
            (messages, _) => {
                vec![Input::Messages(messages.into_iter().map(OsString::into_vec).collect())]
            }
        };
        Ok(Self {
            store: args.common.store()?,
            topic: args.topic.ok_or_else(|| Failure::usage("name a topic"))?,
            partitions: args.partitions,
            may_create: !args.no_create,
            inputs,
            format: args.delimiter.map_or(Format::Lines, Format::Delimited),
            key: match (args.key, args.key_delimiter) {
                (Some(key), _) => Key::Fixed(key.into_vec()),
                (None, Some(separator)) => Key::Before(separator),
                (None, None) => Key::None,
            },
            headers: args.header.into_iter().map(header).collect::<Result<_, _>>()?,
            partition: args.partition,
            partitioner: match args.partitioner {
                None | Some(args::Partitioner::RoundRobin) => Partitioner::RoundRobin,
                Some(args::Partitioner::Random) => Partitioner::Random,
                Some(args::Partitioner::Sticky) => Partitioner::Sticky,
            },
            prints_offsets: args.print_offsets,
            is_quiet: args.common.quiet,
        })
    }
}

fn header(text: OsString) -> Result<(Vec<u8>, Vec<u8>), Failure> {
    let text = text.into_vec();
    match memchr::memchr(b'=', &text) {
        Some(at @ 1..) => Ok((text[..at].to_vec(), text[at + 1..].to_vec())),
        _ => {
            let text = String::from_utf8_lossy(&text);
            Err(Failure::usage(format!("a header is NAME=VALUE, and '{text}' is not")))
        }
    }
}
