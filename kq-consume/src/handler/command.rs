//! The command's arguments and environment. A record's bytes go into them whole, and through no shell.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use kq_core::{NewRecord, cli};

use super::location::RecordLocation;
use super::policy::{Blame, Failed};
use crate::plan::{HandlerPlan, PLACEHOLDER, Plan};
use crate::program::on_path;

/// The longest argument or variable that Linux takes, counting its NUL: `MAX_ARG_STRLEN`
/// with 4 KiB pages.
const MAX_STRING: usize = 128 << 10;

/// The variables that describe a task. They are never inherited: if this process is itself another
/// consumer's command, that consumer's values would seem to describe our records.
const VARIABLES: [&str; 8] = [
    "KQ_STORE",
    "KQ_TOPIC",
    "KQ_PARTITION",
    "KQ_OFFSET",
    "KQ_TIMESTAMP",
    "KQ_ATTEMPT",
    "KQ_KEY",
    "KQ_COUNT",
];

/// The parts of the command that are the same for every task.
pub struct Command<'a> {
    plan: &'a Plan,
    /// The program's path, which is looked up when it is first run.
    program: OnceLock<CString>,
    /// `None` stands for `{}`, which becomes the record's value.
    args: Vec<Option<CString>>,
    env: Vec<CString>,
}

/// What the command is run for.
pub enum Subject<'a> {
    Record(&'a RecordLocation, NewRecord<'a>),
    /// A batch of this many records.
    Batch(u64),
}

/// The command for one attempt at one task.
pub struct Call<'a> {
    command: &'a Command<'a>,
    value: CString,
    env: Vec<CString>,
}

impl<'a> Command<'a> {
    pub fn new(plan: &'a Plan, handler: &HandlerPlan) -> Self {
        let fixed_arg =
            |arg: &OsStr| if arg == PLACEHOLDER { None } else { CString::new(arg.as_bytes()).ok() };
        let inherited = std::env::vars_os().filter(|(name, _)| VARIABLES.iter().all(|v| name != v));
        let env = inherited.chain([("KQ_STORE".into(), cli::location(&plan.store))]);
        Self {
            plan,
            program: OnceLock::new(),
            args: handler.command.iter().map(|arg| fixed_arg(arg)).collect(),
            env: env.filter_map(|(name, value)| variable(name, value.as_bytes())).collect(),
        }
    }

    pub fn call(&self, subject: Subject<'_>, attempt: u32) -> Result<Call<'_>, Failed> {
        let mut env = Vec::new();
        let mut set = |name: &str, value: &[u8]| {
            if let Some(variable) = variable(name, value) {
                env.push(variable);
            }
        };
        set("KQ_ATTEMPT", attempt.to_string().as_bytes());
        let value = match subject {
            Subject::Batch(count) => {
                set("KQ_COUNT", count.to_string().as_bytes());
                None
            }
            Subject::Record(location, record) => {
                set("KQ_TOPIC", location.input.topic(self.plan).to_string().as_bytes());
                set("KQ_PARTITION", location.input.partition.to_string().as_bytes());
                set("KQ_OFFSET", location.offset().to_string().as_bytes());
                if let Some(timestamp) = record.get_timestamp() {
                    set("KQ_TIMESTAMP", timestamp.to_string().as_bytes());
                }
                if let Some(key) = record.get_key() {
                    set("KQ_KEY", key);
                }
                let takes_value = self.args.contains(&None);
                if takes_value { record.get_value() } else { None }
            }
        };
        Ok(Call { command: self, value: argument(value.unwrap_or_default())?, env })
    }

    /// The command for a worker, whose environment describes no task.
    pub fn call_as_worker(&self) -> Call<'_> {
        Call { command: self, value: CString::default(), env: Vec::new() }
    }
}

impl Call<'_> {
    pub fn program(&self) -> &CStr {
        self.command.program.get_or_init(|| locate(self.args()[0]))
    }

    pub fn args(&self) -> Vec<&CStr> {
        self.command.args.iter().map(|arg| arg.as_deref().unwrap_or(&self.value)).collect()
    }

    pub fn env(&self) -> Vec<&CStr> {
        self.command.env.iter().chain(&self.env).map(CString::as_c_str).collect()
    }
}

/// The path of a program. It is empty if the name is not on the `PATH`, so that `execve` then fails
/// with "not found".
fn locate(name: &CStr) -> CString {
    if name.to_bytes().contains(&b'/') {
        return name.into();
    }
    let path = on_path(OsStr::from_bytes(name.to_bytes()));
    path.and_then(|path| CString::new(path.as_os_str().as_bytes()).ok()).unwrap_or_default()
}

/// `NAME=value`, or `None` if that is too long for the environment or holds NUL.
fn variable(name: impl AsRef<OsStr>, value: &[u8]) -> Option<CString> {
    let name = name.as_ref().as_bytes();
    if name.len() + 1 + value.len() >= MAX_STRING {
        return None;
    }
    CString::new([name, b"=", value].concat()).ok()
}

fn argument(value: &[u8]) -> Result<CString, Failed> {
    if value.len() >= MAX_STRING {
        return Err(unfit_value("is too long"));
    }
    CString::new(value).map_err(|_| unfit_value("holds NUL"))
}

/// The failure of a record whose value cannot be an argument.
pub fn unfit_value(why: &str) -> Failed {
    let how = format!("cannot take the value as {{}}, since it {why} (stdin can)");
    Failed::new(Blame::Record, how)
}
