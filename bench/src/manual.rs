//! The parts of `docs/internals/speed.md` that the benchmark writes. Each stands between `<!-- NAME -->` and
//! `<!-- end -->`.

use std::fs;
use std::ops::Range;
use std::path::Path;

use crate::lab::Lab;
use crate::row::Measured;
use crate::rows::Table;
use crate::{Result, report};

const PAGE: &str = "speed.md";

const PROCESSOR: &str =
    r#"echo "$(nproc) cores of $(sed -n 's/^model name.*: //p' /proc/cpuinfo | head -n 1)""#;

const REST_OF_MACHINE: &str = r#"
    echo "$(awk '/^MemTotal/ { printf "%.0f", $2 / 2^20 }' /proc/meminfo) GiB of memory," \
        "$(df --output=fstype . | tail -n 1), Linux $(uname -r | cut -d. -f1,2)."
    version() {
        title=$1; shift
        "$@" 2>&1 | grep -Eom 1 '[0-9]+(\.[0-9]+)+' | sed "s/^/$title /; q"
    }
    {
        version coreutils cat --version
        version SQLite sqlite3 --version
        version Redis redis-server --version
        version NATS nats-server --version
        version Kafka grep ^version= "$KAFKA"
        version Java java -version
        version kcat kcat -V
    } | paste -sd , | sed 's/,/, /g; s/$/./'"#;

/// What a run's figures depend on.
pub fn machine(lab: &Lab, rounds: u32) -> Result<String> {
    let (processor, rest) = (processor(lab)?, lab.sh(REST_OF_MACHINE)?);
    Ok(format!("{} records, up to {rounds} rounds.\n{processor}, {}", lab.records, rest.trim_end()))
}

/// Such as "2 cores of AMD EPYC".
pub fn processor(lab: &Lab) -> Result<String> {
    Ok(lab.sh(PROCESSOR)?.trim_end().into())
}

/// Fails now if the page could not take the results, and not after the run. A run that keeps some of
/// the page's lines gives its `machine`, which must be theirs.
pub fn check(docs: &Path, tables: &[Table], machine: Option<&str>) -> Result {
    let page = read(docs)?;
    tables.iter().try_for_each(|table| part(&page, table.name).map(drop))?;
    let theirs = page[part(&page, "machine")?].trim_end();
    match machine.filter(|&ours| ours != theirs) {
        Some(ours) => Err(format!(
            "the lines in {PAGE} are of another size or machine; name no rows, to replace them all\n\
             Theirs: {theirs}\nThis run's: {ours}"
        )
        .into()),
        None => Ok(()),
    }
}

pub fn update(docs: &Path, tables: &[Table], results: &[Measured], machine: &str) -> Result {
    let mut page = read(docs)?;
    for table in tables {
        let part = part(&page, table.name)?;
        let merged = merge(table, &page[part.clone()], results);
        page.replace_range(part, &merged);
    }
    page.replace_range(part(&page, "machine")?, &format!("{machine}\n"));
    Ok(fs::write(docs.join(PAGE), page)?)
}

/// A line that was not measured stays as it is, so a row can be run again alone.
fn merge(table: &Table, old: &str, results: &[Measured]) -> String {
    let lines = table.rows.iter().flat_map(|row| &row.lines).filter_map(|line| {
        let new = results.iter().find(|measured| measured.line.name == line.name);
        let old = old.lines().find(|old| old.starts_with(&report::opening(&line.name)));
        new.map(|measured| report::line(measured, table.beside)).or(old.map(String::from))
    });
    [report::heading(table.beside)].into_iter().chain(lines).map(|line| line + "\n").collect()
}

fn read(docs: &Path) -> Result<String> {
    let path = docs.join(PAGE);
    Ok(fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?)
}

/// The marks have empty lines on their inner sides, which Markdown wants around a table.
fn part(page: &str, name: &str) -> Result<Range<usize>> {
    let mark = format!("<!-- {name} -->\n\n");
    let start = page.find(&mark).map(|at| at + mark.len());
    let range = start.and_then(|start| Some(start..start + page[start..].find("\n<!-- end -->")?));
    Ok(range.ok_or(format!("{PAGE} has no part marked <!-- {name} -->"))?)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::report::Beside;
    use crate::row::{Row, Sample};
    use crate::run::Run;

    const OLD_MACHINE: &str = "Before\n<!-- machine -->\n\nold\n\n<!-- end -->\n";

    #[test]
    fn only_a_whole_run_may_publish_from_another_machine_or_size() {
        let docs = tempfile::tempdir().unwrap();
        fs::write(docs.path().join(PAGE), OLD_MACHINE).unwrap();
        let may = [None, Some("old"), Some("new")].map(|it| check(docs.path(), &[], it).is_ok());
        assert_eq!(may, [true, true, false]);
    }

    #[test]
    fn measured_lines_replace_their_own_and_the_rest_of_the_page_stays() {
        let rows = ["a", "a-b", "c"].map(|name| Row::new(name, Run::exec("true")));
        let kq = vec![Sample::new(Duration::from_secs(2), 1 << 20)];
        let results = [Measured { line: rows[0].lines[0].clone(), kq, baseline: vec![] }];
        let tables = [Table { name: "t", beside: Beside::Baseline, rows: rows.into() }];
        let page = |lines| {
            let heading = report::heading(Beside::Baseline);
            format!("{OLD_MACHINE}<!-- t -->\n\n{heading}\n{lines}\n\n<!-- end -->\nAfter\n")
        };
        let docs = tempfile::tempdir().unwrap();
        fs::write(docs.path().join(PAGE), page("| `a-b` | kept |\n| `gone` | |\n| `a` | old |"))
            .unwrap();

        update(docs.path(), &tables, &results, "old").unwrap();
        let lines = "| `a` | 2.00 s |  |  | one round |  | 1.00 MiB |  |  |  |\n| `a-b` | kept |";
        assert_eq!(read(docs.path()).unwrap(), page(lines));
    }
}
