//! The client that asks for groups' commits.
//!
//! If a broker answers such a request with "not the coordinator", as a new cluster does and one that has
//! lost a broker, librdkafka tells the client's own consumer group without looking whether it has one. So a
//! producer crashes there, and the request needs a consumer with a `group.id`. It never joins that group.

use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;

use super::{ClientError, ClientResult, Code, rd, string};
use crate::GroupName;

/// A client that has lived through a broker's restart can wait in vain for the coordinator that it
/// remembers. So one is used again only this soon after an answer.
const REUSE_WITHIN: Duration = Duration::from_secs(1);

/// It connects when it is asked.
#[derive(Default)]
pub struct OffsetReader {
    config: ClientConfig,
    /// The client of the last request that succeeded, and when that was.
    spare: Mutex<Option<(Handle, Instant)>>,
}

struct Handle(NonNull<rd::rd_kafka_t>);

// SAFETY: librdkafka's handles may be used from any thread.
unsafe impl Send for Handle {}

impl OffsetReader {
    pub fn new(config: ClientConfig) -> Self {
        Self { config, spare: Mutex::default() }
    }

    /// Lends `request` a client. The request must free its queue and its answer before it returns.
    pub(super) fn lend<T>(
        &self,
        group: &GroupName,
        request: impl FnOnce(*mut rd::rd_kafka_t) -> ClientResult<T>,
    ) -> ClientResult<T> {
        let spare = || self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        let last = spare().take();
        let client = match last {
            Some((client, when)) if when.elapsed() < REUSE_WITHIN => client,
            _ => self.connect(group)?,
        };
        let answer = request(client.0.as_ptr());
        if answer.as_ref().err().is_none_or(|cause| cause.code == Code::UnstableOffsetCommit) {
            *spare() = Some((client, Instant::now()));
        }
        answer
    }

    /// The client takes the name of the group that is asked about, since the user may have no right to
    /// look any other up.
    fn connect(&self, group: &GroupName) -> ClientResult<Handle> {
        let mut config = self.config.clone();
        let config = config.set("group.id", group.as_str()).set("log_level", "0");
        let config = config.create_native_config().map_err(|_| Code::InvalidArgument)?;
        let mut text = [0; 512];
        // SAFETY: the copy of the settings becomes the client's, and is ours to free if none is made. The
        // reason is then a C string of at most that size.
        unsafe {
            let (kind, copy) =
                (rd::rd_kafka_type_t::RD_KAFKA_CONSUMER, rd::rd_kafka_conf_dup(config.ptr()));
            let made = rd::rd_kafka_new(kind, copy, text.as_mut_ptr(), text.len());
            NonNull::new(made).map(Handle).ok_or_else(|| {
                rd::rd_kafka_conf_destroy(copy);
                ClientError { code: Code::InvalidArgument, text: string(text.as_ptr()) }
            })
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: it is ours, and each request's queue and answer were freed before the request returned.
        unsafe {
            rd::rd_kafka_destroy_flags(self.0.as_ptr(), rd::RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE)
        }
    }
}
