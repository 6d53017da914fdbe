//! Inputs: a `source` of bytes, seen through a `window`, and cut into records by its format.

mod delimited;
mod source;
mod window;

use std::cell::RefCell;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use kq_core::cli::parse::Bytes;
use kq_core::cli::{Failure, Progress, Stop};
use rustix::fs::{Access, OFlags};

use self::source::Source;
use crate::halt::Halt;
use crate::sink::Sink;

#[derive(PartialEq)]
pub enum Input {
    Stdin,
    File(PathBuf),
    Messages(Vec<Vec<u8>>),
}

pub enum Format {
    /// Text, however it was saved.
    Lines,
    /// Bytes.
    Delimited(Bytes),
}

/// What reading an input works with. The sink is shared since a source flushes it before it waits.
#[derive(Clone, Copy)]
pub struct Context<'a, 'p> {
    pub sink: &'a RefCell<Sink<'p>>,
    pub stop: Stop,
    pub progress: &'a Progress,
}

/// Where in the input a record is.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    input: &'a str,
    unit: &'static str,
    number: u64,
}

impl Place<'_> {
    #[cold]
    pub fn refuse(self, why: impl Display) -> Halt {
        Halt::failed(format!("{}, {} {}: {why}", self.input, self.unit, self.number))
    }
}

impl Input {
    pub fn file(path: PathBuf) -> Self {
        if path.as_os_str() == "-" { Self::Stdin } else { Self::File(path) }
    }

    fn name(&self) -> String {
        match self {
            Self::Stdin => "stdin".into(),
            Self::File(path) => path.display().to_string(),
            Self::Messages(_) => "-m".into(),
        }
    }

    /// Checks that the input can be read, and gives its size if it has one.
    pub fn size(&self) -> Result<Option<u64>, Failure> {
        let found = match self {
            Self::Messages(_) => return Ok(None),
            Self::Stdin => self.open().and_then(|stdin| stdin.metadata()),
            // Not opened, which would wake the writer of a named pipe.
            Self::File(path) => rustix::fs::access(path, Access::READ_OK)
                .map_err(io::Error::from)
                .and_then(|()| fs::metadata(path)),
        };
        let size = found.and_then(|found| match found.is_dir() {
            true => Err(io::ErrorKind::IsADirectory.into()),
            false => Ok(found.is_file().then_some(found.len())),
        });
        size.map_err(|error| Failure::new(format!("cannot read {}: {error}", self.name())))
    }

    fn open(&self) -> io::Result<File> {
        match self {
            // A named pipe would otherwise wait for its writer here, deaf to signals.
            Self::File(path) => {
                File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)
            }
            _ => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        }
    }

    /// Gives all the input's records to the sink.
    pub fn feed(&self, format: &Format, context: Context<'_, '_>) -> Result<(), Halt> {
        let input = &self.name();
        if let Self::Messages(messages) = self {
            let place = |number| Place { input, unit: "message", number };
            let mut sink = context.sink.borrow_mut();
            return messages.iter().zip(1..).try_for_each(|(text, n)| sink.push(text, place(n)));
        }
        let failed = |error| Halt::of_reading(input, error);
        let source = self.open().and_then(|file| Source::new(file, context)).map_err(failed)?;
        let reader: Box<dyn Read> = match format {
            Format::Lines => source.into_text().map_err(failed)?,
            Format::Delimited(_) => Box::new(source),
        };
        delimited::cut(reader, format, input, context.sink)
    }
}
