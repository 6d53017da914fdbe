//! librdkafka's queues, and the events and messages that come on them.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::Duration;

use super::{
    ClientResult, Code, Entry, bytes, check, check_field, code, entries, entry, millis, rd,
    topic_partition,
};
use crate::{Header, TopicPartition};

/// A queue and its events must be dropped before their client.
pub struct Queue {
    pub(super) queue: *mut rd::rd_kafka_queue_t,
    wakeup: Option<Arc<OwnedFd>>,
}

// SAFETY: librdkafka's queues have their own locks.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    /// # Safety
    /// `queue` is a handle that librdkafka has just given, and is not null.
    pub(super) unsafe fn own(queue: *mut rd::rd_kafka_queue_t) -> Self {
        Self { queue, wakeup: None }
    }

    pub fn poll(&self, time: Duration) -> Option<Event> {
        // SAFETY: the queue is alive, and the event becomes ours.
        NonNull::new(unsafe { rd::rd_kafka_queue_poll(self.queue, millis(time)) }).map(Event)
    }

    /// Makes librdkafka write to an eventfd whenever the queue stops being empty.
    pub fn notify(&mut self, wakeup: Arc<OwnedFd>) {
        let (fd, one) = (self.wakeup.insert(wakeup).as_raw_fd(), 1u64.to_ne_bytes());
        // SAFETY: the bytes are copied, and the descriptor stays open until `drop` has undone this.
        unsafe {
            rd::rd_kafka_queue_io_event_enable(self.queue, fd, one.as_ptr().cast(), one.len())
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and is not used again.
        unsafe {
            if self.wakeup.is_some() {
                rd::rd_kafka_queue_io_event_enable(self.queue, -1, ptr::null(), 0);
            }
            rd::rd_kafka_queue_destroy(self.queue);
        }
    }
}

#[derive(PartialEq)]
pub enum Kind {
    Delivery,
    Fetch,
    Rebalance,
    Error,
    Other,
}

pub struct Event(NonNull<rd::rd_kafka_event_t>);

impl Event {
    pub(super) fn raw(&self) -> *mut rd::rd_kafka_event_t {
        self.0.as_ptr()
    }

    pub fn kind(&self) -> Kind {
        // SAFETY: the event is alive.
        match unsafe { rd::rd_kafka_event_type(self.raw()) } {
            rd::RD_KAFKA_EVENT_DR => Kind::Delivery,
            rd::RD_KAFKA_EVENT_FETCH => Kind::Fetch,
            rd::RD_KAFKA_EVENT_REBALANCE => Kind::Rebalance,
            rd::RD_KAFKA_EVENT_ERROR => Kind::Error,
            _ => Kind::Other,
        }
    }

    /// Fails with the event's error. A rebalance always has one, whose code says whether it assigns or
    /// revokes.
    pub fn check(&self) -> ClientResult<()> {
        // SAFETY: the event is alive, and owns the text.
        unsafe {
            check(
                code::rd_kafka_event_error(self.raw()),
                rd::rd_kafka_event_error_string(self.raw()),
            )
        }
    }

    /// The partitions of a rebalance or a commit.
    pub fn entries(&self) -> ClientResult<Vec<Entry>> {
        // SAFETY: the event is alive, and owns the list.
        unsafe { entries(rd::rd_kafka_event_topic_partition_list(self.raw())) }
    }

    /// The partition and the offset that an error is about.
    pub fn entry(&self) -> Option<Entry> {
        // SAFETY: the event is alive, and the entry is a new one for us to free.
        unsafe {
            let raw = rd::rd_kafka_event_topic_partition(self.raw()).as_mut()?;
            raw.err = rd::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;
            let entry = entry(raw);
            rd::rd_kafka_topic_partition_destroy(raw);
            entry.ok()?
        }
    }

    /// The next message of a fetch, which has one, or of a delivery.
    pub fn next_message(&mut self) -> Option<Message<'_>> {
        // SAFETY: the message lives as long as the event.
        unsafe { rd::rd_kafka_event_message_next(self.raw()).as_ref() }.map(Message)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and is not used again.
        unsafe { rd::rd_kafka_event_destroy(self.raw()) }
    }
}

#[derive(Clone, Copy)]
pub struct Message<'a>(&'a rd::rd_kafka_message_t);

impl<'a> Message<'a> {
    pub fn check(self) -> ClientResult<()> {
        // SAFETY: the message is alive.
        unsafe { check_field(&raw const self.0.err) }
    }

    pub fn topic(self) -> &'a [u8] {
        // SAFETY: a message that was fetched or sent has a topic, and keeps it alive.
        unsafe { CStr::from_ptr(rd::rd_kafka_topic_name(self.0.rkt)) }.to_bytes()
    }

    pub fn topic_partition(self) -> Option<TopicPartition> {
        topic_partition(str::from_utf8(self.topic()).ok()?, self.0.partition)
    }

    pub fn partition(self) -> u32 {
        self.0.partition as u32
    }

    pub fn offset(self) -> u64 {
        self.0.offset.max(0) as u64
    }

    /// The number that [`Outbox::send`](super::Outbox::send) was given for this record.
    pub fn number(self) -> u64 {
        self.0._private.addr() as u64
    }

    pub fn may_be_stored(self) -> bool {
        // SAFETY: the message is alive.
        let status = unsafe { rd::rd_kafka_message_status(self.0) };
        status != rd::rd_kafka_msg_status_t::RD_KAFKA_MSG_STATUS_NOT_PERSISTED
    }

    pub fn timestamp(self) -> i64 {
        // SAFETY: the message is alive, and the kind of the time may be left unasked.
        unsafe { rd::rd_kafka_message_timestamp(self.0, ptr::null_mut()) }
    }

    pub fn key(self) -> Option<&'a [u8]> {
        // SAFETY: the message owns these bytes.
        unsafe { bytes(self.0.key, self.0.key_len) }
    }

    pub fn value(self) -> Option<&'a [u8]> {
        // SAFETY: the message owns these bytes.
        unsafe { bytes(self.0.payload, self.0.len) }
    }

    /// librdkafka parses the headers only on this call, and fails if there are over 100,000.
    pub fn headers(self) -> ClientResult<impl Iterator<Item = Header<'a>> + Clone> {
        let mut all = ptr::null_mut();
        // SAFETY: the message is alive, and owns the headers. Without any, `all` stays null.
        match unsafe { rd::rd_kafka_message_headers(self.0, &raw mut all) }.into() {
            Code::NoError | Code::NoEnt => {}
            code => return Err(code.into()),
        }
        Ok((0..).take_while(move |_| !all.is_null()).map_while(move |index| {
            let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
            // SAFETY: as above, and the call fails past the last header.
            unsafe {
                let found =
                    rd::rd_kafka_header_get_all(all, index, &mut name, &mut value, &mut size);
                let is_found = found == rd::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;
                is_found.then(|| (CStr::from_ptr(name).to_bytes(), bytes(value, size)))
            }
        }))
    }
}
