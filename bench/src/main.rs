//! kq's speed beside plain files, pipes and other queues. `docs/internals/speed.md` has the method and the
//! figures.
//!
//! `rows` says what is measured. Each `row` takes turns at its two sides, which as a rule are a
//! `run` of a command in a `lab`, and the `report` compares them. `peers` are the other queues, most
//! with a `server`. Small appends come from `writers`, some on a `slow_disk`. The `manual` gets the
//! tables and the `chart`.

mod chart;
mod input;
mod lab;
mod manual;
mod peers;
mod process;
mod programs;
mod report;
mod row;
mod rows;
mod run;
mod server;
mod slow_disk;
mod writers;

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, value_parser};

use crate::lab::Lab;
use crate::row::{Measured, Rounds, Row};
use crate::rows::{Scale, Table};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Measure kq beside plain files, pipes and other queues
///
/// If a command or the check of its output fails, the other rows still run, and the exit code is 1.
/// A missed goal is only reported.
#[derive(Parser)]
struct Args {
    /// Only these tables (floor, shapes, waits, slow-disk, peers), the rows whose names contain one
    /// of these, and for `headline` the rows that the main goals are about
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Lines of 100 bytes in the input
    #[arg(long, value_name = "N", default_value_t = 5_000_000)]
    #[arg(default_value_if("smoke", "true", "2000"), value_parser = value_parser!(u32).range(100..))]
    records: u32,

    /// Timed runs of each side of a row; slow rows take fewer
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// Run each row once at a tiny size, only to see that it works, and skip those of the slow disk
    /// where there can be none
    #[arg(long, conflicts_with = "rounds")]
    smoke: bool,

    /// A folder on the disk to measure [default: cargo's target folder]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// Show the rows and their commands, and run nothing
    #[arg(long)]
    list: bool,

    /// Write the measured lines into DOCS/speed.md, and draw DOCS/speed.svg if every peer ran
    #[arg(long, value_name = "DOCS", conflicts_with = "list")]
    publish: Option<PathBuf>,

    /// Be this client, in a row's script
    #[arg(long, hide = true, exclusive = true)]
    client: Option<peers::Client>,

    /// Serve the slow disk's image, which is mounted here
    #[arg(long, hide = true, exclusive = true)]
    serve_image: Option<PathBuf>,
}

impl Args {
    fn rounds(&self) -> Rounds {
        Rounds { timed: if self.smoke { 1 } else { self.rounds }, warm_up: !self.smoke }
    }
}

