//! Storing a record that has failed for good, with where it came from and why.

use jiff::Timestamp;
use kq_core::cli;
use kq_core::cli::internals::{self, Streak};
use kq_core::{Consumer, Header, NewRecord, Producer, ProducerOptions, TopicName, TopicSettings};

use super::limit::{self, Refusal, RunStreak};
use super::location::RecordLocation;
use super::policy::Blame;
use crate::plan::{HandlerPlan, Plan};

/// Room for the headers that a dead letter gains.
const HEADER_ROOM: u64 = 1 << 20;
/// The highest limit on a record's size that a topic can have.
const LARGEST_RECORD: u64 = 1 << 30;

pub struct DeadLetter<'a> {
    pub to: &'a TopicName,
    pub location: &'a RecordLocation,
    pub record: NewRecord<'a>,
    pub blame: Blame,
    /// How the command failed, for the header `kq.error`.
    pub error: &'a str,
    /// How many attempts have failed.
    pub attempts: u32,
    /// The command's last line on stderr, which may be empty.
    pub stderr: &'a str,
}

/// The members of a run share one, behind a lock.
#[derive(Default)]
pub struct DeadLetterProducer {
    /// Opened for the first letter, so that a run without failures creates no topic. The flag says
    /// whether the topic may delete a record by its own time.
    producer: Option<(Producer, bool)>,
    streak: RunStreak,
}

impl DeadLetterProducer {
    /// Notes that a command has succeeded, so that `--max-failures` counts from zero again.
    pub fn end_streak(&mut self) {
        self.streak = RunStreak::default();
    }

    /// Sends a dead letter, unless `--max-failures` refuses it.
    ///
    /// The group counts the letter before it is sent, in one step with the check. So members that
    /// fail at the same moment cannot pass the limit together, and no kill leaves a letter uncounted.
    pub fn send_within_limit(
        &mut self,
        plan: &Plan,
        handler: &HandlerPlan,
        consumer: &mut Consumer,
        letter: &DeadLetter<'_>,
    ) -> kq_core::Result<Result<(), Refusal>> {
        let run = self.streak;
        let input = letter.location.input;
        let (topic, partition) = (input.topic(plan), input.partition);
        let counts_for_group = letter.blame != Blame::Record;
        let admitted = internals::edit_streak(consumer, topic, partition, |mut group, part| {
            // On Kafka a consumer sees only its own partitions' counts, so the run's may be higher.
            if !cli::is_folder(&plan.store) && run.others.count > group.count {
                group = run.others;
            }
            let now = cli::now();
            limit::check(handler.max_dead_letters, letter.blame, group, run, now)?;
            if counts_for_group {
                *part = Streak { count: part.count.saturating_add(1), last: now };
            }
            Ok(())
        })?;
        if admitted.is_err() {
            return Ok(admitted);
        }
        if let Err(cause) = self.send(plan, letter) {
            if counts_for_group {
                // If this fails too, the count is one too high, which errs on the safe side.
                let _ = internals::edit_streak(consumer, topic, partition, |_, part| {
                    part.count = part.count.saturating_sub(1);
                });
            }
            return Err(cause);
        }
        if counts_for_group {
            self.streak.others = Streak { count: run.others.count + 1, last: cli::now() };
        } else {
            self.streak.bad_records += 1;
        }
        Ok(Ok(()))
    }

    /// The letter is on the disk when this returns, so the record may be committed.
    fn send(&mut self, plan: &Plan, letter: &DeadLetter<'_>) -> kq_core::Result<()> {
        let (producer, has_age_limit) = match &mut self.producer {
            Some(opened) => opened,
            unopened => {
                let topic = super::ensure_topic(&plan.store, letter.to, 1, &topic_settings(plan))?;
                let may_expire = topic.settings.retention.is_some() || !topic.settings_are_known;
                let producer = plan.store.producer(letter.to, ProducerOptions::new())?;
                unopened.insert((producer, may_expire && !cli::is_folder(&plan.store)))
            }
        };
        let location = letter.location;
        let mut added = vec![
            ("kq.topic", location.input.topic(plan).to_string()),
            ("kq.partition", location.input.partition.to_string()),
            ("kq.offset", location.offset().to_string()),
            ("kq.group", plan.group.as_ref().map(ToString::to_string).unwrap_or_default()),
            ("kq.error", letter.error.to_owned()),
            ("kq.time", format!("{:.3}", Timestamp::now())),
            ("kq.attempts", letter.attempts.to_string()),
            ("kq.stderr", letter.stderr.to_owned()),
        ];
        let mut record = letter.record;
        // Kafka's retention goes by a record's own time, so an old record's letter would go at once.
        if *has_age_limit && let Some(time) = record.get_timestamp() {
            // A letter that has failed again has the record's time in that header already.
            if record.get_headers().iter().all(|(name, _)| *name != b"kq.ts") {
                added.push(("kq.ts", time.to_string()));
            }
            record = record.timestamp(cli::now());
        }
        let added: Vec<Header<'_>> =
            added.iter().map(|(name, value)| (name.as_bytes(), Some(value.as_bytes()))).collect();
        // A letter that was sent back and has failed again keeps only the headers of this failure.
        let is_replaced = |name: &[u8]| added.iter().any(|(added_name, _)| *added_name == name);
        let original = letter.record.get_headers().iter().copied();
        let kept = original.filter(|(name, _)| !is_replaced(name));
        let headers: Vec<Header<'_>> = kept.chain(added.iter().copied()).collect();

        producer.append(record.headers(&headers))?;
        producer.flush()?;
        Ok(())
    }
}

/// The settings of a new dead-letter topic. The largest record of any topic that the run reads must
/// fit in it, together with the added headers.
fn topic_settings(plan: &Plan) -> TopicSettings {
    let mut settings = TopicSettings::default();
    let topics = plan.topics.iter().flat_map(|topic| plan.store.topic(topic));
    for topic in topics.filter(|topic| topic.settings_are_known) {
        let needed = (topic.settings.max_record_size + HEADER_ROOM).min(LARGEST_RECORD);
        settings.max_record_size = settings.max_record_size.max(needed);
    }
    settings
}
