//! What must hold after a step was cut short, and once the user has done it again.

use std::collections::{BTreeMap, BTreeSet};

use kq_tests::whole_lines;

use crate::lab::{Job, Lab};
use crate::stage::Stage;
use crate::step::Remedy;
use crate::view::{Health, Record, Topic, View};

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// A kill or an error. The page cache has survived.
    Process,
    Power,
    /// The step had exited 0, whatever came after that.
    Acknowledged,
}

pub struct Case<'a> {
    pub lab: &'a Lab,
    pub stage: &'a Stage,
    pub printed: &'a str,
    pub ending: Ending,
    pub seen: View,
}

impl<'a> Case<'a> {
    /// Looks at what is on the lab's disk, and checks it.
    pub fn check(lab: &'a Lab, stage: &'a Stage, printed: &'a str, ending: Ending) -> Self {
        let case = Self { lab, stage, printed, ending, seen: View::of(lab, stage.step.store) };
        (stage.step.rule)(&case);
        let (seen, views) = (&case.seen, &stage.views);
        match seen.health {
            _ if ending == Ending::Acknowledged => case.check_done(seen),
            Health::Unfinished => assert!(stage.step.job.line.contains("backup")),
            Health::Damaged => {
                assert!(stage.before().health == Health::Damaged, "{}", seen.verdict)
            }
            Health::Sound if stage.step.is_atomic => {
                assert!(views.iter().any(|view| seen.matches(view)), "half done: {seen:?}");
            }
            Health::Sound => {
                let names = views.iter().chain([seen]).flat_map(|view| view.topics.keys());
                names.collect::<BTreeSet<_>>().into_iter().for_each(|name| case.check_topic(name));
                case.check_commits();
                assert!(seen.out.is_superset(&views[0].out), "the file `out` has lost lines");
            }
        }
        case.check_receipts();
        case
    }

    /// A producer's retention is a courtesy, and may have been left for later.
    fn check_done(&self, seen: &View) {
        let (after, mut seen) = (self.stage.after(), seen.clone());
        if self.stage.step.job.line.starts_with("kq-produce") {
            for (name, topic) in &mut seen.topics {
                let (was, is) = (self.stage.before().records(name), after.records(name));
                topic.records.retain(|record| is.contains(record) || !was.contains(record));
            }
        }
        assert!(seen.matches(after), "the store is\n{seen:?}\nand should be\n{after:?}");
    }

    /// The topic is somewhere on the way from the first view to the last.
    fn check_topic(&self, name: &str) {
        let known: Vec<_> = self.stage.views.iter().map(|view| view.topics.get(name)).collect();
        let shape = |topic: Option<&Topic>| topic.map(|it| (it.partitions, it.settings.clone()));
        let topic = self.seen.topics.get(name);
        assert!(known.iter().any(|&it| shape(it) == shape(topic)), "'{name}' is {topic:?}");

        let records = self.seen.records(name);
        let lists: Vec<_> = self.stage.views.iter().map(|view| view.records(name)).collect();
        let mut met = BTreeSet::new();
        let written: Vec<_> =
            lists.iter().copied().flatten().filter(|&it| met.insert(it)).collect();
        let mut rest = written.iter();
        let stray = records.iter().find(|record| !rest.any(|next| next == record));
        assert_eq!(stray, None, "'{name}' has a record that is wrong, or out of order");

        let (has, had): (BTreeSet<_>, BTreeSet<_>) =
            (records.iter().collect(), lists[0].iter().collect());
        let lost = had.difference(&has).find(|record| lists.iter().all(|it| it.contains(record)));
        assert_eq!(lost, None, "'{name}' has lost a record");
        let new: Vec<_> = written.iter().filter(|&it| !had.contains(it)).collect();
        assert!(
            new.is_sorted_by_key(|&it| !has.contains(it)),
            "'{name}' has no prefix: {records:?}"
        );

        // An erasure leaves gaps in any topic, and changes its keys' values.
        let is_erasure = self.stage.step.job.line.contains("topic erase");
        let Some(topic) = topic.filter(|_| !is_erasure) else { return };
        if topic.settings["compact"] == true && new.is_empty() {
            assert_eq!(latest(records), latest(lists[0]), "compaction has changed a key's value");
        }
        for gone in had.difference(&has) {
            let is_last_word = gone.value.is_none() && records.iter().all(|it| it.key != gone.key);
            if topic.settings["delete_consumed"] == true || is_last_word {
                let is_behind = |((_, topic, partition), &commit): (&(_, String, _), &u64)| {
                    topic == name && *partition == gone.partition && commit <= gone.offset
                };
                assert!(!self.seen.commits.iter().any(is_behind), "a group will miss {gone:?}");
            }
            let older = records.iter().find(|it| it.partition == gone.partition && it < gone);
            assert!(older.is_none() || topic.settings["compact"] == true, "a gap at {gone:?}");
        }
    }

