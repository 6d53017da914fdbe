//! What the flags mean, checked as far as can be without the store.

use std::collections::HashMap;
use std::ffi::OsString;
use std::mem::take;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kq_core::cli::parse::{self, Bytes};
use kq_core::cli::{Failure, expand_home, require_folder};
use kq_core::{PartitionId, Partitioner, Store, TopicName};

use crate::args::{self, Args};
use crate::cut::Format;
use crate::input::{Input, Stream};
use crate::tail::rotates_to;

pub struct Plan {
    pub store: Store,
    pub topic: TopicName,
    /// The partition count that was asked for.
    pub partitions: Option<u32>,
    pub may_create: bool,
    pub source: Source,
    pub format: Format,
    pub key: Key,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    pub empty_as_null: bool,
    pub partition: Option<PartitionId>,
    pub keeps_partition: bool,
    pub partitioner: Partitioner,
    pub partitioner_command: Option<OsString>,
    pub partitioner_timeout: Duration,
    pub rejects: Option<PathBuf>,
    pub id: Option<String>,
    pub is_atomic: bool,
    pub prints_offsets: bool,
    pub is_quiet: bool,
}

/// What the run reads.
pub enum Source {
    /// Each is read from its start to its end.
    Inputs(Vec<Input>),
    /// The files and folders of `--id-per-file`.
    EachFile(Vec<PathBuf>),
    Logs(Tail),
}

/// The flags of `--tail`.
pub struct Tail {
    pub files: Vec<PathBuf>,
    /// The patterns of `--rotated`.
    pub rotated: Vec<String>,
    pub follows: bool,
}

/// Where a record's key comes from.
pub enum Key {
    /// From the envelope or the JSON field, if the format has one.
    FromFormat,
    /// From `-k`.
    Fixed(Vec<u8>),
    /// From the text before the separator of `-K`.
    Before(Bytes),
    /// From `--key-filename`.
    FileName,
}

impl Plan {
    pub fn new(mut args: Args) -> Result<Self, Failure> {
        let format = format(&args)?;
        if args.rejects.as_ref().is_some_and(|path| path.as_os_str() == "-") {
            return Err(Failure::usage("--rejects takes a file, such as /dev/stderr, and not -"));
        }
        let (source, store) = (source(&mut args)?, args.common.store()?);
        let needs_a_folder = [
            (args.id.is_some(), "--id"),
            (args.id_per_file, "--id-per-file"),
            (args.tail, "--tail"),
        ];
        if let Some((_, flag)) = needs_a_folder.iter().find(|(is_given, _)| *is_given) {
            require_folder(&store, flag).map_err(|failure| failure.and("stored 0 records"))?;
        }
        Ok(Self {
            store,
            topic: args.topic.ok_or_else(|| Failure::usage("name a topic"))?,
            partitions: args.partitions,
            may_create: !args.no_create,
            source,
            format,
            key: match (args.key, args.key_delimiter) {
                (Some(key), _) => Key::Fixed(key.into_vec()),
                (None, Some(separator)) => Key::Before(separator),
                (None, None) if args.key_filename => Key::FileName,
                (None, None) => Key::FromFormat,
            },
            headers: args.header.into_iter().map(header).collect::<Result<_, _>>()?,
            empty_as_null: args.empty_as_null,
            partition: args.partition.and_then(|chosen| chosen.0),
            keeps_partition: args.keep_partition,
            partitioner: match args.partitioner {
                None | Some(args::Partitioner::RoundRobin) => Partitioner::RoundRobin,
                Some(args::Partitioner::Random) => Partitioner::Random,
                Some(args::Partitioner::Sticky) => Partitioner::Sticky,
            },
            partitioner_command: args.partitioner_cmd,
            partitioner_timeout: args.partitioner_timeout.unwrap_or(Duration::from_secs(10)),
            rejects: args.rejects.map(expand_home).transpose()?,
            id: args.id,
            is_atomic: args.atomic,
            prints_offsets: args.print_offsets,
            is_quiet: args.common.quiet,
        })
    }

    /// The inputs of a run that keeps no bookmarks.
    pub fn inputs(&self) -> &[Input] {
        match &self.source {
            Source::Inputs(inputs) => inputs,
            Source::EachFile(_) | Source::Logs(_) => &[],
        }
    }

    pub fn is_following(&self) -> bool {
        matches!(self.source, Source::Logs(Tail { follows: true, .. }))
    }

    pub fn is_keyed_by_file(&self) -> bool {
        matches!(self.key, Key::FileName)
    }
}

