//! `kq-produce`: the flags as typed (`args`), what they mean (`plan`), and the `run`, in which each
//! `input` is `cut` into texts. The `sink` makes records of those, which leave by the `outlet`.

mod args;
mod cut;
mod draft;
mod envelope;
mod halt;
mod input;
mod outlet;
mod partitioner;
mod plan;
mod rejects;
mod run;
mod sink;
mod topic;

fn main() -> std::process::ExitCode {
    kq_core::cli::main("kq-produce", |args, stop| run::run(&plan::Plan::new(args)?, stop))
}
