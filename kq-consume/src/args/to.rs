//! The flags that store records or results in a topic, as typed.

use std::path::PathBuf;

use kq_core::TopicName;

#[derive(clap::Args)]
pub struct ToArgs {
    /// Copy each record to this topic, or store what the command prints there, exactly once
    ///
    /// It needs -g. A copy has the record's key, value, headers and time. A command's lines take the
    /// record's key (none, for a batch), and a failed command's are dropped. They and the commit take
    /// effect together, through any crash, though the command may then run twice.
    #[arg(long, value_name = "TOPIC", conflicts_with_all = ["commit", "peek"])]
    #[arg(hide_short_help = true)]
    pub to: Option<TopicName>,

    /// The store that has the --to topic: a folder, or kafka://HOST:PORT
    ///
    /// Each result is still stored once. With -F the run waits out a cluster that is down. It reads one
    /// topic, and at most one of the two stores can be a cluster, which is the one that -X is for.
    #[arg(long, value_name = "STORE", requires = "to", hide_short_help = true)]
    pub to_store: Option<PathBuf>,
}
