//! Loads that check each record as JSON, and key it by a field.

use super::fill;
use crate::row::Row;
use crate::run::Run;

pub fn rows() -> Vec<Row> {
    let copy = Run::shell("cat in >out; sync -d out").before("rm -f out").check("cmp out in");
    let jq = Run::shell("jq -r .customer in >out").check(keys_are("cat out"));
    vec![
        Row::new("load-16-key-field", load()).beside(copy).goal(3.0),
        Row::new("load-16-key-field-jq", load()).beside(jq).goal(0.1),
    ]
}

fn load() -> Run {
    let check = format!("kq-consume t | cmp - in; {}", keys_are(r"kq-consume t -f '%k\n'"));
    Run::exec(fill(16) + " --key-field customer").before("rm -rf store").check(check)
}

fn keys_are(command: &str) -> String {
    format!(r#"test "$({command} | cksum)" = "$(cut -d '"' -f 4 in | cksum)""#)
}
