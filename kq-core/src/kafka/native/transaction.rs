//! The steps of a transaction.

use std::ptr::NonNull;
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::BaseProducer;

use super::{Link, Quiet, Refusal, millis, rd, take_error};

/// Who a member is to its group, which refuses the commits of one that it has given up.
pub struct Membership(NonNull<rd::rd_kafka_consumer_group_metadata_t>);

impl Link<BaseConsumer<Quiet>> {
    pub fn membership(&self) -> Option<Membership> {
        // SAFETY: the client is alive, and the answer is a copy for us to free.
        let copy =
            unsafe { rd::rd_kafka_consumer_group_metadata(self.client.client().native_ptr()) };
        NonNull::new(copy).map(Membership)
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        // SAFETY: it is ours, and is not used again.
        unsafe { rd::rd_kafka_consumer_group_metadata_destroy(self.0.as_ptr()) }
    }
}

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Prepare,
    Begin,
    AddCommits(&'a TopicPartitionList, &'a Membership),
    /// This and the next wait until every delivery has been taken off the link's queue.
    Commit,
    Abort,
}

pub struct Setback {
    pub refusal: Refusal,
    pub may_retry: bool,
}

impl Link<BaseProducer<Quiet>> {
    pub fn transact(&self, step: Step<'_>, time: Duration) -> Result<(), Setback> {
        let (client, time) = (self.raw(), millis(time));
        // SAFETY: all are alive, what is kept of them is copied, and the error is null or ours.
        unsafe {
            let error = match step {
                Step::Prepare => rd::rd_kafka_init_transactions(client, time),
                Step::Begin => rd::rd_kafka_begin_transaction(client),
                Step::AddCommits(list, Membership(member)) => {
                    rd::rd_kafka_send_offsets_to_transaction(
                        client,
                        list.ptr(),
                        member.as_ptr(),
                        time,
                    )
                }
                Step::Commit => rd::rd_kafka_commit_transaction(client, time),
                Step::Abort => rd::rd_kafka_abort_transaction(client, time),
            };
            let may_retry = !error.is_null() && rd::rd_kafka_error_is_retriable(error) != 0;
            take_error(error).map_err(|refusal| Setback { refusal, may_retry })
        }
    }
}
