//! What this machine knows of a group's members, beyond the API.

use crate::MemberInfo;
use crate::local::sys::process::{Process, host_name};

/// The member's process, if it is on this machine and a signal or a debugger has stopped it.
pub fn stopped_process(member: &MemberInfo) -> Option<u32> {
    let process = Process::find(member.pid.filter(|_| member.host == host_name())?)?;
    process.is_stopped.then_some(process.pid)
}
