//! What a member tells the rest of its group about itself.

use crate::wire::{Reader, put_bytes, put_varint};
use crate::{Assignor, TopicName};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    pub host: String,
    pub pid: u32,
    /// Tells the members of one process apart.
    pub serial: u64,
    pub assignor: Assignor,
    pub topics: Vec<TopicName>,
}

impl Card {
    pub fn name(&self) -> String {
        format!("{}-{}-{}", self.host, self.pid, self.serial)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        put_bytes(&mut out, Some(self.host.as_bytes()));
        put_varint(&mut out, self.pid.into());
        put_varint(&mut out, self.serial);
        out.push(match self.assignor {
            Assignor::Range => 0,
            Assignor::RoundRobin => 1,
        });
        self.topics.iter().for_each(|topic| put_bytes(&mut out, Some(topic.as_str().as_bytes())));
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut bytes = Reader(bytes);
        Some(Self {
            host: bytes.text()?.to_owned(),
            pid: bytes.varint()?.try_into().ok()?,
            serial: bytes.varint()?,
            assignor: match bytes.varint()? {
                0 => Assignor::Range,
                1 => Assignor::RoundRobin,
                _ => return None,
            },
            topics: bytes.rest(|bytes| bytes.text()?.parse().ok())?,
        })
    }
}
