//! The tools under test. They are built here, since any that lie in `target` may be stale.

use std::env;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

/// The folder of the three tools: `$KQ_TEST_TOOLS`, or else one where they are built once, in the
/// caller's own profile.
pub fn bin_dir() -> &'static Path {
    static DIR: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os("KQ_TEST_TOOLS").map_or_else(build, PathBuf::from));
    &DIR
}

/// The `PATH` of the tests' commands: the tools, the harness's own programs, and then the caller's.
pub(crate) fn search_path() -> &'static [PathBuf] {
    static FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        // Cargo builds the harness's programs with each suite, and keeps the suite in `deps/` beside them.
        let suite = env::current_exe().expect("the suite has a path");
        let harness = suite.ancestors().nth(2).expect("the suite is in cargo's folder");
        let inherited = env::var_os("PATH").unwrap_or_default();
        [bin_dir().into(), harness.into()].into_iter().chain(env::split_paths(&inherited)).collect()
    });
    &FOLDERS
}

/// A command that names its program by its path. With a bare name and another `PATH`, Rust would fork
/// the whole suite to start it, which takes longer than most commands run.
pub fn program(name: impl AsRef<OsStr>) -> Command {
    let name = name.as_ref();
    let found = search_path().iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    let mut command = Command::new(found.unwrap_or_else(|| name.into()));
    command.arg0(name);
    command
}

fn build() -> PathBuf {
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let built = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--workspace", "--bins", "--profile", profile])
        .args(cfg!(feature = "kafka").then_some("--features=kafka"))
        .arg("--message-format=json-render-diagnostics")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()
        .expect("cargo runs");
    assert!(built.status.success(), "the tools do not build");

    let mut messages =
        serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>().flatten();
    let tool = messages.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    tool.expect("cargo names a binary").with_file_name("")
}
