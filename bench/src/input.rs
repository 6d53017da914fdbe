//! The input: JSON lines of one length, the same in every run.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::Result;

/// With the newline.
const LINE_SIZE: u64 = 100;

/// A line like the input's, for the rows that write one at a time.
pub const RECORD: &str = r#"{"customer":"c00000","order":"0000000000","item":"coffee","cents":1000,"trace_id":"00000000000000"}"#;

const ITEMS: [&str; 4] = ["coffee", "orange", "pastry", "walnut"];

/// The customer comes first, so `-K ,` keys by it.
pub fn write(path: &Path, records: u32) -> Result {
    let mut out = BufWriter::new(File::create(path)?);
    let mut random = fastrand::Rng::with_seed(1);
    for order in 0..records {
        let (customer, item) = (random.u32(..100_000), ITEMS[random.usize(..ITEMS.len())]);
        let (cents, trace) = (random.u32(1000..10_000), random.u64(..1 << 56));
        write!(out, r#"{{"customer":"c{customer:05}","order":"{order:010}","item":"{item}","#)?;
        writeln!(out, r#""cents":{cents},"trace_id":"{trace:014x}"}}"#)?;
    }
    let size = out.into_inner()?.metadata()?.len();
    assert_eq!(size, LINE_SIZE * u64::from(records), "every line has the stated size");
    Ok(())
}
