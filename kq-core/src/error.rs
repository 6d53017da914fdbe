//! The one error type: a kind and a context for programs, and a line for people.

use std::fmt::{self, Display};
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::suggestion::Suggestion;

/// The result of any operation in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. It displays as one line, which names any file, topic or offset of the store at fault.
///
/// The wording may change in any release. A program goes by the [kind](Self::kind), and by
/// [`path`](Self::path), [`topic`](Self::topic), [`group`](Self::group),
/// [`partition`](Self::partition) and [`offset`](Self::offset). If the operating system or Kafka has
/// refused, its own error is the [`source`](std::error::Error::source).
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    problem: String,
    suggestion: Option<Suggestion>,
    context: Context,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// What an error is about. The names and numbers are bare here, since their own types can fail with an
/// [`Error`]. `error_context.rs` gives them those types.
#[derive(Clone, Debug, Default)]
pub(crate) struct Context {
    pub path: Option<PathBuf>,
    pub topic: Option<Arc<str>>,
    pub group: Option<Arc<str>>,
    pub partition: Option<u32>,
    pub offset: Option<u64>,
}

// An error never changes once it is returned, so no panic can leave its source half changed.
impl UnwindSafe for Details {}
impl RefUnwindSafe for Details {}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A name, a setting or a combination of options is not allowed.
    Invalid,
    /// The store, topic, partition or group does not exist.
    NotFound,
    /// The topic exists already.
    AlreadyExists,
    /// A record or a group is past its limit.
    TooLarge,
    /// Stored bytes are missing, or fail their checksum.
    Damaged,
    /// The store needs a newer release, or lies where kq cannot keep its promises.
    Unsupported,
    /// A group's member, or a process that holds a lock, stands in the way.
    Busy,
    /// Another producer has the same [id](crate::ProducerOptions::id) just now. Try again.
    InUse,
    /// The disk, or the user's quota, is full.
    DiskFull,
    /// The operating system, the network or a broker has failed for another reason.
    Io,
    /// The caller's [progress](crate::Progress) function has asked for the work to stop.
    Cancelled,
    /// One of this crate's own threads has panicked, which is a bug.
    Panicked,
    /// Kafka has refused the user's password, or the user lacks a right.
    AccessDenied,
}

impl Error {
    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file or folder at fault.
    pub fn path(&self) -> Option<&Path> {
        self.0.context.path.as_deref()
    }

    /// Whether a system call has failed. That says nothing about what the store holds.
    pub(crate) fn is_failed_call(&self) -> bool {
        matches!(self.kind(), ErrorKind::Io | ErrorKind::DiskFull)
    }

    pub(crate) fn new(kind: ErrorKind, problem: impl Display) -> Self {
        let (problem, context) = (problem.to_string(), Context::default());
        Self(Box::new(Details { kind, problem, suggestion: None, context, source: None }))
    }

    pub(crate) fn invalid(problem: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, problem)
    }

    pub(crate) fn needs_a_folder(what: &str, store: impl Display) -> Self {
        let problem = format!("{what} works only on a store that is a folder, and not on {store}");
        Self::new(ErrorKind::Unsupported, problem)
    }

    pub(crate) fn never_read(group: impl Display, topic: impl Display) -> Self {
        Self::new(ErrorKind::NotFound, format!("group '{group}' has never read topic '{topic}'"))
    }

    /// Reads "cannot `verb` `path`: `cause`".
    pub(crate) fn io(verb: &str, path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::os(format_args!("{verb} {}", path.display()), cause).with_path(path)
    }

    /// Reads "cannot `deed`: `cause`".
    pub(crate) fn os(deed: impl Display, cause: impl Into<io::Error>) -> Self {
        let cause = cause.into();
        let (kind, suggestion) = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                (ErrorKind::DiskFull, Some(Suggestion::FreeSpace))
            }
            io::ErrorKind::PermissionDenied => (ErrorKind::Io, Some(Suggestion::CheckPermissions)),
            _ if cause.raw_os_error() == Some(libc::EMFILE) => {
                (ErrorKind::Io, Some(Suggestion::RaiseFileLimit(None)))
            }
            _ => (ErrorKind::Io, None),
        };
        let mut error = Self::new(kind, format!("cannot {deed}: {cause}")).with_source(cause);
        error.0.suggestion = suggestion;
        error
    }

    pub(crate) fn with_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.context.path = Some(path.into());
        self
    }

    pub(crate) fn with_suggestion(mut self, suggestion: Suggestion) -> Self {
        self.0.suggestion = Some(suggestion);
        self
    }

    pub(crate) fn with_source(
        mut self,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// The message without its suggestion, and that suggestion.
    pub(crate) fn problem_and_suggestion(&self) -> (&str, Option<Suggestion>) {
        (&self.0.problem, self.0.suggestion)
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.context
    }

    pub(crate) fn context_mut(&mut self) -> &mut Context {
        &mut self.0.context
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.problem_and_suggestion() {
            (problem, Some(suggestion)) => write!(f, "{problem}; {suggestion}"),
            (problem, None) => f.write_str(problem),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
