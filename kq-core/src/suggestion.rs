//! What a user can do about an error. The library says that in words, and the tools add their commands.

#![allow(missing_docs, reason = "only the tools see it")]

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suggestion {
    FreeSpace,
    CheckPermissions,
    /// To this many, if that is known.
    RaiseFileLimit(Option<u64>),
    /// The process with this id is stopped.
    ContinueProcess(u32),
    BuildWithKafka,
    Verify,
    Repair,
    /// A lock file is missing, and a live process may still hold the one that was there.
    StopAndRepair,
    /// A repair takes back the group whose results the topic lacks.
    RepairResults,
    RestoreOrRepair,
    RestoreFileOrRepair,
    /// The file holds nothing that changes with the records.
    RestoreFile,
    RestoreOffsets,
    RestoreStore,
    ResetGroup,
    /// A member keeps its partitions, since it commits only at its end.
    CommitSooner,
    CopyToCompact,
    /// A pause would serve in place of stopping the group's members.
    PauseGroup,
    /// A member of a paused group has yet to finish its work.
    AwaitPause,
    EndProcess,
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FreeSpace => "free some space",
            Self::CheckPermissions => "check the store's permissions",
            Self::RaiseFileLimit(_) => "raise the limit on open files",
            Self::ContinueProcess(_) => "resume it or end it",
            Self::BuildWithKafka => "build it with the feature `kafka`",
            Self::Verify => "verify the topic",
            Self::Repair => "repair the topic",
            Self::StopAndRepair => "stop whatever uses it, and repair the topic",
            Self::RepairResults => "to have them made again, repair that topic",
            Self::RestoreOrRepair => "restore it from a backup, or repair it",
            Self::RestoreFileOrRepair => {
                "copy that one file back from a backup, or repair the topic"
            }
            Self::RestoreFile => "copy that one file back from a backup, however old",
            Self::RestoreOffsets => {
                "copy that one file back from a backup, and the group repeats what it has handled \
                 since; or delete the group"
            }
            Self::RestoreStore => "restore the store from a backup",
            Self::ResetGroup => "a reset of the group moves it",
            Self::CommitSooner => "one that commits as it goes would share them",
            Self::PauseGroup => "or pause the group",
            Self::AwaitPause => "wait for it, or end it",
            Self::EndProcess => "end it",
            Self::CopyToCompact => {
                "create a new topic that is compacted, and copy this one into it"
            }
        })
    }
}
