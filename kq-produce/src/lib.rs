//! `kq-produce`: the flags as typed (`args`), what they mean (`plan`), and the `run`.
//!
//! The loop of a `load` reads an `input` into a `buffer`, has the bytes `decode`d if they are text,
//! and has them `cut` into the texts of records, which the `sink` appends to the topic. When the
//! input pauses, it flushes the sink and prints the `offsets`.
//!
//! `per_file` and `tail` store only what the topic lacks of some `files`, by the bookmarks that the
//! `bookkeeper` stores with their records.
//!
//! This is a library only so that the fuzz targets can link to it. Any release may change it.

#![doc(hidden)]

#[allow(rustdoc::invalid_html_tags, reason = "its doc comments are --help, where <TAB> is no HTML")]
mod args;
mod bookkeeper;
pub mod buffer;
pub mod cut;
mod decode;
mod error;
mod files;
mod input;
mod load;
mod offsets;
mod partitioner;
mod per_file;
mod plan;
mod rejects;
mod report;
mod run;
mod sink;
mod tail;
mod topic;

pub fn main() -> std::process::ExitCode {
    kq_core::cli::main("kq-produce", |args, stop| run::run(&plan::Plan::new(args)?, stop))
}
