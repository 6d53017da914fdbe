//! What it costs to name a load, so that it is safe to run again.

use super::fill;
use crate::row::Row;
use crate::run::Run;

pub fn rows() -> Vec<Row> {
    let named = fill(3) + " --id load";
    // The check runs the load again, which must add nothing.
    vec![Row::new("load-3-id", load(&named, &named)).beside(load(&fill(3), "true")).goal(1.15)]
}

fn load(command: &str, afterwards: &str) -> Run {
    let check = format!("test ! -s printed; {afterwards}; kq-consume t | cmp - in");
    Run::exec(command).before("rm -rf store").check(check).fills("store")
}
