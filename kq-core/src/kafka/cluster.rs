//! A cluster: its address and settings, the client for its admin requests, and its errors in kq's terms.

use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::BaseConsumer;
use rdkafka::producer::BaseProducer;

use super::config::{self, Config};
use super::native::{ClientError, ClientResult, Code, Link, NoCallbacks, OffsetReader};
use crate::{Error, ErrorKind, Result};

/// How long a request is retried while the cluster can be reached. It allows for a change of leaders, and
/// for a dead producer's transaction to time out.
const RETRY_TIMEOUT: Duration = Duration::from_secs(90);

/// The action that an error names if the cluster goes out of reach in the middle of other work.
const KEEP_WORKING: &str = "keep working";

pub(super) type Admin = Link<BaseProducer<NoCallbacks>>;

/// A handle on a cluster, which connects at its first request. Clones share the connection.
#[derive(Clone)]
pub struct Cluster {
    pub(super) config: Arc<Config>,
    admin: Arc<OnceLock<Admin>>,
}

impl Cluster {
    pub fn new(brokers: &str, settings: Vec<(String, String)>) -> Result<Self> {
        Ok(Self { config: Arc::new(Config::new(brokers, settings)?), admin: Arc::default() })
    }

    pub(super) fn admin(&self) -> Result<&Admin> {
        if let Some(admin) = self.admin.get() {
            return Ok(admin);
        }
        // This client sends no records, so it need not ask for the producer id that idempotence takes.
        let mut config = self.config.client(&[]);
        let admin = config.set("enable.idempotence", "false").create_with_context(NoCallbacks);
        let mut admin = Link::producer(admin.map_err(config::refused)?);
        admin.offset_reader = OffsetReader::new(config);
        admin.probe().map_err(|cause| self.error("connect", &cause))?;
        Ok(self.admin.get_or_init(|| admin))
    }

    /// A handle with a connection of its own. One that has lived through an outage can wait in vain for
    /// a coordinator that it remembers.
    pub(super) fn reconnected(&self) -> Self {
        Self { admin: Arc::default(), ..self.clone() }
    }

    /// A producer's transactional id. All begin alike, so that one entry of an access list covers them.
    pub(crate) fn transactional_id(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.config.transactional_id_prefix)
    }

    /// Fails if no broker can be reached any more.
    pub(super) fn probe(&self) -> Result<()> {
        self.admin()?.probe().map_err(|cause| self.error(KEEP_WORKING, &cause))
    }

    /// Fails at once if the cluster has just been found to be out of reach.
    pub(super) fn check_no_outage(&self) -> Result<()> {
        self.admin()?.check_no_outage().map_err(|cause| self.error(KEEP_WORKING, &cause))
    }

    /// A client that reads only what transactions have committed, and commits nothing by itself.
    pub(super) fn reader(
        &self,
        group: &str,
        defaults: &[(&str, &dyn Display)],
    ) -> Result<Link<BaseConsumer<NoCallbacks>>> {
        let ours: [(&str, &dyn Display); 10] = [
            ("group.id", &group),
            ("enable.auto.commit", &false),
            ("enable.auto.offset.store", &false),
            ("enable.partition.eof", &true),
            ("auto.offset.reset", &"earliest"),
            ("isolation.level", &"read_committed"),
            ("check.crcs", &true),
            // A broker sends a batch whole, so any lower limit would make some records unreadable.
            ("receive.message.max.bytes", &i32::MAX),
            // The end of a partition is only told after a fetch has waited this long for more.
            ("fetch.wait.max.ms", &100),
            ("fetch.queue.backoff.ms", &5),
        ];
        let client =
            self.config.client(&[&ours, defaults].concat()).create_with_context(NoCallbacks);
        Link::consumer(client.map_err(config::refused)?)
            .ok_or_else(|| Error::invalid("a Kafka consumer needs a group"))
    }

    /// Makes a request, and retries it while the error is transient. `action` names it in any other error.
    pub(super) fn ask<T>(
        &self,
        action: impl Display,
        mut request: impl FnMut(&Admin) -> ClientResult<T>,
    ) -> Result<T> {
        self.check_no_outage()?;
        let (admin, began) = (self.admin()?, Instant::now());
        loop {
            match request(admin) {
                Err(cause) if cause.is_transient() && began.elapsed() < RETRY_TIMEOUT => {
                    self.probe()?
                }
                answer => return answer.map_err(|cause| self.error(action, &cause)),
            }
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Reads "cannot `action` on kafka://...: `cause`".
    pub(super) fn error(&self, action: impl Display, cause: &ClientError) -> Error {
        use Code::*;
        let (kind, advice) = match cause.code {
            UnknownTopicOrPartition | UnknownTopic | UnknownPartition | GroupIdNotFound => {
                (ErrorKind::NotFound, "")
            }
            TopicAlreadyExists => (ErrorKind::AlreadyExists, ""),
            MessageSizeTooLarge | MessageBatchTooLarge => (ErrorKind::TooLarge, ""),
            InvalidConfig | InvalidPartitions | InconsistentGroupProtocol => {
                (ErrorKind::Invalid, "")
            }
            InvalidRecord => {
                (ErrorKind::Invalid, "; on a compacted topic every record needs a key")
            }
            InvalidTimestamp => {
                (ErrorKind::Invalid, "; a record's time is too far from the broker's")
            }
            NonEmptyGroup => (ErrorKind::Busy, "; stop its members first"),
            GroupSubscribedToTopic => {
                (ErrorKind::Busy, "; stop each live member that reads the topic first")
            }
            BadMessage | BadCompression | InvalidMessage => (ErrorKind::Damaged, ""),
            Authentication => (ErrorKind::AccessDenied, "; check the user and the password"),
            SaslAuthenticationFailed
            | TopicAuthorizationFailed
            | GroupAuthorizationFailed
            | ClusterAuthorizationFailed => (ErrorKind::AccessDenied, ""),
            TransactionalIdAuthorizationFailed => (
                ErrorKind::AccessDenied,
                "; have that right granted for the id's prefix, or choose another prefix with the \
                 Kafka setting transactional.id.prefix",
            ),
            _ if cause.is_loss_of_membership() => (
                ErrorKind::Busy,
                "; the group gave this member up, and what it had not committed comes again",
            ),
            _ => (ErrorKind::Io, ""),
        };
        Error::new(
            kind,
            format!("cannot {action} on {self}: {}{advice}", cause.text.trim_end_matches('.')),
        )
        .with_source(cause.clone())
    }
}

impl Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kafka://{}", self.config.brokers)
    }
}
