//! One damaged copy of the kept store, and the judgement of what the tools make of it.

use std::fs;
use std::path::{Path, PathBuf};

use kq_tests::{Kq, Output, Value, seed};

use crate::kept::FORMAT_1;
use crate::probes::{self, Kind};
use crate::{kept, layout};

pub enum Harm {
    Write(Vec<u8>),
    /// To 64 GiB, without taking the space.
    Stretch,
    Delete,
}

/// Whatever is expected, every command exits 0 or 1, within its limits of memory and time.
#[derive(Clone, Copy, PartialEq)]
pub enum Expect {
    /// No result changes.
    Nothing,
    /// Each command gives what it did, or fails. Then `verify` names the cause, and `repair` mends it.
    Mendable,
    /// The same, and `verify` names it even if no command fails.
    Loud,
    /// As `Mendable`, but the cure is not `repair`.
    Named,
    /// The same, or a group repeats records.
    Repeats,
    /// It may pass for another store, which is sound.
    Anything,
}

pub struct Case {
    pub path: PathBuf,
    pub what: String,
    pub harm: Harm,
    pub expect: Expect,
}

/// Tries them all before it fails.
pub fn try_all(title: &str, cases: impl IntoIterator<Item = Case>) {
    let (mut count, mut failures) = (0, 0);
    for case in cases {
        count += 1;
        if let Err(why) = case.observe().and_then(|()| case.repair()) {
            println!("{}, {}: {why}", case.path.display(), case.what);
            failures += 1;
        }
    }
    println!("{title}: {count} cases, with seed {}", seed());
    assert!(count > 0 && failures == 0, "{failures} of them went wrong");
}

type Verdict<T = ()> = Result<T, String>;

fn require(holds: bool, what: &str, script: &str, output: &Output) -> Verdict {
    holds.then_some(()).ok_or_else(|| {
        format!("`{script}` {what} ({}): {:.400}", output.status, output.stderr.trim_end())
    })
}

fn survive(kq: &Kq, script: &str) -> Verdict<Output> {
    let output = probes::run(kq, script);
    let is_orderly = match output.status.code() {
        Some(0) => true,
        Some(1) => !output.stderr.is_empty(),
        _ => false,
    };
    let is_ours = output.stderr.lines().all(|line| line.starts_with("kq-"));
    require(is_orderly && is_ours, "has crashed", script, &output).map(|()| output)
}

fn succeed(kq: &Kq, script: &str) -> Verdict<Output> {
    let output = survive(kq, script)?;
    require(output.status.success(), "fails after a repair", script, &output).map(|()| output)
}

impl Case {
    fn harmed(&self) -> Kq {
        let kq = FORMAT_1.copy(&["store"]);
        let path = kq.path(&self.path);
        match &self.harm {
            Harm::Write(bytes) => fs::write(path, bytes),
            Harm::Stretch => {
                fs::File::options().write(true).open(path).and_then(|it| it.set_len(1 << 36))
            }
            Harm::Delete if path.is_dir() => fs::remove_dir_all(path),
            Harm::Delete => fs::remove_file(path),
        }
        .expect("the copy can be harmed");
        kq
    }

