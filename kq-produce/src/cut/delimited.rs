//! Records that end at a separator, as lines do, or else with the input.

use std::io::{self, Read};

use memchr::{memchr_iter, memmem};

use super::{Flaw, Spot, Taker, Window};

const TOO_LARGE: Flaw = Flaw::TooLarge { is_array: false };

pub fn cut(
    mut window: Window<impl Read>,
    separator: &[u8],
    drops_cr: bool,
    limit: usize,
    taker: &mut impl Taker,
) -> io::Result<()> {
    let is_line = separator == b"\n";
    let spot = |number| if is_line { Spot::Line(number) } else { Spot::Record(number) };
    let mut number = 1;
    // No separator starts before this, so a long record is searched only once.
    let mut searched = 0;
    // Whether the window starts inside a record that is being set aside.
    let mut is_refused = false;

    while window.fill()? {
        let (bytes, mut start) = (window.bytes(), 0);
        let mut record_ends = |at: usize| {
            let (text, end) = (&bytes[start..searched + at], searched + at + separator.len());
            let text = text.strip_suffix(b"\r").filter(|_| drops_cr).unwrap_or(text);
            if is_refused || !taker.take(text, None, spot(number))? {
                taker.set_aside(&bytes[start..end], true)?;
            }
            (start, number, is_refused) = (end, number + 1, false);
            io::Result::Ok(())
        };
        match *separator {
            [byte] => memchr_iter(byte, &bytes[searched..]).try_for_each(&mut record_ends)?,
            _ => memmem::find_iter(&bytes[searched..], separator).try_for_each(&mut record_ends)?,
        }
        window.consume(start);
        searched = window.bytes().len().saturating_sub(separator.len() - 1);
        if !is_refused && searched > limit + usize::from(drops_cr) {
            taker.refuse(TOO_LARGE, spot(number))?;
            is_refused = true;
        }
        if is_refused {
            taker.set_aside(&window.bytes()[..searched], false)?;
            window.consume(std::mem::take(&mut searched));
        }
    }
    let last = window.bytes();
    if is_refused || !(last.is_empty() || taker.take(last, None, spot(number))?) {
        // The next bad record must not run on from this one.
        taker.set_aside(last, false)?;
        taker.set_aside(separator, true)?;
    }
    Ok(())
}

pub fn whole(
    mut window: Window<impl Read>,
    limit: usize,
    taker: &mut impl Taker,
) -> io::Result<()> {
    while window.bytes().len() <= limit {
        if !window.fill()? {
            let is_taken = taker.take(window.bytes(), None, Spot::Whole)?;
            return if is_taken { Ok(()) } else { taker.set_aside(window.bytes(), true) };
        }
    }
    taker.refuse(TOO_LARGE, Spot::Whole)?;
    while !window.bytes().is_empty() || window.fill()? {
        taker.set_aside(window.bytes(), false)?;
        window.consume(window.bytes().len());
    }
    taker.set_aside(b"", true)
}
