//! `kq-admin repair`

use kq_core::cli::internals::{feeding_groups, problem_and_suggestion};
use kq_core::cli::{Failure, ProgressBar, explain, plural, say, suggested_command};
use kq_core::{Depth, Progress, Repair as Step, Scope, Store, TopicName};

use super::Job;
use super::verify::group_suggestions;
use crate::execute::{Execute, print};

/// Set a topic's damaged bytes aside, and keep every sound record
///
/// Sound records keep their offsets. The damaged bytes go to a file in the topic's folder, and a
/// consumer that comes to their offsets is told what it missed. A backup that has those records
/// keeps them, in its folder removed/. A head that is destroyed, or older than the log, is made
/// anew from the segments, and lock files that were removed are put back. A group whose --to
/// results the topic has lost is taken back, so that its next run makes them again.
#[derive(clap::Args)]
#[command(after_long_help = examples!("repair orders"))]
pub struct Repair {
    /// The topic
    topic: TopicName,

    #[command(flatten)]
    execute: Execute,
}

impl Repair {
    pub fn run(self, job: &Job<'_>) -> Result<(), Failure> {
        let (topic, monitor) = (&self.topic, job.monitor("repair", Some(&self.topic))?);
        let mut printed = Ok(());
        // Each step is printed as it is done, since a later one may fail.
        let progress = |event: Progress<'_>| {
            if let (Progress::Repair(step), Ok(())) = (event, &printed) {
                printed = ProgressBar::aside(|| print(self.describe(step)));
            }
            monitor.on_progress(event)
        };
        let steps = if self.execute.is_given {
            job.store.repair(topic, progress)
        } else {
            job.store.plan_repair(topic, progress)
        };
        drop(monitor);
        printed?;
        let steps = match steps {
            Ok(steps) => steps,
            Err(error) => return job.conclude(vec![explain(&error)]),
        };
        if steps.is_empty() {
            print(format!("topic '{topic}' has no damage"))?;
        }
        if steps.iter().any(|step| matches!(step, Step::Segment { offsets: 1.., .. })) {
            self.tell_of_lost_results(job.store)?;
        }
        // `repair` does not repair groups, so it suggests what to do about a damaged one.
        if let Ok(survey) =
            job.store.survey(&Scope::new().topic(topic.clone()).depth(Depth::Groups))
        {
            group_suggestions(job.store, &survey.faults).iter().for_each(say);
        }
        if steps.is_empty() { Ok(()) } else { self.execute.conclude() }
    }

    fn describe(&self, step: &Step) -> String {
        let topic = &self.topic;
        let (verb, past_tense, what) = match step {
            Step::MissingFile(path) => ("make", "made", format!("{} anew", path.display())),
            Step::Head => {
                let what = format!(
                    "the head of topic '{topic}' anew from its segments; an append that was cut short \
                     may then count as stored, empty partitions may be gone, trimmed records may be \
                     back, --id, --id-per-file and --to may repeat records, and --tail may start again \
                     at the top of the named file"
                );
                ("make", "made", what)
            }
            Step::Journal { saved_in, .. } => {
                let mut what = format!(
                    "the damaged journal of topic '{topic}', keeping each record that is sound there \
                     or in its segment"
                );
                if let Some(path) = saved_in {
                    what += &format!("; the bytes are in {}", path.display());
                }
                ("empty", "emptied", what)
            }
            Step::Names => {
                let what = format!(
                    "the damaged part of the names of topic '{topic}'; --id may store those inputs again"
                );
                ("drop", "dropped", what)
            }
            Step::Segment { damage, saved_in, .. } => {
                let mut what = problem_and_suggestion(damage).0.to_owned();
                if let Some(path) = saved_in {
                    what += &format!("; the bytes are in {}", path.display());
                }
                ("cut out", "cut out", what)
            }
            Step::Rewind { group, input, offsets, .. } => {
                let what = format!(
                    "group '{group}' back by {} of topic '{input}', since topic '{topic}' lacks their \
                     results; its command then runs for them again",
                    plural(*offsets, "record")
                );
                ("take", "took", what)
            }
            other => ("take", "took", format!("the step {other:?}")),
        };
        if self.execute.is_given {
            format!("{past_tense} {what}")
        } else {
            format!("would {verb} {what}")
        }
    }

    /// Nothing says which input a damaged record was the result of, so the user has to choose.
    fn tell_of_lost_results(&self, store: &Store) -> Result<(), Failure> {
        for (group, input) in feeding_groups(store, &self.topic)? {
            let flags =
                format!("-t {input} --to-earliest {}", suggested_command::store_flag(store));
            let reset = suggested_command::admin("group reset", group.as_str(), &flags);
            print(format!(
                "those records may be results of group '{group}'; a reset has them made again, and \
                 repeats the other results from the same point on: {reset}"
            ))?;
        }
        Ok(())
    }
}
