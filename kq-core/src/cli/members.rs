//! What this machine knows of a group's members, beyond the API.

use crate::backend::Backend;
use crate::local::log::Cursor;
use crate::local::sys::process::{Process, host_name};
use crate::{Lag, MemberInfo, Store};

/// The member's process, if it is on this machine and a signal or a debugger has stopped it.
pub fn stopped_process(member: &MemberInfo) -> Option<u32> {
    let process = Process::find(member.pid.filter(|_| member.host == host_name())?)?;
    process.is_stopped.then_some(process.pid)
}

/// For these rows of one topic, numbers that sort their oldest waiting records into the order in which
/// a member takes them. Kafka has no such order, and damage hides it.
pub fn turns(store: &Store, rows: &[Lag]) -> Option<Vec<Option<u64>>> {
    let Backend::Local(folder) = &store.0 else { return None };
    let topic = folder.open_topic(&rows.first()?.topic).ok()?;
    let head = topic.newest_head().ok()?;
    let turn = |row: &Lag| {
        let extent = head.partitions.get(row.partition.index())?;
        let oldest = row.oldest.filter(|&oldest| oldest < extent.end)?;
        Some(Cursor::sequence(&topic, row.partition, extent, oldest).ok()??.0)
    };
    Some(rows.iter().map(turn).collect())
}
