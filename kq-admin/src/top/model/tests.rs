//! Rates and outlooks, as a table.

use super::*;

/// Samples are `(second, end, lag, missed)`.
fn reader(members: usize, age: u64, samples: &[(u64, u64, u64, u64)]) -> Reader {
    let start = Instant::now();
    let series = samples.iter().fold(Series::default(), |series, &(second, end, lag, missed)| {
        let time = start + Duration::from_secs(second);
        series.with(Sample { time, end, lag, done: end - lag, missed })
    });
    let (group, topic) = ("g".parse().unwrap(), "t".parse().unwrap());
    Reader {
        group,
        topic,
        members,
        idle: 0,
        age: Some(Duration::from_secs(age)),
        paused: None,
        parked: 0,
        series,
    }
}

#[test]
fn rates_and_the_outlook_follow_from_the_samples() {
    use Outlook::*;
    let after = |seconds| CatchingUp(Duration::from_secs(seconds));
    let table: [(_, _, &[_], _, _); _] = [
        (1, 9, &[(0, 50, 50, 0)], None, Unknown),
        (0, 9, &[(0, 50, 50, 0)], None, NoMember),
        (0, 0, &[(0, 50, 0, 0)], None, CaughtUp),
        (1, 0, &[(0, 50, 0, 0), (2, 50, 0, 0)], Some((0.0, 0.0)), CaughtUp),
        (1, 0, &[(0, 50, 0, 0), (2, 70, 0, 0)], Some((10.0, 10.0)), KeepingUp),
        (1, 1, &[(0, 50, 0, 0), (2, 70, 4, 0)], Some((10.0, 8.0)), KeepingUp),
        (1, 9, &[(0, 500, 500, 0), (2, 520, 400, 0)], Some((10.0, 60.0)), after(8)),
        (1, 9, &[(0, 500, 500, 0), (2, 520, 500, 0)], Some((10.0, 10.0)), Never),
        (1, 9, &[(0, 500, 500, 0), (2, 520, 520, 0)], Some((10.0, 0.0)), Stalled),
        // Only the last ten seconds count, or the last step if that is longer.
        (1, 9, &[(0, 0, 0, 0), (5, 900, 90, 0), (15, 900, 60, 0)], Some((0.0, 3.0)), after(20)),
        (1, 9, &[(0, 0, 0, 0), (1, 90, 90, 0), (61, 90, 30, 0)], Some((0.0, 1.0)), after(30)),
        // Retention is no progress.
        (1, 9, &[(0, 500, 500, 0), (2, 500, 300, 200)], Some((0.0, 0.0)), Stalled),
        // A reset, and a topic that was made anew.
        (1, 9, &[(0, 500, 10, 0), (1, 500, 500, 0)], None, Unknown),
        (1, 9, &[(0, 500, 500, 0), (1, 9, 9, 0), (2, 9, 6, 0)], Some((0.0, 3.0)), after(2)),
    ];
    for (members, age, samples, rates, outlook) in table {
        let reader = reader(members, age, samples);
        let found = reader.series.rate_in().zip(reader.series.rate_out());
        assert_eq!((found, reader.outlook()), (rates, outlook), "{samples:?}");
    }
}

#[test]
fn a_trend_keeps_only_its_latest_samples() {
    let samples: Vec<_> = (0..1000).map(|n| (2 * n, 10 * n, n, 0)).collect();
    let series = reader(1, 9, &samples).series;
    assert_eq!(series.lags(), (940..1000).map(f64::from).collect::<Vec<_>>());
    assert_eq!(series.rates_in(), [5.0; HISTORY - 1]);
}

#[test]
fn parked_keys_are_shown_in_place_of_a_forecast() {
    let reader = Reader { parked: 3, ..reader(1, 60, &[(0, 10, 5, 0), (10, 10, 5, 0)]) };
    assert_eq!((reader.outlook(), reader.is_behind()), (Outlook::Parked(3), true));
}
