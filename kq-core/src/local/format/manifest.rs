//! The files that people may read and edit: `store.toml`, `topic.toml` and `group.toml`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use toml_edit::DocumentMut;

use crate::config::NO_LIMIT;
use crate::units::{Size, Time};
use crate::{Compression, GroupName, Result, TopicSettings, config};

/// Tells a topic from an earlier one of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicId(pub(super) u128);

impl TopicId {
    pub fn random() -> Self {
        Self(fastrand::u128(..))
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }
}

impl fmt::Display for TopicId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for TopicId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let id = u128::from_str_radix(text, 16).ok().filter(|_| text.len() == 32);
        id.map(Self).ok_or("an id is 32 hexadecimal digits")
    }
}

/// Unknown keys are allowed, so that a newer store is refused for its format and not for its keys.
#[derive(Deserialize)]
pub struct StoreFile {
    pub format: toml::Spanned<u32>,
}

impl StoreFile {
    pub fn encode() -> String {
        format!("# This folder is a kq store.\nformat = {}\n", super::VERSION)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct TopicFile {
    #[serde(deserialize_with = "parsed")]
    pub id: TopicId,
    #[serde(default, deserialize_with = "retention")]
    retention: Option<Duration>,
    #[serde(default, deserialize_with = "retention_size")]
    retention_size: Option<u64>,
    #[serde(default)]
    delete_consumed: bool,
    #[serde(default)]
    compact: bool,
    #[serde(default, deserialize_with = "parsed")]
    compression: Compression,
    #[serde(default, deserialize_with = "segment_size")]
    segment_size: Option<u64>,
    #[serde(default, deserialize_with = "max_record_size")]
    max_record_size: Option<u64>,
}

impl TopicFile {
    pub fn encode(id: TopicId, settings: &TopicSettings) -> String {
        let TopicSettings { delete_consumed, compact, compression, .. } = settings;
        let (segment, record) = (Size(settings.segment_size), Size(settings.max_record_size));
        let time = settings.retention.map_or(NO_LIMIT.into(), |time| Time(time).to_string());
        let size = settings.retention_size.map_or(NO_LIMIT.into(), |size| Size(size).to_string());
        format!(
            "id = \"{id}\" # Checksums depend on it: never change it.\n\
             retention = \"{time}\"\n\
             retention-size = \"{size}\"\n\
             delete-consumed = {delete_consumed}\n\
             compact = {compact}\n\
             compression = \"{compression}\"\n\
             segment-size = \"{segment}\"\n\
             max-record-size = \"{record}\"\n"
        )
    }

    /// The text of a topic's file with these settings. Its comments and its layout stay, and so does
    /// the spelling of each value that does not change. Returns `None` if `text` is no such file.
    pub fn edit(text: &[u8], settings: &TopicSettings) -> Option<String> {
        let file: Self = decode(text).ok()?;
        let document = |text: &str| text.parse::<DocumentMut>().ok();
        let old = document(&Self::encode(file.id, &file.settings()))?;
        let new = document(&Self::encode(file.id, settings))?;
        let mut edited = document(str::from_utf8(text).ok()?)?;
        for (key, item) in new.iter().filter(|(key, it)| it.to_string() != old[key].to_string()) {
            let mut value = item.as_value()?.clone();
            if let Some(written) = edited.get(key).and_then(|it| it.as_value()) {
                value.decor_mut().clone_from(written.decor());
            }
            edited[key] = value.into();
        }
        Some(edited.to_string())
    }

    pub fn settings(&self) -> TopicSettings {
        let default = TopicSettings::default();
        TopicSettings {
            retention: self.retention,
            retention_size: self.retention_size,
            delete_consumed: self.delete_consumed,
            compact: self.compact,
            compression: self.compression,
            segment_size: self.segment_size.unwrap_or(default.segment_size),
            max_record_size: self.max_record_size.unwrap_or(default.max_record_size),
        }
    }
}

#[derive(Deserialize)]
pub struct GroupFile {
    #[serde(deserialize_with = "parsed")]
    pub name: GroupName,
}

impl GroupFile {
    pub fn encode(name: &GroupName) -> String {
        format!("name = {}\n", toml::Value::from(name.as_str()))
    }
}

/// Reads one of the three files. The error names the line, and a key that is given twice.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    toml::from_slice(bytes).map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| bytes.get(..span.start)).unwrap_or_default();
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        match (error.message(), error.span().and_then(|span| bytes.get(span))) {
            (message @ "duplicate key", Some(key)) => {
                format!("line {line}: {message} `{}`; keep one", String::from_utf8_lossy(key))
            }
            (message, _) => format!("line {line}: {message}"),
        }
    })
}

fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(
    from: D,
) -> Result<T, D::Error> {
    String::deserialize(from)?.parse().map_err(D::Error::custom)
}

fn retention<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    setting(from, config::retention).map(|limit| limit.0)
}

fn retention_size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    setting(from, config::retention_size).map(|limit| limit.0)
}

fn segment_size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    setting(from, config::segment_size).map(Some)
}

fn max_record_size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    setting(from, config::max_record_size).map(Some)
}

/// Reads a value as its flag would be read. A size may be `"64K"` or `65536`.
fn setting<'de, D: Deserializer<'de>, T>(
    from: D,
    parse: fn(&str) -> Result<T>,
) -> Result<T, D::Error> {
    let value = toml::Value::deserialize(from)?;
    value.as_str().map_or_else(|| parse(&value.to_string()), parse).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "id = '000102030405060708090a0b0c0d0e0f'";

    #[test]
    fn a_topic_file_round_trips() {
        let id = TopicId::random();
        let settings = TopicSettings {
            retention: Some(Duration::from_secs(90)),
            retention_size: Some(10_000_000),
            delete_consumed: true,
            compact: true,
            compression: Compression::Zstd,
            segment_size: 5000,
            max_record_size: 1 << 30,
        };
        let file: TopicFile = decode(TopicFile::encode(id, &settings).as_bytes()).unwrap();
        assert_eq!((file.id, file.settings()), (id, settings));
    }

    #[test]
    fn a_topic_file_may_come_from_a_windows_editor() {
        let text = format!("\u{feff}# mine\r\n{ID}\r\nsegment-size = 4096\r\n");
        assert_eq!(decode::<TopicFile>(text.as_bytes()).unwrap().settings().segment_size, 4096);
    }

    #[test]
    fn an_edit_changes_only_the_values_that_differ() {
        let text = |retention, more| {
            format!(
                "# Ours\n{ID}\n\n# By law\nretention  = {retention} # Ask first\n\
                 segment-size = 4096\n{more}# The end\n"
            )
        };
        let settings = TopicSettings::default().segment_size(4096).compact(true);
        let settings = settings.retention(Duration::from_secs(30));
        let expected = text("\"30s\"", "compact = true\n");
        assert_eq!(TopicFile::edit(text("'7d'", "").as_bytes(), &settings), Some(expected.clone()));
        let from_windows = format!("\u{feff}{}", text("'7d'", "").replace('\n', "\r\n"));
        let edited = TopicFile::edit(from_windows.as_bytes(), &settings).unwrap();
        assert_eq!(edited.replace(['\u{feff}', '\r'], ""), expected);
    }

    #[test]
    fn a_mistake_in_a_topic_file_is_named_with_its_line() {
        let error = |line| decode::<TopicFile>(format!("{ID}\n\n{line}").as_bytes()).err().unwrap();
        assert!(error("segmnt-size = 1").starts_with("line 3: unknown field `segmnt-size`"));
        assert!(error("segment-size = 'big'").starts_with("line 3: expected a size"));
        assert!(error("max-record-size = '2G'").starts_with("line 3: a record's limit"));
        let twice = error("compact = true\ncompact = false");
        assert_eq!(twice, "line 4: duplicate key `compact`; keep one");
    }

    #[test]
    fn a_group_file_holds_any_name() {
        let name = "\"a\" \\ 'b' 订单".parse().unwrap();
        assert_eq!(decode::<GroupFile>(GroupFile::encode(&name).as_bytes()).unwrap().name, name);
    }
}
