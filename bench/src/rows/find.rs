//! A search of the whole topic for one key or one value, beside `grep -F` on the input.

use super::fill;
use crate::row::Row;
use crate::run::Run;

pub fn rows() -> Vec<Row> {
    // The last record's customer and order are in the input, whatever its size.
    let field = |number| format!(r#"tail -n 1 in | cut -d '"' -f {number} >wanted"#);
    vec![search("find-key", "-k", &field(4)), search("find-grep", "--grep", &field(8))]
}

/// `choose` writes the text to search for to the file `wanted`.
fn search(name: &str, flag: &str, choose: &str) -> Row {
    // A trace id may hold the same text by chance, but not between quotes.
    let expect = r#"grep -F "\"$(cat wanted)\"" in >expected"#;
    let with_wanted = |command: &str| Run::shell(format!("read wanted <wanted; {command}"));
    let kq = with_wanted(&format!("kq-consume t {flag} $wanted")).check("cmp printed expected");
    let grep =
        with_wanted("grep -F $wanted in").check("grep -Ff expected printed | cmp - expected");
    let load = fill(16) + " --key-field customer";
    Row::new(name, kq).setup(format!("{load}; {choose}; {expect}")).beside(grep).goal(1.0)
}
