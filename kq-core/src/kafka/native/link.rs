//! One of rdkafka's clients, with the queue on which its errors and other events come.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientContext, TopicPartitionList};

use super::{
    ClientError, ClientResult, Code, Event, Kind, OffsetReader, Queue, c, check, code, rd,
};
use crate::TopicPartition;

/// How long all brokers may be out of reach before a probe fails.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(5);
/// When an answer takes longer than this, kq probes whether the cluster can still be reached.
pub const PROBE_AFTER: Duration = Duration::from_secs(2);

/// We take the events off the queues ourselves, so rdkafka's callbacks have nothing to do.
pub struct NoCallbacks;

impl ClientContext for NoCallbacks {}
impl ConsumerContext for NoCallbacks {}
impl ProducerContext for NoCallbacks {
    type DeliveryOpaque = usize;

    fn delivery(&self, _: &DeliveryResult<'_>, _: usize) {}
}

pub struct Link<C> {
    /// It is declared before the client because it must be dropped first.
    pub events: Queue,
    pub client: C,
    /// Only a cluster's admin client has one with settings.
    pub offset_reader: OffsetReader,
    /// When a probe last failed, and why.
    outage: Mutex<Option<(Instant, ClientError)>>,
}

impl Link<BaseProducer<NoCallbacks>> {
    pub fn producer(client: BaseProducer<NoCallbacks>) -> Self {
        // SAFETY: the client is alive, and always has this queue.
        let events =
            unsafe { Queue::own(rd::rd_kafka_queue_get_main(client.client().native_ptr())) };
        Self { events, client, offset_reader: OffsetReader::default(), outage: Mutex::default() }
    }

    pub(super) fn raw(&self) -> *mut rd::rd_kafka_t {
        self.client.client().native_ptr()
    }

    /// The error that has put an end to the producer, if one has.
    pub fn fatal_error(&self) -> Option<ClientError> {
        let mut text = [0; 512];
        // SAFETY: the client is alive, and it writes a C string of at most that size.
        unsafe {
            let number = code::rd_kafka_fatal_error(self.raw(), text.as_mut_ptr(), text.len());
            check(number, text.as_ptr()).err().map(|cause| self.naming_the_id(cause))
        }
    }

    /// Fails unless a broker answers, with the reason that librdkafka last gave. This empties the
    /// link's queue, so it is only for a link that expects no other events.
    pub fn probe(&self) -> ClientResult<()> {
        self.check_no_outage()?;
        self.reach_a_broker().inspect_err(|cause| {
            *self.outage.lock().unwrap_or_else(PoisonError::into_inner) =
                Some((Instant::now(), cause.clone()));
        })
    }

    /// Fails at once if a probe has just failed, so that the steps of closing do not each wait for the
    /// timeout again.
    pub fn check_no_outage(&self) -> ClientResult<()> {
        match &*self.outage.lock().unwrap_or_else(PoisonError::into_inner) {
            Some((when, cause)) if when.elapsed() < OUTAGE_TIMEOUT => Err(cause.clone()),
            _ => Ok(()),
        }
    }

    fn reach_a_broker(&self) -> ClientResult<()> {
        let (began, mut time, mut reason) = (Instant::now(), Duration::from_millis(250), None);
        while let Some(left) = OUTAGE_TIMEOUT.checked_sub(began.elapsed()) {
            // It asks for one topic, which need not exist, since a list of all might be megabytes.
            let asked = Instant::now();
            let answer = self.topics(Some("kq"), time.min(left));
            let events = std::iter::from_fn(|| self.events.poll(Duration::ZERO));
            for error in
                events.filter(|it| it.kind() == Kind::Error).filter_map(|it| it.check().err())
            {
                match error.code {
                    Code::Authentication | Code::SSL if answer.is_err() => return Err(error),
                    Code::AllBrokersDown => {}
                    _ => reason = Some(error.text),
                }
            }
            if answer.is_ok() {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(50).saturating_sub(asked.elapsed()));
            time = PROBE_AFTER.min(time * 2);
        }
        // A broker that expects a login, or TLS, just hangs up.
        let why = reason.unwrap_or("check the address, and security.protocol".into());
        Err(ClientError { code: Code::Fail, text: format!("no broker answers: {why}") })
    }

    /// Waits for the answer to a request, for as long as the cluster can be reached. Every request
    /// has a time-out of its own.
    pub fn wait(&self, queue: &Queue) -> ClientResult<Event> {
        loop {
            match queue.poll(PROBE_AFTER) {
                Some(event) => return event.check().map(|()| event),
                None => self.probe()?,
            }
        }
    }
}

impl Link<BaseConsumer<NoCallbacks>> {
    /// Returns `None` for a client without a `group.id`.
    pub fn consumer(client: BaseConsumer<NoCallbacks>) -> Option<Self> {
        // SAFETY: the client is alive, and the queue is only taken if there is one.
        let events = unsafe {
            let queue = rd::rd_kafka_queue_get_consumer(client.client().native_ptr());
            (!queue.is_null()).then(|| Queue::own(queue))?
        };
        Some(Self {
            events,
            client,
            offset_reader: OffsetReader::default(),
            outage: Mutex::default(),
        })
    }

    pub fn new_queue(&self) -> Queue {
        // SAFETY: the client is alive, and this cannot fail.
        unsafe { Queue::own(rd::rd_kafka_queue_new(self.client.client().native_ptr())) }
    }

    /// Sends a partition's messages to the queue `to`. They can wait there while the group's events are
    /// handled, and librdkafka stops fetching when too many are waiting.
    pub fn divert(&self, id: &TopicPartition, to: &Queue) {
        let (topic, partition) = (c(id.topic.as_str()), id.partition.get() as i32);
        // SAFETY: all are alive. The partition's own queue keeps `to` alive for as long as it must.
        unsafe {
            let client = self.client.client().native_ptr();
            let own = rd::rd_kafka_queue_get_partition(client, topic.as_ptr(), partition);
            if !own.is_null() {
                rd::rd_kafka_queue_forward(Queue::own(own).queue, to.queue);
            }
        }
    }

    /// Where the last fetch said that a partition starts and ends. Both are negative before any has.
    pub fn last_known_extent(&self, id: &TopicPartition) -> std::ops::Range<i64> {
        let (topic, partition) = (c(id.topic.as_str()), id.partition.get() as i32);
        let (client, mut start, mut end) = (self.client.client().native_ptr(), -1, -1);
        // SAFETY: all are alive.
        unsafe {
            rd::rd_kafka_get_watermark_offsets(
                client,
                topic.as_ptr(),
                partition,
                &mut start,
                &mut end,
            )
        };
        start..end
    }

    /// Sends a commit, and returns the queue on which its answer will come.
    pub fn commit(&self, offsets: &TopicPartitionList) -> ClientResult<Queue> {
        let (client, queue) = (self.client.client().native_ptr(), self.new_queue());
        // SAFETY: all are alive, and the list is copied.
        unsafe {
            let sent = rd::rd_kafka_commit_queue(
                client,
                offsets.ptr(),
                queue.queue,
                None,
                std::ptr::null_mut(),
            );
            check(sent as i32, std::ptr::null()).map(|()| queue)
        }
    }
}
