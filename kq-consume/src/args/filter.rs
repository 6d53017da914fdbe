//! The flags that select records by what they hold, as typed.

use std::ffi::OsString;

use crate::pattern::Pattern;

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only records with this key; see also -H and --grep
    ///
    /// Repeat it for records with any of several keys. A key is found in any partition. The filters
    /// -k, -H and --grep combine, and -n counts the records that they select. With -g they need
    /// --peek.
    #[arg(short, long, allow_hyphen_values = true)]
    pub key: Vec<OsString>,

    /// Only records with this header; NAME alone stands for any value
    ///
    /// Repeat it for records that have all of several headers.
    #[arg(short = 'H', long, value_name = "NAME=VALUE", hide_short_help = true)]
    pub header: Vec<OsString>,

    /// Only records whose value has a match for this regular expression
    ///
    /// The syntax is ripgrep's, much like that of grep -E, and (?i) ignores case. ^ and $ are the
    /// ends of the value. It goes by bytes, so . is any byte and \xff is that byte, unless it starts
    /// with (?u) or is not all ASCII.
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = Pattern::parse)]
    #[arg(hide_short_help = true)]
    pub grep: Option<Pattern>,

    /// With -k, only each key's current value, and nothing for a deleted key
    ///
    /// -H and --grep then test that record, and never bring up an older one. With --until it is the
    /// value that the key had then, unless compaction has removed that. With -F, new values follow.
    #[arg(long, requires = "key", hide_short_help = true)]
    pub latest: bool,
}
