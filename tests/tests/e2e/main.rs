//! The tools, end to end. One binary links once, and runs every test in parallel.

mod groups;
