//! A worker's stdin: a pipe that is written without blocking, and that tells how much has been read.

use std::io::{self, BufRead, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};

use kq_core::cli::Failure;
use rustix::event::epoll::EventFlags;

use crate::epoll::Epoll;
use crate::handler::spill;

/// How much of its current task a worker has taken out of the pipe.
#[derive(Clone, Copy, PartialEq)]
pub enum Taken {
    Nothing,
    Part,
    All,
}

pub struct Input {
    pipe: PipeWriter,
    /// What is left of the task's text, until all of that is in the pipe.
    unwritten: Option<Box<dyn BufRead>>,
    /// How many bytes of the task's text have gone into the pipe.
    written: u64,
}

impl Input {
    /// Also returns the worker's end of the pipe.
    pub fn open() -> Result<(Self, PipeReader), Failure> {
        let (reader, pipe) = io::pipe().map_err(cannot_write)?;
        rustix::io::ioctl_fionbio(&pipe, true).map_err(cannot_write)?;
        Ok((Self { pipe, unwritten: None, written: 0 }, reader))
    }

    /// Takes the next task's text. The worker must have taken all of the last.
    pub fn begin(&mut self, text: Box<dyn BufRead>) {
        (self.unwritten, self.written) = (Some(text), 0);
    }

    /// Writes what fits. If some is left, `epoll` reports `token` once there is room.
    pub fn write(&mut self, epoll: &Epoll, token: u64) -> Result<(), Failure> {
        while let Some(text) = &mut self.unwritten {
            let bytes = text.fill_buf().map_err(spill::failed)?;
            if bytes.is_empty() {
                self.unwritten = None;
                break;
            }
            match self.pipe.write(bytes) {
                Ok(count) => {
                    text.consume(count);
                    self.written += count as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    epoll.remove(&self.pipe);
                    return epoll.add(&self.pipe, EventFlags::OUT | EventFlags::ONESHOT, token);
                }
                // The worker is ending, and its exit status will say why.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                Err(error) => return Err(cannot_write(error)),
            }
        }
        Ok(())
    }

    /// A pipe keeps its unread bytes when its reader ends, so this also holds for a dead worker.
    pub fn taken(&self) -> Result<Taken, Failure> {
        let unread = rustix::io::ioctl_fionread(&self.pipe).map_err(cannot_write)?;
        Ok(if unread == 0 && self.unwritten.is_none() {
            Taken::All
        } else if unread == self.written {
            Taken::Nothing
        } else {
            Taken::Part
        })
    }
}

impl AsFd for Input {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pipe.as_fd()
    }
}

fn cannot_write(cause: impl Into<io::Error>) -> Failure {
    Failure::new(format!("cannot write to a worker: {}", cause.into()))
}
