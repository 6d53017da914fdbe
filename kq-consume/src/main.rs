//! `kq-consume` prints a topic's records, or runs a command for each.
//!
//! Each layer imports only from those before it:
//!
//! 1. `args` holds the flags as typed.
//! 2. `plan` checks them, and turns them into plain values.
//! 3. `context` holds what the threads of one run share.
//! 4. `output` prints one consumer's records, `handler` runs commands for them, and `copy` stores them.
//! 5. `run` opens the consumers, and gives each to one of those three.
//!
//! The other modules are small parts that these layers use.

mod args;
mod backlog;
mod commit_rule;
mod context;
mod copy;
mod epoll;
mod format;
mod handler;
mod notices;
mod outage;
mod output;
mod pattern;
mod plan;
mod preflight;
mod program;
mod quota;
mod run;
mod stdout;

/// Property tests make the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn main() -> std::process::ExitCode {
    if let Some(code) = handler::guardian::run_if_this_process() {
        return code;
    }
    kq_core::cli::main("kq-consume", |args, stop| run::run(&plan::Plan::new(args)?, stop))
}
