//! The commands that are run on a damaged store, and what they give on the sound one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use kq_tests::{Kq, Output};

use crate::kept::FORMAT_1;

/// In KiB of private memory, and in seconds of processor time. Past either, a process is killed.
const LIMITS: &str = "ulimit -d 131072; ulimit -t 20";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Prints records, and so a prefix of them if it fails.
    Read,
    /// Prints or handles what a group has not.
    Group,
    Report,
    /// Changes what later probes find.
    Change,
}

pub struct Probe {
    pub kind: Kind,
    pub script: String,
    pub sound: Output,
}

pub fn run(kq: &Kq, script: &str) -> Output {
    let mut output = kq.sh(format!("{LIMITS}; {script}")).run();
    if script.contains("lag") {
        let text = output.text();
        let fields = text.split_inclusive(',').filter(|field| !field.contains("age_seconds"));
        output.stdout = fields.collect::<String>().into();
    }
    output
}

/// The first prints all of the topic, as JSON.
pub fn of(topic: &str) -> Arc<Vec<Probe>> {
    static KNOWN: Mutex<BTreeMap<String, Arc<Vec<Probe>>>> = Mutex::new(BTreeMap::new());
    let learn = || {
        let kq = FORMAT_1.copy(&["store"]);
        let probe = |(kind, script): (Kind, String)| {
            let sound = run(&kq, &script).exits(0);
            Probe { kind, script, sound }
        };
        Arc::new(scripts(topic).into_iter().map(probe).collect())
    };
    KNOWN.lock().expect("the sound store works").entry(topic.into()).or_insert_with(learn).clone()
}

fn scripts(topic: &str) -> Vec<(Kind, String)> {
    let consume = format!("kq-consume {topic} -f '%p %o %K %S\\n'");
    let (groups, key): (&[_], _) = match topic {
        "orders" => (&["billing", "'packing & 发货'", "sizer"], ""),
        "prices" => (&["till -n 3"], "-k tea"),
        _ => (&["new"], ""),
    };
    let produce = format!("seq -f 'named %g' 7 | kq-produce {topic} {key} --id monday");
    let mut scripts = vec![
        (Kind::Read, format!("kq-consume {topic} -J")),
        (Kind::Read, format!("{consume} -o -2")),
        (Kind::Read, format!("{consume} -p 0 -o 3 --since @1600000000")),
        (Kind::Report, format!("kq-admin topic describe {topic} --json")),
        (Kind::Report, "kq-admin lag --json".into()),
    ];
    scripts.extend(groups.iter().map(|group| (Kind::Group, format!("{consume} -g {group}"))));
    if topic == "sizes" {
        let transform = "kq-consume orders -g sizer -n 1 --to sizes -- wc -c";
        scripts.push((Kind::Change, format!("{transform}; {consume}")));
    }
    scripts.extend([
        (Kind::Read, format!("kq-admin backup copy; {consume} --store copy")),
        (Kind::Change, format!("{produce} --print-offsets; {consume}")),
        (Kind::Change, format!("kq-admin prune {topic}; {consume}")),
    ]);
    scripts
}
