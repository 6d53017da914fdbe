//! Help, man pages and completions, for every command that the tools list.

use std::collections::BTreeSet;

use kq_tests::Kq;

const TOOLS: [&str; 3] = ["kq-produce", "kq-consume", "kq-admin"];

/// The command, and all those under it.
fn commands(kq: &Kq, command: &str) -> Vec<String> {
    let help = kq.sh(format!("{command} -h")).ok();
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = names.filter_map(|line| line.split_whitespace().next());
    let under = names.filter(|&name| name != "help").map(|name| format!("{command} {name}"));
    under.flat_map(|command| commands(kq, &command)).chain([command.to_owned()]).collect()
}

/// The long flags of all the tool's commands, without their dashes.
fn flags(kq: &Kq, tool: &str) -> BTreeSet<String> {
    let help = |command: &String| kq.sh(format!("{command} --help")).ok();
    let help: String = commands(kq, tool).iter().map(help).collect();
    let entries =
        help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      -"));
    let flags = entries.filter_map(|line| line.split_once("--")?.1.split(' ').next());
    flags.map(String::from).collect()
}

#[test]
fn short_help_fits_a_screen_of_24_by_80() {
    let kq = Kq::new();
    let commands = TOOLS.map(|tool| commands(&kq, tool)).concat();
    assert!(commands.contains(&"kq-admin topic create".into()), "{commands:?}");
    for command in commands {
        let help = kq.sh(format!("{command} -h >&2")).env("NO_COLOR", "1").on_terminal();
        let help = help.run().exits(0).says("Usage:").stderr;
        let widest = help.lines().map(|line| line.chars().count()).max();
        assert!(help.lines().count() <= 24 && widest <= Some(80), "{command} -h:\n{help}");
    }
}

#[test]
fn long_help_adds_examples_and_the_version_is_the_packages() {
    let kq = Kq::new();
    for tool in TOOLS {
        for command in commands(&kq, tool) {
            let help = kq.sh(format!("{command} --help")).ok();
            assert!(
                help.contains(&format!("  {command} ")) || help.contains(&format!("  {command}\n"))
            );
            assert!(help.contains("Examples:"), "{command}");
        }
        kq.cmd([tool, "--version"]).prints(format!("{tool} {}\n", env!("CARGO_PKG_VERSION")));
    }
}

#[test]
fn kq_admin_without_a_command_shows_the_commands() {
    let kq = Kq::new();
    kq.sh("kq-admin").run().exits(2).says("Commands:");
    kq.sh("kq-admin topic").run().exits(2).says("describe");
}

#[test]
fn the_man_page_describes_every_flag() {
    let kq = Kq::new();
    for tool in TOOLS {
        let page = kq.cmd([tool, "--generate", "man"]).ok().replace(r"\-", "-");
        assert!(page.contains(&format!(".TH {tool} 1")) && page.contains(".SH EXAMPLES"));
        for flag in flags(&kq, tool) {
            let mut entries = page.split(".TP\n").skip(1).filter_map(|text| text.split_once('\n'));
            let entry = entries.find(|entry| entry.0.contains(&format!(r"--{flag}\fR")));
            let is_described = entry.is_some_and(|entry| !entry.1.starts_with(['\n', '.']));
            assert!(is_described, "{tool} --{flag}: {entry:?}");
        }
    }
}

#[test]
fn the_man_page_has_the_synopses_and_examples_of_the_help() {
    let page = Kq::new().sh("kq-admin --generate man").ok().replace(r"\-", "-");
    assert!(page.contains(r"\fBkq-admin topic create\fR [OPTIONS] <NAME>"));
    assert!(page.contains("kq-admin verify orders --store /mnt/backup/kq"));
}

#[test]
fn completions_know_every_flag() {
    let kq = Kq::new();
    for tool in TOOLS {
        let flags = flags(&kq, tool);
        assert!(flags.contains("store") && flags.contains("generate"), "{flags:?}");
        for (shell, prefix) in [("bash", "--"), ("zsh", "--"), ("fish", "-l ")] {
            let script = kq.cmd([tool, "--generate", shell]).ok();
            let missing = flags.iter().find(|flag| !script.contains(&format!("{prefix}{flag}")));
            assert_eq!(missing, None, "{tool} --generate {shell}");
        }
    }
    kq.sh("ls -A").prints("");
}

#[test]
fn bash_completes_the_name_and_the_flags_of_every_command() {
    let kq = Kq::new();
    // Presses Tab after its arguments.
    let tab = r#". <("$1" --generate bash)
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        $(complete -p "$1" | grep -o '_kq[^ ]*') "$1" "${@: -1}" "${@: -2:1}"
        printf '%s\n' "${COMPREPLY[@]}""#;
    kq.write("tab", tab);
    for command in TOOLS.iter().flat_map(|tool| commands(&kq, tool)) {
        kq.sh(format!("bash tab {command} --sto")).prints("--store\n");
        if let Some((_, name)) = command.rsplit_once(' ') {
            kq.sh(format!("bash tab {command} | grep -x {name}")).prints(format!("{name}\n"));
        }
    }
}
