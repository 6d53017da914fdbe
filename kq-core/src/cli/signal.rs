//! The tools' signal handlers.

use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64};

use rustix::time::{ClockId, clock_gettime};
use signal_hook::low_level::{exit, register};

use super::Blocking;
use super::internals::{cancel_suspension, suspend_once_unlocked};

/// `timeout` signals its child and then its whole process group. Two signals this many
/// milliseconds apart are one request, and not a demand to stop at once.
const SAME_REQUEST_MS: i64 = 50;

static CAUGHT: AtomicI32 = AtomicI32::new(0);
static CAUGHT_AT: AtomicI64 = AtomicI64::new(0);

static LISTENER: OnceLock<OwnedFd> = OnceLock::new();

/// Has each SIGTSTP and SIGCONT written to `listener` as one byte, which is its number. So is a second
/// signal, before it ends the process.
pub fn relay_to(listener: OwnedFd) {
    let _ = LISTENER.set(listener);
}

fn relay(signal: i32) {
    if let Some(listener) = LISTENER.get() {
        let _ = rustix::io::write(listener.as_fd(), &[signal as u8]);
    }
}

/// On SIGBUS, writes `line` to stderr and exits 1. A memory map raises that signal once its file is cut
/// short or unreadable. For the store, such an exit is as safe as a kill.
#[allow(unsafe_code)]
pub fn fail_on_bus_error(line: String) {
    static LINE: OnceLock<String> = OnceLock::new();
    static IS_FAILING: AtomicBool = AtomicBool::new(false);

    // Only the first thread to fault reports it. Any other returns, and faults again until the exit.
    extern "C" fn fail(_: libc::c_int) {
        if !IS_FAILING.swap(true, SeqCst) {
            if let Some(line) = LINE.get() {
                let _ = Blocking(io::stderr()).write_all(line.as_bytes());
            }
            exit(1)
        }
    }
    let _ = LINE.set(line);
    // SAFETY: the handler uses only atomics, `write`, `poll` and `_exit`. It takes the place of
    // the standard library's, which would put the default action back.
    unsafe { libc::signal(libc::SIGBUS, fail as *const () as libc::sighandler_t) };
}

/// The first SIGINT or SIGTERM, if one has come.
pub fn caught() -> Option<i32> {
    match CAUGHT.load(SeqCst) {
        0 => None,
        signal => Some(signal),
    }
}

/// The first SIGINT or SIGTERM is noted, and makes the eventfd `wakeup` readable. The second ends the
/// process. Call this before any thread is started.
pub fn install(wakeup: BorrowedFd<'static>) -> io::Result<()> {
    // `register` installs its handler before it stores the action, and drops a signal that comes between
    // the two. A blocked signal waits instead.
    with_signals_blocked(|| register_handlers(wakeup))
}

/// Runs `work` with all of this thread's signals blocked. Those that come meanwhile are delivered afterwards.
#[allow(unsafe_code)]
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `all` is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = work();
    // SAFETY: the call above has filled `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

#[allow(unsafe_code)]
fn register_handlers(wakeup: BorrowedFd<'static>) -> io::Result<()> {
    let end = move |signal| {
        let time = clock_gettime(ClockId::Monotonic);
        let now = time.tv_sec * 1000 + time.tv_nsec / 1_000_000;
        match CAUGHT_AT.compare_exchange(0, now, SeqCst, SeqCst) {
            Ok(_) => {
                CAUGHT.store(signal, SeqCst);
                let _ = rustix::io::write(wakeup, &1u64.to_ne_bytes());
            }
            Err(first) if now - first > SAME_REQUEST_MS => {
                relay(signal);
                exit(128 + signal)
            }
            Err(_) => {}
        }
    };
    // SAFETY: the handlers use only atomics, `clock_gettime`, `write`, `kill` and `_exit`,
    // which are all async-signal-safe.
    unsafe {
        register(libc::SIGINT, move || end(libc::SIGINT))?;
        register(libc::SIGTERM, move || end(libc::SIGTERM))?;
        register(libc::SIGTSTP, || {
            relay(libc::SIGTSTP);
            suspend_once_unlocked();
        })?;
        register(libc::SIGCONT, || {
            cancel_suspension();
            relay(libc::SIGCONT);
        })?;
        // A write past `ulimit -f` then fails, and can be reported.
        register(libc::SIGXFSZ, || {})?;
        // If the tool was started with SIGCHLD ignored, the kernel would throw exit statuses away.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
    Ok(())
}
