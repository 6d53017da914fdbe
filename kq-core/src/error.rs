//! The one error type: a kind for programs, and a line for people.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

/// The result of any operation in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. It displays as one line, which names any file, topic or offset of the store at fault.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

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
    /// The operating system refused for another reason.
    Io,
}

impl Error {
    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    #[cfg(any(feature = "cli", feature = "kafka"))]
    pub(crate) fn needs_a_folder(what: &str, store: impl Display) -> Self {
        let message = format!("{what} works only on a store that is a folder, and not on {store}");
        Self::new(ErrorKind::Unsupported, message)
    }

    /// Reads "cannot `verb` `path`: `cause`".
    pub(crate) fn io(verb: &str, path: &Path, cause: impl Into<io::Error>) -> Self {
        let cause = cause.into();
        let (kind, advice) = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                (ErrorKind::DiskFull, "; free some space")
            }
            io::ErrorKind::PermissionDenied => (ErrorKind::Io, "; check the store's permissions"),
            _ if cause.raw_os_error() == Some(libc::EMFILE) => {
                (ErrorKind::Io, "; raise the limit on open files (ulimit -n)")
            }
            _ => (ErrorKind::Io, ""),
        };
        Self::new(kind, format!("cannot {verb} {}: {cause}{advice}", path.display()))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