    fn observe(&self) -> Verdict {
        let kq = self.harmed();
        let verified = survive(&kq, "kq-admin verify")?;
        let is_named = !verified.status.success() && self.is_named_in(&verified.stderr);
        let is_calm = self.expect != Expect::Nothing || verified.status.success();
        require(is_calm, "minds", "kq-admin verify", &verified)?;
        require(
            is_named || self.expect != Expect::Loud,
            "is silent",
            "kq-admin verify",
            &verified,
        )?;

        let mut is_comparable = self.expect != Expect::Anything;
        for probe in probes::of(kept::topic_of(&self.path)).iter() {
            let (got, sound) = (survive(&kq, &probe.script)?, &probe.sound);
            let require = |holds, what| require(holds || !is_comparable, what, &probe.script, &got);
            let text = got.text();
            let may_repeat = self.expect == Expect::Repeats && probe.kind == Kind::Group;
            let goes_by_commits = probe.kind == Kind::Report || probe.script.contains("prune");
            let may_differ = self.expect == Expect::Repeats && goes_by_commits;
            if !got.status.success() {
                require(self.expect != Expect::Nothing, "fails")?;
                require(is_named, "fails, and verify does not name the cause")?;
                let is_prefix = probe.kind == Kind::Report || sound.stdout.starts_with(&got.stdout);
                require(is_prefix, "gives a gap or a wrong record")?;
                is_comparable &= probe.kind != Kind::Change;
            } else if may_repeat {
                let has = |line| text.lines().any(|other| other == line);
                require(sound.text().lines().all(has), "skips records")?;
            } else if !may_differ {
                let is_same = got.stdout == sound.stdout && got.stderr == sound.stderr;
                require(is_same, "succeeds with another result")?;
            }
        }
        Ok(())
    }

    /// A missing segment is named by where the records stop, which may be in the file before it.
    fn is_named_in(&self, text: &str) -> bool {
        let depth = if layout::partition_of(&self.path).is_some() { 4 } else { usize::MAX };
        let mut names = self.path.iter().take(depth).flat_map(|name| name.to_str());
        names.all(|name| text.contains(name))
    }

    fn repair(&self) -> Verdict {
        if self.expect == Expect::Nothing {
            return Ok(());
        }
        let (kq, topic) = (self.harmed(), kept::topic_of(&self.path));
        let repair = format!("kq-admin repair {topic} --execute");
        if !matches!(self.expect, Expect::Mendable | Expect::Loud) {
            return survive(&kq, &repair).map(drop);
        }
        succeed(&kq, &format!("{repair}; kq-admin verify"))?;
        let probes = probes::of(topic);
        let (read, got) = (&probes[0], succeed(&kq, &probes[0].script)?);
        let (before, mut after) = (records(&read.sound), records(&got));
        // Only the head knew where the trim had cut.
        let is_trimmed =
            |it: &Value| it["payload"].as_str().is_some_and(|it| it.starts_with("trimmed"));
        after.retain(|record| !(self.path.ends_with("head") && is_trimmed(record)));
        let sound: Vec<_> = before.iter().filter(|it| !self.destroys(it)).cloned().collect();
        require(after == sound, "gives other than the sound records", &read.script, &got)?;
        let is_told = after.len() == before.len() || got.stderr.contains("missed");
        require(is_told, "keeps a loss quiet", &read.script, &got)?;

        let writers = probes.iter().filter(|it| matches!(it.kind, Kind::Group | Kind::Change));
        let scripts: Vec<_> = writers.map(|probe| probe.script.as_str()).collect();
        succeed(&kq, &format!("{}; kq-admin verify", scripts.join("; "))).map(drop)
    }

    /// Whether any byte of the record's batch is gone or changed.
    fn destroys(&self, record: &Value) -> bool {
        if layout::partition_of(&self.path).is_none_or(|own| record["partition"] != own) {
            return false;
        }
        let Some(before) = FORMAT_1.read(&self.path) else { return true };
        let after = if let Harm::Write(bytes) = &self.harm { &bytes[..] } else { &[] };
        let offset = record["offset"].as_u64().expect("an offset");
        layout::batches(&before).into_iter().any(|(bytes, offsets)| {
            offsets.contains(&offset) && after.get(bytes.clone()) != before.get(bytes)
        })
    }
}

fn records(output: &Output) -> Vec<Value> {
    output.text().lines().map(|line| serde_json::from_str(line).expect("JSON")).collect()
}

/// The kept store's files whose names end like this.
pub fn files(ending: &str) -> Vec<PathBuf> {
    let has_it = |path: &Path| path.to_string_lossy().ends_with(ending);
    FORMAT_1.paths("store").into_iter().filter(|path| has_it(path)).collect()
}
