//! `kq-consume`: the flags as typed (`args`), what they mean (`plan`), and the `run`, in which
//! records go to the `output` or to a `handler`.

mod alarm;
mod args;
mod guidance;
mod handler;
mod output;
mod plan;
mod quota;
mod run;

fn main() -> std::process::ExitCode {
    if handler::guardian::is_us() {
        return handler::guardian::stand_watch();
    }
    kq_core::cli::main("kq-consume", |args, stop| run::run(&plan::Plan::new(args)?, stop))
}
