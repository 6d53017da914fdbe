//! A follower: how soon it prints a new record, and what it costs while there is none.

use std::fs::File;
use std::io::Write;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::{Scale, percentile};
use crate::Result;
use crate::lab::Lab;
use crate::process::Process;
use crate::row::{Row, Sample, Side};

/// Between two lines, so that each finds everybody asleep.
const PAUSE: Duration = Duration::from_millis(2);

pub fn rows(scale: Scale) -> Vec<Row> {
    let lines = scale.pick(300, 5);
    let rest = Duration::from_millis(scale.pick(3000, 50));
    vec![
        Row::new("follow", ThroughTopic { lines })
            .beside(AppendAndSync { lines })
            .lines([("p50", Some(4.0)), ("p99", Some(4.0))])
            .rounds(5),
        // A thousandth of a core.
        Row::new("idle-follower", Idle { rest }).goal(3.0).long(3),
    ]
}

/// The median and the 99th percentile of the time that `pass` takes over a line.
fn time_each(lines: u32, mut pass: impl FnMut(&str) -> Result) -> Result<[Duration; 2]> {
    let mut times = Vec::new();
    for number in 0..=lines {
        let line = format!("{number:099}\n");
        thread::sleep(PAUSE);
        let began = Instant::now();
        pass(&line)?;
        times.push(began.elapsed());
    }
    // The first line waits for the processes to start.
    Ok([50, 99].map(|percent| percentile(&mut times[1..], percent)))
}

struct ThroughTopic {
    lines: u32,
}

impl Side for ThroughTopic {
    fn describe(&self) -> String {
        "from a line entering `kq-produce t` until `kq-consume t -F` prints it".into()
    }

    fn sample(&self, lab: &Lab) -> Result<Vec<Sample>> {
        lab.sh("rm -rf store; kq-admin topic create t")?;
        lab.quiet_disk()?;
        let mut producer = Process::listening(lab.command("kq-produce t")?)?;
        let mut follower = Process::start(lab.command("kq-consume t -F")?)?;
        let times = time_each(self.lines, |line| {
            producer.send(line)?;
            follower.expect_line(line.trim_end())
        })?;
        follower.signal(Signal::TERM)?;
        let memory = producer.finish()?.memory.max(follower.finish()?.memory);
        Ok(times.map(|time| Sample::new(time, memory)).into())
    }
}

struct AppendAndSync {
    lines: u32,
}

impl Side for AppendAndSync {
    fn describe(&self) -> String {
        "write and fdatasync of a line, in the benchmark's own process".into()
    }

    fn sample(&self, lab: &Lab) -> Result<Vec<Sample>> {
        let mut file = File::create(lab.path("out"))?;
        lab.quiet_disk()?;
        let times = time_each(self.lines, |line| {
            file.write_all(line.as_bytes())?;
            Ok(file.sync_data()?)
        })?;
        Ok(times.map(|time| Sample::new(time, 0)).into())
    }
}

struct Idle {
    rest: Duration,
}

impl Side for Idle {
    fn describe(&self) -> String {
        format!("the processor time of `kq-consume t -g g -F` in {:?} with no record", self.rest)
    }

    fn sample(&self, lab: &Lab) -> Result<Vec<Sample>> {
        lab.sh("rm -rf store; kq-produce t --partitions 16 -m first")?;
        let mut follower = Process::start(lab.command("kq-consume t -g g -F")?)?;
        follower.expect_line("first")?;
        // It has a commit to make and to sync before it is idle.
        thread::sleep(self.rest / 2);
        let before = follower.processor_time()?;
        thread::sleep(self.rest);
        let time = follower.processor_time()?.saturating_sub(before);

        lab.sh("kq-produce t -m awake")?;
        follower.expect_line("awake")?;
        follower.signal(Signal::TERM)?;
        Ok(vec![Sample::new(time, follower.finish()?.memory)])
    }
}
