//! A topic of a folder as the far end of a stream. The stream's count is a checkpoint among the topic's
//! names.

use super::Folder;
use super::format::forwarding::checkpoint_name;
use super::format::names::Name;
use super::log::{GuardedWriter, Swap};
use crate::destination::CountedWriter;
use crate::wire::Reader;
use crate::{Error, ErrorKind, NewRecord, ProducerOptions, Result, TopicName};

pub struct CountedAppends {
    writer: GuardedWriter,
    name: Name,
    /// The topic and its store, as a message names them.
    place: String,
}

impl Folder {
    /// A writer whose checkpoints are guarded by the lock of the name `guard`.
    pub fn guarded_writer(&self, topic: &TopicName, guard: Name) -> Result<GuardedWriter> {
        GuardedWriter::new(self.writer(topic, &ProducerOptions::new().atomic(true))?, guard)
    }

    pub fn counted_writer(&self, topic: &TopicName, token: u64) -> Result<CountedAppends> {
        let name = checkpoint_name(&[&token.to_le_bytes()]);
        let (writer, place) =
            (self.guarded_writer(topic, name)?, format!("topic '{topic}' in {self}"));
        Ok(CountedAppends { writer, name, place })
    }
}

impl CountedWriter for CountedAppends {
    const FORGETS_COUNTS: bool = false;

    fn count(&mut self) -> Result<Option<u64>> {
        Ok(self.writer.read([self.name], |state| Reader(state).u64())?.pop().flatten())
    }

    #[inline]
    fn append(&mut self, record: &NewRecord<'_>) -> Result<()> {
        self.writer.append(record)
    }

    fn is_holding(&self) -> bool {
        self.writer.is_holding()
    }

    fn prepare(&mut self, _: u64) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self, count: u64) -> Result<()> {
        let encode = |count: u64| count.to_le_bytes().to_vec();
        let swap = Swap {
            name: self.name,
            from: (count > 0).then(|| encode(count)),
            to: encode(count + 1),
        };
        if self.writer.store(vec![swap])? {
            return Ok(());
        }
        let message = format!(
            "the group's checkpoint in {} has moved, as when a copy of the group's store forwards \
             there too; the append was refused",
            self.place
        );
        Err(Error::new(ErrorKind::Busy, message))
    }
}
