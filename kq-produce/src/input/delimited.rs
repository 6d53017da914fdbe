//! Records that end at a separator: lines, and whatever `-D` names.

use std::cell::RefCell;
use std::io::Read;

use memchr::{memchr_iter, memmem};

use super::window::Window;
use super::{Format, Place};
use crate::halt::Halt;
use crate::sink::Sink;

pub fn cut(
    reader: impl Read,
    format: &Format,
    input: &str,
    sink: &RefCell<Sink<'_>>,
) -> Result<(), Halt> {
    let (separator, drops_cr): (&[u8], _) = match format {
        Format::Lines => (b"\n", true),
        Format::Delimited(separator) => (separator, false),
    };
    let unit = if separator == b"\n" { "line" } else { "record" };
    let mut place = Place { input, unit, number: 1 };
    let mut window = Window::new(reader);
    // No separator starts before this, so a long record is searched only once.
    let mut searched = 0;

    while window.fill().map_err(|error| Halt::of_reading(input, error))? {
        let (bytes, mut start, mut sink) = (window.bytes(), 0, sink.borrow_mut());
        let mut record_ends = |at: usize| {
            let text = &bytes[start..searched + at];
            start = searched + at + separator.len();
            sink.push(text.strip_suffix(b"\r").filter(|_| drops_cr).unwrap_or(text), place)?;
            place.number += 1;
            Ok::<(), Halt>(())
        };
        match *separator {
            [byte] => memchr_iter(byte, &bytes[searched..]).try_for_each(&mut record_ends)?,
            _ => memmem::find_iter(&bytes[searched..], separator).try_for_each(&mut record_ends)?,
        }
        window.consume(start);
        searched = window.bytes().len().saturating_sub(separator.len() - 1);
        if searched > sink.longest_text() + usize::from(drops_cr) {
            return Err(sink.too_large(place));
        }
    }
    match window.bytes() {
        [] => Ok(()),
        last => sink.borrow_mut().push(last, place),
    }
}
