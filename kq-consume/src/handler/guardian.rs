//! A second process, which ends the running commands if this one dies. They hold the member's
//! partitions, and a successor would have to wait for them.
//!
//! It is this program under another name, in a session of its own, asleep on a pipe from us. Each
//! command writes its pid into a table that we share, before it runs, so none can slip through.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use kq_core::cli::{Child, Family, Launch, Stop};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal};

use super::job::GRACE;

const NAME: &CStr = c"kq-guardian";
const ENTRY: usize = size_of::<i32>();

pub struct Guardian {
    child: Child,
    leash: PipeWriter,
    table: File,
    /// Which of the table's entries are in use.
    taken: Mutex<Vec<bool>>,
}

/// One command's entry in the table. Dropping it, once the command has ended, clears it.
pub struct Post<'a> {
    guardian: &'a Guardian,
    index: usize,
}

impl Guardian {
    pub fn start(stop: Stop) -> io::Result<Self> {
        let (collar, leash) = io::pipe()?;
        let table = File::from(memfd_create(NAME, MemfdFlags::CLOEXEC)?);
        let launch = Launch {
            program: c"/proc/self/exe",
            args: &[NAME],
            env: &[],
            stdio: [Some(collar.as_fd()), Some(table.as_fd()), None],
            inherited: &[],
            announce: None,
        };
        stop.tell_second(leash.try_clone()?.into());
        Ok(Self { child: launch.spawn()?, leash, table, taken: Mutex::default() })
    }

    pub fn post(&self) -> Post<'_> {
        let mut taken = self.taken();
        let index = taken.iter().position(|is_taken| !is_taken).unwrap_or_else(|| {
            taken.push(false);
            taken.len() - 1
        });
        taken[index] = true;
        Post { guardian: self, index }
    }

    fn taken(&self) -> MutexGuard<'_, Vec<bool>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // It would end by itself when we do, but a container may have nobody to reap it.
        let _ = self.leash.write_all(&[0]);
        let _ = self.child.wait();
    }
}

impl Post<'_> {
    /// Where the command is to write its pid.
    pub fn place(&self) -> (BorrowedFd<'_>, u64) {
        (self.guardian.table.as_fd(), (self.index * ENTRY) as u64)
    }
}

impl Drop for Post<'_> {
    fn drop(&mut self) {
        // It cannot fail where the command's own write has not.
        let _ = self.guardian.table.write_all_at(&[0; ENTRY], self.place().1);
        self.guardian.taken()[self.index] = false;
    }
}

pub fn is_us() -> bool {
    env::args_os().next().is_some_and(|name| name.as_bytes() == NAME.to_bytes())
}

/// The guardian's whole life. The pipe closes if the member is killed. Or it brings the number of
/// the user's second signal, which the commands get first, so that they can tidy up.
pub fn stand_watch() -> ExitCode {
    let _ = rustix::thread::set_name(NAME);
    let (mut signal, mut table) = ([0], Vec::new());
    let _ = io::stdin().read(&mut signal);
    let _ = io::stdout()
        .as_fd()
        .try_clone_to_owned()
        .and_then(|fd| File::from(fd).read_to_end(&mut table));
    let pids = table.as_chunks::<ENTRY>().0.iter().map(|&entry| i32::from_ne_bytes(entry));
    let mut families: Vec<_> =
        pids.filter_map(|pid| Pid::from_raw(pid.max(0))).map(Family).collect();

    if let Some(signal) = Signal::from_named_raw(signal[0].into()) {
        Family::signal(&families, signal);
        outlast(&mut families, |_| {});
    }
    // Again and again, for whatever was being forked.
    outlast(&mut families, |families| Family::signal(families, Signal::KILL));
    ExitCode::SUCCESS
}

/// Repeats `act` until these have all ended, or their time is up.
fn outlast(families: &mut Vec<Family>, act: impl Fn(&[Family])) {
    let began = Instant::now();
    while !families.is_empty() && began.elapsed() < GRACE {
        act(families);
        thread::sleep(Duration::from_millis(5));
        *families = Family::survivors(families).map(|(family, _)| family).collect();
    }
}
