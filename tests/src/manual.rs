//! Running the examples of a page of the manual, and comparing what they print.
//!
//! Only blocks that are fenced as `console` are run. In one:
//!
//! - A line that starts with `$ ` is a command. It goes on after a last `\`, `|` or `&&`, and over
//!   lines that start with `> `, as those of a here-document do.
//! - The lines after it are its stdout and stderr together, as they are away from a terminal. White
//!   space at the end of a line does not count.
//! - `...` within a line stands for any text, and on a line of its own for any number of lines.
//! - A command that fails must show a message of kq's, or be followed by one that looks at `$?`.
//!
//! A page's commands run in order in one shell, in an empty folder with an empty store. A block
//! inside `<!--` and `-->` runs too, so it can set things up out of the reader's sight.

use std::fs;
use std::path::Path;

use crate::{Cmd, Kq};

/// The root of the repository.
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// How the lines begin with which the tools explain a failure.
const MESSAGES: [&str; 3] = ["kq-", "group '", "would "];

/// Stands on both sides of the exit code that follows each command's output.
const MARK: char = '\u{1e}';

struct Example<'a> {
    line: usize,
    command: String,
    shown: Vec<&'a str>,
}

/// An example that does not print what its page shows.
pub struct Mistake {
    pub command: String,
    /// The line of the page, the command, what is shown and what was printed.
    pub account: String,
}

/// The text of a page, whose path starts at [`ROOT`].
pub fn page(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).expect("a page of the manual")
}

/// Fails unless the page has examples, and each prints what the page shows.
#[track_caller]
pub fn check(kq: &Kq, page: &str, adapt: impl FnOnce(Cmd) -> Cmd) {
    assert!(!examples(page).is_empty(), "the page has no example");
    let accounts = Vec::from_iter(mistakes(kq, page, adapt).into_iter().map(|it| it.account));
    assert!(accounts.is_empty(), "\n{}", accounts.join("\n"));
}

fn examples(page: &str) -> Vec<Example<'_>> {
    let mut examples: Vec<Example<'_>> = Vec::new();
    // The indentation of the block, while inside one.
    let mut margin = None;
    for (text, line) in page.lines().zip(1..) {
        if let Some((indent, kind)) = text.split_once("```").filter(|it| it.0.trim().is_empty()) {
            margin = (kind == "console").then_some(indent);
            continue;
        }
        let Some(margin) = margin else { continue };
        let text = text.strip_prefix(margin).unwrap_or(text);
        if let Some(command) = text.strip_prefix("$ ") {
            examples.push(Example { line, command: command.into(), shown: Vec::new() });
            continue;
        }
        let Example { command, shown, .. } = examples.last_mut().expect("a command comes first");
        let is_unfinished = ["\\", "|", "&&"].iter().any(|end| command.ends_with(end));
        match text.strip_prefix("> ").or(is_unfinished.then_some(text)) {
            Some(more) if shown.is_empty() => command.extend(["\n", more]),
            _ => shown.push(text.trim_end()),
        }
    }
    examples
}

/// Runs the page's examples. `adapt` may change the environment of their shell.
pub fn mistakes(kq: &Kq, page: &str, adapt: impl FnOnce(Cmd) -> Cmd) -> Vec<Mistake> {
    let examples = examples(page);
    // The subshell gives `$?` back, for the next command to look at.
    let end = format!("kq_code=$?; printf '{MARK}%s{MARK}' $kq_code; (exit $kq_code)");
    let script: String = examples.iter().map(|it| format!("{}\n{end}\n", it.command)).collect();
    let script = format!("exec 2>&1\n{script}");
    // Miller knows zones by name alone.
    let output = adapt(kq.cmd(["bash", "-c", &script]).env("TZ", "UTC")).stdin("").run().text();

    let (mut parts, mut mistakes) = (output.split(MARK), Vec::new());
    for (number, Example { line, command, shown }) in examples.iter().enumerate() {
        let (printed, code) = (parts.next().unwrap_or_default(), parts.next());
        let lines: Vec<_> = printed.lines().map(str::trim_end).collect();
        let is_looked_at = examples.get(number + 1).is_some_and(|it| it.command.contains("$?"));
        let has_message = shown.iter().any(|it| MESSAGES.iter().any(|start| it.starts_with(start)));
        let may_fail = is_looked_at || has_message;
        if !(matches(shown, &lines) && code.is_some_and(|code| code == "0" || may_fail)) {
            let (shown, code) = (shown.join("\n"), code.unwrap_or("nothing, as the shell ended"));
            let account = format!(
                "line {line}: $ {command}\n-- shows:\n{shown}\n-- but exits with {code} after:\n{printed}"
            );
            mistakes.push(Mistake { command: command.clone(), account });
        }
        if code.is_none() {
            break;
        }
    }
    mistakes
}

fn matches(shown: &[&str], lines: &[&str]) -> bool {
    match (shown, lines) {
        ([], _) => lines.is_empty(),
        (["...", rest @ ..], _) => (0..=lines.len()).any(|skip| matches(rest, &lines[skip..])),
        ([first, rest @ ..], [line, lines @ ..]) => fits(first, line) && matches(rest, lines),
        (_, []) => false,
    }
}

fn fits(shown: &str, line: &str) -> bool {
    let Some((start, rest)) = shown.split_once("...") else { return shown == line };
    let Some(line) = line.strip_prefix(start) else { return false };
    (0..=line.len()).filter_map(|skip| line.get(skip..)).any(|end| fits(rest, end))
}
