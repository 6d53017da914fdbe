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
const BACKUP: &str = "backup.lock";

/// Of each list, one lock must be held. Paths are within a topic's or a group's folder.
fn guards(kind: &str, inside: &[&str], change: &Change) -> &'static [&'static [&'static str]] {
    let is_segment = |name: &str| name.ends_with(".log");
    match (kind, inside, change) {
        (.., Change::Sync) => &[],
        ("topics", [], Change::RenameTo(_)) => &[&[MAINTENANCE], &[APPEND, BACKUP]],
        ("topics", ["head"], Change::Write(..)) => &[&[APPEND]],
        ("topics", ["head"], _) => &[&[MAINTENANCE], &[APPEND]],
        ("topics", ["topic.toml" | "erased" | "erased.repeated"] | ["damaged" | "names", _], _) => {
            &[&[MAINTENANCE]]
        }
        ("topics", [_, name], _) if name.ends_with(".new") => &[&[MAINTENANCE, BACKUP]],
        ("topics", [_, name], Change::Remove) if is_segment(name) => &[&[MAINTENANCE, APPEND]],
        ("topics", [_, name], _) if is_segment(name) => &[&[APPEND]],
        ("groups", [], Change::RenameTo(_)) => &[&[GROUP, BACKUP]],
        ("groups", [_, "offsets"], Change::Write(..)) => &[&[GROUP]],
        ("groups", [_, "partitions.lock"], Change::Create) => &[&[GROUP]],
        ("groups", ["members", _], Change::Create | Change::Remove) => &[&[GROUP]],
        _ => &[],
    }
}

/// Returns how many changes needed a lock.
pub fn check(stage: &Stage) -> usize {
    let (mut held, mut guarded) = (BTreeSet::<&PathBuf>::new(), 0);
    for event in &stage.events {
        match event {
            Event::Locked(lock) => {
                let has_passed = held.contains(&lock.with_file_name(TURNSTILE));
                assert!(has_passed || !lock.ends_with(APPEND), "{event} jumps the queue");
                held.insert(lock);
            }
            Event::Unlocked(lock) => _ = held.remove(lock),
            Event::Changed(path, change) => {
                for any in needs(path, change) {
                    let is_held = any.iter().any(|lock| held.contains(lock));
                    assert!(is_held, "`{}` lacks {any:?} for {event}", stage.step.job.line);
                    guarded += 1;
                }
            }
            Event::Printed(_) => {}
        }
    }
    guarded
}

/// The guards of a change, as paths from the disk's root.
fn needs(path: &Path, change: &Change) -> Vec<Vec<PathBuf>> {
    let path = match change {
        // A file that replaces another is judged as that one.
        Change::RenameTo(to) if is_file_of_topic(to) => to,
        _ => path,
    };
    let parts: Vec<_> = path.to_str().unwrap().split('/').collect();
    let at = parts.iter().rposition(|&it| it == "topics" || it == "groups").unwrap_or(parts.len());
    let (store, [kind, owner, inside @ ..]) = parts.split_at(at) else { return Vec::new() };
    if store.iter().any(is_draft) || is_draft(owner) || inside.iter().rev().skip(1).any(is_draft) {
        return Vec::new();
    }
    let lock = |&name: &&str| match name {
        BACKUP => PathBuf::from_iter(store).join(name),
        _ => PathBuf::from_iter(&parts[..at + 2]).join(name),
    };
    guards(kind, inside, change).iter().map(|any| any.iter().map(lock).collect()).collect()
}

fn is_file_of_topic(path: &Path) -> bool {
    ["head", "topic.toml", "erased", "erased.repeated"].iter().any(|name| path.ends_with(name))
}

/// Nobody else knows of a draft.
fn is_draft(name: &&str) -> bool {
    name.starts_with("~draft-")
}
