//! The parts that actors play: which commands they run, and what they note of them.

use std::time::Duration;

use kq_tests::whole_lines;

use crate::actor::Actor;
use crate::history::{End, JOBS, Keeps, Lag, Read, Tick, Write};
use crate::record::{FORMAT, Id};

/// Segments are small, so that a run of a producer is several appends and often starts a segment.
pub const TOPICS: [(&str, Keeps, &str); 6] = [
    ("log", Keeps::All, "--partitions 3 --segment-size 2K"),
    ("out", Keeps::All, "--partitions 2 --segment-size 8K"),
    ("jobs", Keeps::All, "--partitions 3"),
    ("spent", Keeps::Unconsumed, "--partitions 2 --segment-size 1K --delete-consumed"),
    ("recent", Keeps::Newest, "--partitions 2 --segment-size 1K --retention-size 4K"),
    ("state", Keeps::LastOfEachKey, "--partitions 2 --segment-size 1K --compact"),
];

/// Each group, and its topic.
pub const GROUPS: [(&str, &str); 9] = [
    ("print", "log"),
    ("cron", "log"),
    ("rewound", "log"),
    ("copy", "log"),
    ("work", "jobs"),
    ("park", "jobs"),
    ("spend", "spent"),
    ("tail", "recent"),
    ("table", "state"),
];

/// Its lines are 64 bytes, so none lies across two pages, where a kill could cut it. It is given its
/// group's name. For the group that parks keys, one record in seven fails twice before it starts.
pub const HANDLER: &str = r#"IFS= read -r record
    [ $1 != park ] || [ $((KQ_OFFSET % 7)) != 0 ] || [ $KQ_ATTEMPT -gt 2 ] || exit 75
    printf '%-63s\n' "start $RUN $record" >>steps-$1
    sleep 0.01
    printf '%-63s\n' "end $RUN $record" >>steps-$1"#;

/// The groups that run the handler.
pub const HANDLING: [&str; 2] = ["work", "park"];

/// Named inputs get numbers that the clock does not reach.
const FIRST_NAMED: u64 = 1_000_000;
/// How many turns its producers spend on one named input, and its backups on one folder.
const TURNS_EACH: u64 = 3;

const GONE: [&str; 4] =
    ["no topic 'brief'", "'brief' was deleted", "no group 'passing'", "live member"];

#[derive(Clone, Copy)]
pub enum Part {
    /// A topic, flags, and the most records in an input.
    Producer(&'static str, &'static str, u64),
    Named,
    /// A group, and flags.
    Member(&'static str, &'static str),
    /// A topic, and flags.
    Ungrouped(&'static str, &'static str),
    Lag,
    Reset,
    Alter,
    Backup,
    /// Commands of which only the exit and the messages matter, and what these may say.
    Chores(&'static [&'static str], &'static [&'static str]),
}

/// A round lasts until these have had their turns.
pub const PRODUCERS: [Part; 10] = [
    Part::Producer("log", "--print-offsets", 120),
    Part::Producer("log", "-K :", 120),
    Part::Producer("log", "--atomic", 120),
    Part::Named,
    Part::Named,
    Part::Producer("jobs", "--print-offsets -K :", 20),
    Part::Producer("spent", "--print-offsets", 100),
    Part::Producer("recent", "--print-offsets", 100),
    Part::Producer("state", "--print-offsets -K :", 100),
    Part::Producer("state", "--print-offsets -K : --atomic", 100),
];

pub const OTHERS: &[Part] = &[
    Part::Member("print", "-F"),
    Part::Member("print", "-F --threads 2"),
    Part::Member("print", ""),
    Part::Member("cron", ""),
    Part::Member("cron", "--threads 2"),
    Part::Member("cron", "--commit taken"),
    Part::Member("rewound", ""),
    Part::Member("copy", "-F"),
    Part::Member("copy", ""),
    Part::Member("work", "-F"),
    Part::Member("work", "-F"),
    Part::Member("work", ""),
    Part::Member("park", "-F"),
    Part::Member("park", ""),
    Part::Member("spend", "-F"),
    Part::Member("tail", ""),
    Part::Member("table", "-F"),
    Part::Ungrouped("log", "-F"),
    Part::Ungrouped("log", ""),
    Part::Ungrouped("state", ""),
    Part::Ungrouped("recent", ""),
    Part::Lag,
    Part::Reset,
    Part::Alter,
    Part::Backup,
    Part::Backup,
    Part::Chores(&["kq-admin verify"], &[]),
    Part::Chores(&["kq-admin prune"], &[]),
    Part::Chores(
        &[
            "kq-admin prune state",
            "kq-admin topic trim spent --consumed --execute",
            "kq-admin topic trim recent --before 1s --execute",
        ],
        &["no group has joined"],
    ),
    Part::Chores(&["kq-produce brief --partitions 2 -m 1", "kq-consume brief -g passing"], &GONE),
    Part::Chores(
        &[
            "kq-admin topic create brief --partitions 2 --if-not-exists",
            "kq-admin topic delete brief --execute",
            "kq-admin group delete passing --execute",
        ],
        &GONE,
    ),
];

