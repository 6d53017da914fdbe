//! All the checks of `verify` and all the steps of `repair`, in their order.

use std::path::PathBuf;

use super::folder::Folder;
use super::group;
use super::log::Topic;
use super::maintenance::verify::{self, Damage};
use super::maintenance::{Maintenance, Observer, erase, rebuild};
use crate::suggestion::Suggestion;
use crate::{Depth, Error, ErrorKind, Fault, Progress, Repair, Result, Scope, TopicName};

impl Folder {
    pub fn verify(&self, only: Option<&TopicName>, observer: Observer<'_>) -> Result<Vec<Fault>> {
        let survey =
            self.survey(&Scope { topic: only.cloned(), group: None, depth: Depth::Groups })?;
        let mut faults = survey.faults;
        for fault in &faults {
            observer(Progress::Fault(fault))?;
        }
        for topic in survey.topics.iter().map(|topic| &topic.name) {
            for error in self.verify_topic(topic, observer)? {
                // A topic that has been deleted since the listing is no fault.
                if only.is_some() || error.kind() != ErrorKind::NotFound {
                    let fault = Fault::new(None, Some(topic), error);
                    observer(Progress::Fault(&fault))?;
                    faults.push(fault);
                }
            }
        }
        Ok(faults)
    }

    /// Returns an error only if it is cancelled. Any other error that prevents a check is one of
    /// the findings.
    fn verify_topic(&self, name: &TopicName, observer: Observer<'_>) -> Result<Vec<Error>> {
        let topic = match self.open_topic(name) {
            Ok(topic) => topic,
            Err(error) => return Ok(vec![error]),
        };
        let missing = |path: PathBuf| {
            let error = Error::new(ErrorKind::Damaged, format!("{} is missing", path.display()));
            error.with_path(path).with_suggestion(Suggestion::RestoreOrRepair)
        };
        let lock_files = missing_lock_files(&topic, false).unwrap_or_default();
        let mut errors: Vec<_> = lock_files.into_iter().map(missing).collect();
        let head = topic.newest_head();
        if let Err(error) = head.and_then(|head| topic.check_head_is_current(&head)) {
            errors.push(error);
        }
        if let Err(error) = topic.check_name_tables() {
            errors.push(error);
        }
        if let Err(error) = erase::list::read(&topic) {
            errors.push(error);
        }
        let meter = |bytes| observer(Progress::Bytes(bytes));
        let may_be_read = topic.root.check_finished().and_then(|()| topic.check_journal());
        match may_be_read.and_then(|()| verify::verify(&topic, &meter)) {
            Ok(found) => errors.extend(found.iter().map(|damage| damage.error(name))),
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) => errors.push(error),
        }
        Ok(errors)
    }

    /// Repairs a topic and returns the steps taken. Unless `executes` is set, it only reports the
    /// steps that it would take.
    pub fn repair(
        &self,
        name: &TopicName,
        executes: bool,
        observer: Observer<'_>,
    ) -> Result<Vec<Repair>> {
        let root = self.root()?;
        let mut steps = Vec::new();
        // Every completed step is reported. A cancellation takes effect before the next one.
        let check_cancelled = || observer(Progress::Bytes(0));
        let mut report = |step: Repair| {
            let _ = observer(Progress::Repair(&step));
            steps.push(step);
        };
        for path in missing_lock_files(&Topic::open_headless(&root, name)?, executes)? {
            report(Repair::MissingFile(path));
        }
        if rebuild::is_needed(&root, name)? {
            if !executes {
                report(Repair::Head);
                return Ok(steps);
            }
            check_cancelled()?;
            rebuild::rebuild(&root, name)?;
            report(Repair::Head);
        }
        let topic = self.open_topic(name)?;
        check_cancelled()?;
        match topic.check_journal() {
            Err(error) if error.kind() == ErrorKind::Damaged && executes => {
                let saved_in = Some(Maintenance::take(&topic)?.repair_journal()?);
                report(Repair::Journal { saved_in });
            }
            Err(error) if error.kind() == ErrorKind::Damaged => {
                report(Repair::Journal { saved_in: None });
                return Ok(steps);
            }
            result => result?,
        }
        if repair_names(&topic, executes)? {
            report(Repair::Names);
        }
        repair_segments(&topic, executes, observer, &mut |damage, saved_in| {
            let offsets = damage.offsets.end.since(damage.offsets.start);
            report(Repair::Segment { damage: damage.error(name), offsets, saved_in });
        })?;
        for group::LostResults { group, input, offsets } in group::lost_results(&topic, executes)? {
            check_cancelled()?;
            if executes {
                // Even an empty edit rewinds the group's commits to before the lost results.
                self.edit_commits(&group, &input, &[], |_, _, _| Ok(()))?;
            }
            report(Repair::Rewind { group, input, offsets });
        }
        Ok(steps)
    }
}

/// The lock files and empty folders that the topic and its groups lack. They are created if
/// `executes` is set.
fn missing_lock_files(topic: &Topic, executes: bool) -> Result<Vec<PathBuf>> {
    Ok([topic.missing_locks(executes)?, group::missing_lock_files(topic, executes)?].concat())
}

/// Returns whether a name table is damaged, and repairs the tables if `executes` is set.
fn repair_names(topic: &Topic, executes: bool) -> Result<bool> {
    match topic.check_name_tables() {
        Err(error) if error.kind() == ErrorKind::Damaged => {}
        Err(error) => return Err(error),
        Ok(()) => return Ok(false),
    }
    if executes {
        Maintenance::take(topic)?.repair_names()?;
    }
    Ok(true)
}

/// Tells `report` of each damaged range, and cuts those out if `executes` is set.
fn repair_segments(
    topic: &Topic,
    executes: bool,
    observer: Observer<'_>,
    report: &mut dyn FnMut(Damage, Option<PathBuf>),
) -> Result<()> {
    let meter = |bytes| observer(Progress::Bytes(bytes));
    if executes {
        return Maintenance::take(topic)?.metered(&meter).repair(report);
    }
    topic.root.check_finished()?;
    for damage in verify::verify(topic, &meter)? {
        report(damage, None);
    }
    Ok(())
}
