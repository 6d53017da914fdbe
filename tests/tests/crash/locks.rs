//! Every change in a record is made under the lock that guards it. A race may never show a lock to be
//! missing, and this always does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::disk::Change;
use crate::stage::Stage;
use crate::trace::Event;

const APPEND: &str = "append.lock";
const MAINTENANCE: &str = "maintenance.lock";
const TURNSTILE: &str = "turnstile.lock";
const GROUP: &str = "lock";
const BACKUP: &str = "../../backup.lock";

/// Of each list, one lock must be held. Paths are within a topic's or a group's folder.
fn guards(kind: &str, inside: &[&str], change: &Change) -> &'static [&'static [&'static str]] {
    let is_segment = |name: &str| name.ends_with(".log");
    match (kind, inside, change) {
        (.., Change::Sync) => &[],
        ("topics", [], Change::RenameTo(_)) => &[&[MAINTENANCE], &[APPEND, BACKUP]],
        ("topics", ["head"], Change::Write(..)) => &[&[APPEND]],
        ("topics", ["head"], _) => &[&[MAINTENANCE], &[APPEND]],
        ("topics", ["topic.toml"] | ["damaged", _], _) => &[&[MAINTENANCE]],
        ("topics", [_, name], _) if name.ends_with(".new") => &[&[MAINTENANCE, BACKUP]],
        ("topics", [_, name], Change::Remove) if is_segment(name) => &[&[MAINTENANCE, APPEND]],
        ("topics", [_, name], _) if is_segment(name) => &[&[APPEND]],
        ("groups", [], Change::RenameTo(_)) => &[&[GROUP, BACKUP]],
        ("groups", [_, "offsets"], Change::Write(..)) => &[&[GROUP]],
        ("groups", ["members", _], Change::Create | Change::Remove) => &[&[GROUP]],
        _ => &[],
    }
}

/// Returns how many changes needed a lock.
pub fn check(stage: &Stage) -> usize {
    let (mut held, mut guarded) = (BTreeSet::<&PathBuf>::new(), 0);
    for event in &stage.events {
        let path = match event {
            Event::Locked(lock) => {
                let has_passed = held.contains(&lock.with_file_name(TURNSTILE));
                assert!(has_passed || !lock.ends_with(APPEND), "{event} jumps the queue");
                held.insert(lock);
                continue;
            }
            Event::Unlocked(lock) => {
                held.remove(lock);
                continue;
            }
            Event::Printed(_) => continue,
            // A file that replaces another is judged as that one.
            Event::Changed(_, Change::RenameTo(to)) if is_file_of_topic(to) => to,
            Event::Changed(path, _) => path,
        };
        let (Event::Changed(_, change), Some(parts)) = (event, path.to_str()) else { continue };
        let parts: Vec<_> = parts.split('/').collect();
        let Some(at) = parts.iter().rposition(|&it| it == "topics" || it == "groups") else {
            continue;
        };
        if parts.get(at + 1).is_none()
            || parts[at + 1..parts.len() - 1].iter().any(is_draft)
            || is_draft(&parts[at + 1])
        {
            continue;
        }
        let folder = PathBuf::from_iter(&parts[..at + 2]);
        let lock = |name: &str| match name {
            BACKUP => PathBuf::from_iter(&parts[..at]).join("backup.lock"),
            _ => folder.join(name),
        };
        for any in guards(parts[at], &parts[at + 2..], change) {
            let is_held = any.iter().any(|name| held.contains(&lock(name)));
            assert!(is_held, "`{}` lacks {any:?} for {event}", stage.step.job.line);
            guarded += 1;
        }
    }
    guarded
}

fn is_file_of_topic(path: &Path) -> bool {
    path.ends_with("head") || path.ends_with("topic.toml")
}

/// Nobody else knows of a draft.
fn is_draft(name: &&str) -> bool {
    name.starts_with("~draft-")
}
