//! `kq-admin group resume`

use kq_core::cli::Failure;
use kq_core::cli::internals::groups;
use kq_core::{GroupName, Store};

/// Let a paused group go on
///
/// Its members start from the commits as they are now. A group that is not paused stays as it is.
#[derive(clap::Args)]
#[command(after_long_help = examples!("group resume billing"))]
pub struct Resume {
    /// The group
    name: GroupName,
}

impl Resume {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        Ok(groups::resume(store, &self.name)?)
    }
}
