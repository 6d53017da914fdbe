//! The harness of the end-to-end tests, which the benchmark shares.

mod binaries;

pub use binaries::bin_dir;
