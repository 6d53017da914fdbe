//! Records that end at a separator, as lines do, or else with the input.

use std::io::{self, Read};

use super::separator::split_at_byte;
use super::{Flaw, Separator, Spot, Taker, Window};

const TOO_LARGE: Flaw = Flaw::TooLarge { is_array: false };

/// Bytes that start with a record, and have one byte to end each.
pub struct Run<'a> {
    rest: &'a [u8],
    separator: u8,
    drops_cr: bool,
    taken: u64,
}

impl Run<'_> {
    /// Offers the text of each whole record, until one is not taken.
    #[inline(always)]
    pub fn offer<E>(&mut self, mut take: impl FnMut(&[u8]) -> Result<bool, E>) -> Result<(), E> {
        let Self { mut rest, separator, drops_cr, mut taken } = *self;
        while let Some((text, after)) = split_at_byte(separator, rest)
            && take(trim(text, drops_cr))?
        {
            (rest, taken) = (after, taken + 1);
        }
        (self.rest, self.taken) = (rest, taken);
        Ok(())
    }
}

#[inline(always)]
fn trim(text: &[u8], drops_cr: bool) -> &[u8] {
    match text {
        [line @ .., b'\r'] if drops_cr => line,
        _ => text,
    }
}

pub fn cut(
    mut window: Window<impl Read>,
    separator: &[u8],
    drops_cr: bool,
    limit: usize,
    taker: &mut impl Taker,
) -> io::Result<()> {
    let is_line = separator == b"\n";
    let spot = |number| if is_line { Spot::Line(number) } else { Spot::Record(number) };
    let (finder, mut number) = (Separator::new(separator), 1);
    // No separator starts before this, so a long record is searched only once.
    let mut searched = 0;
    // Whether the window starts inside a record that is being set aside.
    let mut is_refused = false;

    while window.fill()? {
        let (bytes, mut start) = (window.bytes(), 0);
        while let Some((_, mut rest)) = finder.split(&bytes[searched..]) {
            let end = bytes.len() - rest.len();
            let text = trim(&bytes[start..end - separator.len()], drops_cr);
            if is_refused || !taker.take(text, None, spot(number))? {
                taker.set_aside(&bytes[start..end], true)?;
            }
            (number, is_refused) = (number + 1, false);
            if let &[separator] = separator {
                let mut run = Run { rest, separator, drops_cr, taken: 0 };
                taker.take_run(&mut run)?;
                (rest, number) = (run.rest, number + run.taken);
            }
            start = bytes.len() - rest.len();
            searched = start;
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
