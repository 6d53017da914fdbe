//! Lines on stderr. Whatever they quote, each is one line and holds no terminal escape.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::OnceLock;

use super::{Blocking, ProgressBar};

static TOOL: OnceLock<&str> = OnceLock::new();

pub(super) fn set_tool(name: &'static str) {
    let _ = TOOL.set(name);
}

pub(super) fn line(message: impl Display) -> String {
    format!("{}: {}\n", TOOL.get().unwrap_or(&"kq"), escape(&message.to_string()))
}

pub fn say(message: impl Display) {
    let line = line(message);
    // There is nowhere to report that stderr has failed.
    ProgressBar::aside(|| drop(Blocking(io::stderr().lock()).write_all(line.as_bytes())));
}

/// Spells out control characters.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let spell = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// How a command ended, in words that follow its name.
pub fn ending(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited {code}"),
        None => format!("was killed by signal {}", status.signal().unwrap_or(0)),
    }
}

pub fn no_temporary_file(cause: io::Error) -> String {
    let folder = tempfile::env::temp_dir();
    format!("cannot use a temporary file in {}: {cause}; TMPDIR moves it", folder.display())
}

/// A record's key as a message names it: in quotes, and cut short if it is long.
pub fn quoted_key(key: &[u8]) -> String {
    const MAX_BYTES: usize = 80;
    let rest = if key.len() > MAX_BYTES { "..." } else { "" };
    format!("'{}{rest}'", String::from_utf8_lossy(&key[..key.len().min(MAX_BYTES)]))
}
