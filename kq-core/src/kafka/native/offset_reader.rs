//! The client that asks for groups' commits.
//!
//! If a broker answers such a request with "not the coordinator", as a new cluster does and one that has
//! lost a broker, librdkafka tells the client's own consumer group without looking whether it has one. So a
//! producer crashes there, and the request needs a consumer with a `group.id`. It never joins that group.

use std::ptr::NonNull;
use std::sync::OnceLock;

use rdkafka::ClientConfig;

use super::{ClientError, ClientResult, Code, rd, string};
use crate::GroupName;

/// It connects at its first request.
#[derive(Default)]
pub struct OffsetReader {
    config: ClientConfig,
    client: OnceLock<Handle>,
}

struct Handle(NonNull<rd::rd_kafka_t>);

// SAFETY: librdkafka's handles may be used from any thread, and from several at once.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl OffsetReader {
    pub fn new(config: ClientConfig) -> Self {
        Self { config, client: OnceLock::new() }
    }

    /// The client, which lives as long as `self`. It takes the name of the first group that it is asked
    /// about, since the user may have no right to look any other up.
    pub(super) fn raw(&self, group: &GroupName) -> ClientResult<*mut rd::rd_kafka_t> {
        if let Some(client) = self.client.get() {
            return Ok(client.0.as_ptr());
        }
        let mut config = self.config.clone();
        let config = config.set("group.id", group.as_str()).set("log_level", "0");
        let config = config.create_native_config().map_err(|_| Code::InvalidArgument)?;
        let mut text = [0; 512];
        // SAFETY: the copy of the settings becomes the client's, and is ours to free if none is made. The
        // reason is then a C string of at most that size.
        let made = unsafe {
            let (kind, copy) =
                (rd::rd_kafka_type_t::RD_KAFKA_CONSUMER, rd::rd_kafka_conf_dup(config.ptr()));
            let made = rd::rd_kafka_new(kind, copy, text.as_mut_ptr(), text.len());
            NonNull::new(made).map(Handle).ok_or_else(|| {
                rd::rd_kafka_conf_destroy(copy);
                ClientError { code: Code::InvalidArgument, text: string(text.as_ptr()) }
            })?
        };
        Ok(self.client.get_or_init(|| made).0.as_ptr())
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
