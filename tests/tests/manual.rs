//! Runs the examples in README.md and docs/*.md, and compares what they print.
//!
//! ```text
//! cargo test -p kq-tests --test manual                 every page; they need bash, jq, Miller, Python and Node
//! PAGE=recipes cargo test -p kq-tests --test manual    the pages whose path holds this
//! ```
//!
//! Only blocks that are fenced as `console` are run. In one:
//!
//! - A line that starts with `$ ` is a command. It goes on after a last `\`, `|` or `&&`, and over
//!   lines that start with `> `, as those of a here-document do.
//! - The lines after it are its stdout and stderr together, as they are away from a terminal. White
//!   space at the end of a line does not count.
//! - `...` within a line stands for any text, and on a line of its own for any number of lines.
//! - A command that fails must show a message, or be followed by one that looks at `$?`.
//!
//! A page's commands run in order in one shell, in an empty folder with an empty store. A block
//! inside `<!--` and `-->` runs too, so it can set things up out of the reader's sight.

use std::path::Path;
use std::{env, fs};

use kq_tests::Kq;

/// Stands on both sides of the exit code that follows each command's output.
const MARK: char = '\u{1e}';

struct Example<'a> {
    line: usize,
    command: String,
    shown: Vec<&'a str>,
}

#[test]
fn every_example_prints_what_the_manual_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = fs::read_dir(root.join("docs")).into_iter().flatten();
    let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let wanted = env::var("PAGE").unwrap_or_default();
    let mut pages: Vec<_> = docs.chain(["README.md".into()]).collect();
    pages
        .retain(|page| page.ends_with(".md") && page.contains(&wanted) && root.join(page).exists());
    pages.sort();

    let (mut count, mut mistakes) = (0, Vec::new());
    for page in pages {
        let text = fs::read_to_string(root.join(&page)).unwrap();
        let examples = examples(&text);
        println!("{page}: {} commands", examples.len());
        count += examples.len();
        mistakes.extend(run(&examples).iter().map(|mistake| format!("{page}:{mistake}")));
    }
    assert!(mistakes.is_empty(), "\n{}", mistakes.join("\n"));
    assert!(count > 0, "no page has an example");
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

/// Returns an account of each example that went wrong.
fn run(examples: &[Example<'_>]) -> Vec<String> {
    // The subshell gives `$?` back, for the next command to look at.
    let end = format!("kq_code=$?; printf '{MARK}%s{MARK}' $kq_code; (exit $kq_code)");
    let script: String = examples.iter().map(|it| format!("{}\n{end}\n", it.command)).collect();
    let (kq, script) = (Kq::new(), format!("exec 2>&1\n{script}"));
    // Miller knows zones by name alone.
    let output = kq.cmd(["bash", "-c", &script]).env("TZ", "UTC").stdin("").run().text();

    let (mut parts, mut mistakes) = (output.split(MARK), Vec::new());
    for (number, Example { line, command, shown }) in examples.iter().enumerate() {
        let (printed, code) = (parts.next().unwrap_or_default(), parts.next());
        let lines: Vec<_> = printed.lines().map(str::trim_end).collect();
        let is_looked_at = examples.get(number + 1).is_some_and(|it| it.command.contains("$?"));
        let may_fail = is_looked_at || !shown.is_empty();
        if !(matches(shown, &lines) && code.is_some_and(|code| code == "0" || may_fail)) {
            let (shown, code) = (shown.join("\n"), code.unwrap_or("nothing, as the shell ended"));
            mistakes.push(format!(
                "{line}: $ {command}\n-- shows:\n{shown}\n-- but exits with {code} after:\n{printed}"
            ));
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

#[test]
fn an_example_that_shows_something_else_is_caught() {
    let mistakes = |block: &str| run(&examples(&format!("```console\n{block}\n```\n"))).len();
    let right =
        ["$ seq 4\n1\n...\n4", "$ x=abc\n$ echo $x |\n  cat\na...", "$ false\n$ echo $?\n1"];
    assert_eq!(right.map(mistakes), [0; 3]);
    let wrong = ["$ seq 2\n1", "$ seq 1\n1\n2", "$ echo abc\na...b", "$ false", "$ exit"];
    assert_eq!(wrong.map(mistakes), [1; 5]);
}
