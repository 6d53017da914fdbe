//! The tools under test. They are built here, since any that lie in `target` may be stale.

use std::env;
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
