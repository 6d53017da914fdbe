//! `kq-admin topic erase`

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use kq_core::cli::internals::{self, Erased, Found};
use kq_core::cli::{Failure, explain, plural};
use kq_core::{Error, ErrorKind, Offset, PartitionId, TopicName};

use crate::execute::{Execute, print};
use crate::maintenance::Job;

/// Remove records, and leave no copy of them in the topic
///
/// Every other offset and commit stays, and consumers pass the gap without a warning. The next backup
/// drops the records too, even from its folder removed/. Dead letters and --to results are copies in
/// other topics, and have to be erased there. It is safe beside live producers and consumers. If it
/// is cut short, run it again.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
#[command(override_usage = "kq-admin topic erase [OPTIONS] <-k KEY|-p N --offset N> NAME")]
#[command(after_long_help = examples!("topic erase orders -p 0 --offset 17", "topic erase orders -k alice"))]
pub struct Erase {
    /// The topic
    name: TopicName,

    /// Every record with this key; may be repeated
    #[arg(short, long, allow_hyphen_values = true, group = "what")]
    key: Vec<OsString>,

    /// The partition of one record
    #[arg(short, long, value_name = "N", requires = "offset", conflicts_with = "key")]
    partition: Option<PartitionId>,

    /// Its offset
    #[arg(long, value_name = "N", requires = "partition", group = "what")]
    offset: Option<u64>,

    #[command(flatten)]
    execute: Execute,
}

impl Erase {
    pub fn run(self, job: &Job<'_>) -> Result<(), Failure> {
        let monitor = job.monitor_without_total("topic erase")?;
        let what = match self.partition.zip(self.offset) {
            Some((partition, offset)) => internals::Erase::Record(partition, Offset::new(offset)),
            None => {
                internals::Erase::Keys(self.key.iter().cloned().map(OsString::into_vec).collect())
            }
        };
        let erased =
            internals::erase(job.store, &self.name, &what, self.execute.is_given, |event| {
                monitor.on_progress(event)
            });
        drop(monitor);
        match erased {
            Ok(erased) => self.describe(&erased).iter().try_for_each(print)?,
            Err(error) if self.execute.is_given && may_be_half_done(&error) => {
                let advice = "the records may still be there, so run this command again";
                return job.conclude(vec![format!("{}; {advice}", explain(&error))]);
            }
            Err(error) => return job.conclude(vec![explain(&error)]),
        }
        self.execute.conclude()
    }

    /// No line shows a key or a value, since either may be the secret.
    fn describe(&self, erased: &Erased) -> Vec<String> {
        let topic = &self.name;
        let (erase, delete, becomes, drops) = if self.execute.is_given {
            ("erased", "deleted", "is now", "will drop")
        } else {
            ("would erase", "would delete", "would become", "would drop")
        };
        let mut lines = Vec::new();
        for (partition, &Found { count, first, last }) in &erased.records {
            let offsets = match count {
                1 => format!("at offset {first}"),
                _ => format!("from offset {first} to {last}"),
            };
            let records = plural(count, "record");
            lines.push(format!(
                "{erase} {records} of topic '{topic}' partition {partition}, {offsets}"
            ));
        }
        if erased.records.is_empty() {
            lines.push(format!(
                "topic '{topic}' has no such record; the next backup {drops} any that it still holds"
            ));
        }
        for path in &erased.damaged {
            lines.push(format!(
                "{delete} {}, whose damaged bytes may include a copy",
                path.display()
            ));
        }
        if let Some((partition, offset)) = erased.uncovered {
            lines.push(format!(
                "the older value at partition {partition} offset {offset} {becomes} the key's \
                 current one; -k erases all the records of a key"
            ));
        }
        if !self.execute.is_given {
            lines.push(
                "dead letters and --to results are copies: erase them in their own topics".into(),
            );
        }
        lines
    }
}

/// Other errors are refusals, which say themselves what to do.
fn may_be_half_done(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::DiskFull | ErrorKind::Io)
}
