//! What `check` says of a record that has failed: what it waits for, its attempt and its last error.

use kq_core::cli::internals::groups::record_at;
use kq_core::cli::internals::{Ending, Retry};
use kq_core::cli::{now, plural, quoted_key, suggested_command, time_until};
use kq_core::{Offset, OwnedRecord, PartitionId, Store, TopicPartition};

use super::diagnosis::Backlog;
use crate::listing;

/// `parked` is the number of parked keys in the record's whole topic.
pub fn explain(record: &Backlog<'_>, parked: u64, store: &Store) -> String {
    let Backlog { topic, partition, .. } = *record;
    let mut parts = Vec::new();
    if parked > 0 {
        let verb = if parked == 1 { "is" } else { "are" };
        parts.push(format!("{} {verb} parked in topic '{topic}'", plural(parked, "key")));
    }
    let Some((offset, retry)) = record.failure else {
        parts.push(match record.member {
            Some(member) => {
                format!("none waits for a retry now, and {member} is working through their records")
            }
            None => "none waits for a retry now, so the next run takes up their records".into(),
        });
        return parts.join("; ");
    };
    let found = read(store, record, offset);
    if let Some(None) = found {
        parts.push(format!(
            "the record that had failed, at offset {offset} of {topic}:{partition}, is gone"
        ));
        parts.push(format!(
            "the one after it {}",
            next_attempt(Retry { failures: 0, ..retry }, record.member.is_some())
        ));
        return parts.join("; ");
    }
    let subject = match retry.records {
        1 => {
            let key = found.flatten().and_then(|found| found.key().map(quoted_key));
            let key = key.map_or_else(String::new, |key| format!(", with the key {key},"));
            format!("offset {offset} of {topic}:{partition}{key}")
        }
        records => format!("a batch of {records} from offset {offset} of {topic}:{partition}"),
    };
    parts.push(format!("{subject} {}", next_attempt(retry, record.member.is_some())));
    parts.push(format!("attempt {} {}", retry.failures, ending(retry.ending)));
    parts.push(if retry.ending == Ending::Code(75) {
        "the command blames something that it needs and not the record, so mend that".into()
    } else if retry.records > 1 {
        "see the command's messages; --dead-letter would find the bad records".into()
    } else {
        let store = suggested_command::store_flag(store);
        format!(
            "see the command's messages, and for the record run: kq-consume {store} -p {partition} \
             -o {offset} -n 1 -J {}",
            if topic.starts_with('-') { format!("-- {topic}") } else { topic.into() }
        )
    });
    parts.join("; ")
}

/// The record at an offset, or the lack of one, unless the topic cannot be read.
fn read(store: &Store, backlog: &Backlog<'_>, offset: u64) -> Option<Option<OwnedRecord>> {
    let (topic, partition) =
        (backlog.topic.parse().ok()?, PartitionId::new(backlog.partition).ok()?);
    record_at(store, &TopicPartition::new(&topic, partition), Offset::new(offset)).ok()
}

fn next_attempt(retry: Retry, has_member: bool) -> String {
    let (attempt, wait) = (u64::from(retry.failures) + 1, listing::age(time_until(retry.due)));
    let is_due = retry.due <= now();
    if retry.is_spent && !has_member {
        "is out of retries, and is tried again by the next run".into()
    } else if retry.is_spent && !is_due {
        format!("is out of retries, and is tried again in {wait}")
    } else if !is_due {
        format!("waits for attempt {attempt}, which is due in {wait}")
    } else if has_member {
        format!("is due for attempt {attempt}, which may be running")
    } else {
        format!("waits for the next run to make attempt {attempt}")
    }
}

fn ending(ending: Ending) -> String {
    match ending {
        Ending::Other => "failed".into(),
        Ending::Timeout => "timed out".into(),
        Ending::Code(65) => "exited 65 (bad record)".into(),
        Ending::Code(75) => "exited 75 (try later)".into(),
        Ending::Code(code) => format!("exited {code}"),
        Ending::Signal(signal) => format!("was killed by signal {signal}"),
    }
}
