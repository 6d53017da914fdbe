//! `--partitioner-cmd`: a `process` is sent a line for each record, which stays in the `backlog`
//! until a line comes back with its partition.

mod backlog;
mod process;

use std::ffi::OsStr;
use std::fmt::Display;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use kq_core::PartitionId;
use kq_core::cli::{Stop, Time, ending, no_temporary_file, plural};
use memchr::memchr3_iter;

use self::backlog::Backlog;
use self::process::Process;
use crate::draft::Draft;
use crate::halt::Halt;
use crate::outlet::Outlet;

/// What a pipe holds.
const BUFFER_SIZE: usize = 64 << 10;
/// No partition's number is longer, however it is padded.
const MAX_ANSWER: usize = 64;

pub struct Partitioner {
    process: Process,
    partitions: u32,
    timeout: Duration,
    stop: Stop,
    backlog: Backlog,
    unsent: Vec<u8>,
    /// The start of an answer whose end is still to come.
    unfinished: Vec<u8>,
    answered: u64,
    /// After one failure nothing more is stored, so what is stored stays a prefix.
    has_failed: bool,
}

impl Partitioner {
    pub fn start(
        script: &OsStr,
        partitions: u32,
        timeout: Duration,
        stop: Stop,
    ) -> Result<Self, Halt> {
        let process = Process::start(script, partitions, timeout, stop).map_err(cannot_run)?;
        let (backlog, unsent, unfinished, answered, has_failed) = Default::default();
        Ok(Self {
            process,
            partitions,
            timeout,
            stop,
            backlog,
            unsent,
            unfinished,
            answered,
            has_failed,
        })
    }

    /// A descriptor that is readable when the command has answered or ended.
    pub fn answers(&self) -> Option<BorrowedFd<'_>> {
        self.process.stdout()
    }

    pub fn ask(&mut self, draft: &Draft<'_>, outlet: &mut Outlet) -> Result<(), Halt> {
        escape(draft.key.unwrap_or_default(), b'\t', &mut self.unsent);
        escape(draft.value.unwrap_or_default(), b'\n', &mut self.unsent);
        self.backlog.push(draft).map_err(cannot_spool)?;
        if self.unsent.len() < BUFFER_SIZE { Ok(()) } else { self.catch_up(outlet) }
    }

    /// Sends every question, and passes on the records that have been answered for.
    pub fn catch_up(&mut self, outlet: &mut Outlet) -> Result<(), Halt> {
        self.exchange(outlet).inspect_err(|_| self.has_failed = true)
    }

    /// Ends the command's input, and passes on the rest of the records.
    pub fn finish(mut self, outlet: &mut Outlet) -> Result<(), Halt> {
        if self.has_failed {
            return Ok(());
        }
        self.exchange(outlet)?;
        self.process.close_stdin();
        while self.answers().is_some() {
            self.wait()?;
            self.listen(outlet)?;
        }
        Ok(())
    }

    fn exchange(&mut self, outlet: &mut Outlet) -> Result<(), Halt> {
        let mut sent = 0;
        loop {
            sent += self.process.write(&self.unsent[sent..]).map_err(cannot_run)?;
            self.listen(outlet)?;
            if sent == self.unsent.len() {
                self.unsent.clear();
                return Ok(());
            }
            self.wait()?;
        }
    }

    fn wait(&self) -> Result<(), Halt> {
        if self.process.wait().map_err(cannot_run)? { Ok(()) } else { Err(self.stalled()) }
    }

    fn listen(&mut self, outlet: &mut Outlet) -> Result<(), Halt> {
        let mut buffer = [0; 4096];
        while let count @ 1.. = self.process.read(&mut buffer).map_err(cannot_run)? {
            for piece in buffer[..count].split_inclusive(|&byte| byte == b'\n') {
                self.unfinished.extend_from_slice(piece);
                if piece.ends_with(b"\n") || self.unfinished.len() > MAX_ANSWER {
                    self.take_answer(outlet)?;
                }
            }
        }
        if self.answers().is_some() { Ok(()) } else { self.check_end(outlet) }
    }

    fn take_answer(&mut self, outlet: &mut Outlet) -> Result<(), Halt> {
        let Some(partition) = partition(&self.unfinished, self.partitions) else {
            let line = self.unfinished.trim_ascii_end();
            let line = String::from_utf8_lossy(&line[..line.len().min(MAX_ANSWER)]);
            let (number, last) = (self.answered + 1, self.partitions - 1);
            return Err(failed(format!(
                "printed '{line}' for record {number}, and a partition is a number from 0 to {last}"
            )));
        };
        if self.backlog.len() == 0 {
            let asked = plural(self.answered, "record");
            return Err(failed(format!("printed more lines than the {asked} that it was sent")));
        }
        self.unfinished.clear();
        self.answered += 1;
        let append = |draft: Draft<'_>| outlet.append(draft.record().partition(partition));
        self.backlog.pop(append).map_err(cannot_spool)?
    }

    /// Once its stdout has ended, the command must succeed and owe nothing.
    fn check_end(&mut self, outlet: &mut Outlet) -> Result<(), Halt> {
        let status = self.process.exit().map_err(cannot_run)?.ok_or_else(|| self.stalled())?;
        if !status.success() {
            return Err(failed(format!("{} {}", ending(status), self.progress())));
        }
        if !self.unfinished.is_empty() {
            self.take_answer(outlet)?;
        }
        match self.backlog.len() {
            0 => Ok(()),
            _ => Err(failed(format!("ended {}; it must print a line for each", self.progress()))),
        }
    }

    fn stalled(&self) -> Halt {
        if self.stop.is_requested() {
            return Halt::Signal;
        }
        let (time, progress) = (Time(self.timeout), self.progress());
        failed(format!(
            "has stalled for {time} {progress}, and was killed; if it needs longer, raise \
             --partitioner-timeout"
        ))
    }

    fn progress(&self) -> String {
        let asked = plural(self.answered + self.backlog.len(), "record");
        format!("after answering for {} of {asked}", self.answered)
    }
}

fn partition(line: &[u8], count: u32) -> Option<PartitionId> {
    let number = str::from_utf8(line).ok().filter(|line| line.len() <= MAX_ANSWER)?.trim_ascii();
    PartitionId::new(number.parse().ok().filter(|&number| number < count)?).ok()
}

/// Adds `bytes` with their tabs, newlines and backslashes escaped, and then `end`.
fn escape(bytes: &[u8], end: u8, out: &mut Vec<u8>) {
    let mut start = 0;
    for at in memchr3_iter(b'\t', b'\n', b'\\', bytes) {
        out.extend_from_slice(&bytes[start..at]);
        out.extend(bytes[at].escape_ascii());
        start = at + 1;
    }
    out.extend_from_slice(&bytes[start..]);
    out.push(end);
}

fn failed(how: impl Display) -> Halt {
    Halt::failed(format!("the partitioner command {how}"))
}

fn cannot_run(error: io::Error) -> Halt {
    Halt::failed(format!("cannot run the partitioner command: {error}"))
}

fn cannot_spool(error: io::Error) -> Halt {
    let why = no_temporary_file(error);
    Halt::failed(format!("{why}, or have the partitioner command flush its output"))
}
