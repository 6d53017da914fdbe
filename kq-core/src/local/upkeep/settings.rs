//! Changing a topic's settings and its partition count.

use super::Upkeep;
use crate::local::format::head::Extent;
use crate::{Error, Result, TopicSettings};

impl Upkeep<'_> {
    pub fn alter(&mut self, change: impl FnOnce(&mut TopicSettings)) -> Result<()> {
        let before = self.settings.clone();
        change(&mut self.settings);
        self.settings.check()?;
        if self.settings == before {
            return Ok(());
        }
        self.topic.root.even_if_full(|| self.topic.save_settings(&self.settings))
    }

    pub fn grow(&self, partitions: usize) -> Result<()> {
        self.topic.change_head(|head| {
            let (name, has) = (&self.topic.name, head.partitions.len());
            let refusal = if partitions < has {
                format!("has {has} partitions and cannot shrink to {partitions}")
            } else if partitions > has && self.settings.compact {
                "is compacted and cannot grow, since a key that moved would keep its old value"
                    .into()
            } else {
                head.partitions.resize(partitions, Extent::default());
                return Ok(());
            };
            Err(Error::invalid(format!("topic '{name}' {refusal}; copy it into a new topic")))
        })
    }
}
