//! Putting off Ctrl-Z while this process holds a lock, since a stopped process would hold it against
//! everyone. The library only counts its locks. It is for a program to catch the signal.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rustix::process::{Signal, getpid, kill_process};

static LOCKS_HELD: AtomicUsize = AtomicUsize::new(0);
static WANTS_TO_SUSPEND: AtomicBool = AtomicBool::new(false);

/// While one exists, the process is not suspended.
pub(crate) struct NoSuspend(());

impl NoSuspend {
    pub fn new() -> Self {
        LOCKS_HELD.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for NoSuspend {
    fn drop(&mut self) {
        LOCKS_HELD.fetch_sub(1, SeqCst);
        suspend_if_due();
    }
}

/// Stops the process as soon as it holds no lock. A signal handler may call this.
pub fn suspend_once_unlocked() {
    WANTS_TO_SUSPEND.store(true, SeqCst);
    suspend_if_due();
}

/// Forgets a request that the process was told to go on from before it could stop.
pub fn cancel_suspension() {
    WANTS_TO_SUSPEND.store(false, SeqCst);
}

fn suspend_if_due() {
    if LOCKS_HELD.load(SeqCst) == 0 && WANTS_TO_SUSPEND.swap(false, SeqCst) {
        // A process can always signal itself.
        let _ = kill_process(getpid(), Signal::STOP);
    }
}
