//! A second cursor in one partition, which finds parked records behind the member's own reader. It is
//! a consumer without a group, so it works on either kind of store.

use std::ops::{ControlFlow, Range};
use std::time::Duration;

use kq_core::cli::Failure;
use kq_core::{Consumer, ConsumerOptions, Event, Missed, Offset, Record, Start};

use crate::handler::location::InputPartition;
use crate::plan::Plan;

/// Reading through this many records costs about as much as starting anew after them.
const WORTH_READING: u64 = 4096;
/// The most records of one walk, so that signals and running jobs are not kept waiting.
const MAX_RECORDS: usize = 8192;

pub struct Walker {
    consumer: Consumer,
    /// Every record before this offset has been visited.
    pub position: Offset,
    /// The partition reached at least this far when the consumer was made, so it is read this far.
    end: Offset,
}

/// Why a walk has ended.
pub enum Walked {
    /// It has come as far as it was asked to, or as far as this walker can.
    Enough,
    /// It has used up its turn.
    TurnOver,
    /// Kafka has not sent the next record yet.
    Fetching,
    Missed(Missed),
}

impl Walker {
    /// A walker for these offsets, all of which the partition has had.
    pub fn open(
        plan: &Plan,
        input: InputPartition,
        offsets: Range<Offset>,
    ) -> Result<Self, Failure> {
        let options = ConsumerOptions::new([input.topic(plan).clone()])
            .partitions([input.partition])
            .start(Start::At(offsets.start));
        let consumer = plan.store.consumer(options)?;
        Ok(Self { consumer, position: offsets.start, end: offsets.end })
    }

    /// Whether this walker is the quickest way to the offset.
    pub fn leads_to(&self, offset: Offset) -> bool {
        (self.position..self.end).contains(&offset)
            && offset.get() - self.position.get() < WORTH_READING
    }

    /// Calls `visit` with each record before `until`, as long as it asks for more.
    pub fn walk(
        &mut self,
        until: Offset,
        mut visit: impl FnMut(&Record<'_>) -> Result<ControlFlow<()>, Failure>,
    ) -> Result<Walked, Failure> {
        for _ in 0..MAX_RECORDS {
            if self.position >= until.min(self.end) {
                return Ok(Walked::Enough);
            }
            // Records are polled one by one, so that none is lost when `visit` has had enough.
            match self.consumer.poll_at_most(1, Duration::ZERO)? {
                Event::Records(records) => {
                    for record in records {
                        self.position = record.offset().next();
                        if visit(&record)?.is_break() {
                            return Ok(Walked::Enough);
                        }
                    }
                }
                Event::CaughtUp => self.position = self.end,
                Event::Missed(missed) => return Ok(Walked::Missed(missed)),
                _ => return Ok(Walked::Fetching),
            }
        }
        Ok(Walked::TurnOver)
    }
}
