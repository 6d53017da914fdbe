//! The bytes on the disk: bytes in, bytes out, and no I/O. `docs/internals/design.md` draws the layouts.
//!
//! Numbers are little-endian. No decoder panics, or allocates more than its input justifies.

pub mod batch;
pub mod bookmarks;
pub mod builder;
pub mod checkpoints;
pub mod clock;
pub mod codec;
pub mod columns;
mod commit;
pub mod erasures;
mod fill;
pub mod forwarding;
pub mod head;
pub mod index;
pub mod journal;
pub mod mailbox;
pub mod manifest;
pub mod member_file;
pub mod names;
pub mod offsets;
#[cfg(any(test, feature = "probe"))]
#[allow(missing_docs, reason = "only the tests and the fuzz targets see it")]
pub mod probe;
pub mod register;
pub mod tagged;
#[cfg(test)]
mod tests;

/// The store format that this release writes. It reads the earlier one too.
pub const VERSION: u32 = 2;
/// The format number during an upgrade from format 1. The release of format 1 refuses such a store.
pub const UPGRADING: u32 = 0;

/// No store reaches this many records, bytes or writes. Decoders refuse more, so sums cannot
/// overflow.
const MAX_COUNT: u64 = 1 << 62;
