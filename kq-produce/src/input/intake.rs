//! Where the cutting of one input meets the sink, and a record gets the place that messages name.

use std::cell::RefCell;
use std::{fmt, io};

use crate::cut::{Flaw, Run, Spot, Taker};
use crate::halt::Halt;
use crate::sink::Sink;

/// Where in the inputs a record is.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    input: &'a str,
    spot: Spot,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.input)?;
        match self.spot {
            Spot::Line(number) => write!(f, ", line {number}"),
            Spot::Record(number) => write!(f, ", record {number}"),
            Spot::Element { line, number } => write!(f, ", line {line}, element {number}"),
            Spot::Whole => Ok(()),
        }
    }
}

pub struct Intake<'a, 'p> {
    pub input: &'a str,
    pub sink: &'a RefCell<Sink<'p>>,
}

impl Taker for Intake<'_, '_> {
    #[inline(always)]
    fn take(&mut self, text: &[u8], field: Option<&[u8]>, spot: Spot) -> io::Result<bool> {
        let place = Place { input: self.input, spot };
        self.sink.borrow_mut().push(text, field, place).map_err(io::Error::other)
    }

    #[inline]
    fn take_run(&mut self, run: &mut Run<'_>) -> io::Result<()> {
        self.sink.borrow_mut().push_run(run).map_err(io::Error::other)
    }

    fn refuse(&mut self, flaw: Flaw, spot: Spot) -> io::Result<()> {
        let place = Place { input: self.input, spot };
        self.sink.borrow_mut().refuse(flaw, place).map_err(io::Error::other)
    }

    fn set_aside(&mut self, bytes: &[u8], is_end: bool) -> io::Result<()> {
        let rejects = &mut self.sink.borrow_mut().rejects;
        rejects.as_mut().map_or(Ok(()), |it| it.write(bytes, is_end)).map_err(io::Error::other)
    }

    fn goes_on(&self) -> bool {
        self.sink.borrow().rejects.is_some()
    }

    fn give_up(&mut self, flaw: Flaw, spot: Spot) -> io::Error {
        let mut complaint = self.sink.borrow().complaint(flaw, Place { input: self.input, spot });
        if self.goes_on() {
            complaint += "; --rejects cannot go on, as nothing shows where the next record starts";
        }
        io::Error::other(Halt::failed(complaint))
    }
}
