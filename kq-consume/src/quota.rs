//! How many records `-n` still allows, shared by the consumers of one run.
//!
//! A record is *claimed* when it is polled, and *spent* once it is printed or handled.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub struct Quota {
    count: u64,
    unclaimed: AtomicU64,
    unspent: AtomicU64,
}

impl Quota {
    pub fn new(count: Option<u64>) -> Self {
        let count = count.unwrap_or(u64::MAX);
        Self { count, unclaimed: count.into(), unspent: count.into() }
    }

    /// How many records may still be claimed.
    pub fn left(&self) -> usize {
        self.unclaimed.load(Relaxed) as usize
    }

    /// Whether no record has been claimed.
    pub fn is_unused(&self) -> bool {
        self.unclaimed.load(Relaxed) == self.count
    }

    /// Takes up to `wanted` records, and returns how many that was.
    pub fn claim(&self, wanted: usize) -> usize {
        let take = |left: u64| Some(left.saturating_sub(wanted as u64));
        let left_before = self.unclaimed.fetch_update(Relaxed, Relaxed, take).unwrap_or(0);
        wanted.min(left_before as usize)
    }

    /// Gives back records that were claimed, and whose partition then went to another member.
    pub fn refund(&self, count: u64) {
        self.unclaimed.fetch_add(count, Relaxed);
    }

    /// Notes that claimed records are printed or handled, and says whether they were the last.
    pub fn spend(&self, count: u64) -> bool {
        self.unspent.fetch_sub(count, Relaxed) == count
    }
}
