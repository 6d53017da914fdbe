//! A batch that has passed its checksums, and lends out its records' fields.

use std::ops::Range;
use std::sync::Arc;

use crate::filter::Filter;
use crate::local::format::batch::BatchHeader;
use crate::local::format::builder::BatchBuilder;
use crate::local::format::columns::Columns;
use crate::local::sys::Map;
use crate::{Compression, Offset, OwnedRecord, PartitionId};

/// The methods take an index below the header's count.
pub struct Batch {
    pub partition: PartitionId,
    pub(super) header: BatchHeader,
    pub(super) columns: Columns,
    pub(super) map: Arc<Map>,
    /// Where the body lies in the segment.
    pub(super) body: Range<u64>,
    /// The decompressed body, which the columns refer to if the stored body is compressed.
    pub(super) expanded: Option<Vec<u8>>,
}

impl Batch {
    /// A batch in memory with this one record, so that a copy can be lent out as a stored record is.
    pub fn of_copy(record: &OwnedRecord) -> Self {
        let mut builder = BatchBuilder::default();
        record.with_new_record(|record| builder.push(&record, 0));
        let header = BatchHeader { base: record.offset(), ..builder.encode(Compression::None) };
        let bytes = builder.body().concat();
        let Some(columns) = Columns::decode(&header, &bytes) else {
            unreachable!("what the builder has encoded can be decoded");
        };
        let (body, map) = (0..bytes.len() as u64, Arc::new(Map::of_copy(0, bytes)));
        Self { partition: record.partition(), header, columns, map, body, expanded: None }
    }

    #[inline]
    fn body(&self) -> &[u8] {
        self.expanded.as_deref().or_else(|| self.map.get(&self.body)).unwrap_or_default()
    }

    /// Whether the file was truncated while it was mapped. The rest of the last page then reads as
    /// zeros, whereas an intact body ends with a newline.
    pub(super) fn is_cut_short(&self) -> bool {
        self.body().last() == Some(&0)
    }

    #[inline]
    pub fn offset(&self, index: usize) -> Offset {
        self.header.base + self.columns.offset(index)
    }

    #[inline]
    pub fn value(&self, index: usize) -> Option<&[u8]> {
        self.columns.value(self.body(), index)
    }

    #[inline]
    pub fn lines<'a>(&'a self) -> impl Fn(usize) -> (&'a [u8], usize) {
        self.columns.lines(self.body())
    }

    /// The lines of these neighbouring records in one piece, and where each ends in that piece.
    pub fn run_of_lines(&self, indexes: Range<usize>) -> (&[u8], impl Iterator<Item = usize>) {
        self.columns.run_of_lines(self.body(), indexes)
    }

    /// Whether each of its offsets has a record.
    pub fn is_gapless(&self) -> bool {
        self.header.count == self.header.span
    }

    #[inline]
    pub fn key(&self, index: usize) -> Option<&[u8]> {
        self.columns.key(self.body(), index)
    }

    pub fn headers(&self, index: usize) -> &[u8] {
        self.columns.header_bytes(self.body(), index)
    }

    /// What the machine's clock said when the batch was appended.
    pub fn append_time(&self) -> i64 {
        self.header.append_time
    }

    /// For each record, whether the filter selects it.
    pub(super) fn selected(&self, filter: &Filter) -> Vec<bool> {
        let (body, columns) = (self.body(), &self.columns);
        let selects = |index| {
            filter.selects_key(columns.key(body, index))
                && filter.selects_headers(columns.headers(body, index))
                && filter.selects_value(columns.value(body, index))
        };
        let count = columns.places().len();
        // Keys are quicker to compare than values are to search, so they go first if there are any.
        let Some(pattern) = filter.pattern.as_ref().filter(|_| filter.keys.is_empty()) else {
            return (0..count).map(selects).collect();
        };
        // The values lie one after another, so one search passes over all those that cannot match.
        let (mut is_selected, lines, mut next) = (vec![false; count], columns.lines(body), 0);
        while next < count
            && let Some(distance) = pattern.first_candidate(lines(next).0)
        {
            let index = columns.line_after(next, distance);
            is_selected[index] = selects(index);
            next = index + 1;
        }
        is_selected
    }

    pub fn time(&self, index: usize) -> i64 {
        self.columns.time(index).unwrap_or(self.header.min_time)
    }
}
