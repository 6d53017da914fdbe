//! The bytes on the disk: bytes in, bytes out, and no I/O. `docs/design.md` draws the layouts.
//!
//! Numbers are little-endian. No decoder panics, or allocates more than its input justifies.

pub mod batch;
pub mod builder;
pub mod card;
pub mod checkpoints;
pub mod codec;
pub mod columns;
pub mod head;
pub mod index;
pub mod manifest;
pub mod offsets;
#[cfg(test)]
mod probe;
pub mod register;
#[cfg(test)]
mod tests;

/// The store format that this release reads and writes.
pub const VERSION: u32 = 1;

/// No store counts this far, in records, bytes or writes. Below it, sums do not overflow.
const MAX_COUNT: u64 = 1 << 62;
