//! A member file: what a member tells the rest of its group about itself.

use std::time::Duration;

use crate::wire::{Reader, put_bytes, put_varint};
use crate::{Assignor, TopicName};

/// The bits of the byte after the serial number.
const ROUND_ROBIN: u64 = 1;
const PIPED: u64 = 2;
const FOLLOWS: u64 = 4;
const HAS_NAMESPACE: u64 = 8;
const HAS_DELAY: u64 = 16;

/// A run that commits only at its end, and so keeps its partitions until then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PipedRun {
    /// A random id that the run's threads share. A process id would not do, since containers repeat
    /// those.
    pub id: u64,
    /// Whether it reads records that come after it has joined.
    pub follows: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberFile {
    pub host: String,
    pub pid: u32,
    /// The PID namespace in which the process has that id, if it could tell.
    pub namespace: Option<u64>,
    /// Makes the name unique in the group, among the members of one process and among containers
    /// that share a host name and a process id.
    pub serial: u64,
    pub assignor: Assignor,
    pub piped_run: Option<PipedRun>,
    /// How long after its append the member may leave a record by choice, in whole milliseconds.
    pub delay: Duration,
    pub topics: Vec<TopicName>,
}

impl MemberFile {
    pub fn name(&self) -> String {
        format!("{}-{}-{}", self.host, self.pid, self.serial)
    }

    pub fn shares_a_topic_with(&self, other: &Self) -> bool {
        self.topics.iter().any(|topic| other.topics.contains(topic))
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        put_bytes(&mut out, Some(self.host.as_bytes()));
        put_varint(&mut out, self.pid.into());
        put_varint(&mut out, self.serial);
        let assignor = match self.assignor {
            Assignor::Range => 0,
            Assignor::RoundRobin => ROUND_ROBIN,
        };
        let delay = u64::try_from(self.delay.as_millis()).unwrap_or(u64::MAX);
        let flags = assignor
            | if self.namespace.is_some() { HAS_NAMESPACE } else { 0 }
            | if delay > 0 { HAS_DELAY } else { 0 };
        match self.piped_run {
            None => put_varint(&mut out, flags),
            Some(PipedRun { id, follows }) => {
                put_varint(&mut out, flags | PIPED | if follows { FOLLOWS } else { 0 });
                put_varint(&mut out, id);
            }
        }
        if let Some(namespace) = self.namespace {
            put_varint(&mut out, namespace);
        }
        if delay > 0 {
            put_varint(&mut out, delay);
        }
        for topic in &self.topics {
            put_bytes(&mut out, Some(topic.as_str().as_bytes()));
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut bytes = Reader(bytes);
        let host = bytes.text()?.to_owned();
        let (pid, serial) = (bytes.varint()?.try_into().ok()?, bytes.varint()?);
        let flags = bytes.varint()?;
        let assignor =
            if flags & ROUND_ROBIN == 0 { Assignor::Range } else { Assignor::RoundRobin };
        let piped_run = match flags & !(ROUND_ROBIN | HAS_NAMESPACE | HAS_DELAY) {
            0 => None,
            rest if rest & !FOLLOWS == PIPED => {
                Some(PipedRun { id: bytes.varint()?, follows: rest & FOLLOWS != 0 })
            }
            _ => return None,
        };
        let namespace = if flags & HAS_NAMESPACE == 0 { None } else { Some(bytes.varint()?) };
        let delay =
            Duration::from_millis(if flags & HAS_DELAY == 0 { 0 } else { bytes.varint()? });
        let topics = bytes.rest(|bytes| bytes.text()?.parse().ok())?;
        Some(Self { host, pid, namespace, serial, assignor, piped_run, delay, topics })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_file_of_format_1_decodes_as_a_member_that_is_not_piped() {
        let bytes = b"\x02h\x07\x01\x01\x02t";
        let member_file = MemberFile::decode(bytes).unwrap();
        assert_eq!(
            (member_file.name(), member_file.assignor),
            ("h-7-1".into(), Assignor::RoundRobin)
        );
        assert_eq!(
            (member_file.piped_run, &member_file.topics),
            (None, &vec!["t".parse().unwrap()])
        );
        assert_eq!(member_file.encode(), bytes);
    }
}
