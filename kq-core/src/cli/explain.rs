//! An error of the library as the tools say it, with the command that its suggestion takes.

use super::internals::{Suggestion, problem_and_suggestion};
use super::suggested_command;
use crate::{Error, ErrorKind};

pub fn explain(error: &Error) -> String {
    if error.kind() == ErrorKind::Cancelled {
        return "stopped by a signal".into();
    }
    let (problem, Some(suggestion)) = problem_and_suggestion(error) else {
        return error.to_string();
    };
    let topic = error.topic().map_or("TOPIC".into(), |topic| topic.to_string());
    let group = error.group().map_or("GROUP".into(), |group| group.to_string());
    let repair = format!("see: kq-admin repair {topic}");
    let advice = match suggestion {
        Suggestion::RaiseFileLimit(None) => format!("{suggestion} (ulimit -n)"),
        Suggestion::RaiseFileLimit(Some(count)) => {
            format!("raise that limit with: ulimit -n {count}")
        }
        Suggestion::ContinueProcess(pid) => format!("resume it (kill -CONT {pid}) or end it"),
        Suggestion::BuildWithKafka => {
            "in kq's source folder, run: for tool in kq-produce kq-consume \
             kq-admin; do cargo install --locked --features kafka --path $tool; done"
                .into()
        }
        Suggestion::Verify => format!("see: kq-admin verify {topic}"),
        Suggestion::Repair => repair,
        Suggestion::StopAndRepair => format!("stop whatever uses it, and {repair}"),
        Suggestion::RepairResults => format!("to have them made again, {repair}"),
        Suggestion::RestoreOrRepair => format!("restore it from a backup, or {repair}"),
        Suggestion::RestoreFileOrRepair => {
            format!("copy that one file back from a backup, or {repair}")
        }
        Suggestion::RestoreOffsets => {
            "copy that one file back from a backup, and the group repeats what \
             it has handled since; or see: kq-admin group delete --help"
                .into()
        }
        Suggestion::ResetGroup => {
            let reset = suggested_command::admin("group reset", &group, "--shift-by 0");
            format!("to move it back to that end, see: {reset}")
        }
        Suggestion::CommitSooner => "with --commit taken it would share them".into(),
        Suggestion::CopyToCompact => {
            "create a new topic with --compact, and copy this one into it".into()
        }
        Suggestion::PauseGroup => {
            let pause = suggested_command::admin("group pause", &group, "");
            format!("{suggestion}: {}", pause.trim_end())
        }
        Suggestion::FreeSpace
        | Suggestion::AwaitPause
        | Suggestion::EndProcess
        | Suggestion::CheckPermissions
        | Suggestion::RestoreFile
        | Suggestion::RestoreStore => suggestion.to_string(),
    };
    format!("{problem}; {advice}")
}
