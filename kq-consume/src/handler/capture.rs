//! A command's output, read through pipes and held so that it is printed in one piece.
//!
//! Giving the command a file instead would save the reading. But a script's `echo >/dev/stderr`
//! opens that file anew, and would truncate it.

use std::io::{self, BufRead, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use kq_core::cli::internals::Spill;
use kq_core::cli::{Blocking, Failure, ProgressBar};
use rustix::event::epoll::EventFlags;

use super::spill::{self, SpillReader};
use crate::epoll::Epoll;
use crate::stdout::{Stdout, StdoutLock};

/// The most that is held of one stream. A command that prints more is ended, as a failure.
pub const MAX_HELD: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
    /// The command's stdout when `--to` is given, which is stored and not printed.
    Results,
}

/// How the commands' stdout and stderr reach ours.
pub struct Wiring {
    stdout: Route,
    stderr: Route,
    /// Whether whole lines go out as they come, because only one command runs at a time.
    is_live: bool,
}

#[derive(Clone, Copy)]
enum Route {
    /// The command writes straight to our own descriptor.
    Inherited,
    Captured(Stream),
    /// Stderr shares the pipe of stdout, which keeps the order in which the command wrote to them.
    WithStdout,
}

impl Wiring {
    pub fn new(commands_at_once: usize, has_progress_bar: bool, has_results: bool) -> Self {
        let is_live = commands_at_once == 1;
        // With no other command and no progress bar, nothing can get mixed into the output.
        let may_inherit = is_live && !has_progress_bar;
        let stdout = if has_results {
            Route::Captured(Stream::Results)
        } else if may_inherit {
            Route::Inherited
        } else {
            Route::Captured(Stream::Stdout)
        };
        let stderr = if may_inherit {
            Route::Inherited
        } else if !has_results && are_stdout_and_stderr_one_file() {
            Route::WithStdout
        } else {
            Route::Captured(Stream::Stderr)
        };
        Self { stdout, stderr, is_live }
    }

    /// Opens the pipes for one command, and adds them to `epoll` under `token`. Returns our ends,
    /// and the ends that take the place of the command's stdout and stderr.
    pub fn open(
        &self,
        epoll: &Epoll,
        token: u64,
    ) -> Result<(Vec<Capture>, [Option<PipeWriter>; 2]), Failure> {
        let mut captures = Vec::new();
        let mut open = |route, stdout: Option<&PipeWriter>| match route {
            Route::Inherited => Ok(None),
            Route::WithStdout => stdout.map(PipeWriter::try_clone).transpose().map_err(cannot_read),
            Route::Captured(stream) => {
                let is_live = self.is_live && stream != Stream::Results;
                let (capture, writer) = Capture::open(stream, is_live, epoll, token)?;
                captures.push(capture);
                Ok(Some(writer))
            }
        };
        let stdout = open(self.stdout, None)?;
        let stderr = open(self.stderr, stdout.as_ref())?;
        Ok((captures, [stdout, stderr]))
    }
}

fn are_stdout_and_stderr_one_file() -> bool {
    let identity =
        |fd: BorrowedFd<'_>| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    identity(io::stdout().as_fd()) == identity(io::stderr().as_fd())
}

/// Our end of one of a command's pipes, and what has been read from it and not yet printed.
pub struct Capture {
    pub stream: Stream,
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    pub held: Spill,
    /// Whether whole lines go out as they come, because no other command is running.
    is_live: bool,
}

impl Capture {
    /// Also returns the command's end of the pipe.
    fn open(
        stream: Stream,
        is_live: bool,
        epoll: &Epoll,
        token: u64,
    ) -> Result<(Self, PipeWriter), Failure> {
        let (pipe, writer) = io::pipe().map_err(cannot_read)?;
        rustix::io::ioctl_fionbio(&pipe, true).map_err(|errno| cannot_read(errno.into()))?;
        epoll.add(&pipe, EventFlags::IN, token)?;
        Ok((Self { stream, pipe: Some(pipe), held: spill::empty(), is_live }, writer))
    }

    pub fn is_flooded(&self) -> bool {
        self.held.size() > MAX_HELD
    }

    /// Reads what the pipe holds now and no more, so that a flood cannot starve the other jobs.
    pub fn read_available(&mut self, stdout: &Stdout) -> Result<(), Failure> {
        let Some(pipe) = &mut self.pipe else { return Ok(()) };
        let size = rustix::io::ioctl_fionread(&*pipe).map_err(|errno| cannot_read(errno.into()))?;
        // Only a read with room for a byte can tell an empty pipe from a closed one.
        let mut bytes = vec![0; size.max(1) as usize];
        match pipe.read(&mut bytes) {
            Ok(0) => self.pipe = None,
            Ok(_) if self.is_flooded() => {}
            Ok(count) => return self.hold(&bytes[..count], stdout),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(cannot_read(error)),
        }
        Ok(())
    }

    /// Holds the bytes. A live capture prints them instead, up to the end of their last whole line.
    fn hold(&mut self, mut bytes: &[u8], stdout: &Stdout) -> Result<(), Failure> {
        if self.is_live
            && let Some(last) = bytes.iter().rposition(|&byte| byte == b'\n')
        {
            self.held.push(&[&bytes[..=last]]).map_err(spill::failed)?;
            print([&mut *self], stdout)?;
            bytes = &bytes[last + 1..];
        }
        self.held.push(&[bytes]).map_err(spill::failed)
    }
}

/// Prints what the captures hold, apart from results, with no other member's output in between.
pub fn print<'a>(
    captures: impl IntoIterator<Item = &'a mut Capture>,
    stdout: &Stdout,
) -> Result<(), Failure> {
    let mut lock = None;
    for capture in captures {
        if capture.stream == Stream::Results || capture.held.size() == 0 {
            continue;
        }
        // The lock is taken only if there is something to print, and then kept for every stream.
        let lock = lock.get_or_insert_with(|| stdout.lock_for_writing());
        let held = std::mem::replace(&mut capture.held, spill::empty());
        ProgressBar::aside(|| copy_to(capture.stream, SpillReader::new(&held), lock))?;
    }
    Ok(())
}

fn copy_to(
    stream: Stream,
    mut held: impl BufRead,
    stdout: &mut StdoutLock<'_>,
) -> Result<(), Failure> {
    loop {
        let bytes = held.fill_buf().map_err(spill::failed)?;
        if bytes.is_empty() {
            return Ok(());
        }
        if stream == Stream::Stdout {
            stdout.write_all(bytes).map_err(Failure::of_stdout)?;
        } else {
            // There is nowhere to report that stderr has cannot_read.
            let _ = Blocking(io::stderr().lock()).write_all(bytes);
        }
        let count = bytes.len();
        held.consume(count);
    }
}

fn cannot_read(cause: io::Error) -> Failure {
    Failure::new(format!("cannot read a command's output: {cause}"))
}
