//! What is crashed. Segments are as small as they can be, so that a few records fill several.

pub mod backing_up;
pub mod consuming;
pub mod erasing;
pub mod files;
pub mod forwarding;
pub mod journaling;
pub mod maintenance;
pub mod pausing;
pub mod producing;
pub mod upgrading;

use std::ops::Range;

use crate::promises::Case;
use crate::step::{Remedy, Step, given, tried};
use crate::view::Health;

fn topic(settings: &str) -> Step {
    given(&format!("kq-admin topic create {settings} --segment-size 4K"))
}

/// Lines of about `size` bytes, each unlike all others.
fn lines(numbers: Range<usize>, size: usize) -> impl Iterator<Item = String> {
    numbers.map(move |number| format!("{number}{}", "-".repeat(size)))
}

/// The same, with `keys` keys in turn before a colon.
fn keyed(numbers: Range<usize>, size: usize, keys: usize) -> impl Iterator<Item = String> {
    numbers.clone().zip(lines(numbers, size)).map(move |(n, line)| format!("k{}:{line}", n % keys))
}

fn append(line: &str, input: impl IntoIterator<Item = String>) -> Step {
    tried(line).fed(input).remedy(Remedy::SendTheRest)
}

/// Many appends, so that where the segments end does not depend on timing.
fn fill(line: &str, input: impl Iterator<Item = String>, each: usize) -> Vec<Step> {
    let input: Vec<_> = input.collect();
    let append = |lines: &[String]| given(&format!("{line} --atomic")).fed(lines.to_vec());
    input.chunks(each).map(append).collect()
}

/// A run of `--id` with one record, which is its number.
fn named(number: usize) -> String {
    format!("kq-produce t --id {number} -m {number}")
}

/// The rule for a repair: the store is still damaged, or it has every record.
fn loses_nothing(case: &Case<'_>) {
    assert!(case.seen.health == Health::Damaged || case.seen.matches(case.stage.after()));
}
