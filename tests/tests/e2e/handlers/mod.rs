//! Commands that run for each record, and what their tests share.

#[cfg(not(feature = "kafka"))]
mod bad_commands;
mod batches;
#[cfg(not(feature = "kafka"))]
mod churn;
mod dead_letters;
mod envelopes;
mod failures;
#[cfg(not(feature = "kafka"))]
mod file_limit;
#[cfg(not(feature = "kafka"))]
mod hard_cases;
mod input;
#[cfg(not(feature = "kafka"))]
mod kills;
mod order;
#[cfg(not(feature = "kafka"))]
mod output;
mod parking;
mod replay;
mod resuming;
mod signals;
mod streaks;
#[cfg(not(feature = "kafka"))]
mod suspension;
mod worker_failures;
mod workers;

use std::collections::HashMap;
use std::fs;

use kq_tests::{Kq, sorted, wait_for};

/// Logs its start and its end. In between it waits while its value is [held](hold), which it is not
/// once the test's folder has gone. One value in ten is slow, so that others have a chance to pass it.
const WORK: &str = r#"
read -r value
echo "start $value $$ $KQ_KEY $KQ_PARTITION" >>log
case $value in *?3) sleep 0.03 ;; esac
while [ -e "hold-$value" ]; do sleep 0.01; done
echo "end $value $$ $KQ_KEY $KQ_PARTITION" >>log
[ ! -e "fail-$value" ]
"#;

/// A store whose topic `t` has these records, and a folder with the script `work`.
fn queue(flags: &str, records: impl AsRef<[u8]>) -> Kq {
    let kq = Kq::new();
    let partitions = if flags.contains("--partitions") { "" } else { "--partitions 1" };
    kq.sh(format!("kq-produce t {partitions} {flags}")).stdin(records).ok();
    kq.write("work", WORK);
    kq.write("log", "");
    kq
}

/// Input for `-K :`, with the keys from `k0` in turn.
fn keyed(values: impl IntoIterator<Item = u64>, keys: u64) -> String {
    values.into_iter().map(|value| format!("k{}:{value}\n", value % keys)).collect()
}

fn hold(kq: &Kq, values: impl IntoIterator<Item = u64>) {
    values.into_iter().for_each(|value| kq.write(format!("hold-{value}"), ""));
}

fn release(kq: &Kq, values: impl IntoIterator<Item = u64>) {
    values.into_iter().for_each(|value| fs::remove_file(kq.path(format!("hold-{value}"))).unwrap());
}

/// A file's text, or none if it is not there yet.
fn text(kq: &Kq, name: &str) -> String {
    fs::read_to_string(kq.path(name)).unwrap_or_default()
}

/// The values that the log has this event for, in order of size.
fn logged(kq: &Kq, event: &str) -> Vec<u64> {
    let value = |line: &str| Some(format!("{}\n", line.strip_prefix(event)?.split(' ').nth(1)?));
    let values: String = text(kq, "log").lines().filter_map(value).collect();
    sorted(values).lines().map(|value| value.parse().unwrap()).collect()
}

#[track_caller]
fn wait_for_starts(kq: &Kq, values: impl IntoIterator<Item = u64>) {
    wait_for(Vec::from_iter(values), || logged(kq, "start"));
}

/// Which field of the log tells the records that must take turns.
#[derive(Clone, Copy)]
enum By {
    Key = 3,
    Partition = 4,
}

/// Checks that such records ran one at a time, by rising value. One may start again if it was cut
/// short, as long as nothing more is heard from the earlier attempt. Returns how many did.
#[track_caller]
fn assert_took_turns(kq: &Kq, by: By) -> usize {
    let (log, mut latest, mut repeats) = (text(kq, "log"), HashMap::new(), 0);
    for line in log.lines() {
        let fields: Vec<_> = line.split(' ').collect();
        let (event, value, pid) = (fields[0], fields[1].parse::<u64>().unwrap(), fields[2]);
        let before = latest.insert(fields[by as usize], (event, value, pid));
        let is_in_turn = match (before, event) {
            (before, "end") => before == Some(("start", value, pid)),
            (Some((_, last, _)), _) if last == value => {
                repeats += 1;
                true
            }
            (before, _) => before.is_none_or(|(event, last, _)| event == "end" && last < value),
        };
        assert!(is_in_turn, "{line:?} follows {before:?}");
    }
    repeats
}

/// Whether any of the processes that this file lists is more than a zombie.
fn any_alive(kq: &Kq, pids: &str) -> bool {
    let stat = |pid| fs::read_to_string(format!("/proc/{pid}/stat")).ok();
    text(kq, pids).split_whitespace().filter_map(stat).any(|stat| !stat.contains(") Z "))
}

/// Puts `./setsid` in the folder, since coreutils has none.
fn make_setsid(kq: &Kq) {
    let source =
        "#include <unistd.h>\nint main(int n, char **v) { setsid(); execvp(v[1], v + 1); }";
    kq.sh("cc -x c -o setsid -").stdin(source).run().exits(0);
}
