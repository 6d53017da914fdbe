//! What must hold of cutting, for any input. The property tests and the fuzz targets share it.

use std::io::{self, Read};

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::cut::{FieldPath, Flaw, Format, Spot, Taker};

#[derive(Debug, PartialEq)]
pub enum Event {
    Taken { spot: Spot, text: Vec<u8>, field: Option<Vec<u8>> },
    SetAside { spot: Spot, flaw: Flaw, bytes: Vec<u8> },
    GaveUp { spot: Spot, flaw: Flaw },
}

struct Log {
    events: Vec<Event>,
    limit: usize,
    is_setting_aside: bool,
}

impl Taker for Log {
    fn take(&mut self, text: &[u8], field: Option<&[u8]>, spot: Spot) -> io::Result<bool> {
        assert!(!self.is_setting_aside, "a bad record has not ended");
        if text.len() > self.limit {
            return self.refuse(Flaw::TooLarge { is_array: false }, spot).map(|()| false);
        }
        self.events.push(Event::Taken { spot, text: text.into(), field: field.map(Vec::from) });
        Ok(true)
    }

    fn refuse(&mut self, flaw: Flaw, spot: Spot) -> io::Result<()> {
        assert!(!std::mem::replace(&mut self.is_setting_aside, true), "a bad record has not ended");
        self.events.push(Event::SetAside { spot, flaw, bytes: Vec::new() });
        Ok(())
    }

    fn set_aside(&mut self, more: &[u8], is_end: bool) -> io::Result<()> {
        match (self.events.last_mut(), std::mem::replace(&mut self.is_setting_aside, !is_end)) {
            (Some(Event::SetAside { bytes, .. }), true) => bytes.extend(more),
            _ => panic!("no record has been refused"),
        }
        Ok(())
    }

    fn goes_on(&self) -> bool {
        true
    }

    fn give_up(&mut self, flaw: Flaw, spot: Spot) -> io::Error {
        self.events.push(Event::GaveUp { spot, flaw });
        io::ErrorKind::InvalidData.into()
    }
}

/// Reads of one size.
struct Reads<'a>(std::slice::Chunks<'a, u8>);

impl Read for Reads<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.next().unwrap_or_default().read(buffer)
    }
}

pub fn cut(format: &Format, input: &[u8], limit: usize, read_size: usize) -> Vec<Event> {
    let mut log = Log { events: Vec::new(), limit, is_setting_aside: false };
    let cut = format.cut(Reads(input.chunks(read_size)), limit, &mut log);
    assert_eq!(cut.is_err(), matches!(log.events.last(), Some(Event::GaveUp { .. })));
    assert!(!log.is_setting_aside, "a bad record has not ended");
    log.events
}

/// Cuts an input, and checks that the reads decide nothing and that no byte goes astray.
pub fn check(format: &Format, input: &[u8], limit: usize, read_size: usize) -> Vec<Event> {
    let events = cut(format, input, limit, 64 << 10);
    assert_eq!(cut(format, input, limit, read_size), events);
    match format {
        Format::Lines => check_bytes(input, &events, b"\r\n"),
        Format::Delimited(separator) => check_bytes(input, &events, separator),
        Format::Whole => check_bytes(input, &events, b""),
        Format::Envelopes => check_bytes(input, &events, b" \t\r\n"),
        Format::Json(path) => {
            check_bytes(input, &events, b" \t\r\n");
            check_json(input, &events, path.as_ref(), limit, false);
        }
        Format::JsonArray(path) => {
            check_bytes(input, &events, b" \t\r\n[,]");
            check_json(input, &events, path.as_ref(), limit, true);
        }
    }
    events
}

/// Every byte that cannot be mere framing is taken or set aside, once and in order.
fn check_bytes(input: &[u8], events: &[Event], framing: &[u8]) {
    let content = |bytes: &[u8]| -> Vec<u8> {
        bytes.iter().copied().filter(|byte| !framing.contains(byte)).collect()
    };
    let mut seen = Vec::new();
    for event in events {
        match event {
            Event::Taken { text: bytes, .. } | Event::SetAside { bytes, .. } => {
                seen.extend(content(bytes));
            }
            Event::GaveUp { .. } => return assert!(content(input).starts_with(&seen)),
        }
    }
    assert_eq!(seen, content(input));
}

/// What is taken is JSON and what is JSON is taken, as serde_json sees it.
fn check_json(
    input: &[u8],
    events: &[Event],
    path: Option<&FieldPath>,
    limit: usize,
    splits: bool,
) {
    let parse = |text: &[u8]| serde_json::from_slice::<Value>(text).ok();
    let mut values = Vec::new();
    for event in events {
        let Event::Taken { text, field, .. } = event else { continue };
        serde_json::from_str::<IgnoredAny>(str::from_utf8(text).unwrap()).unwrap();
        assert!(!text.contains(&b'\n'));
        // Lone surrogates and huge numbers are JSON, but no `Value`.
        let Some(value) = parse(text) else { continue };
        if let Some(path) = path {
            let wanted =
                path.to_string().split('.').try_fold(&value, |value, name| value.get(name));
            match (wanted, field.as_deref()) {
                (Some(Value::Object(_)), field) => assert_eq!(field, Some(&b"{"[..])),
                (Some(Value::Array(_)), field) => assert_eq!(field, Some(&b"["[..])),
                (wanted, field) => assert_eq!(wanted, field.map(|it| parse(it).unwrap()).as_ref()),
            }
        }
        values.push(value);
    }
    match parse(input).filter(|_| input.len() <= limit) {
        Some(Value::Array(elements)) if splits => assert_eq!(values, elements),
        Some(value) if !splits => assert_eq!(values, [value]),
        _ => {}
    }
}
