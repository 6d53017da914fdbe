//! A command's output, read through pipes and held so that it is printed in one piece.
//!
//! Giving the command a file instead would save the reading. But a script's `echo >/dev/stderr`
//! opens that file anew, and would truncate it.

use std::io::{self, BufRead, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use kq_core::cli::internals::Spill;
use kq_core::cli::{Blocking, Failure, ProgressBar};
use rustix::event::epoll::EventFlags;

use super::last_line::LastLine;
use super::spill::{self, SpillReader};
use crate::epoll::Epoll;
use crate::plan::HandlerPlan;
use crate::stdout::{Stdout, StdoutLock};

/// The most that is held of one stream. A command that prints more is ended, as a failure.
pub const MAX_HELD: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Stdout,
    Stderr,
    /// A stdout that is not printed, since it has the lines for `--to` or a worker's answers.
    Results,
}

/// When captured output is printed.
#[derive(Clone, Copy, PartialEq)]
enum Timing {
    /// As it comes, since nothing else can get mixed into it.
    AtOnce,
    /// As each line ends.
    ByLine,
    /// When the command ends.
    AtEnd,
}

/// How the commands' stdout and stderr reach ours.
pub struct Wiring {
    stdout: Route,
    stderr: Route,
    timing: Timing,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    /// The command writes straight to our own descriptor.
    Inherited,
    Captured(Stream),
    /// Stderr shares the pipe of stdout, which keeps the order in which the command wrote to them.
    WithStdout,
    /// Stderr has a pipe of its own, so that its last line is known, and joins stdout as it is read.
    IntoStdout,
}

impl Wiring {
    pub fn new(handler: &HandlerPlan, members: usize, has_progress_bar: bool) -> Self {
        let is_alone = handler.jobs * members == 1;
        let timing = if is_alone && !has_progress_bar {
            Timing::AtOnce
        } else if is_alone || handler.is_worker {
            Timing::ByLine
        } else {
            Timing::AtEnd
        };
        let stdout = if handler.to.is_some() || handler.is_worker {
            Route::Captured(Stream::Results)
        } else if timing == Timing::AtOnce {
            Route::Inherited
        } else {
            Route::Captured(Stream::Stdout)
        };
        let joins_stdout =
            stdout == Route::Captured(Stream::Stdout) && are_stdout_and_stderr_one_file();
        let stderr = match (timing, handler.keeps_stderr()) {
            (Timing::AtOnce, false) => Route::Inherited,
            (_, false) if joins_stdout => Route::WithStdout,
            (Timing::AtEnd, true) if joins_stdout => Route::IntoStdout,
            _ => Route::Captured(Stream::Stderr),
        };
        Self { stdout, stderr, timing }
    }

    /// Opens the pipes for one command, and adds them to `epoll` under `token`. Returns our ends,
    /// and the ends that take the place of the command's stdout and stderr.
    pub fn open(
        &self,
        epoll: &Epoll,
        token: u64,
    ) -> Result<(Captures, [Option<PipeWriter>; 2]), Failure> {
        let open = |route, stdout: Option<&PipeWriter>| {
            let stream = match route {
                Route::Inherited => return Ok((None, None)),
                Route::WithStdout => {
                    let writer = stdout.map(PipeWriter::try_clone).transpose();
                    return Ok((None, writer.map_err(cannot_read)?));
                }
                Route::Captured(stream) => stream,
                Route::IntoStdout => Stream::Stderr,
            };
            let timing = if stream == Stream::Results { Timing::AtEnd } else { self.timing };
            let (capture, writer) = Capture::open(stream, timing, epoll, token)?;
            Ok::<_, Failure>((Some(capture), Some(writer)))
        };
        let (stdout, stdout_writer) = open(self.stdout, None)?;
        let (stderr, stderr_writer) = open(self.stderr, stdout_writer.as_ref())?;
        let are_joined = self.stderr == Route::IntoStdout;
        let captures = Captures { stdout, stderr, are_joined, last_line: LastLine::default() };
        Ok((captures, [stdout_writer, stderr_writer]))
    }
}

fn are_stdout_and_stderr_one_file() -> bool {
    let identity =
        |fd: BorrowedFd<'_>| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    identity(io::stdout().as_fd()) == identity(io::stderr().as_fd())
}

/// What is captured of one command's output.
pub struct Captures {
    stdout: Option<Capture>,
    stderr: Option<Capture>,
    /// Whether what is read from stderr is held with stdout.
    are_joined: bool,
    last_line: LastLine,
}

