//! A row of the benchmark: kq and its baseline, measured in turns.

use std::time::Duration;

use crate::Result;
use crate::lab::Lab;

/// One way to do a row's work.
pub trait Side {
    fn describe(&self) -> &str;

    /// Does the work once, and fails unless the outcome is right.
    fn sample(&self, lab: &Lab) -> Result<Sample>;
}

pub struct Sample {
    pub time: Duration,
    /// Peak resident bytes.
    pub memory: u64,
}

pub struct Row {
    pub name: String,
    pub kq: Box<dyn Side>,
    pub baseline: Option<Box<dyn Side>>,
    /// The most that the ratio should be or, without a baseline, the time in milliseconds.
    pub goal: Option<f64>,
    setup: String,
}

pub struct Measured {
    /// A sample for each round, so the two sides pair up.
    pub kq: Vec<Sample>,
    pub baseline: Vec<Sample>,
    pub store_size: u64,
}

impl Row {
    pub fn new(name: impl Into<String>, kq: impl Side + 'static) -> Self {
        let (name, kq) = (name.into(), Box::new(kq));
        Self { name, kq, baseline: None, goal: None, setup: String::new() }
    }

    pub fn beside(self, baseline: impl Side + 'static) -> Self {
        Self { baseline: Some(Box::new(baseline)), ..self }
    }

    pub fn goal(self, at_most: f64) -> Self {
        Self { goal: Some(at_most), ..self }
    }

    /// A script that runs once, before all rounds.
    pub fn setup(self, script: impl Into<String>) -> Self {
        Self { setup: script.into(), ..self }
    }

    /// A machine's speed drifts, so the sides run back to back, and take turns at going first.
    pub fn measure(&self, lab: &Lab, rounds: u32) -> Result<Measured> {
        lab.sh(&self.setup)?;
        let (mut kq, mut baseline) = (Vec::new(), Vec::new());
        for round in 0..=rounds {
            lab.round.set(round);
            let mut sides = [(Some(&self.kq), &mut kq), (self.baseline.as_ref(), &mut baseline)];
            sides.rotate_left(round as usize % 2);
            for (side, samples) in sides {
                let sample = side.map(|side| side.sample(lab)).transpose()?;
                samples.extend(sample.filter(|_| round > 0));
            }
        }
        Ok(Measured { kq, baseline, store_size: lab.store_size()? })
    }
}
