//! `kq-admin repair`

use kq_core::cli::{Failure, Progress, say};
use kq_core::{Depth, Scope, TopicName};

use super::verify::group_remedies;
use super::{Job, describe};
use crate::execute::{Execute, print};

/// Set a topic's damaged bytes aside, and keep every sound record
///
/// Sound records keep their offsets. The damaged bytes go to a file in the topic's folder, and a
/// consumer that comes to their offsets is told what it missed. A backup may still have those
/// records, until it is next run. A destroyed head is made anew from the segments, and lock
/// files that were removed are put back.
#[derive(clap::Args)]
#[command(after_long_help = examples!("repair orders", "repair orders --execute"))]
pub struct Repair {
    /// The topic
    topic: TopicName,

    #[command(flatten)]
    execute: Execute,
}

impl Repair {
    pub fn run(self, job: &Job<'_>) -> Result<(), Failure> {
        let (topic, work) = (&self.topic, job.work("repair", Some(&self.topic))?);
        let empties = work.missing_empties(topic, self.execute.is_given)?;
        for path in &empties {
            let verb = if self.execute.is_given { "made" } else { "would make" };
            Progress::aside(|| print(format!("{verb} {} anew", path.display())))?;
        }
        let is_rebuilt = work.rebuild_head(topic, self.execute.is_given)?;
        if is_rebuilt {
            let deed = format!(
                "the head of topic '{topic}' anew from its segments; an append that was cut short may \
                 then count as stored, empty partitions may be gone, and --id and --to may repeat records"
            );
            self.execute.allow(format!("make {deed}"))?;
            Progress::aside(|| print(format!("made {deed}")))?;
        }
        let (verb, found) = match self.execute.is_given {
            true => ("cut out", work.repair(topic)),
            false => (
                "would cut out",
                work.verify(topic).map(|all| all.into_iter().map(|it| (it, None)).collect()),
            ),
        };
        let found = match found {
            Ok(found) => found,
            Err(error) => return job.conclude(vec![error.to_string()]),
        };
        Progress::aside(|| {
            if found.is_empty() && empties.is_empty() && !is_rebuilt {
                print(format!("topic '{topic}' has no damage"))?;
            }
            found.iter().try_for_each(|(damage, copy)| {
                let copy =
                    copy.as_ref().map(|path| format!("; the bytes are in {}", path.display()));
                print(format!("{verb} {}{}", describe(topic, damage), copy.unwrap_or_default()))
            })
        })?;
        // Whoever came here for a damaged group is told where to go instead.
        let mut scope = Scope::default();
        (scope.topic, scope.depth) = (Some(topic.clone()), Depth::Groups);
        if let Ok(survey) = job.store.survey(&scope) {
            group_remedies(job.store, &survey.faults).iter().for_each(say);
        }
        self.execute.conclude()
    }
}
