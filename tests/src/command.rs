//! A command that is yet to run.

use std::ffi::OsStr;
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};

use crate::{Child, Output, Value, kernel, terminal};

#[must_use = "a command does nothing until it is run or spawned"]
pub struct Cmd {
    name: String,
    command: Command,
    input: Option<Vec<u8>>,
    /// Our ends of stdout and stderr.
    stdout: Option<OwnedFd>,
    stderr: OwnedFd,
}

impl Cmd {
    pub(crate) fn new(name: String, mut command: Command) -> Self {
        let [(stdout, out), (stderr, err)] = [(); 2].map(|()| io::pipe().expect("a pipe"));
        command.stdin(Stdio::piped()).stdout(out).stderr(err).process_group(0);
        // A test run that a script put in the background ignores SIGINT, and would pass that on.
        // SAFETY: it sets no handler.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Self { name, command, input: None, stdout: Some(stdout.into()), stderr: stderr.into() }
    }

    /// All of stdin. Without it, stdin is a pipe that stays open until the test waits for the end.
    pub fn stdin(self, bytes: impl AsRef<[u8]>) -> Self {
        Self { input: Some(bytes.as_ref().to_vec()), ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Makes permissions bind it, even if the tests run as root.
    pub fn unprivileged(mut self) -> Self {
        // SAFETY: the closure makes one system call.
        unsafe {
            self.command.pre_exec(|| {
                // It fails for a plain user, who has nothing to give up.
                let _ = remove_capability_from_bounding_set(CapabilitySet::DAC_OVERRIDE);
                Ok(())
            });
        }
        self
    }

    /// Has the kernel refuse to tell how another's child has ended, as before Linux 6.15.
    pub fn on_an_old_kernel(mut self) -> Self {
        // SAFETY: the function makes two system calls, and allocates nothing.
        unsafe {
            self.command.pre_exec(kernel::refuse_exit_statuses);
        }
        self
    }

    /// Gives it this stdout, whose other end is the test's to read.
    pub fn stdout(mut self, stdout: OwnedFd) -> Self {
        self.command.stdout(stdout);
        Self { stdout: None, ..self }
    }

    /// Makes stderr a terminal of 80 by 24. The script's `>&2` puts stdout there too.
    pub fn on_terminal(mut self) -> Self {
        let (ours, theirs) = terminal::open().expect("a pseudo-terminal");
        self.command.stderr(theirs).env("TERM", "xterm");
        Self { stderr: ours, ..self }
    }

    #[track_caller]
    pub fn spawn(mut self) -> Child {
        let process = self.command.spawn();
        let process = process.unwrap_or_else(|e| panic!("cannot start `{}`: {e}", self.name));
        Child::new(self.name, process, self.input, self.stdout, self.stderr)
    }

    /// Leaves stdout to the test, to read as slowly as it likes or to close.
    #[track_caller]
    pub fn spawn_piped(mut self) -> (Child, PipeReader) {
        let stdout = self.stdout.take().expect("stdout is a pipe");
        (self.spawn(), stdout.into())
    }

    /// Runs it to its end, and checks nothing.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// See [`Output::ok`].
    #[track_caller]
    pub fn ok(self) -> String {
        self.run().ok()
    }

    /// See [`Output::prints`].
    #[track_caller]
    pub fn prints(self, expected: impl AsRef<[u8]>) {
        self.run().prints(expected);
    }

    /// See [`Output::prints_merged`].
    #[track_caller]
    pub fn prints_merged(self, expected: impl AsRef<str>) {
        self.run().prints_merged(expected);
    }

    /// See [`Output::rows`].
    #[track_caller]
    pub fn rows(self) -> Vec<Value> {
        self.run().rows()
    }

    /// See [`Output::warns`].
    #[track_caller]
    pub fn warns(self, part: &str) -> Output {
        self.run().warns(part)
    }

    /// See [`Output::fails`].
    #[track_caller]
    pub fn fails(self, code: i32, part: &str) -> Output {
        self.run().fails(code, part)
    }
}
