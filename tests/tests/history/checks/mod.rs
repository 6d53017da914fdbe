//! The promises, as functions of a history. Each gives the first case that breaks it.

mod groups;
mod handlers;
mod records;
mod tests;

use crate::history::History;

type Verdict = Result<(), String>;
type Check = fn(&History) -> Verdict;

const CHECKS: [(&str, Check); 13] = [
    ("nothing to mend", nothing_to_mend),
    ("one place", records::each_has_one_place),
    ("durable", records::none_acknowledged_is_lost),
    ("a prefix", records::each_input_is_a_prefix),
    ("one order", records::all_see_one_order),
    ("backups", records::backups_are_of_one_instant),
    ("at least once", groups::each_is_delivered),
    ("no repeats", groups::only_kills_and_resets_repeat),
    ("none left behind", groups::overlapping_runs_leave_nothing),
    ("true lag", groups::lag_tells_the_truth),
    ("exactly once", groups::results_are_stored_once),
    ("one owner", handlers::one_owner_at_a_time),
    ("bounded repeats", handlers::a_kill_repeats_only_what_ran),
];

pub fn broken_by(history: &History) -> Vec<String> {
    let broken = |(name, check): &(_, Check)| Some(format!("{name}: {}", check(history).err()?));
    CHECKS.iter().filter_map(broken).collect()
}

macro_rules! ensure {
    ($holds:expr, $($why:tt)+) => {
        if !$holds {
            return Err(format!($($why)+));
        }
    };
}
use ensure;

/// Every command works, whatever became of those before it.
fn nothing_to_mend(history: &History) -> Verdict {
    ensure!(history.surprises.is_empty(), "{}", history.surprises.join("\n"));
    Ok(())
}
