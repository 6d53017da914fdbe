//! A topic's records on the disk.
//!
//! Writing: `writer` gathers records in a `stripe`, and the `appender` makes an `append`, which
//! writes the batches to each `active_segment` and then publishes them in the head. A small append
//! is made durable by the `journal`, and producers that wait share one through the `mailbox`.
//!
//! Reading: `view` follows the head, a `cursor` finds each partition's next `batch`, and `reader`
//! merges the batches into written order.

mod active_segment;
mod append;
mod appender;
mod batch;
mod cursor;
mod dates;
mod fault;
pub mod index;
mod journal;
mod kept_file;
mod live_settings;
mod mailbox;
mod name_lock;
mod name_table;
mod named;
mod open_segments;
mod period;
mod reader;
mod receipts;
mod seek;
mod segment;
mod spill_folder;
mod stale_head;
mod stripe;
mod topic;
mod view;
mod writer;

pub use active_segment::ActiveSegment;
pub use appender::DueMaintenance;
pub use batch::Batch;
pub use cursor::Cursor;
pub use dates::Dates;
pub use fault::{OUT_OF_PLACE, check_flags, damaged_at};
pub use name_table::{NAME_TABLES, NameTable};
pub use reader::{Fill, Passed, Reader, Selection, Slot};
pub use segment::SegmentId;
pub use topic::Topic;
pub use view::{HeadView, Role};
pub use writer::Writer;
pub use writer::bookmarks::{Bookmarks, Comparison};
pub use writer::guarded::{GuardedWriter, Swap};
