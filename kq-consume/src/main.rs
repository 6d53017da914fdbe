//! `kq-consume`: the flags as typed (`args`), what they mean (`plan`), and the `run`, in which
//! records go to the `output`.

mod args;
mod output;
mod plan;
mod run;

fn main() -> std::process::ExitCode {
    kq_core::cli::main("kq-consume", |args, stop| run::run(&plan::Plan::new(args)?, stop))
}
