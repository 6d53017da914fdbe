//! The tables of results, as the manual has them: medians, with their spread.

use std::io::{self, Write};

use tabwriter::TabWriter;

use crate::Result;
use crate::row::{Measured, Row, Sample};

pub fn list<'a>(rows: impl Iterator<Item = &'a Row>) -> Result {
    let mut out = TabWriter::new(io::stdout());
    for row in rows {
        writeln!(out, "{}\tkq\t{}", row.name, row.kq.describe())?;
        if let Some(baseline) = &row.baseline {
            writeln!(out, "\tbeside\t{}", baseline.describe())?;
        }
    }
    Ok(out.flush()?)
}

/// A peer's memory and disk are worth a column each, and `cat`'s are not.
#[derive(Clone, Copy, PartialEq)]
pub enum Beside {
    Baseline,
    Peer,
}

pub fn heading(beside: Beside) -> String {
    let names = match beside {
        Beside::Baseline => "Baseline | Ratio | Spread | Goal | Memory | Disk",
        Beside::Peer => {
            "Peer | Ratio | Spread | Goal | Memory | Disk | Peer's memory | Peer's disk"
        }
    };
    format!("| Row | kq | {names} |\n|{}", "---|".repeat(3 + names.matches('|').count()))
}

/// How the line with this name begins.
pub fn opening(name: &str) -> String {
    format!("| `{name}` |")
}

pub fn line(measured: &Measured, beside: Beside) -> String {
    let Measured { line, kq, baseline } = measured;
    let own = Spread::of(kq.iter().map(millis));
    let mut cells = vec![time(own.median)];
    let (judged, unit) = if baseline.is_empty() {
        cells.extend([String::new(), String::new()]);
        (own, " ms")
    } else {
        let ratio = Spread::of(kq.iter().zip(baseline).map(|(a, b)| millis(a) / millis(b)));
        cells.extend([time(median_millis(baseline)), number(ratio.median)]);
        (ratio, "")
    };
    let spread = format!("{} to {}{unit}", number(judged.least), number(judged.most));
    cells.push(if kq.len() > 1 { spread } else { "one round".into() });
    let verdict = |goal| if judged.median <= goal { "met" } else { "**missed**" };
    cells.push(line.goal.map_or(String::new(), |goal| format!("{goal}{unit}, {}", verdict(goal))));
    let is_over = kq.iter().any(|sample| sample.memory > line.memory_bound);
    cells.extend([memory(kq) + if is_over { ", **over**" } else { "" }, disk(kq)]);
    if beside == Beside::Peer {
        cells.extend([memory(baseline), disk(baseline)]);
    }
    format!("{} {} |", opening(&line.name), cells.join(" | "))
}

pub fn median_millis(samples: &[Sample]) -> f64 {
    Spread::of(samples.iter().map(millis)).median
}

fn millis(sample: &Sample) -> f64 {
    sample.time.as_secs_f64() * 1000.0
}

pub fn time(millis: f64) -> String {
    if millis < 1000.0 { number(millis) + " ms" } else { number(millis / 1000.0) + " s" }
}

/// With two or three digits that count.
fn number(value: f64) -> String {
    let decimals = [100.0, 10.0, 0.1].iter().filter(|&&step| value < step).count();
    format!("{value:.decimals$}")
}

fn memory(samples: &[Sample]) -> String {
    let most = samples.iter().map(|sample| sample.memory).max().unwrap_or(0);
    number(most as f64 / f64::from(1 << 20)) + " MiB"
}

fn disk(samples: &[Sample]) -> String {
    let most = samples.iter().filter_map(|sample| sample.disk).max();
    most.map_or(String::new(), |bytes| number(bytes as f64 / 1e6) + " MB")
}

#[derive(Clone, Copy)]
struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    /// There must be at least one number.
    fn of(numbers: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = numbers.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        let median = sorted[last / 2].midpoint(sorted[last.div_ceil(2)]);
        Self { least: sorted[0], median, most: sorted[last] }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::row::Line;

    fn measured(goal: f64, memory_bound: u64) -> Measured {
        let sample =
            |ms| Sample { time: Duration::from_millis(ms), memory: ms << 20, disk: Some(ms << 20) };
        Measured {
            line: Line { name: "r".into(), goal: Some(goal), memory_bound },
            kq: [10, 20, 30, 40].map(sample).into(),
            baseline: [200, 10, 10, 20].map(sample).into(),
        }
    }

    #[test]
    fn the_ratio_is_the_median_of_the_pairs_and_not_the_ratio_of_the_medians() {
        assert_eq!(
            line(&measured(2.0, 40 << 20), Beside::Peer),
            "| `r` | 25.0 ms | 15.0 ms | 2.00 | 0.050 to 3.00 | 2, met | 40.0 MiB | 41.9 MB | 200 MiB | 210 MB |"
        );
    }

    #[test]
    fn a_missed_goal_and_too_much_memory_stand_out() {
        let line = line(&measured(1.9, 39 << 20), Beside::Baseline);
        assert!(line.ends_with("| 1.9, **missed** | 40.0 MiB, **over** | 41.9 MB |"), "{line}");
    }
}
