//! What each of the two tables holds, and how its numbers are written.

use kq_core::cli::escape;
use ratatui::style::Stylize;
use ratatui::symbols::bar;
use ratatui::text::Span;

use super::model::{Outlook, Reader, Topic};
use crate::listing::{self, or_dash};

pub struct Column<R> {
    pub title: &'static str,
    pub kind: Kind,
    /// In a narrow window, the columns with the highest rank are dropped first.
    pub rank: u8,
    /// Renders a row's cell, given the column's width.
    pub cell: fn(&R, usize) -> Span<'static>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// As wide as the longest name, if there is room.
    Name,
    Left(usize),
    Right(usize),
    /// It takes the room that is left.
    Trend,
}

const fn column<R>(
    title: &'static str,
    kind: Kind,
    rank: u8,
    cell: fn(&R, usize) -> Span<'static>,
) -> Column<R> {
    Column { title, kind, rank, cell }
}

pub const READERS: &[Column<Reader>] = &[
    column("GROUP", Kind::Name, 0, |it, _| name(it.group.as_str()).bold()),
    column("TOPIC", Kind::Name, 2, |it, _| name(it.topic.as_str())),
    column("MEMBERS", Kind::Right(7), 5, |it, _| members(it)),
    column("IN/s", Kind::Right(5), 7, |it, _| rate(it.series.rate_in())),
    column("OUT/s", Kind::Right(5), 6, |it, _| rate(it.series.rate_out())),
    column("LAG", Kind::Right(5), 1, |it, _| count(it.series.lag() as f64).bold()),
    column("TREND", Kind::Trend, 8, |it, width| {
        // A backlog is drawn from its lowest value, or a large one would look flat whichever way it
        // went.
        let lags = it.series.lags();
        let shown = &lags[lags.len().saturating_sub(width)..];
        let least = shown.iter().copied().fold(f64::INFINITY, f64::min);
        let floor = if it.is_behind() { least } else { 0.0 };
        Span::styled(sparkline(shown, floor), outlook(it).style)
    }),
    column("AGE", Kind::Right(6), 4, |it, _| or_dash(it.age.map(listing::age)).into()),
    column("CATCHES UP", Kind::Left(10), 3, |it, _| outlook(it)),
];

pub const TOPICS: &[Column<Topic>] = &[
    column("TOPIC", Kind::Name, 0, |it, _| name(it.name.as_str()).bold()),
    column("PARTITIONS", Kind::Right(10), 4, |it, _| it.partitions.to_string().into()),
    column("RECORDS", Kind::Right(7), 2, |it, _| count(it.records as f64)),
    column("SIZE", Kind::Right(10), 3, |it, _| listing::size(it.bytes).into()),
    column("IN/s", Kind::Right(5), 1, |it, _| rate(it.series.rate_in())),
    column("TREND", Kind::Trend, 5, |it, width| {
        let rates = it.series.rates_in();
        sparkline(&rates[rates.len().saturating_sub(width)..], 0.0).blue()
    }),
];

fn name(name: &str) -> Span<'static> {
    escape(name).into_owned().into()
}

fn members(reader: &Reader) -> Span<'static> {
    match (reader.members, reader.idle) {
        (0, 0) => "0".dim(),
        (members, 0) => members.to_string().into(),
        (members, idle) => format!("{members} of {}", members + idle).yellow(),
    }
}

fn outlook(reader: &Reader) -> Span<'static> {
    match reader.outlook() {
        Outlook::Unknown => "-".into(),
        Outlook::CaughtUp => "caught up".green(),
        Outlook::KeepingUp => "keeping up".green(),
        Outlook::CatchingUp(time) => format!("in {}", listing::age(time)).yellow(),
        Outlook::Never => "never".red(),
        Outlook::Stalled => "stalled".red(),
        Outlook::NoMember => "no member".red(),
        Outlook::Parked(keys @ ..1000) => format!("{keys} parked").red(),
        Outlook::Parked(keys) => format!("{}k parked", keys / 1000).red(),
        Outlook::Paused(time) => {
            // The column has room for the larger unit alone.
            let age = listing::age(time);
            let larger = age.split_inclusive(char::is_alphabetic).next().unwrap_or_default();
            format!("paused {larger}").yellow()
        }
    }
}

fn rate(rate: Option<f64>) -> Span<'static> {
    match rate {
        Some(rate) if rate > 0.0 && rate < 9.95 => format!("{rate:.1}").into(),
        Some(rate) => count(rate),
        None => "-".dim(),
    }
}

/// Formats a count in at most five cells.
fn count(mut count: f64) -> Span<'static> {
    if count < 9999.5 {
        return if count == 0.0 { "0".dim() } else { format!("{count:.0}").into() };
    }
    let mut units = "kMGTPE".chars();
    loop {
        count /= 1000.0;
        match units.next().unwrap_or('?') {
            unit if count < 99.95 => return format!("{count:.1}{unit}").into(),
            unit if count < 999.5 => return format!("{count:.0}{unit}").into(),
            _ => {}
        }
    }
}

/// The full block is left out, so that the lines of two rows never touch.
fn sparkline(values: &[f64], floor: f64) -> String {
    use bar::*;
    let bars =
        [ONE_EIGHTH, ONE_QUARTER, THREE_EIGHTHS, HALF, FIVE_EIGHTHS, THREE_QUARTERS, SEVEN_EIGHTHS];
    let range = values.iter().copied().fold(floor, f64::max) - floor;
    let height = |value: f64| if range > 0.0 { (value - floor) / range * 6.0 } else { 0.0 };
    values.iter().map(|&value| bars[(height(value).round() as usize).min(6)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_takes_five_cells_at_most() {
        let counts = [0.0, 9999.0, 10_000.0, 99_949.0, 99_950.0, 999_500.0, u64::MAX as f64];
        let expected = ["0", "9999", "10.0k", "99.9k", "100k", "1.0M", "18.4E"];
        assert_eq!(counts.map(|it| count(it).content), expected);
        assert_eq!([0.0, 0.1, 9.96].map(|it| rate(Some(it)).content), ["0", "0.1", "10"]);
    }

    #[test]
    fn a_sparkline_spans_from_its_floor_to_its_greatest_value() {
        assert_eq!(sparkline(&[100.0, 103.0, 106.0], 100.0), "▁▄▇");
        assert_eq!(sparkline(&[3.0, 6.0], 0.0), "▄▇");
        assert_eq!(sparkline(&[5.0, 5.0], 5.0), "▁▁");
    }
}
