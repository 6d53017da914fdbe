//! Producers, members and admin commands work on one store at once, while signals hit them. Then
//! what each of them saw is checked against the promises.
//!
//! A `round` sets the `cast` to work. Each `actor` runs one command after another, and what they did
//! becomes a `history`, which the `checks` go through. The seed picks the commands and the signals.
//! The kernel picks how they interleave, so a failure may take several runs to come again, and its
//! round's store and history are kept.
#![cfg(not(feature = "kafka"))]

mod actor;
mod cast;
mod checks;
mod history;
mod record;
mod round;

use std::io::Write;

use actor::{Blow, Counts};

fn holds_under(mix: &str, blows: &[Blow], rounds: usize) {
    let (mut random, mut counts) = (fastrand::Rng::with_seed(kq_tests::seed()), Counts::default());
    for _ in 0..kq_tests::cases(rounds) {
        counts += round::play(blows, random.fork());
    }
    assert!(counts.records > 0 && counts.deliveries > 0);
    assert_eq!(counts.kills > 0, blows.contains(&Blow::Kill));
    assert_eq!(counts.stops > 0, blows.contains(&Blow::Stop));
    #[expect(clippy::explicit_write, reason = "`eprintln!` shows only for a test that fails")]
    writeln!(std::io::stderr(), "history with {mix}: {counts:?}").unwrap();
}

#[test]
fn the_promises_hold_through_kills() {
    use Blow::*;
    holds_under("kills", &[Kill, Kill, KillWithGuardian, StopAndKill, Stop, Term, Spare, Spare], 3);
}

#[test]
fn nothing_comes_twice_through_stops_and_terms() {
    holds_under("stops and terms", &[Blow::Stop, Blow::Term, Blow::Spare], 1);
}

#[test]
fn nothing_comes_twice_or_is_left_behind_when_runs_only_overlap() {
    holds_under("no signals", &[Blow::Spare], 1);
}
