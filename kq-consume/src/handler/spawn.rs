//! Starting a command in a session of its own.
//!
//! `posix_spawn` cannot make a child announce itself before it runs, and `fork` copies page tables.
//! So this does what `posix_spawn` does inside: a child that borrows our memory until it has exec'd.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::PipeReader;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{io, ptr};

use kq_core::cli::with_signals_blocked;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Resource, Rlimit, setrlimit, test_kill_process_group};

use super::family::Family;
use super::reaper;

const STACK: usize = 64 << 10;
/// Inherited descriptors are numbered from here, since shell scripts reuse those up to 9 as they like.
const FIRST_INHERITED: c_int = 10;
/// The signals that the tools catch or ignore. A command gets their default actions back.
const HANDLED_SIGNALS: [c_int; 6] =
    [libc::SIGINT, libc::SIGTERM, libc::SIGTSTP, libc::SIGCONT, libc::SIGXFSZ, libc::SIGPIPE];

pub struct Launch<'a> {
    /// The program's path. A file that the kernel cannot run is an error. `execvp` would hand it to
    /// a shell instead, and a shell runs an empty file with success.
    pub program: &'a CStr,
    /// The arguments, of which the first is the program's own name.
    pub args: &'a [&'a CStr],
    pub env: &'a [&'a CStr],
    /// What takes the place of our own stdin, stdout and stderr.
    pub stdio: [Option<BorrowedFd<'a>>; 3],
    /// Further descriptors that stay open in the program.
    pub inherited: &'a [BorrowedFd<'a>],
    /// A file and a position, where the child writes its pid before it runs the program.
    pub announce: Option<(BorrowedFd<'a>, u64)>,
    /// The program's limit on open files, if that is not to be ours.
    pub file_limit: Option<Rlimit>,
}

/// What the child reads of its parent's memory, and the one thing that it writes.
struct Shared<'a> {
    launch: &'a Launch<'a>,
    args: Vec<*const c_char>,
    env: Vec<*const c_char>,
    tether: BorrowedFd<'a>,
    errno: AtomicI32,
}

#[allow(unsafe_code)]
impl Launch<'_> {
    pub fn spawn(&self) -> io::Result<Child> {
        let pointers =
            |texts: &[&CStr]| texts.iter().map(|t| t.as_ptr()).chain([ptr::null()]).collect();
        let (args, env) = (pointers(self.args), pointers(self.env));
        let (tether, its_end) = io::pipe()?;
        let shared =
            Shared { launch: self, args, env, tether: its_end.as_fd(), errno: AtomicI32::new(0) };
        let mut stack = Vec::<u128>::with_capacity(STACK / 16);
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_PIDFD | libc::SIGCHLD;
        let argument = (&raw const shared).cast_mut().cast();
        let mut pidfd = -1;

        let clone = || {
            // SAFETY: CLONE_VFORK holds this thread until the child has exec'd or ended, so `shared`
            // and `stack` outlive its use of them. Under `with_signals_blocked`, none of our handlers
            // runs in it.
            let pid = unsafe { libc::clone(in_child, top.cast(), flags, argument, &raw mut pidfd) };
            Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)
        };
        let pid = reaper::spawn_tracked(|| with_signals_blocked(clone))?;
        // SAFETY: the clone succeeded, so this is a new descriptor that nothing else owns.
        let mut child = Child { pid, pidfd: unsafe { OwnedFd::from_raw_fd(pidfd) }, tether };
        match shared.errno.load(Ordering::SeqCst) {
            0 => Ok(child),
            errno => child.wait().and(Err(io::Error::from_raw_os_error(errno))),
        }
    }
}

/// Runs in the child until it execs. It shares memory with the parent, whose other threads keep
/// running, so it must not allocate, lock or unwind.
#[allow(unsafe_code)]
extern "C" fn in_child(shared: *mut c_void) -> c_int {
    // SAFETY: the pointer is the one that `spawn` gave. All calls are async-signal-safe, and their
    // pointers lead to terminated strings and lists, or to locals.
    unsafe {
        let Shared { launch, args, env, tether, errno } = &*shared.cast::<Shared<'_>>();
        let announce = |(file, at): (BorrowedFd<'_>, u64)| {
            let pid = libc::getpid().to_ne_bytes();
            libc::pwrite(file.as_raw_fd(), pid.as_ptr().cast(), pid.len(), at as _) > 0
        };
        let is_ready = libc::setsid() > 0
            && launch.announce.is_none_or(announce)
            && (0..)
                .zip(launch.stdio)
                .all(|(to, from)| from.is_none_or(|from| libc::dup2(from.as_raw_fd(), to) == to))
            && (launch.inherited.iter().chain([tether]))
                .all(|fd| libc::fcntl(fd.as_raw_fd(), libc::F_DUPFD, FIRST_INHERITED) > 0)
            && launch.file_limit.is_none_or(|limit| setrlimit(Resource::Nofile, limit).is_ok());
        if is_ready {
            for signal in HANDLED_SIGNALS {
                libc::signal(signal, libc::SIG_DFL);
            }
            let mut none = MaybeUninit::uninit();
            libc::sigemptyset(none.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut());
            libc::execve(launch.program.as_ptr(), args.as_ptr(), env.as_ptr());
        }
        errno.store(*libc::__errno_location(), Ordering::SeqCst);
        libc::_exit(127)
    }
}

/// A running command. Its descriptor is readable once it has ended.
pub struct Child {
    pid: Pid,
    pidfd: OwnedFd,
    /// The reading end of a pipe. The command and all that it starts inherit the writing end, so
    /// the pipe hangs up once they have all ended.
    tether: PipeReader,
}

impl Child {
    pub fn family(&self) -> Family {
        Family(self.pid)
    }

    /// A quick test for live children, which spares most commands a scan of `/proc`. It misses
    /// only a process that has both left the process group and closed the tether.
    pub fn may_have_survivors(&self) -> bool {
        let mut tether = [PollFd::new(&self.tether, PollFlags::empty())];
        let has_hung_up = poll(&mut tether, Some(&Timespec::default())) == Ok(1);
        !has_hung_up || test_kill_process_group(self.pid) != Err(Errno::SRCH)
    }

    /// The command's status, if it has ended. That reaps it, so the status is returned only once.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        reaper::try_reap(self.pid)
    }

    pub fn wait(&mut self) -> io::Result<()> {
        while self.try_wait()?.is_none() {
            retry_on_intr(|| poll(&mut [PollFd::new(&self.pidfd, PollFlags::IN)], None))?;
        }
        Ok(())
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }
}
