//! kq's speed beside plain files and pipes. `docs/speed.md` has the method and the figures.
//!
//! `rows` says what is measured. Each `row` takes turns at its two sides, which as a rule are a
//! `run` of a command in a `lab`, and the `report` compares them.

mod input;
mod lab;
mod process;
mod report;
mod row;
mod rows;
mod run;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, value_parser};

use crate::lab::Lab;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Measure kq beside plain files and pipes
///
/// It fails if a command or the check of its output does. A missed goal is only reported.
#[derive(Parser)]
struct Args {
    /// Only the rows whose names contain one of these
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Lines of 100 bytes in the input
    #[arg(long, value_name = "N", default_value_t = 5_000_000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    records: u32,

    /// Timed runs of each side of a row
    #[arg(long, value_name = "N", default_value_t = 9, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// A folder on the disk to measure [default: cargo's target folder]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// Show the rows and their commands, and run nothing
    #[arg(long)]
    list: bool,
}

fn main() -> ExitCode {
    match bench(Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("kq-bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn bench(args: Args) -> Result {
    let mut rows = rows::all();
    if let Some(name) = args.names.iter().find(|n| !rows.iter().any(|row| row.name.contains(*n))) {
        return Err(format!("no row's name contains '{name}'; --list shows them").into());
    }
    rows.retain(|row| args.names.is_empty() || args.names.iter().any(|n| row.name.contains(n)));
    if args.list {
        return report::list(&rows);
    }
    if cfg!(debug_assertions) {
        eprintln!("kq-bench: this is a debug build, whose times mean nothing; add --release");
    }

    // Not the temporary folder, which may be in memory, where a sync is free.
    let dir = args.dir.as_deref().unwrap_or(kq_tests::bin_dir());
    let scratch = tempfile::Builder::new().prefix("kq-bench-").tempdir_in(dir)?;
    let input = scratch.path().join("in");
    input::write(&input, args.records)?;

    let mut results = Vec::new();
    for row in &rows {
        eprintln!("measuring {}", row.name);
        let lab = Lab::new(scratch.path(), &input, args.records)?;
        let result = row.measure(&lab, args.rounds);
        results.push(result.map_err(|error| format!("{}: {error}", row.name))?);
    }
    println!("{} records, {} rounds, in {}\n", args.records, args.rounds, dir.display());
    report::table(rows.iter().zip(&results))
}