    fn check_commits(&self) {
        let views = &self.stage.views;
        for place in views.iter().chain([&self.seen]).flat_map(|view| view.commits.keys()) {
            let known = || views.iter().map(|view| view.commits.get(place));
            let (range, commit) = (known().min()..=known().max(), self.seen.commits.get(place));
            assert!(range.contains(&Some(commit)), "{place:?} is at {commit:?}, not in {range:?}");
        }
    }

    /// Each whole line of `--print-offsets` names a record that is there.
    fn check_receipts(&self) {
        if self.stage.step.job.line.contains("--print-offsets") {
            let stored = self.seen.new_since(self.stage.before());
            let stored = stored.iter().map(|it| format!("{}\t{}", it.partition, it.offset));
            let stored: BTreeSet<_> = stored.collect();
            let lost = whole_lines(self.printed).find(|&it| !stored.contains(it));
            assert_eq!(lost, None, "it was acknowledged");
        }
    }

    /// How many of the step's records are there.
    pub fn stored(&self) -> usize {
        self.seen.new_since(self.stage.before()).len()
    }

    /// The command that gets the step done, unless there is nothing left to do.
    pub fn remedy(&self) -> Option<Job> {
        let job = self.stage.step.job.clone();
        let (before, follows_a_kill) = (self.stage.before(), self.stage.views.len() > 2);
        let has_less_to_do = match job.line.split(' ').next() {
            Some("kq-admin") => self.seen.commits != before.commits,
            Some("kq-consume" | "kq-produce") => !before.new_since(&self.seen).is_empty(),
            _ => false,
        };
        match self.stage.step.remedy {
            // What a killed run had not synced is gone, so the step would rightly end elsewhere.
            _ if follows_a_kill && has_less_to_do => None,
            Remedy::RunAgain => Some(job),
            Remedy::RunAgainIfUndone => (!self.seen.matches(self.stage.after())).then_some(job),
            Remedy::SendTheRest => {
                let stdin: String = job.stdin.split_inclusive('\n').skip(self.stored()).collect();
                (!stdin.is_empty()).then_some(Job { stdin, ..job })
            }
        }
    }

    /// With nothing mended by hand, the remedy ends where a run with no crash did.
    pub fn check_remedy(&self) {
        let Some(job) = self.remedy() else { return };
        let again = self.lab.run(&job).exits(0).text();
        let seen = View::of(self.lab, self.stage.step.store);
        self.check_done(&seen);
        (self.stage.step.rule)(&Self { seen, ..*self });
        if job.line.starts_with("kq-consume") {
            let [first, second, all] = [self.printed, &again, &self.stage.printed]
                .map(|it| BTreeSet::from_iter(it.lines()));
            let skipped = all.iter().find(|&it| !first.contains(it) && !second.contains(it));
            assert_eq!(skipped, None, "it was committed and never handled");
            let bound = match self.ending {
                Ending::Process => self.stage.step.in_flight.unwrap_or(usize::MAX),
                Ending::Power => usize::MAX,
                Ending::Acknowledged => 0,
            };
            let repeats: Vec<_> = first.intersection(&second).collect();
            assert!(repeats.len() <= bound, "these were handled twice: {repeats:?}");
        }
    }

    /// Whatever the crash has left lying about makes no difference to the steps that follow.
    pub fn check_sequel(&self) {
        for step in &self.stage.sequel {
            self.lab.run(&step.job).exits(0);
        }
        let (seen, last) = (View::of(self.lab, self.stage.step.store), &self.stage.last);
        assert!(seen.matches(last), "in the end the store is\n{seen:?}\nand should be\n{last:?}");
    }
}

/// What a reader that keeps a table of the keys ends up with.
fn latest(records: &[Record]) -> BTreeMap<&str, &str> {
    let last: BTreeMap<_, _> =
        records.iter().map(|it| (&it.key[..], it.value.as_deref())).collect();
    last.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
