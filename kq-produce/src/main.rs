//! `kq-produce`: the flags as typed (`args`), what they mean (`plan`), and the `run`, in which each
//! `input` is cut into records for the `sink`.

mod args;
mod halt;
mod input;
mod plan;
mod run;
mod sink;

fn main() -> std::process::ExitCode {
    kq_core::cli::main("kq-produce", |args, stop| run::run(&plan::Plan::new(args)?, stop))
}
