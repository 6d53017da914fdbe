//! `kq-admin backup`

use std::path::PathBuf;

use kq_core::Kept;
use kq_core::cli::{Failure, expand_home, explain, plural, say};

use super::Job;

/// Copy the store, as it is at one instant, into a folder
///
/// DIR is then a store itself. Run again, it copies only what is new, and completes a backup that was
/// cut short. It is safe beside live producers and consumers. What retention, compaction or trim
/// --consumed has taken goes from the backup too. What trim took with --before or -g is kept in
/// DIR/removed for 30 days. What a repair took, and a deleted topic, stay there until you delete them.
/// What topic erase has taken goes from all of DIR.
#[derive(clap::Args)]
#[command(after_long_help = examples!("backup /mnt/backup/kq"))]
pub struct Backup {
    /// A new or empty folder, or an earlier backup
    dir: PathBuf,
}

impl Backup {
    pub fn run(self, job: &Job<'_>) -> Result<(), Failure> {
        let dir = expand_home(self.dir)?;
        let monitor = job.monitor("backup", None)?;
        match job.store.backup(dir, |event| monitor.on_progress(event)) {
            Ok(kept) => {
                kept.iter().map(describe).for_each(say);
                Ok(())
            }
            Err(error) => job.conclude(vec![format!(
                "{}; the backup was not brought up to date",
                explain(&error)
            )]),
        }
    }
}

fn describe(kept: &Kept) -> String {
    match kept {
        Kept::Topic(path) => format!(
            "a topic that the store no longer has is kept in {} until you delete it",
            path.display()
        ),
        Kept::Records { topic, count, store, days, .. } => {
            let (cause, time) = match days {
                Some(days) => ("trim", format!("for {days} days")),
                None => ("repair", "until you delete it".into()),
            };
            let (records, store) = (plural(*count, "record"), store.display());
            format!(
                "kept {records} that a {cause} took from topic '{topic}' in the store {store}, {time}"
            )
        }
        other => format!("kept {other:?}"),
    }
}
