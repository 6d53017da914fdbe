//! kq-produce has no library, so its parsers are compiled here from where they lie.

#[path = "../../kq-produce/src/cut/mod.rs"]
pub mod cut;
#[path = "../../kq-produce/src/envelope.rs"]
pub mod envelope;
#[path = "../../kq-produce/src/cut/tests/probe.rs"]
pub mod probe;

/// Cuts and checks an input whose first two bytes choose the limit and the size of the reads.
pub fn cut_and_check(format: &cut::Format, data: &[u8]) {
    if let [limit, read_size, input @ ..] = data {
        let limit = if *limit < 128 { 1 + usize::from(*limit) } else { 1 << 20 };
        probe::check(format, input, limit, 1 + usize::from(*read_size));
    }
}
