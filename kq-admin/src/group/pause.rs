//! `kq-admin group pause`

use std::time::Duration;

use kq_core::cli::internals::groups;
use kq_core::cli::{Failure, Stop, Time, parse, say};
use kq_core::{ErrorKind, GroupName, Store};

use super::how_to_join;
use crate::waiting::{self, Waited};

/// Stop a group from handling records, and leave its members running
///
/// It returns once each member has finished what it had begun, and has let go of its partitions.
/// Until the group is resumed, followers wait, other runs exit 0, and reset and skip work.
#[derive(clap::Args)]
#[command(after_long_help = examples!("group pause billing", "group pause billing --timeout 10m"))]
pub struct Pause {
    /// The group
    name: GroupName,

    /// Fail if a member is still at work after this long
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = parse::duration)]
    timeout: Duration,
}

impl Pause {
    pub fn run(self, store: &Store, stop: Stop) -> Result<(), Failure> {
        let Self { name, timeout } = &self;
        // A missing group is not made: after a mistyped name, the real group would seem to be paused.
        groups::pause(store, name).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Failure::new(format!("{error}; to make it, {}", how_to_join(store, name, None)))
            }
            ErrorKind::Busy => Failure::from(error).and("the group is not paused"),
            _ => error.into(),
        })?;
        match waiting::until(stop, *timeout, || Ok(groups::has_let_go(store, name)?))? {
            Waited::Enough => Ok(()),
            Waited::TimedOut => groups::check_let_go(store, name).map_err(|error| {
                Failure::new(format!("after {}, {}", Time(*timeout), Failure::from(error)))
            }),
            Waited::Interrupted => {
                say(format!("group '{name}' stays paused, and a member may still be at work"));
                Ok(())
            }
        }
    }
}
