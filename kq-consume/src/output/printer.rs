//! One consumer's way to stdout. It remembers where each record ends, and commits a record once that
//! byte has been delivered.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::time::{Duration, Instant};

use kq_core::{Consumer, Offset, PartitionId, Records};
use rustix::event::PollFlags;

use super::courier::Courier;
use super::stdout::Turn;
use crate::run::Run;

const BUFFER_SIZE: usize = 128 << 10;
/// Bounds the marks in the buffer, since a record may print as nothing.
const MAX_MARKS: usize = 8192;
const COMMIT_EVERY: Duration = Duration::from_millis(20);
/// Committing to a file takes a sync.
const SYNC_EVERY: Duration = Duration::from_millis(250);
/// Nothing signals that a pipe has been emptied, so it is asked, at first this often.
const FIRST_WAIT: Duration = Duration::from_micros(50);

pub enum Halt {
    ReaderGone,
    Stdout(io::Error),
    Reading(kq_core::Error),
    Committing(kq_core::Error),
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self::ReaderGone
        } else {
            Self::Stdout(error)
        }
    }
}

impl From<kq_core::Error> for Halt {
    fn from(error: kq_core::Error) -> Self {
        Self::Committing(error)
    }
}

/// A record, and where its bytes end in the buffer that held them.
#[derive(Clone, Copy)]
struct Mark {
    offset: Offset,
    end: usize,
    /// Its topic's place in the plan.
    topic: u32,
    partition: PartitionId,
}

/// A buffer that has been written, at least in part.
struct Sent {
    /// How many bytes had gone to stdout before it.
    start: u64,
    marks: VecDeque<Mark>,
}

pub struct Printer<'scope, 'a> {
    run: &'a Run<'a>,
    courier: Option<Courier<'scope, 'a>>,
    buffer: Vec<u8>,
    /// Empty without a group.
    marks: Vec<Mark>,
    sent: VecDeque<Sent>,
    /// The last record of each partition that will be committed next.
    reached: BTreeMap<(u32, PartitionId), Offset>,
    /// How many records that commit will cover.
    reached_count: usize,
    committed: Instant,
    next_wait: Duration,
}

impl<'scope, 'a> Printer<'scope, 'a> {
    pub fn new(run: &'a Run<'a>, courier: Option<Courier<'scope, 'a>>) -> Self {
        let (buffer, marks, sent, reached, reached_count) = Default::default();
        Self {
            run,
            courier,
            buffer,
            marks,
            sent,
            reached,
            reached_count,
            committed: Instant::now(),
            next_wait: FIRST_WAIT,
        }
    }

    pub fn add(&mut self, records: Records<'_>) {
        let plan = self.run.plan;
        let topic = plan.place_of(records.topic()) as u32;
        let count = self.run.quota.claim(records.len());
        if plan.group.is_some() {
            plan.format.write_all(records, count, &mut self.buffer, |record, end| {
                let (partition, offset) = (record.partition(), record.offset());
                self.marks.push(Mark { offset, end, topic, partition });
            });
        } else {
            plan.format.write_all(records, count, &mut self.buffer, |_, _| {});
            // A group's progress goes by its commits, as its lag does.
            self.run.progress.add(count);
        }
        self.run.spend(count as u64);
    }

    /// How long the consumer may wait for records before the printer needs a [`Self::rest`].
    pub fn patience(&self) -> Duration {
        let is_all_written = self.is_empty() && self.courier.as_ref().is_none_or(Courier::is_idle);
        match (is_all_written, self.is_all_committed()) {
            (false, _) => Duration::ZERO,
            (true, false) => self.next_wait,
            (true, true) => Duration::MAX,
        }
    }

    fn is_empty(&self) -> bool {
        self.buffer.is_empty() && self.marks.is_empty()
    }

    fn is_all_committed(&self) -> bool {
        self.sent.is_empty() && self.reached.is_empty()
    }

    pub fn write_if_full(&mut self, consumer: &mut Consumer) -> Result<(), Halt> {
        if self.buffer.len() < BUFFER_SIZE && self.marks.len() < MAX_MARKS {
            return Ok(());
        }
        let taken = self.courier.as_mut().map(|courier| courier.take(&mut self.buffer));
        let Some(start) = taken.transpose()?.flatten() else { return self.write(consumer) };
        self.note_sent(start);
        self.after_writing(consumer)
    }

    /// What to do when no record is at hand: write, commit, and see that the reader is still there.
    pub fn rest(&mut self, consumer: &mut Consumer) -> Result<(), Halt> {
        self.write(consumer)?;
        self.commit(consumer)?;
        self.next_wait = COMMIT_EVERY.min(self.next_wait * 2);
        self.run.stdout.wait(PollFlags::empty(), Duration::ZERO)?;
        Ok(())
    }

