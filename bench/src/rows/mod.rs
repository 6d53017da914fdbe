//! What is measured. [`Lab`](crate::lab::Lab) says what the commands find around them.

mod bulk;
mod handlers;
mod json;
#[cfg(feature = "kafka")]
mod kafka;
mod once;
mod short;
mod survey;
mod takeover;

use crate::row::Row;

pub fn all() -> Vec<Row> {
    let rows = [
        bulk::rows,
        handlers::rows,
        json::rows,
        once::rows,
        short::rows,
        survey::rows,
        takeover::rows,
    ];
    let rows = rows.iter().flat_map(|rows| rows());
    #[cfg(feature = "kafka")]
    let rows = rows.chain(kafka::rows());
    rows.collect()
}

/// The command that loads the input into a new topic `t`.
fn fill(partitions: u32) -> String {
    format!("kq-produce t in --partitions {partitions}")
}
