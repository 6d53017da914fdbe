//! All of a group's commits for one topic: those in its register, and those that went with records
//! into the heads of its output topics.

use super::Member;
use crate::local::Root;
use crate::local::format::head::Head;
use crate::local::format::offsets::{Offsets, Output};
use crate::local::log::{HeadView, Role, Topic};
use crate::local::register::Register;
use crate::{PartitionId, Result};

/// How an output's head is read.
pub type Look = fn(&Topic) -> Result<Head>;

/// For whoever will act on the answer. It may wait for a producer, so never hold the group's lock.
pub fn settled(topic: &Topic) -> Result<Head> {
    Ok(HeadView::current(topic, Role::Member)?.head)
}

pub fn read(root: &Root, register: &Register, look: Look) -> Result<Offsets> {
    let own = || register.value(Offsets::decode);
    let mut offsets = own()?;
    for output in offsets.outputs.clone() {
        match find(root, &output)? {
            Some(topic) => offsets.fold(&output, &look(&topic)?),
            // Deleting a topic first folds its checkpoint into the register.
            None => {
                let commits = own()?.commits;
                offsets.merge(PartitionId::all(commits.len()).zip(&commits));
            }
        }
    }
    Ok(offsets)
}

/// Has the register name `topic` as an output, through a power cut, and returns its token.
pub fn name_output(member: &mut Member, register: &Register, topic: &Topic) -> Result<u64> {
    let lock = member.group.lock()?;
    let mut edit = register.edit(&lock)?;
    let mut offsets = register.decode(edit.newest(), Offsets::decode)?;
    let known =
        offsets.outputs.iter().find(|output| output.id == topic.id).map(|known| known.token);
    let token = known.unwrap_or_else(|| fastrand::u64(..));
    if known.is_none() {
        if member.is_alone(&lock)? {
            retire_outputs(&member.root, &mut offsets)?;
        }
        offsets.outputs.push(Output { topic: topic.name.clone(), id: topic.id, token });
    }
    if known.is_none() || !edit.is_saved() {
        edit.save(register, offsets.encode())?;
    }
    Ok(token)
}

/// Folds in and drops the outputs, which no member may be using. One whose head is in mid-save
/// stays until the next time.
fn retire_outputs(root: &Root, offsets: &mut Offsets) -> Result<()> {
    for output in std::mem::take(&mut offsets.outputs) {
        match find(root, &output)?.map(|topic| topic.confirmed_head()).transpose()? {
            Some(Some(head)) => offsets.fold(&output, &head),
            Some(None) => offsets.outputs.push(output),
            None => {}
        }
    }
    Ok(())
}

pub fn find(root: &Root, output: &Output) -> Result<Option<Topic>> {
    Ok(Topic::find(root, &output.topic)?.filter(|topic| topic.id == output.id))
}
