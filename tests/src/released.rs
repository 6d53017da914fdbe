//! The tools of an earlier release, built from the repository's history. That takes git, and a minute
//! the first time.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The commit that released format 1.
pub const FORMAT_1: &str = "3a411de";

/// The folder of the three tools that write format 1.
pub fn format_1_bin_dir() -> &'static Path {
    static DIR: LazyLock<PathBuf> = LazyLock::new(|| build(FORMAT_1));
    &DIR
}

fn build(commit: &str) -> PathBuf {
    // A test's program is TARGET/PROFILE/deps/NAME.
    let program = env::current_exe().expect("the test's own path");
    let target = program.ancestors().nth(3).expect("the target folder");
    let checkout = target.join("releases").join(commit);
    let script = r#"
        mkdir -p "$2"; git archive -o "$2/source.tar" "$1"; cd "$2"; tar -xf source.tar
        "$CARGO" build --quiet --locked --target-dir target -p kq-produce -p kq-consume -p kq-admin"#;
    let status = Command::new("sh")
        .args(["-ec", script, "sh", commit])
        .arg(&checkout)
        .env("CARGO", env!("CARGO"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .status();
    assert!(status.expect("sh runs").success(), "commit {commit} does not build");
    checkout.join("target/debug")
}
