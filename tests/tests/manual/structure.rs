//! What holds across the pages: their links, and the flags that the reference covers.

use std::path::Path;

use kq_tests::{Kq, manual};

/// The path of every page, from the root of the repository.
pub fn pages() -> Vec<String> {
    let list = Kq::new().sh(r#"cd "$ROOT"; ls *.md docs/*/*.md"#).env("ROOT", manual::ROOT).ok();
    list.lines().map(String::from).collect()
}

/// What GitHub makes of a heading, for links to it.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&it| it.is_alphanumeric() || " -_".contains(it));
    kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (mut count, mut broken) = (0, Vec::new());
    for page in pages() {
        let text = manual::page(&page);
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let own = Path::new(manual::ROOT).join(&page);
            let target = if file.is_empty() { own } else { own.with_file_name(file) };
            let has_heading = || {
                manual::page(&target).lines().any(|it| it.starts_with('#') && anchor(it) == wanted)
            };
            if !(target.is_file() && (wanted.is_empty() || has_heading())) {
                broken.push(format!("{page}: {link}"));
            }
            count += 1;
        }
    }
    assert!(count > 100 && broken.is_empty(), "{count} links, and these are broken: {broken:#?}");
}

#[test]
fn the_reference_names_every_flag_of_the_man_pages() {
    let flags = "for tool in produce consume admin; do kq-$tool --generate man; done |
                 tr -d '\\\\' | grep -oP 'fB\\K--[a-z-]+(?=fR)' | sort -u";
    let flags = Kq::new().sh(flags).ok();
    let reference = pages().into_iter().filter(|page| page.starts_with("docs/reference/"));
    let reference: String = reference.map(manual::page).collect();
    let named = Vec::from_iter(reference.split(|it: char| it != '-' && !it.is_ascii_lowercase()));
    let missing = Vec::from_iter(flags.lines().filter(|flag| !named.contains(flag)));
    assert!(flags.lines().count() > 60 && missing.is_empty(), "{missing:?} of {flags}");
}
