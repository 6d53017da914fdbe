//! The table of results: medians, with their spread.

use std::io::{self, Write};

use tabwriter::TabWriter;

use crate::Result;
use crate::row::{Measured, Row, Sample};

pub fn list(rows: &[Row]) -> Result {
    let lines = rows.iter().map(|row| {
        let baseline = row.baseline.as_ref().map_or("-", |side| side.describe());
        format!("{}\t{}\t{baseline}", row.name, row.kq.describe())
    });
    print("ROW\tKQ\tBASELINE", lines)
}

pub fn table<'a>(results: impl Iterator<Item = (&'a Row, &'a Measured)>) -> Result {
    let lines = results.map(|(row, measured)| line(row, measured));
    print("ROW\tKQ\tBASELINE\tRATIO\tSPREAD\tGOAL\tMEMORY\tON DISK", lines)
}

fn print(heading: &str, lines: impl Iterator<Item = String>) -> Result {
    let mut out = TabWriter::new(io::stdout());
    writeln!(out, "{heading}\n{}", lines.collect::<Vec<_>>().join("\n"))?;
    Ok(out.flush()?)
}

fn line(row: &Row, measured: &Measured) -> String {
    let millis = |sample: &Sample| sample.time.as_secs_f64() * 1000.0;
    let kq = Spread::of(measured.kq.iter().map(millis));
    let (judged, unit, comparison) = if measured.baseline.is_empty() {
        (kq, " ms", "-\t-".to_owned())
    } else {
        let pairs = measured.kq.iter().zip(&measured.baseline);
        let ratio = Spread::of(pairs.map(|(kq, baseline)| millis(kq) / millis(baseline)));
        let baseline = Spread::of(measured.baseline.iter().map(millis));
        (ratio, "", format!("{}\t{:.2}", time(baseline.median), ratio.median))
    };
    let verdict = |goal| if judged.median <= goal { "met" } else { "MISSED" };
    let memory = measured.kq.iter().map(|sample| sample.memory).max().unwrap_or(0);
    let cells = [
        row.name.clone(),
        time(kq.median),
        comparison,
        format!("{:.2} to {:.2}{unit}", judged.least, judged.most),
        row.goal.map_or("-".into(), |goal| format!("{goal}{unit} {}", verdict(goal))),
        format!("{:.1} MiB", memory as f64 / f64::from(1 << 20)),
        format!("{:.1} MB", measured.store_size as f64 / 1e6),
    ];
    cells.join("\t")
}

fn time(millis: f64) -> String {
    format!("{millis:.*} ms", if millis < 100.0 { 2 } else { 0 })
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
    use crate::run::Run;

    #[test]
    fn the_ratio_is_the_median_of_the_pairs_and_not_the_ratio_of_the_medians() {
        let samples = |times: [u64; 4]| {
            times.map(|ms| Sample { time: Duration::from_millis(ms), memory: ms << 20 }).into()
        };
        let (kq, baseline) = (samples([10, 20, 30, 40]), samples([100, 10, 10, 20]));
        let row = Row::new("r", Run::exec("true")).goal(1.9);
        assert_eq!(
            line(&row, &Measured { kq, baseline, store_size: 1_500_000 }),
            "r\t25.00 ms\t15.00 ms\t2.00\t0.10 to 3.00\t1.9 MISSED\t40.0 MiB\t1.5 MB"
        );
    }
}
