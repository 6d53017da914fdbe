//! The bytes of one input. Before it waits for more, it has the records so far stored.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use encoding_rs_io::DecodeReaderBytesBuilder;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::{Command, Context};
use crate::halt::Halt;

const PIPE_SIZE: usize = 1 << 20;
/// A read this large comes from a program that writes in bulk. Its pauses are waited out for a
/// moment, since a sync for each would cost more than the writing.
const BULK: usize = 4096;
const LINGER: Duration = Duration::from_millis(5);
/// No record waits longer than this for input that never quite pauses.
const MAX_DELAY: Duration = Duration::from_millis(250);

pub struct Source<'a, 'p> {
    file: File,
    /// What writes the file, if we started it.
    command: Option<Command>,
    context: Context<'a, 'p>,
    is_regular: bool,
    last_read: usize,
    flushed: Instant,
}

impl<'a, 'p> Source<'a, 'p> {
    pub fn new(file: File, command: Option<Command>, context: Context<'a, 'p>) -> io::Result<Self> {
        let is_regular = file.metadata()?.is_file();
        if !is_regular {
            // Fewer and larger reads. It fails for what is no pipe, and past the user's allowance.
            let _ = rustix::pipe::fcntl_setpipe_size(&file, PIPE_SIZE);
        }
        Ok(Self { file, command, context, is_regular, last_read: 0, flushed: Instant::now() })
    }

    /// Drops a byte-order mark, and decodes UTF-16 that has one. All other bytes pass as they are.
    pub fn into_text(self) -> io::Result<Box<dyn Read + 'a>> {
        let mut bytes = BufReader::new(self);
        // The decoder waits for three bytes, which would hold back a slow pipe's first "1\n".
        if matches!(bytes.fill_buf()?, [] | [b'\n'] | [_, b'\n']) {
            return Ok(Box::new(bytes));
        }
        Ok(Box::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
        ))
    }

    /// Whether a read would return at once. With no `time`, it waits for that, for a signal, or
    /// for the sink to have more to store.
    fn is_ready(&self, time: Option<Duration>) -> io::Result<bool> {
        let sink = self.context.sink.borrow();
        let news = sink.news().filter(|_| time.is_none()).unwrap_or(self.file.as_fd());
        let mut fds = [self.file.as_fd(), self.context.stop.as_fd(), news]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let time = time.and_then(|time| Timespec::try_from(time).ok());
        match poll(&mut fds, time.as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(!fds[0].revents().is_empty()),
            Err(errno) => Err(errno.into()),
        }
    }

    fn wait(&mut self) -> io::Result<bool> {
        let linger = if self.last_read >= BULK { LINGER } else { Duration::ZERO };
        if self.flushed.elapsed() < MAX_DELAY && self.is_ready(Some(linger))? {
            return Ok(true);
        }
        self.context.sink.borrow_mut().flush().map_err(io::Error::other)?;
        let is_ready = self.is_ready(None);
        self.flushed = Instant::now();
        is_ready
    }

    /// Fails if the command does, so that a line that it left unfinished is no record.
    fn check_end(&mut self) -> io::Result<()> {
        let Some(command) = &mut self.command else { return Ok(()) };
        self.context.sink.borrow_mut().flush().map_err(io::Error::other)?;
        let stop = self.context.stop;
        let mut fds =
            [command.as_fd(), stop.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        rustix::io::retry_on_intr(|| poll(&mut fds, None))?;
        if stop.is_requested() { Err(io::Error::other(Halt::Signal)) } else { command.wait() }
    }
}

impl Read for Source<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.context.sink.borrow_mut().outlet.print_offsets().map_err(io::Error::other)?;
        loop {
            let is_ready = self.is_regular || self.wait()?;
            let read = is_ready.then(|| self.file.read(buffer));
            // After the read: Ctrl-C also ends the pipe's writer, perhaps in the middle of a line,
            // and that must not pass for the end of the input.
            if self.context.stop.is_requested() {
                return Err(io::Error::other(Halt::Signal));
            }
            match read {
                Some(Ok(0)) => return self.check_end().map(|()| 0),
                Some(Ok(count)) => {
                    self.last_read = count;
                    self.context.progress.add(count);
                    return Ok(count);
                }
                Some(Err(error)) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
        }
    }
}
