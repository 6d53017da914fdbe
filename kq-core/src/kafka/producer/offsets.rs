//! Adding a group's commits to a transaction.
//!
//! If the group's coordinator goes away, librdkafka's call may never return, whatever its timeout. So
//! it runs on a thread that can be abandoned together with the sender.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;

use super::Writer;
use crate::kafka::native::{Code, Membership, PROBE_AFTER};
use crate::{Error, Result};

/// A group's commits, to take effect with a transaction.
#[derive(Clone)]
pub struct Offsets {
    pub list: TopicPartitionList,
    pub member: Arc<Membership>,
}

impl Writer {
    /// Fails if the cluster goes out of reach, or answers for all of `timeout` without adding the commits.
    /// The writer has then lost its sender, whose transaction stays open until it is fenced or times out.
    pub(super) fn add_offsets(&mut self, offsets: Offsets, timeout: Duration) -> Result<()> {
        let sender = self.sender.take();
        let (reply, replies) = mpsc::channel();
        let add = move || {
            let added = sender.as_ref().map_or(Ok(()), |sender| sender.add_offsets(&offsets));
            // Nobody listens if the call has taken too long.
            let _ = reply.send((sender, added));
        };
        let thread = thread::Builder::new().name("kq-offsets".into());
        thread.spawn(add).map_err(|cause| Error::os("start a thread", cause))?;

        let began = Instant::now();
        while began.elapsed() < timeout {
            if let Ok((sender, added)) = replies.recv_timeout(PROBE_AFTER) {
                self.sender = sender;
                return added;
            }
            self.cluster.probe()?;
        }
        Err(self.cluster.error("add the commits to a transaction", &Code::OperationTimedOut.into()))
    }
}
