//! The command line, down to the command.

use clap::{Parser, Subcommand};
use kq_core::cli::{Common, Tool};

use crate::maintenance::{backup, prune, repair, verify};
use crate::{check, group, lag, metrics, top, topic};

const EXAMPLES: &str = r"Examples:
  # Who is behind, by count and by age
  kq-admin lag

  # From cron: silent, unless a record has waited for ten minutes
  kq-admin check --max-age 10m

  # A topic that up to eight members can share
  kq-admin topic create orders --partitions 8

  # Keep a week, in at most 10 GiB
  kq-admin topic alter orders --retention 7d --retention-size 10G

  # Show what handling the last two hours again would take; --execute then does it
  kq-admin group reset billing --to-datetime 2h

  # One group's whole backlog, as a number
  kq-admin lag billing --json | jq -s 'map(.lag) | add'";

/// Manage topics and groups, and see who is behind
///
/// Listings are aligned tables, or with --json one object a line.
#[derive(Parser)]
#[command(name = "kq-admin", version, max_term_width = 100, arg_required_else_help = true)]
#[command(after_help = "--help lists every option, with examples.", after_long_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,

    #[command(flatten)]
    pub common: Common,
}

#[derive(Subcommand)]
pub enum Command {
    /// Create, inspect, change and delete topics
    #[command(subcommand, after_long_help = examples!("topic list", "topic create --help"))]
    Topic(topic::Command),
    /// Inspect, pause, reset and delete consumer groups
    #[command(subcommand, after_long_help = examples!("group list", "group reset --help"))]
    Group(group::Command),
    Lag(lag::Lag),
    Check(check::Check),
    Top(top::Top),
    Metrics(metrics::Metrics),
    Prune(prune::Prune),
    Verify(verify::Verify),
    Repair(repair::Repair),
    Backup(backup::Backup),
}

impl Tool for Args {
    fn common(&self) -> &Common {
        &self.common
    }
}
