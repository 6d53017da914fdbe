//! Holding a partition's records back until its first is acknowledged.
//!
//! Sequence numbers are what makes a broker refuse the batches that follow one that it has refused. But
//! it accepts any number from a producer that has stored nothing in the partition. So until something is
//! stored there, only one record may be under way.

use std::time::{Duration, Instant};

use crate::PartitionId;

/// A broker forgets a producer that has not written to a partition for `producer.id.expiration.ms`,
/// which is a day by default. The gates close again long before that.
const CLOSE_EVERY: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq)]
enum Gate {
    AdmitsOne,
    AwaitsFirst,
    Open,
}

pub struct Gates {
    by_partition: Vec<Gate>,
    since: Instant,
}

impl Gates {
    pub fn new() -> Self {
        Self { by_partition: Vec::new(), since: Instant::now() }
    }

    #[inline]
    pub fn admits(&self, partition: PartitionId) -> bool {
        self.by_partition.get(partition.index()) != Some(&Gate::AwaitsFirst)
    }

    #[inline]
    pub fn note_sent(&mut self, partition: PartitionId) {
        let index = partition.index();
        if index >= self.by_partition.len() {
            self.by_partition.resize(index + 1, Gate::AdmitsOne);
        }
        if self.by_partition[index] == Gate::AdmitsOne {
            self.by_partition[index] = Gate::AwaitsFirst;
        }
    }

    pub fn note_stored(&mut self, partition: PartitionId) {
        self.by_partition[partition.index()] = Gate::Open;
    }

    /// Call this only while no record is under way.
    pub fn close_if_old(&mut self) {
        if self.since.elapsed() >= CLOSE_EVERY {
            *self = Self::new();
        }
    }
}
