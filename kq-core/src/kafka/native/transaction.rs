//! The steps of a transaction.

use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::BaseProducer;

use super::{ClientError, Code, Link, NoCallbacks, c, millis, rd, string, take_error};
use crate::{Error, GroupName};

/// A member's identity in its group. With it, the broker refuses a transaction's commits if the group has
/// dropped the member.
pub struct Membership(NonNull<rd::rd_kafka_consumer_group_metadata_t>);

// SAFETY: it is a copy of some strings and a number, which belongs to no thread.
unsafe impl Send for Membership {}
// SAFETY: nothing changes it before it is dropped.
unsafe impl Sync for Membership {}

impl Link<BaseConsumer<NoCallbacks>> {
    pub fn membership(&self) -> Option<Membership> {
        // SAFETY: the client is alive, and the answer is a copy for us to free.
        let copy =
            unsafe { rd::rd_kafka_consumer_group_metadata(self.client.client().native_ptr()) };
        NonNull::new(copy).map(Membership)
    }
}

impl Membership {
    /// The identity of a client that commits for a group without joining it.
    pub fn none_in(group: &GroupName) -> crate::Result<Self> {
        // SAFETY: the name is copied, and the answer is ours to free.
        let made = unsafe { rd::rd_kafka_consumer_group_metadata_new(c(group.as_str()).as_ptr()) };
        NonNull::new(made).map(Self).ok_or_else(|| Error::invalid("a commit needs a group"))
    }

    pub fn member_id(&self) -> String {
        // SAFETY: it is alive, and owns the text.
        unsafe { string(rd::rd_kafka_consumer_group_metadata_member_id(self.0.as_ptr())) }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        // SAFETY: it is ours, and is not used again.
        unsafe { rd::rd_kafka_consumer_group_metadata_destroy(self.0.as_ptr()) }
    }
}

#[derive(Clone, Copy)]
pub enum TransactionStep<'a> {
    Prepare,
    Begin,
    AddCommits(&'a TopicPartitionList, &'a Membership),
    /// `Commit` and `Abort` wait until every delivery has been taken off the link's queue.
    Commit,
    Abort,
}

/// Why a step of a transaction has failed, and whether the same step may be tried again.
pub struct TransactionError {
    pub cause: ClientError,
    pub may_retry: bool,
}

impl Link<BaseProducer<NoCallbacks>> {
    pub fn transact(
        &self,
        step: TransactionStep<'_>,
        time: Duration,
    ) -> Result<(), TransactionError> {
        let (client, time) = (self.raw(), millis(time));
        // SAFETY: all are alive, what is kept of them is copied, and the error is null or ours.
        unsafe {
            let error = match step {
                TransactionStep::Prepare => rd::rd_kafka_init_transactions(client, time),
                TransactionStep::Begin => rd::rd_kafka_begin_transaction(client),
                TransactionStep::AddCommits(list, Membership(member)) => {
                    rd::rd_kafka_send_offsets_to_transaction(
                        client,
                        list.ptr(),
                        member.as_ptr(),
                        time,
                    )
                }
                TransactionStep::Commit => rd::rd_kafka_commit_transaction(client, time),
                TransactionStep::Abort => rd::rd_kafka_abort_transaction(client, time),
            };
            let may_retry = !error.is_null() && rd::rd_kafka_error_is_retriable(error) != 0;
            take_error(error)
                .map_err(|cause| TransactionError { cause: self.naming_the_id(cause), may_retry })
        }
    }

    /// If the error refuses the producer's transactional id, makes it say which id that is.
    pub(super) fn naming_the_id(&self, cause: ClientError) -> ClientError {
        if cause.code != Code::TransactionalIdAuthorizationFailed {
            return cause;
        }
        // SAFETY: the client is alive, and owns its settings. The first call gives the size of the value
        // with its NUL, and the second writes a C string of at most that size.
        let id = unsafe {
            let (settings, name) = (rd::rd_kafka_conf(self.raw()), c"transactional.id".as_ptr());
            let mut size = 1;
            rd::rd_kafka_conf_get(settings, name, ptr::null_mut(), &raw mut size);
            let mut id = vec![0; size];
            rd::rd_kafka_conf_get(settings, name, id.as_mut_ptr(), &raw mut size);
            string(id.as_ptr())
        };
        let text = format!("the user lacks the right Write on the transactional id '{id}'");
        ClientError { text, ..cause }
    }
}
