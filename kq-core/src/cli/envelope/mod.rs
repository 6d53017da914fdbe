//! A whole record in one JSON object, as `kq-consume -J` prints it, and as do kcat, rpk, kaf,
//! kafkactl and kt.

mod headers;

use std::borrow::Cow;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use self::headers::{AnyHeaders, Headers};
use crate::Header;

/// How many times larger than its record an envelope may be, with escapes of six bytes for one.
pub const MAX_GROWTH: usize = 6;

type Bytes<'a> = Cow<'a, [u8]>;
type HeaderList<'a> = Vec<(Bytes<'a>, Option<Bytes<'a>>)>;

#[derive(Debug, Default, PartialEq)]
pub struct Envelope<'a> {
    pub key: Option<Bytes<'a>>,
    /// Whether the envelope says what its key is, if only that it is null.
    pub has_key_field: bool,
    pub payload: Option<Bytes<'a>>,
    pub headers: HeaderList<'a>,
    pub timestamp: Option<i64>,
    pub partition: Option<i64>,
}

impl<'a> Envelope<'a> {
    pub fn parse(text: &'a [u8]) -> Result<Self, String> {
        let read = |takes_json| {
            let mut parser = serde_json::Deserializer::from_slice(text);
            let fields = parser.deserialize_map(Reader { takes_json })?;
            parser.end().map(|()| fields)
        };
        // kaf, and kcat with Avro, print a key or a value that is JSON as it is, and rpk and kaf
        // print headers as objects. Finding that out first would slow every other envelope.
        let fields = read(false)
            .or_else(|error| read(true).ok().filter(Fields::is_from_a_tool).ok_or(error))
            .map_err(|error| format!("not an envelope: {}", cause(error)))?;
        if let Some(part) = fields.undecoded {
            return Err(format!("the tool that printed it has left out its {part}"));
        }
        fields.into_envelope().map_err(|why| format!("not an envelope: {}", cause(why)))
    }

    pub fn headers(&self) -> impl Iterator<Item = Header<'_>> {
        self.headers.iter().map(|(name, value)| (&**name, value.as_deref()))
    }
}

/// An error without its line and column, which are those of a text that has lost its white space.
fn cause(error: impl fmt::Display) -> String {
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
    // serde quotes a string of the wrong type in full.
    cause.chars().take(200).collect()
}

/// The fields as they were printed. Those that only some tools print stay JSON text until they are
/// needed, so they can hold anything beside kq's own.
#[derive(Default)]
struct Fields<'a> {
    key: Option<Option<Bytes<'a>>>,
    payload: Option<Option<Bytes<'a>>>,
    value: Option<&'a RawValue>,
    headers: HeaderList<'a>,
    ts: Option<i64>,
    timestamp: Option<&'a RawValue>,
    partition: Option<i64>,
    has_offset: bool,
    has_topic: bool,
    /// The part of the record that the tool says it has not printed, and the field that says so.
    undecoded: Option<&'static str>,
    key_encoding: Option<String>,
    payload_encoding: Option<String>,
    headers_encoding: Option<String>,
}

impl<'a> Fields<'a> {
    fn is_from_a_tool(&self) -> bool {
        self.partition.is_some() && self.has_offset
    }

    fn into_envelope(self) -> Result<Envelope<'a>, String> {
        let is_from_a_tool = self.is_from_a_tool();
        let payload = match (self.payload, self.value) {
            (Some(payload), _) => payload,
            (None, Some(value)) => {
                content(value, is_from_a_tool).map_err(|why| format!("'value': {why}"))?
            }
            // rpk leaves out a value that is null.
            (None, None) if is_from_a_tool && self.has_topic && self.timestamp.is_some() => None,
            // Any other object would otherwise be stored as a null.
            (None, None) => {
                return Err(
                    "it has no 'payload' or 'value' (kq-produce takes other JSON with -i json)"
                        .into(),
                );
            }
        };
        let timestamp = match (self.ts, self.timestamp) {
            (None, Some(time)) => moment(time)?,
            (ts, _) => ts,
        };
        let Self { key, headers, partition, .. } = self;
        let (has_key_field, key) = (key.is_some(), key.flatten());
        let mut envelope = Envelope { key, has_key_field, payload, headers, timestamp, partition };
        let headers =
            envelope.headers.iter_mut().flat_map(|(n, v)| [Some(n), v.as_mut()]).flatten();
        decode("key", self.key_encoding, &mut envelope.key)?;
        decode("payload", self.payload_encoding, &mut envelope.payload)?;
        decode("headers", self.headers_encoding, headers)?;
        Ok(envelope)
    }
}

struct Reader {
    /// Whether a key or a payload may be any JSON, and headers may be objects.
    takes_json: bool,
}

impl Reader {
    fn bytes<'a, A: MapAccess<'a>>(&self, map: &mut A) -> Result<Option<Bytes<'a>>, A::Error> {
        if self.takes_json {
            return content(map.next_value()?, true).map_err(Error::custom);
        }
        map.next_value().map(Raw::bytes)
    }

    fn headers<'a, A: MapAccess<'a>>(&self, map: &mut A) -> Result<HeaderList<'a>, A::Error> {
        if self.takes_json {
            return map.next_value().map(|AnyHeaders(headers)| headers.0);
        }
        map.next_value().map(|Headers(list)| list)
    }
}