fn main() -> ExitCode {
    match bench(&Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("kq-bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn bench(args: &Args) -> Result {
    if let Some(client) = args.client {
        return client.run();
    }
    if let Some(image) = &args.serve_image {
        return slow_disk::serve(image);
    }
    let tables = rows::all(if args.smoke { Scale::Smoke } else { Scale::Full });
    let rows = pick(&tables, &args.names)?;
    if args.list {
        return report::list(rows.iter().map(|(_, row)| *row));
    }
    if cfg!(debug_assertions) && !args.smoke {
        eprintln!("kq-bench: this is a debug build, whose times mean nothing; add --release");
    }
    eprintln!("kq-bench: building the tools");
    let needed: BTreeSet<_> = rows.iter().flat_map(|(_, row)| row.needs).collect();
    for missing in needed.into_iter().filter_map(|name| programs::find(name).err()) {
        eprintln!("kq-bench: some rows will fail, since {missing}");
    }

    // Not the temporary folder, which may be in memory, where a sync is free.
    let dir = args.dir.as_deref().unwrap_or(kq_tests::bin_dir());
    let scratch = tempfile::Builder::new().prefix("kq-bench-").tempdir_in(dir);
    let scratch = scratch.map_err(|error| format!("{}: {error}", dir.display()))?;
    eprintln!("kq-bench: working in {}, which a signal leaves behind", scratch.path().display());
    let input = scratch.path().join("in");
    input::write(&input, args.records)?;
    let new_lab = || Lab::new(scratch.path(), &input, args.records);
    let machine = manual::machine(&new_lab()?, args.rounds().timed)?;
    if let Some(docs) = &args.publish {
        manual::check(docs, &tables, (!args.names.is_empty()).then_some(&machine))?;
    }
    writeln!(io::stdout(), "{machine}")?;
    let (results, failed) = measure(&rows, new_lab, args)?;
    if let Some(docs) = &args.publish {
        manual::update(docs, &tables, &results, &machine)?;
        if let Some(svg) = chart::draw(&results, args.records, &manual::processor(&new_lab()?)?) {
            fs::write(docs.join("speed.svg"), svg)?;
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("failed: {}", failed.join(" ")).into()) }
}

fn pick<'a>(tables: &'a [Table], names: &[String]) -> Result<Vec<(&'a Table, &'a Row)>> {
    let rows = tables.iter().flat_map(|table| table.rows.iter().map(move |row| (table, row)));
    let is_named = |(table, row): (&Table, &Row), name: &String| {
        table.name == name
            || (name == "headline" && rows::HEADLINE.contains(&row.name.as_str()))
            || row.lines.iter().any(|line| line.name.contains(name))
    };
    if let Some(name) = names.iter().find(|name| !rows.clone().any(|row| is_named(row, name))) {
        let advice = match name.starts_with("on-kafka") && !cfg!(feature = "kafka") {
            true => "build with --features kafka",
            false => "--list shows them",
        };
        return Err(format!("no row's name contains '{name}'; {advice}").into());
    }
    Ok(rows.filter(|&row| names.is_empty() || names.iter().any(|n| is_named(row, n))).collect())
}

/// Prints each line as it is done. Returns them all, and the names of the rows that failed.
fn measure(
    rows: &[(&Table, &Row)],
    new_lab: impl Fn() -> Result<Lab>,
    args: &Args,
) -> Result<(Vec<Measured>, Vec<String>)> {
    let (mut results, mut failed) = (Vec::new(), Vec::new());
    for rows in rows.chunk_by(|(a, _), (b, _)| a.name == b.name) {
        let (table, began) = (rows[0].0, Instant::now());
        writeln!(io::stdout(), "\n{}", report::heading(table.beside))?;
        for (_, row) in rows {
            match new_lab().and_then(|lab| row.measure(lab, args.rounds())) {
                Ok(lines) => {
                    for line in &lines {
                        writeln!(io::stdout(), "{}", report::line(line, table.beside))?;
                    }
                    results.extend(lines);
                }
                Err(error) if args.smoke && error.is::<slow_disk::Unavailable>() => {
                    eprintln!("kq-bench: {}: skipped, since {error}", row.name);
                }
                Err(error) => {
                    eprintln!("kq-bench: {}: {error}", row.name);
                    failed.push(row.name.clone());
                }
            }
        }
        eprintln!("kq-bench: {} took {:.0?}", table.name, began.elapsed());
    }
    Ok((results, failed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_picked_by_any_part_of_a_name_that_the_tables_show() {
        let tables = rows::all(Scale::Smoke);
        let picked = pick(&tables, &["always-ack-32".into(), "4-load".into()]).unwrap();
        let names = Vec::from_iter(picked.iter().map(|(_, row)| &row.name));
        assert_eq!(names, ["lz4", "redis-always-ack"]);
    }

    #[test]
    fn every_headline_row_exists_and_has_a_goal() {
        let tables = rows::all(Scale::Smoke);
        let picked = pick(&tables, &["headline".into()]).unwrap();
        let with_goals = picked.iter().filter(|(_, row)| row.lines[0].goal.is_some());
        let names = BTreeSet::from_iter(with_goals.map(|(_, row)| row.name.as_str()));
        assert_eq!(names, rows::HEADLINE.into());
    }
}
