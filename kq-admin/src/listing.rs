//! Rows, printed as an aligned table or as one JSON object a line.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::HumanBytes;
use kq_core::GroupInfo;
use kq_core::cli::{Blocking, Failure, escape, plural, say};
use serde::Serialize;
use tabwriter::TabWriter;

use crate::paused;

/// A row of a listing. With `--json`, its fields are those of the JSON object.
pub trait Row: Serialize {
    const COLUMNS: &[&str];

    fn cells(&self) -> Vec<String>;
}

#[derive(clap::Args)]
pub struct Listing {
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Listing {
    pub fn print<R: Row>(&self, rows: &[R]) -> Result<(), Failure> {
        self.print_under("", rows)
    }

    /// Prints rows about these groups. A table has no columns for a pause, missed records or parked keys, so those
    /// get lines on stderr.
    pub fn print_of_groups<R: Row>(&self, groups: &[GroupInfo], rows: &[R]) -> Result<(), Failure> {
        self.print(rows)?;
        for group in groups.iter().filter(|_| !self.json) {
            if let Some(paused) = paused::phrase(group) {
                say(format!("group '{}' has been {paused}", group.name));
            }
            for rows in group.partitions.chunk_by(|a, b| a.topic == b.topic) {
                if let missed @ 1.. = rows.iter().map(|row| row.missed).sum() {
                    let (records, topic) = (plural(missed, "record"), &rows[0].topic);
                    say(format!("group '{}' has missed {records} of topic '{topic}'", group.name));
                }
                if let parked @ 1.. = rows.iter().map(|row| row.parked).sum() {
                    let (keys, topic) = (plural(parked, "parked key"), &rows[0].topic);
                    say(format!("group '{}' has {keys} in topic '{topic}'", group.name));
                }
            }
        }
        Ok(())
    }

    /// `heading` goes above a table, and is left out of JSON.
    pub fn print_under<R: Row>(&self, heading: &str, rows: &[R]) -> Result<(), Failure> {
        let text = if self.json { json(rows) } else { table(heading, rows) };
        Failure::of_printing(text.and_then(|text| Blocking(io::stdout()).write_all(&text)))
    }
}

fn json(rows: &[impl Row]) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for row in rows {
        serde_json::to_writer(&mut text, row)?;
        text.push(b'\n');
    }
    Ok(text)
}

fn table<R: Row>(heading: &str, rows: &[R]) -> io::Result<Vec<u8>> {
    let mut text = Vec::from(heading);
    let mut table = TabWriter::new(&mut text);
    writeln!(table, "{}", R::COLUMNS.join("\t"))?;
    for cells in rows.iter().map(Row::cells) {
        writeln!(
            table,
            "{}",
            cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join("\t")
        )?;
    }
    table.flush()?;
    Ok(text)
}

/// A cell is never blank, so that `awk` numbers the columns of every row alike.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).filter(|text| !text.is_empty()).unwrap_or("-".into())
}

pub fn size(bytes: Option<u64>) -> String {
    or_dash(bytes.map(|bytes| HumanBytes(bytes).to_string().replace(' ', "")))
}

/// Formats an age in at most two units, as a flag would take it.
pub fn age(age: Duration) -> String {
    let s = age.as_secs();
    match s {
        ..60 => format!("{s}s"),
        60..3600 => format!("{}m{}s", s / 60, s % 60),
        3600..86_400 => format!("{}h{}m", s / 3600, s / 60 % 60),
        86_400.. => format!("{}d{}h", s / 86_400, s / 3600 % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_has_two_units_at_most() {
        let ages = [0, 59, 60, 3599, 3600, 86_399, 200_000].map(|s| age(Duration::from_secs(s)));
        assert_eq!(ages, ["0s", "59s", "1m0s", "59m59s", "1h0m", "23h59m", "2d7h"]);
    }
}
