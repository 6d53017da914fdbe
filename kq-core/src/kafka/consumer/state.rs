//! The two state machines of a session: its part in the group's rebalances, and its caller's polling.

use std::time::Instant;

use crate::TopicPartition;

/// Where a member stands in its group's rebalances. librdkafka sends no further rebalance until the
/// member has answered the last one, so these states never overlap.
pub enum Assignment {
    /// The member waits for the group to assign it partitions.
    Pending,
    /// The group has offered these partitions, but an open transaction may still change their commits.
    /// The member answers once it knows where to start.
    Offered(Vec<TopicPartition>),
    /// The member reads the partitions that it has, and more may come once their holders give them up.
    /// Only the cooperative protocols assign in such steps. The member next asks the group at `ask_at`.
    Partial { ask_at: Instant },
    /// The member reads its partitions. A consumer without a group is always in this state.
    Active,
    /// The group wants partitions back, and waits until the caller has released them.
    Revoking,
}

impl Assignment {
    /// Takes the offered partitions, if there are any, and goes back to `Pending`.
    pub fn take_offer(&mut self) -> Option<Vec<TopicPartition>> {
        let Self::Offered(partitions) = self else { return None };
        let partitions = std::mem::take(partitions);
        *self = Self::Pending;
        Some(partitions)
    }
}

/// How far the caller has come with the session.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// The caller has never polled, so a member has not joined its group yet.
    Unpolled,
    Reading,
    /// The caller has been told that it has caught up, and is not told again until there has been more.
    CaughtUp,
    Closed,
}

impl Phase {
    pub fn note_poll(&mut self) {
        if *self == Self::Unpolled {
            *self = Self::Reading;
        }
    }

    /// Notes that there may be more to read, so that catching up is reported again.
    pub fn resume_reading(&mut self) {
        if *self == Self::CaughtUp {
            *self = Self::Reading;
        }
    }
}
