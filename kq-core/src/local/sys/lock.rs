//! Whole-file locks (flock). The kernel drops them when their holder dies, so none is ever stolen.
//!
//! fs2 is called by its full name, since `std::fs::File` has methods of the same names.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::fs::{Timespec, Timestamps, UTIME_NOW};

use super::process::{FlockTable, Process};
use super::{Dir, File, Open};
use crate::suggestion::Suggestion;
use crate::suspend::NoSuspend;
use crate::{Error, ErrorKind, Result};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// How long to wait for a holder that is stopped.
const STOPPED_HOLDER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long to wait for a holder that shows no progress.
const NO_PROGRESS_TIMEOUT: Duration = Duration::from_secs(60);
const FOLDER: &str = ".";

/// Opens a lock file for writing, or the folder itself for reading, since a folder cannot be opened
/// for writing.
fn open(dir: &Dir, name: &str) -> Result<File> {
    dir.file(name, if name == FOLDER { Open::Read } else { Open::Write })
}

impl File {
    /// Locks the file until it is closed. Returns false if it is locked already.
    pub fn try_lock(&self) -> Result<bool> {
        self.was_granted(fs2::FileExt::try_lock_exclusive(&self.file))
    }

    /// Returns the file if another process, or another descriptor of this one, has locked it. A
    /// probe takes a shared lock, so that probes do not mistake one another for a holder.
    pub fn into_probe(self) -> Result<Option<Self>> {
        let is_free = self.was_granted(fs2::FileExt::try_lock_shared(&self.file))?;
        Ok((!is_free).then_some(self))
    }

    /// Whether another descriptor has locked the file. Asking holds a shared lock for a moment.
    pub fn is_locked(&self) -> Result<bool> {
        let _no_suspend = NoSuspend::new();
        let is_free = self.was_granted(fs2::FileExt::try_lock_shared(&self.file))?;
        if is_free {
            fs2::FileExt::unlock(&self.file).map_err(self.failed("unlock"))?;
        }
        Ok(!is_free)
    }

    fn was_granted(&self, result: io::Result<()>) -> Result<bool> {
        match result {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(false),
            Err(cause) => Err(self.failed("lock")(cause)),
        }
    }
}

/// A lock that is never held while waiting for input or output.
pub struct Lock {
    file: File,
    showed_progress: Cell<Instant>,
    _no_suspend: NoSuspend,
}

impl Lock {
    fn new(file: File, _no_suspend: NoSuspend) -> Self {
        Self { file, showed_progress: Instant::now().into(), _no_suspend }
    }

    pub fn try_take(dir: &Dir, name: &str) -> Result<Option<Self>> {
        let (no_suspend, file) = (NoSuspend::new(), open(dir, name)?);
        Ok(file.try_lock()?.then(|| Self::new(file, no_suspend)))
    }

    pub fn take(dir: &Dir, name: &str) -> Result<Self> {
        Self::take_behind(dir, name, &[name])
    }

    /// Locks the folder itself.
    pub(super) fn take_folder(dir: &Dir) -> Result<Self> {
        Self::take(dir, FOLDER)
    }

    /// Takes a lock by way of a turnstile. A holder that wants the lock again has to pass it too,
    /// and so cannot snatch the lock back from a process that is still waking up.
    pub fn take_in_turn(dir: &Dir, name: &str, turnstile: &str) -> Result<Self> {
        let _turn = Self::take_behind(dir, turnstile, &[name, turnstile])?;
        Self::take(dir, name)
    }

    /// Like [`take_in_turn`](Self::take_in_turn), but it never waits.
    pub fn try_take_in_turn(dir: &Dir, name: &str, turnstile: &str) -> Result<Option<Self>> {
        let Some(_turn) = Self::try_take(dir, turnstile)? else { return Ok(None) };
        Self::try_take(dir, name)
    }