pub fn member_command(group: &str, topic: &str, flags: &str) -> String {
    let rest = match group {
        "copy" => "-j 2 --batch 200 --to out -- cat".into(),
        "work" => format!("-f '{FORMAT}' -j {JOBS} -- sh handler work"),
        "park" => {
            // A run that does not follow must finish its records, so it leaves none waiting.
            let delay = if flags.contains("-F") { "100ms" } else { "0s" };
            let parking = format!("--keep-going --retries 9 --retry-delay {delay}");
            format!("-f '{FORMAT}' -j {JOBS} {parking} -- sh handler park")
        }
        _ => format!("-f '{FORMAT}'"),
    };
    format!("kq-consume {topic} -g {group} {flags} {rest}")
}

/// Only a reader of a topic that drops unread records may be told that it missed some.
fn excuses_on(topic: &str) -> &'static [&'static str] {
    match topic {
        "recent" => &["missed"],
        "jobs" => &["is parked; retry"],
        _ => &[],
    }
}

impl Actor<'_> {
    pub fn play(&mut self, part: Part, turn: u64) {
        match part {
            Part::Producer(topic, flags, most) => {
                let (input, size) = (self.tick(), self.random.u64(1..=most));
                self.produce(topic, flags, input, size);
            }
            Part::Named => {
                let (name, size) = (turn / TURNS_EACH, 60 * (1 + turn % TURNS_EACH));
                self.produce("log", &format!("--id {name}"), FIRST_NAMED + name, size);
            }
            Part::Member(group, flags) => {
                let topic = self.history().group(group).topic;
                let read = self.read(&member_command(group, topic, flags), topic);
                self.history().group(group).members.push(read);
            }
            Part::Ungrouped(topic, flags) => {
                let read = self.read(&format!("kq-consume {topic} {flags} -f '{FORMAT}'"), topic);
                self.history().topic(topic).looks.push(read);
            }
            Part::Lag => self.lag(),
            Part::Reset => {
                let excuses = ["live member", "no group", "has no commits"];
                let line = "kq-admin group reset rewound --shift-by -3 --execute";
                let (run, _) = self.run(line, "", &excuses);
                self.history().group("rewound").resets += usize::from(run.end != End::Refused);
            }
            Part::Alter => {
                let (count, codec) = (3 + turn / 8, ["none", "lz4", "zstd"][turn as usize % 3]);
                let line =
                    format!("kq-admin topic alter log --partitions {count} --compression {codec}");
                self.run(&line, "", &["keys"]);
            }
            Part::Backup => drop(self.back_up(turn / TURNS_EACH)),
            Part::Chores(lines, excuses) => {
                let line = lines[self.random.usize(..lines.len())];
                self.run(line, "", excuses);
            }
        }
    }

    /// Waits as cron would. Without it, those who have nothing to do would crowd out the rest.
    pub fn rest(&mut self) {
        self.pause(Duration::from_millis(200));
    }

    fn produce(&mut self, topic: &'static str, flags: &str, input: u64, size: u64) {
        let line = |id: Id| match flags.contains("-K") {
            true => format!("{}:{}\n", id.key(), id.value()),
            false => format!("{}\n", id.value()),
        };
        let text: String = (0..size).map(|n| line(Id { input, n })).collect();
        // The other run of its name may be ahead, with a longer input.
        let is_named = input >= FIRST_NAMED;
        let excuses: &[_] =
            if is_named { &["the input ends after", "stored already"] } else { &[] };
        let (run, output) = self.run(&format!("kq-produce {topic} {flags}"), &text, excuses);
        let stored = match run.end {
            End::Done => Some(size),
            End::Killed => None,
            _ if is_named => None,
            // SIGTERM came before it had begun to catch that.
            _ if output.stderr.is_empty() => Some(0),
            _ => Some(output.stored()),
        };
        let place = |line: &str| {
            let (partition, offset) = line.split_once('\t').unwrap();
            (partition.parse().unwrap(), offset.parse().unwrap())
        };
        let (places, is_atomic) =
            (whole_lines(&output.text()).map(place).collect(), flags.contains("--atomic"));
        self.history().topic(topic).writes.push(Write {
            run,
            input,
            size,
            is_atomic,
            stored,
            places,
        });
    }

    fn read(&mut self, line: &str, topic: &str) -> Read {
        let (run, output) = self.run(line, "", excuses_on(topic));
        Read { run, follows: line.contains(" -F"), records: self.records_in(&output.text()) }
    }

    fn lag(&mut self) {
        let (run, output) = self.run("kq-admin lag --json", "", &[]);
        for line in whole_lines(&output.text()) {
            let row: kq_tests::Value = serde_json::from_str(line).unwrap();
            let [partition, committed, end, lag] =
                ["partition", "committed", "end", "lag"].map(|field| row[field].as_i64().unwrap());
            if let Some(group) = self.history().groups.get_mut(row["group"].as_str().unwrap()) {
                group.lags.push(Lag { run, partition: partition as u64, committed, end, lag });
            }
        }
    }

    /// Gives when it began, if it succeeded.
    pub fn back_up(&mut self, folder: u64) -> Option<Tick> {
        let notes = ["no longer has", "that a trim took"];
        let (run, _) = self.run(&format!("kq-admin backup copy-{folder}"), "", &notes);
        let since = (run.end == End::Done).then_some(run.began);
        let mut folders = self.stage.backups.lock().unwrap();
        let latest = folders.entry(folder).or_default();
        *latest = since.max(*latest);
        since
    }
}