impl<'a> Visitor<'a> for Reader {
    type Value = Fields<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object (jq '.[]' takes them out of an array)")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut it = Fields::default();
        while let Some(Raw(name)) = map.next_key()? {
            let mut lacks =
                |part, why: Option<IgnoredAny>| it.undecoded = why.and(part).or(it.undecoded);
            // kafkactl's names start with a capital.
            let read = match &*name {
                b"key" | b"Key" => self.bytes(&mut map).map(|key| it.key = Some(key)),
                b"payload" => self.bytes(&mut map).map(|value| it.payload = Some(value)),
                b"value" | b"Value" => map.next_value().map(|value| it.value = Some(value)),
                b"headers" | b"Headers" => self.headers(&mut map).map(|list| it.headers = list),
                b"ts" => map.next_value().and_then(millis).map(|time| it.ts = time),
                b"timestamp" | b"Timestamp" => map.next_value().map(|at| it.timestamp = Some(at)),
                b"partition" | b"Partition" => {
                    map.next_value().map(|number| it.partition = whole_number(number))
                }
                b"offset" | b"Offset" => map.next_value().map(|IgnoredAny| it.has_offset = true),
                b"topic" => map.next_value().map(|IgnoredAny| it.has_topic = true),
                b"key_error" => {
                    map.next_value().map(|why| lacks(Some("key: see 'key_error'"), why))
                }
                b"payload_error" => {
                    map.next_value().map(|why| lacks(Some("value: see 'payload_error'"), why))
                }
                b"value_size" => {
                    map.next_value().map(|size| lacks(Some("value, for --meta-only"), size))
                }
                b"key_encoding" => map.next_value().map(|name| it.key_encoding = name),
                b"payload_encoding" => map.next_value().map(|name| it.payload_encoding = name),
                b"headers_encoding" => map.next_value().map(|name| it.headers_encoding = name),
                _ => map.next_value::<IgnoredAny>().map(drop),
            };
            read.map_err(|e| Error::custom(format!("'{}': {}", name.escape_ascii(), cause(e))))?;
        }
        Ok(it)
    }
}

/// A string's bytes, or the text of any other JSON if that is taken.
fn content(json: &RawValue, takes_json: bool) -> Result<Option<Bytes<'_>>, String> {
    match json.get() {
        text if takes_json && text != "null" && !text.starts_with('"') => {
            Ok(Some(text.as_bytes().into()))
        }
        text => serde_json::from_str(text).map(Raw::bytes).map_err(cause),
    }
}

/// A whole number. `1e3` and `1000.0` count too, since some programs print every number as a float.
fn whole_number(json: &RawValue) -> Option<i64> {
    let is_exact = |float: &f64| float.fract() == 0.0 && float.abs() < 9e15;
    let float = || json.get().parse().ok().filter(is_exact).map(|float| float as i64);
    json.get().parse().ok().or_else(float)
}

fn millis<E: Error>(time: Option<&RawValue>) -> Result<Option<i64>, E> {
    let expected = || E::custom("expected a whole number of milliseconds");
    time.map(|time| whole_number(time).ok_or_else(expected)).transpose()
}

/// Milliseconds, as rpk prints them, or RFC 3339, as the others do.
fn moment(time: &RawValue) -> Result<Option<i64>, String> {
    // Go prints its zero time for a record that has none.
    if matches!(time.get(), "null" | r#""0001-01-01T00:00:00Z""#) {
        return Ok(None);
    }
    let written = || serde_json::from_str::<String>(time.get()).ok()?.parse::<Timestamp>().ok();
    let millis = whole_number(time).or_else(|| Some(written()?.as_millisecond()));
    let expected = "'timestamp': expected milliseconds, or a time such as 2026-12-25T09:00:00Z";
    millis.map(Some).ok_or_else(|| expected.into())
}

fn decode<'a: 'b, 'b>(
    name: &str,
    encoding: Option<String>,
    parts: impl IntoIterator<Item = &'b mut Bytes<'a>>,
) -> Result<(), String> {
    match encoding.as_deref() {
        None => Ok(()),
        Some("base64") => parts.into_iter().try_for_each(|part| {
            let bytes = BASE64_STANDARD.decode(&part);
            *part = bytes.map_err(|_| format!("'{name}' is not base64"))?.into();
            Ok(())
        }),
        Some(other) => Err(format!("'{name}_encoding' can only be base64, and is '{other}'")),
    }
}

/// A string, which kcat may have filled with bytes that are not UTF-8.
struct Raw<'a>(Bytes<'a>);

impl<'a> Raw<'a> {
    fn bytes(raw: Option<Self>) -> Option<Bytes<'a>> {
        raw.map(|raw| raw.0)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Raw::<'de>(Bytes::default()))
    }
}

impl<'a> Visitor<'a> for Raw<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string (jq's tojson makes one)")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> Result<Self, E> {
        Ok(Self(bytes.into()))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.to_vec().into()))
    }
}