    /// Takes the lock `name`. It waits for as long as the holder of the first held lock in `ahead`
    /// shows progress.
    fn take_behind(dir: &Dir, name: &str, ahead: &[&str]) -> Result<Self> {
        let (no_suspend, file) = (NoSuspend::new(), open(dir, name)?);
        if file.try_lock()? {
            return Ok(Self::new(file, no_suspend));
        }
        // flock has no timeout, so a thread does the waiting. If we give up, that thread releases
        // the lock as soon as it gets it.
        let (sender, receiver) = mpsc::channel();
        let wait = move || {
            let locked = loop {
                match fs2::FileExt::lock_exclusive(&file.file) {
                    Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                    other => break other.map_err(file.failed("lock")),
                }
            };
            let _ = sender.send(locked.map(|()| file));
        };
        let failed = |cause: io::Error| Error::io("wait for", &dir.path().join(name), cause);
        thread::Builder::new().spawn(wait).map_err(failed)?;

        // The wait is measured by counting checks and not by the clock, so that time in which this
        // process was stopped or frozen is not held against the holder.
        let mut last_mtimes = Vec::new();
        let mut last_holder = None;
        let mut waited = Duration::ZERO;
        loop {
            match receiver.recv_timeout(CHECK_INTERVAL) {
                Ok(file) => return Ok(Self::new(file?, no_suspend)).inspect(Self::touch),
                Err(RecvTimeoutError::Timeout) => waited += CHECK_INTERVAL,
                Err(gone) => return Err(failed(io::Error::other(gone))),
            }
            // Reading /proc/locks holds up every lock on the machine, so the holder is looked up
            // only once the lock files' modification times have stopped changing.
            let mtimes = ahead.iter().map(|name| dir.version(name)).collect::<Result<Vec<_>>>()?;
            if mtimes != last_mtimes {
                last_mtimes = mtimes;
                last_holder = None;
                waited = Duration::ZERO;
            } else if waited >= STOPPED_HOLDER_TIMEOUT {
                let holder = Holder::first_of(dir, ahead)?;
                if last_holder.as_ref().is_some_and(|last| *last != holder) {
                    waited = Duration::ZERO;
                }
                last_holder.insert(holder).check_timeout(waited)?;
            }
        }
    }

    /// Tells waiters that the holder is making progress, by touching the lock file.
    pub fn show_progress(&self) {
        if self.showed_progress.get().elapsed() >= CHECK_INTERVAL {
            self.touch();
        }
    }

    fn touch(&self) {
        self.showed_progress.set(Instant::now());
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let _ = rustix::fs::futimens(
            &self.file,
            &Timestamps { last_access: now, last_modification: now },
        );
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not be enough while a child between fork and exec shares the descriptor.
        let _ = fs2::FileExt::unlock(&self.file.file);
    }
}

/// What can be seen of a lock's holder. A change in it counts as progress.
#[derive(PartialEq)]
struct Holder {
    path: PathBuf,
    process: Option<Process>,
}

impl Holder {
    /// The first of these locks whose holder can be found, or else the first lock with no process.
    fn first_of(dir: &Dir, names: &[&str]) -> Result<Self> {
        let mut holders = Vec::new();
        for name in names {
            let file = open(dir, name)?;
            let process = FlockTable::read().holder(&file.metadata()?);
            holders.push(Self { path: file.path, process });
        }
        let first = holders.iter().position(|holder| holder.process.is_some());
        Ok(holders.swap_remove(first.unwrap_or(0)))
    }

    /// Fails if the holder has shown no progress for too long.
    fn check_timeout(&self, waited: Duration) -> Result<()> {
        let busy = |message: String| Error::new(ErrorKind::Busy, message).with_path(&self.path);
        let (path, seconds) = (self.path.display(), waited.as_secs());
        let holder = match &self.process {
            Some(holder) if holder.is_stopped && waited >= STOPPED_HOLDER_TIMEOUT => {
                let error = busy(format!("{holder} is stopped and holds {path}"));
                return Err(error.with_suggestion(Suggestion::ContinueProcess(holder.pid)));
            }
            _ if waited < NO_PROGRESS_TIMEOUT => return Ok(()),
            Some(holder) => holder.to_string(),
            None => "another process".into(),
        };
        Err(busy(format!("{holder} has held {path} for {seconds} s without progress; end it")))
    }
}
