//! A folder in memory that stands for a disk, and the real tools run on it, with or without strace.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::{env, fmt, thread};

use kq_tests::{Output, bin_dir, format_1_bin_dir, program};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use tempfile::TempDir;

use crate::disk::{Change, Image};
use crate::trace::{self, Event};

/// Its folders are kq's to make.
pub const STORE: &str = "data/store";
const DEADLINE: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };

/// One command. It may end in `>>FILE`, and is otherwise no business of a shell's. With
/// `format-1/` before it, the tool is that of the release of that format.
#[derive(Clone, Default)]
pub struct Job {
    pub line: String,
    pub stdin: String,
}

impl<T: Into<String>> From<T> for Job {
    fn from(line: T) -> Self {
        Self { line: line.into(), ..Self::default() }
    }
}

/// What befalls a thread's `nth` call of some kind.
#[derive(Clone)]
pub struct Fault {
    pub call: String,
    pub nth: usize,
    pub harm: Harm,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Harm {
    Kill,
    Error(&'static str),
    /// That call, and all later ones.
    LastingError(&'static str),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { call, nth, harm } = self;
        match harm {
            Harm::Kill => write!(f, "-einject={call}:signal=KILL:when={nth}"),
            Harm::Error(error) => write!(f, "-einject={call}:error={error}:when={nth}"),
            Harm::LastingError(error) => write!(f, "-einject={call}:error={error}:when={nth}+"),
        }
    }
}

pub struct Lab(TempDir);

impl Lab {
    pub fn new() -> Self {
        let lab = Self(TempDir::with_prefix_in("kq-crash-", "/dev/shm").unwrap());
        fs::create_dir(lab.root()).unwrap();
        lab
    }

    pub fn root(&self) -> PathBuf {
        self.path("disk")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn load(&self, image: &Image) {
        image.write(&self.root());
    }

    pub fn run(&self, job: &Job) -> Output {
        self.start(job, &[])
    }

    /// Runs it with a fault, if any, and returns all that it did. Handlers are spared the fault.
    pub fn record(&self, job: &Job, fault: Option<&Fault>) -> (Output, Vec<Event>) {
        let flags = fault.map_or(Vec::new(), |fault| vec!["-bexecve".into(), fault.to_string()]);
        let (output, trace) = self.traced(job, flags);
        let redirect = job.line.split_once(" >>");
        let created = redirect.map(|(_, file)| Event::Changed(file.into(), Change::Create));
        let events = trace::events(&trace, &self.root(), &self.path("stdout"));
        (output, created.into_iter().chain(events).collect())
    }

    /// Whether the last record has a call that strace made fail.
    pub fn has_failed_a_call(&self) -> bool {
        fs::read_to_string(self.path("trace")).unwrap().contains("(INJECTED)")
    }

    /// Runs it, and counts its own system calls.
    pub fn count_calls(&self, job: &Job) -> BTreeMap<String, usize> {
        trace::counts(&self.traced(job, vec!["-bexecve".into()]).1)
    }

    fn traced(&self, job: &Job, mut flags: Vec<String>) -> (Output, String) {
        flags.extend(trace::FLAGS.map(String::from));
        flags.splice(..0, ["strace".into(), format!("-o{}", self.path("trace").display())]);
        let output = self.start(job, &flags);
        (output, trace::joined(&fs::read_to_string(self.path("trace")).unwrap()))
    }

    /// The harness's own way takes a shell and three threads, which is too slow for a million runs.
    fn start(&self, job: &Job, wrapper: &[String]) -> Output {
        let (line, redirect) = job.line.split_once(" >>").unzip();
        let mut words = shlex::split(line.unwrap_or(&job.line)).unwrap();
        let tool = match words[0].strip_prefix("format-1/") {
            Some(name) => format_1_bin_dir().join(name),
            None => bin_dir().join(&words[0]),
        };
        words[0] = tool.display().to_string();
        words.splice(..0, wrapper.to_vec());

        // New files, since a killed member's handler may still have the last ones.
        let append_to = |path| File::options().create(true).append(true).open(path).unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| {
            let _ = fs::remove_file(self.path(name));
            append_to(self.path(name))
        });
        fs::write(self.path("stdin"), &job.stdin).unwrap();
        let mut child = program(&words[0])
            .args(&words[1..])
            .current_dir(self.root())
            .process_group(0)
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)))
            .env("KQ_STORE", self.root().join(STORE))
            .env("TZ", "UTC0")
            .stdin(File::open(self.path("stdin")).unwrap())
            .stdout(redirect.map_or(stdout, |file| append_to(self.root().join(file))))
            .stderr(stderr)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {}: {error}", words[0]));
        let end = pidfd_open(Pid::from_child(&child), PidfdFlags::empty()).unwrap();
        let has_ended = poll(&mut [PollFd::new(&end, PollFlags::IN)], Some(&DEADLINE)) == Ok(1);
        if !has_ended {
            kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
        }
        let status = child.wait().unwrap();
        assert!(has_ended, "`{}` hangs", job.line);
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| fs::read(self.path(name)).unwrap());
        let stderr = String::from_utf8_lossy(&stderr).into_owned();
        Output { name: job.line.clone(), status, stdout, stderr }
    }
}

/// Says which case it was if a check fails while it lives, and keeps the disk for a closer look.
pub struct Context<'a>(pub String, pub Option<&'a Image>);

impl Drop for Context<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("... {}", self.0);
            if let Some(image) = self.1 {
                let folder = TempDir::with_prefix("kq-crash-").unwrap().keep();
                image.write(&folder);
                eprintln!("... which left the disk in {}", folder.display());
            }
        }
    }
}
