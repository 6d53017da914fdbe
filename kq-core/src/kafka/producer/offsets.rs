//! Adding a group's commits to a transaction.
//!
//! If the group's coordinator goes away, librdkafka's call may never return, whatever its timeout. So
//! it runs on a thread that can be abandoned together with the sender.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;

use super::Writer;
use crate::kafka::native::{Code, Membership, PROBE_AFTER};
use crate::{Error, ErrorKind, Result};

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
        let sender = self.sender.take().ok_or_else(no_transaction)?;
        let (reply, replies) = mpsc::channel();
        let add = move || {
            let added = sender.add_offsets(&offsets);
            // Nobody listens if the call has taken too long.
            let _ = reply.send((sender, added));
        };
        let thread = thread::Builder::new().name("kq-offsets".into());
        thread.spawn(add).map_err(|cause| Error::os("start a thread", cause))?;

        let began = Instant::now();
        while began.elapsed() < timeout {
            match replies.recv_timeout(PROBE_AFTER) {
                Ok((sender, added)) => {
                    self.sender = Some(sender);
                    return added;
                }
                Err(RecvTimeoutError::Timeout) => self.cluster.probe()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new(
                        ErrorKind::Panicked,
                        "a transaction's thread has panicked",
                    ));
                }
            }
        }
        Err(self.cluster.error("add the commits to a transaction", &Code::OperationTimedOut.into()))
    }
}

pub(super) fn no_transaction() -> Error {
    Error::invalid("the producer has no open transaction")
}