impl Captures {
    /// Reads what the pipes hold now and no more, so that a flood cannot starve the other jobs. Stderr
    /// comes second, so that all is read of it that a worker has written before its answer.
    pub fn read_available(&mut self, stdout: &Stdout) -> Result<(), Failure> {
        if let Some(capture) = &mut self.stdout {
            let bytes = capture.read_available()?;
            capture.hold(&bytes, stdout)?;
        }
        if let Some(capture) = &mut self.stderr {
            let bytes = capture.read_available()?;
            self.last_line.push(&bytes);
            let joined = self.stdout.as_mut().filter(|_| self.are_joined);
            joined.unwrap_or(capture).hold(&bytes, stdout)?;
        }
        Ok(())
    }

    pub fn may_print(&self) -> bool {
        self.stdout.is_some() || self.stderr.is_some()
    }

    /// The pipe of a stderr that is read only for its last line, and would otherwise be inherited.
    pub fn tapped_stderr(&self) -> Option<BorrowedFd<'_>> {
        let capture = self.stderr.as_ref().filter(|capture| capture.timing == Timing::AtOnce)?;
        capture.pipe.as_ref().map(AsFd::as_fd)
    }

    pub fn is_flooded(&self) -> bool {
        self.stdout.iter().chain(&self.stderr).any(Capture::is_flooded)
    }

    /// Prints what is still held. A stream that was flooded is dropped.
    pub fn print(&mut self, stdout: &Stdout) -> Result<(), Failure> {
        let all = self.stdout.iter_mut().chain(&mut self.stderr);
        print(all.filter(|capture| !capture.is_flooded()), stdout)
    }

    /// Takes what has been read of a stdout that is not printed.
    pub fn take_results(&mut self) -> Spill {
        match &mut self.stdout {
            Some(Capture { stream: Stream::Results, held, .. }) => {
                std::mem::replace(held, spill::empty())
            }
            _ => spill::empty(),
        }
    }

    pub fn last_line_of_stderr(&self) -> Option<String> {
        self.last_line.text()
    }

    /// Forgets the last line of stderr, which is of a worker's earlier task.
    pub fn forget_stderr(&mut self) {
        self.last_line = LastLine::default();
    }
}

/// Our end of one of a command's pipes, and what has been read from it and not yet printed.
struct Capture {
    stream: Stream,
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    held: Spill,
    timing: Timing,
}

impl Capture {
    /// Also returns the command's end of the pipe.
    fn open(
        stream: Stream,
        timing: Timing,
        epoll: &Epoll,
        token: u64,
    ) -> Result<(Self, PipeWriter), Failure> {
        let (pipe, writer) = io::pipe().map_err(cannot_read)?;
        rustix::io::ioctl_fionbio(&pipe, true).map_err(|errno| cannot_read(errno.into()))?;
        epoll.add(&pipe, EventFlags::IN, token)?;
        Ok((Self { stream, pipe: Some(pipe), held: spill::empty(), timing }, writer))
    }

    fn is_flooded(&self) -> bool {
        self.held.size() > MAX_HELD
    }

    fn read_available(&mut self) -> Result<Vec<u8>, Failure> {
        let Some(pipe) = &mut self.pipe else { return Ok(Vec::new()) };
        let size = rustix::io::ioctl_fionread(&*pipe).map_err(|errno| cannot_read(errno.into()))?;
        // Only a read with room for a byte can tell an empty pipe from a closed one.
        let mut bytes = vec![0; size.max(1) as usize];
        let count = match pipe.read(&mut bytes) {
            Ok(0) => {
                self.pipe = None;
                0
            }
            Ok(count) => count,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            Err(error) => return Err(cannot_read(error)),
        };
        bytes.truncate(count);
        Ok(bytes)
    }

    /// Prints as many of the bytes as are due, and holds the rest.
    fn hold(&mut self, bytes: &[u8], stdout: &Stdout) -> Result<(), Failure> {
        if self.is_flooded() {
            return Ok(());
        }
        let (due, rest) = bytes.split_at(match self.timing {
            Timing::AtOnce => bytes.len(),
            Timing::ByLine => bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1),
            Timing::AtEnd => 0,
        });
        if !due.is_empty() {
            self.held.push(&[due]).map_err(spill::failed)?;
            print([&mut *self], stdout)?;
        }
        self.held.push(&[rest]).map_err(spill::failed)
    }
}

/// Prints what the captures hold, apart from results, with no other member's output in between.
fn print<'a>(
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
            // There is nowhere to report that stderr has failed.
            let _ = Blocking(io::stderr().lock()).write_all(bytes);
        }
        let count = bytes.len();
        held.consume(count);
    }
}

fn cannot_read(cause: io::Error) -> Failure {
    Failure::new(format!("cannot read a command's output: {cause}"))
}
