//! Consumer groups, with no coordinator.
//!
//! A `member` is alive while it locks its file in the `roster`. Each works out the same assignment
//! from the live members, and takes a seat for each of its partitions in that topic's `share`. The
//! seat, not the assignment, is what makes it the one owner.

mod commits;
mod folder;
mod lag;
mod member;
mod report;
mod roster;
mod share;
mod survey;

pub use folder::Group;
pub use member::Member;
pub use share::Share;
pub use survey::survey;
