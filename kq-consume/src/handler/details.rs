//! What a task keeps of each record beside its text, and how that is laid out in a spill.
//!
//! An entry is nine numbers, and then the record in the encoding that every spill uses.

use std::io::{self, Read};

use kq_core::cli::internals::{KeyHash, Spill, decode_record, encode_record};
use kq_core::{Header, NewRecord, Offset, PartitionId};

use super::location::{InputPartition, RecordLocation, Unit};

pub struct Details {
    pub location: RecordLocation,
    /// How many bytes of the command's input are this record's.
    pub text_length: u64,
    encoded_record: Vec<u8>,
}

impl Details {
    pub fn new(location: RecordLocation, text_length: u64, record: NewRecord<'_>) -> Self {
        let mut encoded_record = Vec::new();
        encode_record(record, &mut encoded_record);
        Self { location, text_length, encoded_record }
    }

    /// The parts of the record that were kept. It borrows its list of headers from `headers`.
    pub fn record<'a: 'list, 'list>(
        &'a self,
        headers: &'list mut Vec<Header<'a>>,
    ) -> io::Result<NewRecord<'list>> {
        decode_record(&self.encoded_record, headers)
    }

    pub fn append_to(&self, spill: &mut Spill) -> io::Result<()> {
        let RecordLocation { input, offsets, unit, is_parked } = &self.location;
        let (kind, id) = match *unit {
            Unit::Key(KeyHash(hash)) => (0, hash),
            Unit::Record(offset) => (1, offset.get()),
            Unit::Partition => (2, 0),
        };
        let numbers = [
            input.topic_index as u64,
            input.partition.get().into(),
            offsets.start.get(),
            offsets.end.get(),
            kind,
            id,
            u64::from(*is_parked),
            self.text_length,
            self.encoded_record.len() as u64,
        ];
        spill.push(&[numbers.map(u64::to_ne_bytes).as_flattened(), &self.encoded_record])
    }

    /// Reads the next entry that [`Self::append_to`] wrote.
    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut numbers = [[0; size_of::<u64>()]; 9];
        from.read_exact(numbers.as_flattened_mut())?;
        let [topic_index, partition, start, end, kind, id, is_parked, text_length, record_length] =
            numbers.map(u64::from_ne_bytes);
        let mut encoded_record = vec![0; record_length as usize];
        from.read_exact(&mut encoded_record)?;

        let partition = PartitionId::new(partition as u32).map_err(io::Error::other)?;
        let input = InputPartition { topic_index: topic_index as usize, partition };
        let unit = match kind {
            0 => Unit::Key(KeyHash(id)),
            1 => Unit::Record(Offset::new(id)),
            _ => Unit::Partition,
        };
        let offsets = Offset::new(start)..Offset::new(end);
        let location = RecordLocation { input, offsets, unit, is_parked: is_parked != 0 };
        Ok(Self { location, text_length, encoded_record })
    }
}
