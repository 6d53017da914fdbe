//! A test's own folder and store, and the environment that its commands run in.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::binaries::{program, search_path};
use crate::{Child, Cmd};

/// Commands run in its folder, with the tools on `PATH`, `KQ_STORE` set and no other settings.
pub struct Kq {
    // It comes first, to be stopped before its files are deleted.
    #[cfg(feature = "kafka")]
    pub(crate) cluster: crate::cluster::Cluster,
    pub(crate) dir: TempDir,
}

/// The flag for a topic that is read in written order. On Kafka, that takes a single partition.
pub fn ordered_partitions(count: u32) -> String {
    format!("--partitions {}", if cfg!(feature = "kafka") { 1 } else { count })
}

#[cfg(not(feature = "kafka"))]
impl Kq {
    #[expect(clippy::new_without_default, reason = "it makes a folder")]
    pub fn new() -> Self {
        Self { dir: Self::scratch() }
    }

    /// The store, as `--store` takes it. It does not exist until a topic is created.
    pub fn store(&self) -> PathBuf {
        self.path("store")
    }

    /// The store, as messages name it.
    pub fn store_name(&self) -> String {
        self.store().display().to_string()
    }

    fn store_environment(&self) -> [(&str, PathBuf); 1] {
        [("KQ_STORE", self.store())]
    }
}

impl Kq {
    pub(crate) fn scratch() -> TempDir {
        TempDir::with_prefix("kq-test-").expect("a scratch folder")
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    #[track_caller]
    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).expect("a scratch file can be written");
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).expect("the scratch file is there")
    }

    /// A shell script, which ends at the first command that fails.
    pub fn sh(&self, script: impl AsRef<str>) -> Cmd {
        let script = script.as_ref();
        Cmd::new(script.into(), self.command(["sh", "-ec", script]))
    }

    /// A program and its arguments, with no shell between.
    pub fn cmd(&self, argv: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Cmd {
        let argv: Vec<_> = argv.into_iter().map(|arg| arg.as_ref().to_owned()).collect();
        Cmd::new(format!("{argv:?}"), self.command(argv))
    }

    /// One shell command, which takes the shell's place so that signals reach it.
    pub fn exec(&self, line: impl AsRef<str>) -> Cmd {
        self.sh(format!("exec {}", line.as_ref()))
    }

    /// Starts [`exec`](Self::exec) in the background.
    pub fn spawn(&self, line: impl AsRef<str>) -> Child {
        self.exec(line).spawn()
    }

    fn command(&self, argv: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut argv = argv.into_iter();
        let mut command = program(argv.next().expect("a program"));
        command
            .args(argv)
            .current_dir(self.dir.path())
            .env_clear()
            .env("PATH", env::join_paths(search_path()).expect("no colon in the tools' folder"))
            .env("HOME", self.path("home"))
            .envs(self.store_environment())
            .env("TZ", "UTC0");
        command
    }
}
