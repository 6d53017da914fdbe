//! What is measured. [`Lab`](crate::lab::Lab) says what the commands find around them.

mod bulk;
mod handlers;
mod json;
mod once;
mod short;
mod survey;
mod takeover;

use crate::row::Row;

pub fn all() -> Vec<Row> {
    [bulk::rows, handlers::rows, json::rows, once::rows, short::rows, survey::rows, takeover::rows]
        .iter()
        .flat_map(|rows| rows())
        .collect()
}

/// The command that loads the input into a new topic `t`.
fn fill(partitions: u32) -> String {
    format!("kq-produce t in --partitions {partitions}")
}
