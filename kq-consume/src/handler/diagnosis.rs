//! Why a command has failed or cannot start, as far as its exit status or the kernel's error tells.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use kq_core::cli::internals::Ending;
use kq_core::cli::{Failure, ending};
use rustix::io::Errno;

use super::policy::{Blame, Failed};

/// `EX_DATAERR` and `EX_TEMPFAIL` of sysexits.h.
const BAD_RECORD: i32 = 65;
const TRY_LATER: i32 = 75;
/// What a shell, `env` or `timeout` exits with if it cannot start a program.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// What the status of a command that has failed says of the cause.
pub fn diagnose(status: ExitStatus, stop_signal: Option<i32>) -> Failed {
    let (blame, meaning) = interpret(status, stop_signal);
    let how = format!("{}{meaning}", ending(status));
    let signal = || Ending::Signal(status.signal().unwrap_or(0) as u8);
    let ending = status.code().map_or_else(signal, |code| Ending::Code(code as u8));
    Failed { ending, ..Failed::new(blame, how) }
}

/// The same for a worker's answer, whose number means what an exit code does.
pub fn diagnose_answer(code: u8, reason: &str, stop_signal: Option<i32>) -> Failed {
    let (blame, meaning) = interpret(ExitStatus::from_raw(i32::from(code) << 8), stop_signal);
    let colon = if reason.is_empty() { "" } else { ": " };
    let how = format!("answered {code}{meaning}{colon}{reason}");
    Failed { ending: Ending::Code(code), ..Failed::new(blame, how) }
}

/// Returns the blame, and the words that explain the status.
fn interpret(status: ExitStatus, stop_signal: Option<i32>) -> (Blame, &'static str) {
    // A shell whose child dies of a signal exits with 128 more than its number.
    let signal = status.signal().or(status.code().map(|code| code - 128));
    match status.code() {
        Some(BAD_RECORD) => (Blame::Record, " (bad record)"),
        Some(TRY_LATER) => (Blame::World, " (try later)"),
        Some(NOT_EXECUTABLE) => (Blame::Setup, " (a program cannot be run: check its permissions)"),
        Some(NOT_FOUND) => {
            (Blame::Setup, " (a program was not found: check its name and the PATH)")
        }
        _ if stop_signal.is_some() && signal == stop_signal => (Blame::Signal, ""),
        _ => (Blame::Unknown, ""),
    }
}

pub fn cannot_start(program: &OsStr, cause: &io::Error) -> Failure {
    let program = program.to_string_lossy();
    let advice = match cause.kind() {
        io::ErrorKind::NotFound if program.contains(' ') => " (no shell splits it: try sh -c)",
        io::ErrorKind::NotFound if !program.contains('/') => " (it is not on the PATH)",
        io::ErrorKind::NotFound if Path::new(&*program).exists() => {
            " (check its #! line, and that it has no Windows line ends)"
        }
        io::ErrorKind::PermissionDenied => " (chmod +x may help)",
        _ if cause.raw_os_error() == Some(Errno::NOEXEC.raw_os_error()) => {
            " (a script needs a #! line, and a program must be whole)"
        }
        _ => "",
    };
    Failure::new(format!("cannot start '{program}': {cause}{advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_status_has_one_blame() {
        let (exited, killed) = (|code: i32| ExitStatus::from_raw(code << 8), ExitStatus::from_raw);
        let table = [
            (exited(1), None, Blame::Unknown),
            (exited(1), Some(15), Blame::Unknown),
            (exited(65), Some(15), Blame::Record),
            (exited(75), None, Blame::World),
            (exited(126), None, Blame::Setup),
            (exited(127), None, Blame::Setup),
            (exited(143), None, Blame::Unknown),
            (exited(143), Some(15), Blame::Signal),
            (killed(15), None, Blame::Unknown),
            (killed(15), Some(15), Blame::Signal),
            (killed(11), Some(15), Blame::Unknown),
        ];
        for (row, (status, stop_signal, blame)) in table.into_iter().enumerate() {
            assert_eq!(diagnose(status, stop_signal).blame, blame, "{row}");
        }
    }
}
