//! The store that is a folder. `docs/internals/design.md` explains it.
//!
//! `log` holds the records, and `group` the consumers' members and commits. Both are built on
//! `register`, `format` and `sys`. A consumer's `session` and the `maintenance` of topics are built
//! on those two.

mod backend;
mod ballast;
mod counted;
mod damage;
mod folder;
pub mod format;
pub mod group;
mod inspection;
pub mod log;
pub mod maintenance;
mod register;
mod root;
pub mod session;
pub mod sys;
mod upgrade;
mod writing;

pub use counted::CountedAppends;
pub use folder::Folder;
pub use maintenance::Observer;
pub use root::Root;
pub use upgrade::upgrade;
