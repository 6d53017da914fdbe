//! Lines on stderr. Whatever they quote, each is one line and holds no terminal escape.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

use super::Progress;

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
    Progress::aside(|| drop(io::stderr().write_all(line.as_bytes())));
}

/// Spells out control characters.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let spell = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// "1 partition", "3 partitions".
pub fn plural(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
