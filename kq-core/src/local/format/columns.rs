//! Decodes a batch's body, to find where each record's fields lie in it.

use std::borrow::Cow;
use std::ops::Range;

use super::batch::{BatchHeader, MAX_RECORDS, flag};
use super::codec;
use crate::wire::{self, Reader};
use crate::{Header, NewRecord};

/// The decoded number columns of one body. The methods take that body, and an index below the
/// header's count.
pub struct Columns {
    values: Fields,
    keys: Fields,
    headers: Fields,
    /// Each record's place in its stripe, ascending.
    places: Vec<u16>,
    times: Vec<i64>,
    /// Counted from the batch's first. Empty if they have no gaps.
    offsets: Vec<u32>,
}

/// A run of byte strings in a body: empty if the column is left out.
#[derive(Default)]
struct Fields {
    start: usize,
    fields: Vec<Field>,
}

#[derive(Clone, Copy)]
struct Field {
    /// From the start of the run.
    start: u32,
    /// As it is stored: 0 for null, else one more than the length.
    length: u32,
}

impl Fields {
    /// Reads the lengths, and returns the size of the run. Each string is followed by `padding`.
    fn decode(bytes: &mut Reader<'_>, count: usize, padding: u32) -> Option<(Self, usize)> {
        let mut start = 0u32;
        if let Some(lengths) = take_short(bytes, count) {
            let mut fields = vec![Field { start: 0, length: 0 }; count];
            for (field, &length) in fields.iter_mut().zip(lengths) {
                *field = Field { start, length: length.into() };
                start += field.length.saturating_sub(1) + padding;
            }
            return Some((Self { start: 0, fields }, start as usize));
        }
        let mut fields = Vec::with_capacity(count);
        for _ in 0..count {
            let length = u32::try_from(bytes.varint()?).ok()?;
            fields.push(Field { start, length });
            start = start.checked_add(length.saturating_sub(1) + padding)?;
        }
        Some((Self { start: 0, fields }, start as usize))
    }

    #[inline]
    fn get<'a>(&self, body: &'a [u8], index: usize) -> Option<&'a [u8]> {
        let field = self.fields.get(index)?;
        let start = self.start + field.start as usize;
        Some(&body[start..start + field.length.checked_sub(1)? as usize])
    }
}

impl Columns {
    /// Decodes a body as it is stored. A compressed body is also returned decompressed, since the
    /// columns then refer to those bytes.
    pub fn open(header: &BatchHeader, stored: &[u8]) -> Option<(Self, Option<Vec<u8>>)> {
        let body = codec::plain(header, stored)?;
        let columns = Self::decode(header, &body)?;
        Some((columns, if let Cow::Owned(body) = body { Some(body) } else { None }))
    }

    pub fn decode(header: &BatchHeader, body: &[u8]) -> Option<Self> {
        let count = header.count as usize;
        if count > MAX_RECORDS.min(body.len()) || header.count > header.span {
            return None;
        }
        let count_if = |flag| if header.flags & flag == 0 { 0 } else { count };
        let mut bytes = Reader(body);

        let (mut values, values_size) = Fields::decode(&mut bytes, count, 1)?;
        let places = match count_if(flag::PLACES) {
            0 => (0..count).map(|place| place as u16).collect(),
            _ => ascending(&mut bytes, count)?,
        };
        let (mut keys, keys_size) = Fields::decode(&mut bytes, count_if(flag::KEYS), 0)?;
        let (mut headers, headers_size) = Fields::decode(&mut bytes, count_if(flag::HEADERS), 0)?;
        let time = |_| header.min_time.checked_add_unsigned(bytes.varint()?);
        let times = (0..count_if(flag::TIMES)).map(time).collect::<Option<_>>()?;

        let offsets: Vec<u32> = ascending(&mut bytes, count_if(flag::OFFSETS))?;

        keys.start = body.len() - bytes.0.len();
        headers.start = keys.start + keys_size;
        values.start = headers.start + headers_size;
        let fits = values.start + values_size == body.len()
            && body.last().is_none_or(|&last| last == b'\n')
            && offsets.last().is_none_or(|&last| last < header.span);
        fits.then_some(Self { values, keys, headers, places, times, offsets })
    }

    pub fn places(&self) -> &[u16] {
        &self.places
    }

