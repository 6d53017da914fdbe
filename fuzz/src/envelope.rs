//! Envelopes. Whatever is accepted has the key, payload and time that serde_json finds in it.

#![no_main]

use kq_core::cli::envelope::Envelope;
use kq_produce::cut::Format;
use kq_produce::cut::probe::{Event, check};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for event in check(&Format::Envelopes, data, 1 << 20, 7) {
        if let Event::Taken { text, .. } = event
            && let Ok(envelope) = Envelope::parse(&text)
            && let Ok(value) = serde_json::from_slice::<Value>(&text)
        {
            if !value["ts"].is_null() {
                assert_eq!(envelope.timestamp.map(|time| time as f64), value["ts"].as_f64());
            }
            for (name, bytes) in [("key", envelope.key), ("payload", envelope.payload)] {
                // Other tools print JSON in place of a string, and kafkactl a second name for the key.
                let is_plain = value.get(name).is_some_and(|it| it.is_string() || it.is_null());
                if is_plain
                    && value.get("Key").is_none()
                    && value[format!("{name}_encoding")].is_null()
                {
                    assert_eq!(bytes.as_deref(), value[name].as_str().map(str::as_bytes));
                }
            }
        }
    }
});
