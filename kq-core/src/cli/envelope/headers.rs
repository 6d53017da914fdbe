//! An envelope's headers, in the forms that the tools print them in.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Bytes, HeaderList, Raw, decode};

/// A header takes far more memory while it is read than it does in a record.
const MAX_HEADERS: usize = 1 << 18;

/// An object, or a list of names and values in turn.
pub struct Headers<'a>(pub HeaderList<'a>);

impl<'a> Headers<'a> {
    fn push<E: Error>(&mut self, name: Bytes<'a>, value: Option<Bytes<'a>>) -> Result<(), E> {
        if self.0.len() == MAX_HEADERS {
            return Err(E::custom("there are more than 262,144"));
        }
        self.0.push((name, value));
        Ok(())
    }
}

impl<'a> Deserialize<'a> for Headers<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Headers<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object, or a list of names and values in turn")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(Raw(name)) = list.next_element()? {
            let value = list.next_element()?.ok_or_else(|| Error::custom("a name has no value"))?;
            self.push(name, Raw::bytes(value))?;
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Raw(name), value)) = map.next_entry()? {
            self.push(name, Raw::bytes(value))?;
        }
        Ok(self)
    }
}

/// Headers in any form, and so also as a list of objects.
pub struct AnyHeaders<'a>(pub Headers<'a>);

/// rpk prints a header as text. kaf prints it with capitals, in base64.
#[derive(serde::Deserialize)]
struct HeaderObject<'a> {
    #[serde(borrow)]
    key: Option<Raw<'a>>,
    value: Option<Raw<'a>>,
    #[serde(rename = "Key")]
    encoded_key: Option<Raw<'a>>,
    #[serde(rename = "Value")]
    encoded_value: Option<Raw<'a>>,
}

impl<'a> Deserialize<'a> for AnyHeaders<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let mut parser = serde_json::Deserializer::from_str(json);
        let is_objects = json.strip_prefix('[').is_some_and(|it| it.trim_start().starts_with('{'));
        let headers = if is_objects {
            parser.deserialize_seq(Self(Headers(Vec::new())))
        } else {
            Headers::deserialize(&mut parser).map(Self)
        };
        headers.map_err(Error::custom)
    }
}

impl<'a> Visitor<'a> for AnyHeaders<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(header) = list.next_element::<HeaderObject<'a>>()? {
            match (header.key, header.encoded_key) {
                (Some(Raw(name)), _) => self.0.push(name, Raw::bytes(header.value))?,
                (None, Some(Raw(mut name))) => {
                    let mut value = Raw::bytes(header.encoded_value);
                    let parts = [&mut name].into_iter().chain(&mut value);
                    decode("Key", Some("base64".into()), parts).map_err(Error::custom)?;
                    self.0.push(name, value)?;
                }
                (None, None) => return Err(Error::custom("a header has no 'key'")),
            }
        }
        Ok(self)
    }
}