    #[inline]
    pub fn value<'a>(&self, body: &'a [u8], index: usize) -> Option<&'a [u8]> {
        self.values.get(body, index)
    }

    /// Returns a function from a record's index to the bytes from its value on, and the length of
    /// that value with the newline that is stored after it.
    #[inline]
    pub fn lines<'a>(&'a self, body: &'a [u8]) -> impl Fn(usize) -> (&'a [u8], usize) {
        let (run, fields) = (&body[self.values.start..], &self.values.fields[..]);
        move |index| {
            let Field { start, length } = fields[index];
            (&run[start as usize..], length.max(1) as usize)
        }
    }

    /// The index of the record whose line holds the byte that lies `distance` bytes after the start
    /// of the value at `index`.
    #[inline]
    pub fn line_after(&self, index: usize, distance: usize) -> usize {
        let fields = &self.values.fields[index..];
        if distance < fields[0].length as usize {
            return index;
        }
        let position = fields[0].start as usize + distance;
        index + fields.partition_point(|field| field.start as usize <= position) - 1
    }

    /// The lines of these neighbouring records in one piece, and where each ends in that piece.
    pub fn run_of_lines<'a>(
        &'a self,
        body: &'a [u8],
        indexes: Range<usize>,
    ) -> (&'a [u8], impl Iterator<Item = usize>) {
        let fields = &self.values.fields[indexes];
        let first = fields.first().map_or(0, |field| field.start);
        let end = move |field: &Field| (field.start - first + field.length.max(1)) as usize;
        let run = &body[self.values.start + first as usize..];
        (&run[..fields.last().map_or(0, end)], fields.iter().map(end))
    }

    #[inline]
    pub fn key<'a>(&self, body: &'a [u8], index: usize) -> Option<&'a [u8]> {
        self.keys.get(body, index)
    }

    pub fn headers<'a>(
        &self,
        body: &'a [u8],
        index: usize,
    ) -> impl Iterator<Item = Header<'a>> + Clone + use<'a> {
        wire::headers(self.header_bytes(body, index))
    }

    pub fn header_bytes<'a>(&self, body: &'a [u8], index: usize) -> &'a [u8] {
        self.headers.get(body, index).unwrap_or_default()
    }

    /// The record's offset, counted from the batch's first.
    #[inline]
    pub fn offset(&self, index: usize) -> u64 {
        self.offsets.get(index).map_or(index as u64, |&offset| offset.into())
    }

    /// Lends the record out as it was given to the builder.
    pub fn with_record(&self, body: &[u8], index: usize, take: impl FnOnce(&NewRecord<'_>)) {
        take(&NewRecord {
            key: self.key(body, index),
            value: self.value(body, index),
            headers: &self.headers(body, index).collect::<Vec<_>>(),
            timestamp: self.time(index),
            partition: None,
        });
    }

    /// The record's own time, if the batch has such a column.
    pub fn time(&self, index: usize) -> Option<i64> {
        self.times.get(index).copied()
    }
}

/// Takes a column if each of its varints is one byte, which is usual and quicker to read.
fn take_short<'a>(bytes: &mut Reader<'a>, count: usize) -> Option<&'a [u8]> {
    bytes.0.get(..count)?.is_ascii().then(|| bytes.take(count))?
}

/// Decodes ascending numbers that are stored as the gaps between them.
fn ascending<T: TryFrom<u64> + Default + Clone>(
    bytes: &mut Reader<'_>,
    count: usize,
) -> Option<Vec<T>> {
    let mut next = 0u64;
    if let Some(gaps) = take_short(bytes, count) {
        let mut numbers = vec![T::default(); count];
        for (number, &gap) in numbers.iter_mut().zip(gaps) {
            next += u64::from(gap) + 1;
            *number = T::try_from(next - 1).unwrap_or_default();
        }
        return T::try_from(next.saturating_sub(1)).is_ok().then_some(numbers);
    }
    let mut numbers = Vec::with_capacity(count);
    for _ in 0..count {
        let number = next.checked_add(bytes.varint()?)?;
        numbers.push(T::try_from(number).ok()?);
        next = number + 1;
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::option;
    use proptest::prelude::*;

    use super::super::builder::BatchBuilder;
    use super::*;
    use crate::NewRecord;

    fn bytes() -> impl Strategy<Value = Vec<u8>> {
        prop_oneof![vec(any::<u8>(), 0..3), vec(any::<u8>(), 120..135)]
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_field_comes_back_as_it_went_in(
            records in vec(
                (
                    option::of(bytes()),
                    option::of(bytes()),
                    vec((bytes(), option::of(bytes())), 0..2),
                    option::weighted(0.2, any::<i64>()),
                    prop_oneof![Just(0usize), 0..300usize],
                ),
                1..8,
            ),
        ) {
            let (mut builder, mut expected, mut place) = (BatchBuilder::default(), vec![], 0);
            for (key, value, headers, timestamp, gap) in &records {
                let headers: Vec<Header> = headers.iter().map(|(n, v)| (&n[..], v.as_deref())).collect();
                let (key, value, timestamp) = (key.as_deref(), value.as_deref(), *timestamp);
                let record = NewRecord { key, value, headers: &headers, timestamp, partition: None };
                builder.push(&record, place + gap);
                expected.push((key, value, headers, timestamp, place + gap));
                place += gap + 1;
            }
            let (header, body) = (builder.encode(crate::Compression::None), builder.body().concat());
            prop_assert!(header.matches_body(&body));

            let columns = Columns::decode(&header, &body).unwrap();
            for (index, (key, value, headers, time, place)) in expected.into_iter().enumerate() {
                prop_assert_eq!(columns.key(&body, index), key);
                prop_assert_eq!(columns.value(&body, index), value);
                prop_assert_eq!(columns.headers(&body, index).collect::<Vec<_>>(), headers);
                prop_assert_eq!(usize::from(columns.places()[index]), place);
                prop_assert!(time.is_none() || columns.time(index) == time);
            }
        }

        #[test]
        fn a_body_of_nonsense_is_refused_or_read_within_its_bounds(
            body in vec(prop_oneof![0..4u8, any::<u8>()], 0..12),
            count in 1..4u32,
            flags in 0..16u32,
        ) {
            let body = [&body[..], b"\n"].concat();
            let header = BatchHeader { count, span: count, flags, ..Default::default() };
            if let Some(columns) = Columns::decode(&header, &body) {
                let size = |index| columns.value(&body, index).map_or(0, <[u8]>::len)
                    + columns.key(&body, index).map_or(0, <[u8]>::len)
                    + columns.headers(&body, index).count();
                prop_assert!((0..count as usize).map(size).sum::<usize>() < body.len());
            }
        }
    }
}
