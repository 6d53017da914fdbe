//! The limit on open files. A tool raises it for itself, and gives the commands that it starts the
//! limit that it was given, since a program that uses `select` fails on a high descriptor.

use std::sync::LazyLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The limit that this process was started with.
pub fn given() -> Rlimit {
    static GIVEN: LazyLock<Rlimit> = LazyLock::new(|| getrlimit(Resource::Nofile));
    *GIVEN
}

/// Raises the limit to `wanted`, or as far as the hard limit allows. Returns the limit that then holds.
pub fn raise(wanted: u64) -> u64 {
    let maximum = given().maximum;
    let current = || getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let raised = current().max(wanted.min(maximum.unwrap_or(u64::MAX)));
    // If this fails, the tool makes do with the limit that it has.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum });
    current()
}

/// Runs `spawn` under the [`given`] limit, for its child to inherit. Other threads are under that limit
/// too meanwhile, so this is for a command that starts before the work does.
pub fn with_given<T>(spawn: impl FnOnce() -> T) -> T {
    let raised = getrlimit(Resource::Nofile);
    // Neither call can fail, since both limits have held before.
    let _ = setrlimit(Resource::Nofile, given());
    let child = spawn();
    let _ = setrlimit(Resource::Nofile, raised);
    child
}
