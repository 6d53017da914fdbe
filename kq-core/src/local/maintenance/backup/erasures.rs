//! Repeating the store's erasures in the stores of a backup's `removed/`.
//!
//! Each topic there lists the erasures that have been repeated in it, so it is read only when
//! there are new ones.

use std::collections::{HashMap, HashSet};

use super::REMOVED;
use crate::local::Root;
use crate::local::format::erasures::Erasures;
use crate::local::format::manifest::TopicId;
use crate::local::log::Topic;
use crate::local::maintenance::erase::list;
use crate::local::maintenance::{Maintenance, Meter};
use crate::{Error, ErrorKind, Result, TopicName};

/// All that has been erased from a store.
#[derive(Default)]
pub struct StoreErasures {
    /// A topic's copy under another name has the same id, and erasures of its own.
    by_topic: HashMap<(TopicName, TopicId), Erasures>,
    /// For a topic that the store no longer has under its name. Empty lists are left out.
    by_id: HashMap<TopicId, Erasures>,
}

impl StoreErasures {
    /// Starts with the erasures of the topics that have been deleted.
    pub fn of_deleted_topics(root: &Root) -> Result<Self> {
        Ok(Self { by_id: list::of_deleted_topics(root)?.into_iter().collect(), ..Self::default() })
    }

    pub fn add(&mut self, name: &TopicName, id: TopicId, erasures: &Erasures) {
        if !erasures.is_empty() {
            self.by_id.entry(id).or_default().add(erasures);
        }
        self.by_topic.insert((name.clone(), id), erasures.clone());
    }

    /// Erases from every store in `removed/`, whatever it has been renamed to.
    pub fn repeat_in_removed(&self, backup: &Root, meter: Meter<'_>) -> Result<()> {
        if self.by_id.is_empty() {
            return Ok(());
        }
        let Some(removed) = backup.dir().find_dir(REMOVED)? else { return Ok(()) };
        // The caller has the backup's lock, so these are the drafts of backups that were killed.
        removed.discard_drafts()?;
        let with_erasures = self.by_topic.iter().filter(|(_, erasures)| !erasures.is_empty());
        let names = with_erasures.map(|((name, _), _)| name).collect();
        let mut result = Ok(());
        for path in removed.list()?.iter().map(|name| removed.path().join(name)) {
            let repeated = match Root::find(&path) {
                Ok(Some(store)) => self.repeat_in(&store, &names, meter),
                Err(error) if error.kind() != ErrorKind::Invalid && !path.is_file() => Err(error),
                // Whatever is no store is the user's.
                Ok(None) | Err(_) => Ok(()),
            };
            // One store that fails must not keep the records in all the others.
            result = result.and(repeated.map_err(|error| {
                let (store, (problem, _)) = (path.display(), error.problem_and_suggestion());
                let message = format!("cannot erase records from the store {store}: {problem}");
                Error::new(error.kind(), message).with_path(&path)
            }));
            meter(0)?;
        }
        result
    }

    /// `names` are those of the topics that have erasures.
    fn repeat_in(&self, store: &Root, names: &HashSet<&TopicName>, meter: Meter<'_>) -> Result<()> {
        for name in Topic::names(store)? {
            let topic = match Topic::open_headless(store, &name) {
                // Its id cannot be read, and its name does not suggest that it has erased records.
                Err(error) if is_damage(&error) && !names.contains(&name) => continue,
                topic => topic?,
            };
            let erasures = self.by_topic.get(&(name, topic.id)).or(self.by_id.get(&topic.id));
            let Some(erasures) = erasures else { continue };
            let new = erasures.without(&list::repeated(&topic)?);
            if !new.is_empty() {
                let maintenance = Maintenance::take(&topic)?.metered(meter);
                maintenance.repeat_erasures(&new)?;
                list::mark_repeated(&topic, erasures)?;
            }
        }
        Ok(())
    }
}

fn is_damage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Invalid)
}
