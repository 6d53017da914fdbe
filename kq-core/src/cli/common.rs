//! The flags that every tool has: `--store` with Kafka's settings, `-q` and `--generate`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use clap::ValueEnum;
use clap_complete::Shell;

use super::kafka_flags::KafkaFlags;
use super::{Blocking, Failure, internals, paths};
use crate::{ErrorKind, Store};

/// A tool's command line.
pub trait Tool: clap::Parser {
    fn common(&self) -> &Common;
}

#[derive(clap::Args)]
#[command(next_display_order = 900)]
pub struct Common {
    /// The store, in place of $KQ_STORE
    ///
    /// A folder: this one, else $KQ_STORE, else $XDG_DATA_HOME/kq, else ~/.local/share/kq. What is
    /// made in it takes its group and permissions. Or a Kafka cluster: kafka://HOST:PORT[,HOST:PORT].
    #[arg(long, value_name = "DIR", global = true)]
    store: Option<PathBuf>,

    #[command(flatten)]
    kafka: KafkaFlags,

    /// Show no progress bar or summary on a terminal
    #[arg(short, long, global = true, hide_short_help = true)]
    pub quiet: bool,

    /// Print the man page, or a shell's completions
    #[arg(long, value_name = "WHAT", exclusive = true, hide_short_help = true)]
    pub(super) generate: Option<Generate>,
}

impl Common {
    pub fn store(&self) -> Result<Store, Failure> {
        self.open(self.named_store(), true)
    }

    /// The store, and a second one. If only one of them is a cluster, Kafka's settings are for that one.
    pub fn store_and(&self, other: &Path) -> Result<(Store, Store), Failure> {
        let is_cluster = |path: &Path| path.to_string_lossy().starts_with("kafka://");
        let named = self.named_store();
        let takes_settings = named.as_deref().is_some_and(is_cluster) || !is_cluster(other);
        Ok((self.open(named, takes_settings)?, self.open(Some(other.into()), is_cluster(other))?))
    }

    fn named_store(&self) -> Option<PathBuf> {
        self.store.clone().or_else(|| paths::variable("KQ_STORE"))
    }

    fn open(&self, named: Option<PathBuf>, takes_settings: bool) -> Result<Store, Failure> {
        let is_default = named.is_none();
        let path = named.map_or_else(paths::default_store, paths::expand_home)?;
        if is_a_mistyped_cluster(&path) {
            let mistake =
                "a cluster is kafka://HOST:PORT; for a new folder of such a name, start it with ./";
            return Err(Failure::usage(mistake));
        }
        let settings = if takes_settings { self.kafka.settings(&path)? } else { Vec::new() };
        let opened = Store::open_with(&path, settings);
        let mut store = opened.map_err(|error| match error.kind() {
            ErrorKind::Invalid => Failure::usage(error),
            _ => error.into(),
        })?;
        internals::pin(&mut store, is_default);
        Ok(store)
    }
}

/// `HOST:PORT` or `kafka:/HOST` would make a folder, and take records that were meant for a cluster.
fn is_a_mistyped_cluster(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let is_odd = (has_port && !text.contains('/')) || text.starts_with("kafka:");
    is_odd && !text.contains("://") && !path.exists()
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Generate {
    Man,
    Bash,
    Zsh,
    Fish,
}

impl Generate {
    pub fn print(self, mut command: clap::Command) -> io::Result<()> {
        let (name, mut text) = (command.get_name().to_owned(), Vec::new());
        match self {
            Self::Man => man_page(command, &mut text)?,
            Self::Bash => {
                clap_complete::generate(Shell::Bash, &mut command, name, &mut text);
                // clap_complete spells the hyphen in a tool's name in two ways, so that its script
                // would find no subcommand.
                text = text.replace("kq__subcmd__", "kq__");
            }
            Self::Zsh => clap_complete::generate(Shell::Zsh, &mut command, name, &mut text),
            Self::Fish => clap_complete::generate(Shell::Fish, &mut command, name, &mut text),
        }
        Blocking(io::stdout()).write_all(&text)
    }
}

/// One page for the whole tool, with each subcommand's flags in a section of its own.
fn man_page(command: clap::Command, out: &mut Vec<u8>) -> io::Result<()> {
    let mut command = with_all_descriptions(command).disable_help_subcommand(true);
    command.build();
    let page = page_of(command.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    command.get_subcommands().try_for_each(|command| man_section(command, out))?;
    man_examples(&command, ".SH EXAMPLES", out)
}

fn man_examples(command: &clap::Command, heading: &str, out: &mut Vec<u8>) -> io::Result<()> {
    let Some(examples) = command.get_after_long_help() else { return Ok(()) };
    let examples = examples.to_string().replace('\\', r"\e").replace('-', r"\-");
    let lines = examples.replace('\'', r"\(aq");
    writeln!(out, "{heading}\n.nf")?;
    lines.lines().skip(1).try_for_each(|line| writeln!(out, r"\&{}", line.trim_start()))?;
    writeln!(out, ".fi")
}

/// Shows every flag in `-h`, since clap_mangen gives no description for a flag that is hidden there.
fn with_all_descriptions(command: clap::Command) -> clap::Command {
    command.mut_args(|arg| arg.hide_short_help(false)).mut_subcommands(with_all_descriptions)
}

/// A command's man page. It takes the synopsis of `--help`, since clap_mangen's own shows flags without their values.
fn page_of(mut command: clap::Command) -> clap_mangen::Man {
    let usage = command.render_usage().to_string();
    clap_mangen::Man::new(command.override_usage(usage.trim_start_matches("Usage: ").to_owned()))
}

fn man_section(command: &clap::Command, out: &mut Vec<u8>) -> io::Result<()> {
    if command.has_subcommands() {
        return command.get_subcommands().try_for_each(|command| man_section(command, out));
    }
    let own = command.clone().mut_args(|arg| {
        let is_shared = arg.is_global_set() || arg.get_id() == "help";
        arg.hide(is_shared)
    });
    let (page, mut text) = (page_of(own), Vec::new());
    page.render_synopsis_section(&mut text)?;
    page.render_description_section(&mut text)?;
    page.render_options_section(&mut text)?;
    writeln!(out, ".SH \"{}\"", command.get_bin_name().unwrap_or_default())?;
    let text = String::from_utf8_lossy(&text);
    text.lines().try_for_each(|line| {
        writeln!(out, "{}", if line.starts_with(".SH") { ".PP" } else { line })
    })?;
    man_examples(command, ".PP\nExamples:", out)
}
