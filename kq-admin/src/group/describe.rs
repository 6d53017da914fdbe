//! `kq-admin group describe`

use kq_core::cli::Failure;
use kq_core::{GroupName, Store};
use serde::Serialize;

use crate::listing::{Listing, Row, or_dash};
use crate::paused;

/// Show a group's live members, oldest first, and the partitions that each holds
#[derive(clap::Args)]
#[command(after_long_help = examples!("group describe billing"))]
pub struct Describe {
    /// The group
    name: GroupName,

    #[command(flatten)]
    listing: Listing,
}

impl Describe {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        let group = store.group(&self.name)?;
        let rows = group.members.iter().map(|member| MemberRow {
            group: self.name.to_string(),
            member: member.name.clone(),
            pid: member.pid,
            host: member.host.clone(),
            partitions: member.partitions.iter().map(ToString::to_string).collect(),
            paused_since: paused::since(&group),
        });
        let rows: Vec<_> = rows.collect();
        self.listing.print_of_groups(&[group], &rows)
    }
}

#[derive(Serialize)]
struct MemberRow {
    group: String,
    member: String,
    pid: Option<u32>,
    host: String,
    partitions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paused_since: Option<String>,
}

impl Row for MemberRow {
    const COLUMNS: &[&str] = &["GROUP", "MEMBER", "PID", "HOST", "PARTITIONS"];

    fn cells(&self) -> Vec<String> {
        let (pid, partitions) = (or_dash(self.pid), or_dash(Some(self.partitions.join(","))));
        vec![self.group.clone(), self.member.clone(), pid, self.host.clone(), partitions]
    }
}
