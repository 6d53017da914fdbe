//! The request to stop, which a signal or any thread can make, and every thread can wait for.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{EventfdFlags, eventfd};

use super::signal;

static IS_REQUESTED: AtomicBool = AtomicBool::new(false);

/// A handle on the request to stop. Its descriptor becomes readable with the request, and stays so.
#[derive(Clone, Copy)]
pub struct Stop(BorrowedFd<'static>);

impl Stop {
    pub(super) fn install() -> io::Result<Self> {
        let wakeup = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let wakeup: &'static OwnedFd = Box::leak(Box::new(wakeup));
        signal::install(wakeup.as_fd())?;
        Ok(Self(wakeup.as_fd()))
    }

    pub fn request(self) {
        IS_REQUESTED.store(true, Ordering::SeqCst);
        let _ = rustix::io::write(self.0, &1u64.to_ne_bytes());
    }

    pub fn is_requested(self) -> bool {
        IS_REQUESTED.load(Ordering::SeqCst) || self.signal().is_some()
    }

    /// Has each SIGTSTP and SIGCONT written to `listener` as one byte, which is its number. So is a
    /// second signal, before it ends the process.
    pub fn relay_signals(self, listener: OwnedFd) {
        signal::relay_to(listener);
    }

    /// The SIGINT or SIGTERM that has come.
    pub fn signal(self) -> Option<i32> {
        signal::caught()
    }
}

impl AsFd for Stop {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0
    }
}
