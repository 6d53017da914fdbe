//! One round: a new store, all the actors at once, and then a last undisturbed run of everything.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, mem, thread};

use kq_tests::Kq;

use crate::actor::{Actor, Blow, Counts, Stage};
use crate::cast::{GROUPS, HANDLER, HANDLING, OTHERS, PRODUCERS, Part, TOPICS, member_command};
use crate::checks;
use crate::history::{Backup, Step, Tick};
use crate::record::{FORMAT, Record};

/// How many runs each producer makes.
const TURNS: u64 = 18;

pub fn play(blows: &[Blow], mut random: fastrand::Rng) -> Counts {
    let (clock, history, counts, backups) = Default::default();
    let stage = Stage { kq: Kq::new(), clock, history, counts, backups };
    let mut calm = Actor::new(&stage, &[Blow::Spare], random.fork());
    calm.set_up();
    all_at_once(&stage, blows, &mut random);
    calm.wind_up();

    let (history, mut counts) =
        (stage.history.into_inner().unwrap(), stage.counts.into_inner().unwrap());
    let broken = checks::broken_by(&history);
    if !broken.is_empty() {
        stage.kq.write("history", format!("{history:#?}"));
        let kept = stage.kq.path("");
        mem::forget(stage.kq);
        panic!("{}\nThe store and its history are in {}", broken.join("\n"), kept.display());
    }
    for (name, topic) in &history.topics {
        counts.records += topic.extents.iter().map(|&(_, end)| end as usize).sum::<usize>();
        let reads = topic.looks.iter().chain(history.members_on(name));
        counts.deliveries += reads.map(|read| read.records.len()).sum::<usize>();
    }
    counts
}

fn all_at_once(stage: &Stage, blows: &[Blow], random: &mut fastrand::Rng) {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let mut start = |part: Part, turns: u64| {
            let (mut actor, is_over) = (Actor::new(stage, blows, random.fork()), &is_over);
            scope.spawn(move || {
                for turn in (0..turns).take_while(|_| !is_over.load(SeqCst)) {
                    actor.play(part, turn);
                    actor.rest();
                }
            })
        };
        OTHERS.iter().for_each(|&part| drop(start(part, 10 * TURNS)));
        let ends = PRODUCERS.map(|part| start(part, TURNS)).map(|producer| producer.join());
        is_over.store(true, SeqCst);
        ends.into_iter().for_each(Result::unwrap);
    });
}

impl Actor<'_> {
    fn set_up(&mut self) {
        let (kq, mut history) = (&self.stage.kq, self.history());
        kq.write("handler", HANDLER);
        for group in HANDLING {
            kq.write(format!("steps-{group}"), "");
        }
        for (name, keeps, settings) in TOPICS {
            kq.sh(format!("kq-admin topic create {name} {settings}")).ok();
            history.topic(name).keeps = keeps;
        }
        GROUPS.iter().for_each(|&(name, topic)| history.group(name).topic = topic);
        history.group("copy").output = Some("out");
    }

    /// With nothing mended, every command must work, and finish what the others have left.
    fn wind_up(&mut self) {
        (0..TURNS).skip(2).step_by(3).for_each(|turn| self.play(Part::Named, turn));
        GROUPS.iter().for_each(|&(group, _)| self.play(Part::Member(group, ""), 0));
        self.run("kq-admin prune", "", &[]);
        self.run("kq-admin verify", "", &[]);
        self.play(Part::Lag, 0);

        let kq = &self.stage.kq;
        for (name, ..) in TOPICS {
            let (log, rows) =
                (self.dump(name, "store"), kq.admin(format!("topic describe {name}")));
            let extent = |row: &kq_tests::Value| row["start"].as_u64().zip(row["end"].as_u64());
            self.history().topic(name).log = log;
            self.history().topic(name).extents = rows.iter().flat_map(extent).collect();
        }
        for group in HANDLING {
            self.note_steps(group);
        }
        let folders = self.stage.backups.lock().unwrap().clone();
        folders.into_iter().for_each(|(folder, since)| self.restore(folder, since));
    }

    fn dump(&mut self, topic: &str, store: &str) -> Vec<Record> {
        let (_, output) =
            self.run(&format!("kq-consume {topic} --store {store} -f '{FORMAT}'"), "", &[]);
        self.records_in(&output.text())
    }

    fn note_steps(&mut self, name: &'static str) {
        let mut history = self.history();
        let group = history.group(name);
        for line in fs::read_to_string(self.stage.kq.path(format!("steps-{name}"))).unwrap().lines()
        {
            let [what, member, record] = line.trim_end().splitn(3, ' ').collect::<Vec<_>>()[..]
            else {
                panic!("a handler logged {line:?}");
            };
            let record = Record::parse(record).unwrap_or_else(|| panic!("nobody sent {record:?}"));
            let step = Step { is_start: what == "start", member: member.parse().unwrap(), record };
            let member = group.members.iter_mut().find(|it| it.run.began == step.member).unwrap();
            member.records.extend((!step.is_start).then_some(record));
            group.steps.push(step);
        }
    }

    /// Uses a backup as a store. One that says it is unfinished gets the further backup that it asks for.
    fn restore(&mut self, folder: u64, since: Option<Tick>) {
        let store = format!("copy-{folder}");
        let is_mixed = self.stage.kq.path(&store).join("backup.unfinished").exists();
        let Some(since) = since.filter(|_| !is_mixed).or_else(|| self.back_up(folder)) else {
            return;
        };
        self.run(&format!("kq-admin verify --store {store}"), "", &[]);
        self.run(&member_command("copy", "log", &format!("--store {store}")), "", &[]);
        let [log, results] = ["log", "out"].map(|topic| self.dump(topic, &store));
        self.history().backups.push(Backup { since, topic: "log", log, results });
    }
}