    /// Writes everything, and waits until it is delivered and committed.
    pub fn deliver(&mut self, consumer: &mut Consumer) -> Result<(), Halt> {
        self.write(consumer)?;
        let mut waited = Ok(());
        loop {
            self.commit(consumer)?;
            if self.is_all_committed() {
                return Ok(());
            }
            // Only now, since a reader that has taken everything is free to go.
            waited?;
            waited = self
                .run
                .stdout
                .wait(PollFlags::empty(), self.next_wait)
                .map(drop)
                .map_err(Halt::from);
            self.next_wait = COMMIT_EVERY.min(self.next_wait * 2);
        }
    }

    fn write(&mut self, consumer: &mut Consumer) -> Result<(), Halt> {
        self.courier.as_mut().map_or(Ok(()), Courier::finish)?;
        if self.is_empty() {
            return Ok(());
        }
        let mut turn = self.run.stdout.turn();
        if self.marks.is_empty() {
            turn.write_all(&self.buffer)?;
        } else {
            self.note_sent(self.run.stdout.written());
            self.write_as_room_comes(&mut turn, consumer)?;
        }
        drop(turn);
        self.after_writing(consumer)
    }

    fn note_sent(&mut self, start: u64) {
        if !self.marks.is_empty() {
            let next = Vec::with_capacity(self.marks.len());
            self.sent
                .push_back(Sent { start, marks: std::mem::replace(&mut self.marks, next).into() });
        }
    }

    fn after_writing(&mut self, consumer: &mut Consumer) -> Result<(), Halt> {
        self.buffer.clear();
        self.buffer.shrink_to(16 * BUFFER_SIZE);
        self.next_wait = FIRST_WAIT;
        // Marks go as early as they can, or millions would pile up between two commits. A commit
        // syncs a file first, so there they can go once they are written.
        let stdout = &self.run.stdout;
        self.reach(if stdout.is_pipe() && !self.sent.is_empty() {
            stdout.delivered()?
        } else {
            stdout.written()
        });
        self.commit_if_due(consumer)
    }

    /// A group writes whole records, and only those that fit. So it goes on committing while a slow
    /// reader reads, and a kill leaves no half of a record in the pipe.
    fn write_as_room_comes(
        &mut self,
        turn: &mut Turn<'_>,
        consumer: &mut Consumer,
    ) -> Result<(), Halt> {
        let mut done = 0;
        while let Some(Sent { marks, .. }) = self.sent.back().filter(|_| done < self.buffer.len()) {
            let room = turn.room(COMMIT_EVERY)?;
            if room > 0 {
                let first = marks.partition_point(|mark| mark.end <= done);
                let fitting = marks.partition_point(|mark| mark.end <= done.saturating_add(room));
                let end = marks[first.max(fitting.saturating_sub(1))].end;
                turn.write_all(&self.buffer[done..end])?;
                done = end;
            } else if self.run.stop.signal().is_some() {
                // What a slow reader has no room for is left for the next run.
                self.sent
                    .back_mut()
                    .into_iter()
                    .for_each(|sent| sent.marks.retain(|it| it.end <= done));
                break;
            }
            self.commit_if_due(consumer)?;
        }
        Ok(())
    }

    /// Takes the marks of the records that end within the first `bytes` of stdout.
    fn reach(&mut self, bytes: u64) {
        while let Some(Sent { start, marks }) = self.sent.front_mut() {
            let count = marks.partition_point(|mark| *start + mark.end as u64 <= bytes);
            keep_last(marks.drain(..count), &mut self.reached);
            self.reached_count += count;
            if !marks.is_empty() {
                break;
            }
            self.sent.pop_front();
        }
    }

    fn commit_if_due(&mut self, consumer: &mut Consumer) -> Result<(), Halt> {
        let every = if self.run.stdout.is_file() { SYNC_EVERY } else { COMMIT_EVERY };
        if self.committed.elapsed() >= every { self.commit(consumer) } else { Ok(()) }
    }

    /// Commits what has been delivered by now.
    pub fn commit(&mut self, consumer: &mut Consumer) -> Result<(), Halt> {
        if self.is_all_committed() {
            return Ok(());
        }
        match self.run.stdout.delivered() {
            Ok(bytes) => self.reach(bytes),
            Err(error) => {
                (self.sent, self.reached) = Default::default();
                return Err(error.into());
            }
        }
        let topics = &self.run.plan.topics;
        let reached = std::mem::take(&mut self.reached).into_iter();
        let through =
            |((t, p), last): (_, Offset)| (&topics[t as usize], p, Offset::new(0)..last.next());
        consumer.commit_ranges(reached.map(through))?;
        self.run.progress.add(std::mem::take(&mut self.reached_count));
        self.committed = Instant::now();
        Ok(())
    }
}

/// Notes each partition's last mark. It goes backwards, so that the map is touched once for each.
fn keep_last(
    marks: impl DoubleEndedIterator<Item = Mark>,
    reached: &mut BTreeMap<(u32, PartitionId), Offset>,
) {
    let mut last_topic = [u32::MAX; 1024];
    for Mark { topic, partition, offset, .. } in marks.rev() {
        if std::mem::replace(&mut last_topic[partition.get() as usize], topic) != topic {
            let last = reached.entry((topic, partition)).or_insert(offset);
            *last = offset.max(*last);
        }
    }
}