fn source(args: &mut Args) -> Result<Source, Failure> {
    let files = take(&mut args.files).into_iter().map(expand_home);
    let files: Vec<PathBuf> = files.collect::<Result<_, _>>()?;
    let needs_files = [
        (args.tail, "--tail"),
        (args.id_per_file, "--id-per-file"),
        (args.key_filename, "--key-filename"),
    ];
    if let Some((_, flag)) = needs_files.iter().find(|(is_given, _)| *is_given)
        && (files.is_empty() || files.iter().any(|path| path.as_os_str() == "-"))
    {
        return Err(Failure::usage(format!("{flag} needs the names of files, and no other input")));
    }
    if args.tail {
        let rotated = take(&mut args.rotated).into_iter().map(pattern);
        let rotated: Vec<String> = rotated.collect::<Result<_, _>>()?;
        if !rotated.is_empty() {
            check_names_differ(&files)?;
            check_pattern_was_quoted(&rotated, &files)?;
        }
        if args.follow {
            check_no_file_is_a_pattern(&files)?;
        }
        return Ok(Source::Logs(Tail { files, rotated, follows: args.follow }));
    }
    if args.id_per_file {
        return Ok(Source::EachFile(files));
    }
    Ok(Source::Inputs(if !args.command.is_empty() {
        vec![Input::Stream(Stream::Command(take(&mut args.command)))]
    } else if !args.message.is_empty() {
        let messages = (1..).zip(take(&mut args.message));
        messages.map(|(number, text)| Input::Message(number, text.into_vec())).collect()
    } else if files.is_empty() {
        vec![Input::Stream(Stream::Stdin)]
    } else {
        files.into_iter().map(Input::file).collect()
    }))
}

fn pattern(text: String) -> Result<String, Failure> {
    let path = expand_home(text.into())?;
    let mut text = path.to_string_lossy().into_owned();
    // logrotate's `olddir` names a folder.
    if path.is_dir() {
        text = glob::Pattern::escape(&text) + "/*";
    }
    match glob::Pattern::new(&text) {
        Ok(_) => Ok(text),
        Err(mistake) => Err(Failure::usage(format!("--rotated {text}: {}", mistake.msg))),
    }
}

/// A shell gives `--rotated` the first match of a pattern without quotes, and the others would be stored
/// again as logs of their own.
fn check_pattern_was_quoted(rotated: &[String], files: &[PathBuf]) -> Result<(), Failure> {
    let expanded = rotated.iter().map(Path::new).filter(|path| path.is_file());
    for folder in expanded.map(Path::parent) {
        let (inside, logs): (Vec<_>, Vec<_>) = files.iter().partition(|it| it.parent() == folder);
        if let Some(file) = inside.iter().find(|file| logs.iter().any(|log| rotates_to(log, file)))
        {
            return Err(Failure::usage(format!(
                "{} is a rotated file and no log; put the pattern after --rotated in quotes",
                file.display()
            )));
        }
    }
    Ok(())
}

/// A follower would wait for ever for a file with such a name.
fn check_no_file_is_a_pattern(files: &[PathBuf]) -> Result<(), Failure> {
    match files.iter().find(|file| file.to_string_lossy().contains('*') && !file.exists()) {
        None => Ok(()),
        Some(file) => Err(Failure::usage(format!(
            "there is no file {}, and -F waits only for names, not for patterns; name each log, or \
             run without -F from cron",
            file.display()
        ))),
    }
}

/// What `--rotated` matches is shared out among the logs by their names.
fn check_names_differ(files: &[PathBuf]) -> Result<(), Failure> {
    let mut by_name: HashMap<_, &Path> = HashMap::new();
    for file in files {
        if let Some(other) = by_name.insert(file.file_name(), file).filter(|other| other != file) {
            return Err(Failure::usage(format!(
                "--rotated cannot tell the files of {} from those of {}, so give each a run of its own",
                other.display(),
                file.display()
            )));
        }
    }
    Ok(())
}

fn format(args: &Args) -> Result<Format, Failure> {
    use args::Format::{Envelope, Json, JsonArray, Lines, Whole};

    let field = args.key_field.clone();
    let named = args.input.unwrap_or(if field.is_some() { Json } else { Lines });
    let delimiter = args.delimiter.clone().or_else(|| args.nul.then(|| [0].into()));
    let needs = [
        (field.is_some(), &[Json, JsonArray][..], "--key-field needs -i json or -i json-array"),
        (args.keep_partition, &[Envelope], "--keep-partition needs -i envelope"),
        (delimiter.is_some(), &[Lines], "-D and -0 need -i lines"),
        (args.key_delimiter.is_some(), &[Lines, Whole], "-K needs -i lines or -i whole"),
        (args.tail, &[Lines, Json, Envelope], "--tail needs -i lines, -i json or -i envelope"),
    ];
    for (is_given, formats, mistake) in needs {
        if is_given && !formats.contains(&named) {
            return Err(Failure::usage(mistake));
        }
    }
    Ok(match named {
        Lines => delimiter.map_or(Format::Lines, Format::Delimited),
        Json => Format::Json(field),
        JsonArray => Format::JsonArray(field),
        Envelope => Format::Envelopes,
        Whole => Format::Whole,
    })
}

/// A name alone is a header whose value is null, as in kcat.
fn header(text: OsString) -> Result<(Vec<u8>, Option<Vec<u8>>), Failure> {
    parse::header(&text).map_err(Failure::usage)
}
