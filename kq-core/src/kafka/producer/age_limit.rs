//! Refusing a record that Kafka would delete on arrival, since its retention goes by a record's own time.

use std::time::Duration;

use crate::kafka::settings::{Described, WEEK};
use crate::units::{self, Time};
use crate::{Error, NewRecord, Result, TopicName, TopicSettings};

pub enum AgeLimit {
    /// The topic keeps a record whatever its time.
    None,
    Retention(Duration),
    /// The user may not read the topic's settings, so it may well have Kafka's default retention.
    Unknown,
}

impl AgeLimit {
    pub fn of(described: Option<&Described>, settings: &TopicSettings) -> Self {
        match (described, settings.retention) {
            (None, _) => Self::Unknown,
            (Some(topic), Some(retention)) if !topic.stamps_records() => Self::Retention(retention),
            _ => Self::None,
        }
    }

    pub fn check(&self, topic: &TopicName, record: &NewRecord<'_>) -> Result<()> {
        // A record with a time of 0 or less is kept as long as a new one.
        let Some(time) = record.timestamp.filter(|&time| time > 0) else { return Ok(()) };
        let limit = match *self {
            Self::None => return Ok(()),
            Self::Retention(retention) => retention,
            Self::Unknown => WEEK,
        };
        if units::now() - time <= units::millis(limit) {
            return Ok(());
        }
        let limit = Time(limit);
        let message = match self {
            Self::Unknown => format!(
                "a record is over {limit} old, so Kafka would delete it on arrival if topic '{topic}' \
                 has the default retention; kq needs the DescribeConfigs right on the topic to tell"
            ),
            _ => format!(
                "a record is older than the {limit} retention of topic '{topic}', so Kafka would \
                 delete it on arrival; give the topic a longer --retention, or none"
            ),
        };
        Err(Error::invalid(message).in_topic(topic))
    }
}
