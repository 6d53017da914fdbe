//! A consumer's client: the steps of a rebalance under either protocol, and an end that cannot hang.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer, RebalanceProtocol};

use crate::kafka::native::{self, ClientError, ClientResult, Code, Kind, Link, NoCallbacks};

/// librdkafka cannot read without a `group.id`, so a consumer without a group gives this one. It never
/// joins that group, and commits nothing to it.
pub const PLACEHOLDER_GROUP: &str = "kq-onlooker";

/// If leaving takes longer, the group drops the member when its session times out.
const LEAVE_TIMEOUT: Duration = Duration::from_millis(1500);

type Inner = Link<BaseConsumer<NoCallbacks>>;

pub struct Client {
    /// This is `None` only while the client is being dropped.
    link: Option<Inner>,
    /// Whether leaving the group has timed out. The link is then leaked, since dropping it would hang.
    is_stuck: bool,
}

impl Client {
    pub fn new(link: Inner) -> Self {
        Self { link: Some(link), is_stuck: false }
    }

    /// Whether the member keeps its partitions through a rebalance, as it does with cooperative-sticky
    /// and with `group.protocol=consumer`.
    pub fn is_cooperative(&self) -> bool {
        matches!(self.client.rebalance_protocol(), RebalanceProtocol::Cooperative)
    }

    /// Answers a rebalance that assigns.
    pub fn accept(&self, list: &TopicPartitionList) -> ClientResult<()> {
        if self.is_cooperative() {
            self.client.incremental_assign(list)?;
        } else {
            self.client.assign(list)?;
        }
        Ok(())
    }

    /// Answers a rebalance that revokes. The group waits for this.
    pub fn give_up(&self, list: &TopicPartitionList) -> ClientResult<()> {
        if self.is_cooperative() {
            self.client.incremental_unassign(list)?;
        } else {
            self.client.unassign()?;
        }
        Ok(())
    }

    /// Whether a commit was refused only because a rebalance overtook it. A cooperative member still has
    /// its partitions then, and may send the commit again.
    pub fn was_overtaken(&self, cause: &ClientError) -> bool {
        matches!(cause.code, Code::IllegalGeneration | Code::StaleMemberEpoch)
            && self.is_cooperative()
            && !self.client.assignment_lost()
    }

    /// Leaves the group. rdkafka's own way of closing polls only every 100 ms, and has no timeout.
    pub fn leave(&mut self) {
        let began = Instant::now();
        if self.is_stuck || self.client.close_queue().is_err() {
            return;
        }
        while !self.is_stuck && !self.client.closed() {
            if let Some(event) = self.events.poll(Duration::from_millis(1))
                && event.kind() == Kind::Rebalance
            {
                let entries = event.entries().unwrap_or_default();
                let _ = self.give_up(&native::list(entries.iter().map(|entry| (&entry.id, 0))));
            }
            self.is_stuck = began.elapsed() > LEAVE_TIMEOUT;
        }
    }
}

impl Deref for Client {
    type Target = Inner;

    fn deref(&self) -> &Inner {
        self.link.as_ref().unwrap_or_else(|| unreachable!("a client is not used after its drop"))
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Inner {
        self.link.as_mut().unwrap_or_else(|| unreachable!("a client is not used after its drop"))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.leave();
        if self.is_stuck {
            std::mem::forget(self.link.take());
        }
    }
}
