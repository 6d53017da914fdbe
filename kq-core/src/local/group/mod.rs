//! Consumer groups, with no coordinator.
//!
//! A `member` is alive while it holds the lock on its file in the `member_list`. Each member works
//! out the same assignment from the live members, and takes a partition lock for each of its
//! partitions in that topic's `share`. The partition lock, not the assignment, makes a member the
//! only owner.

mod checkpoints;
mod commits;
mod edit;
mod feeders;
mod folder;
mod lag;
mod member;
mod member_list;
mod missing_locks;
mod pause;
mod peek;
mod peer;
mod piped;
mod readers;
mod report;
mod share;
mod survey;
mod transfer;

pub use checkpoints::drop_unlisted_checkpoints;
pub use commits::lost_results_error;
pub use folder::{Group, GroupFolder};
pub use member::Member;
pub use member_list::Check;
pub use peek::peek;
pub use peer::Peer;
pub use readers::{check_none_is_ahead, consumed, consumed_by, forget_output, forget_topic};
pub use share::Share;
pub use survey::survey;
pub use {
    feeders::{LostResults, feeding_groups, lost_results, restore_checkpoints},
    folder::{GROUPS, folder_name},
    missing_locks::missing_lock_files,
    transfer::{furthest, overwrite, overwrite_pause, registers},
};
