//! What must hold of each decoder, whatever it is given. The tests and the fuzz targets share it.
//!
//! Checksums are left out or made right, so that the input gets past them.

use crate::PartitionId;
use crate::local::format::batch::{BatchHeader, HEADER_SIZE, Seed};
use crate::local::format::builder::BatchBuilder;
use crate::local::format::columns::Columns;
use crate::local::format::head::Head;
use crate::local::format::index::{ENTRY_SIZE, IndexEntry};
use crate::local::format::manifest::{self, GroupFile, StoreFile, TopicFile, TopicId};
use crate::local::format::member_file::MemberFile;
use crate::local::format::names::{self, TableBuilder};
use crate::local::format::offsets::Offsets;
use crate::local::format::register::{self, PAGE, Part, Parts, ROW};
use crate::local::format::tagged::Value;
use crate::wire::{Reader, checksum};

/// Prefixes `fields` with their checksum, to make `size` bytes. Also returns the checksum's seed.
fn with_checksum(fields: &[u8], size: usize) -> Option<(Vec<u8>, Seed)> {
    let (id, fields) = ("0".repeat(32).parse::<TopicId>().ok()?, fields.get(..size - 4)?);
    let sum = checksum([&[0; 20], fields]).to_le_bytes();
    Some(([&sum[..], fields].concat(), Seed::new(id, PartitionId::at(0))))
}

/// `data` is a header without its checksum, and a body. Like every probe, this returns whether the
/// decoder accepted the input.
pub fn batch(data: &[u8]) -> bool {
    let open = || {
        let (bytes, seed) = with_checksum(data, HEADER_SIZE)?;
        let header = BatchHeader::decode(&bytes, seed)?;
        assert_eq!(header.encode(seed)[..], bytes);
        Some((header, Columns::open(&header, &data[HEADER_SIZE - 4..])?))
    };
    let Some((header, (columns, expanded))) = open() else { return false };
    let body = expanded.as_deref().unwrap_or(&data[HEADER_SIZE - 4..]);
    let (count, mut builder) = (header.count as usize, BatchBuilder::default());
    assert!(columns.places().len() == count && columns.places().is_sorted_by(|a, b| a < b));
    assert!(
        (0..count)
            .map(|n| columns.offset(n))
            .chain([header.span.into()])
            .is_sorted_by(|a, b| a < b)
    );

    // The batch is rebuilt from its records, as in compaction.
    for (index, &place) in columns.places().iter().enumerate() {
        columns.with_record(body, index, |record| builder.push(record, place.into()));
    }
    if count > 0 {
        let (header, copy) = (builder.encode(crate::Compression::None), builder.body().concat());
        let Some(again) = Columns::decode(&header, &copy) else { panic!("its copy is refused") };
        assert_eq!(again.places(), columns.places());
        for index in 0..count {
            assert_eq!(again.key(&copy, index), columns.key(body, index));
            assert_eq!(again.value(&copy, index), columns.value(body, index));
            assert!(again.headers(&copy, index).eq(columns.headers(body, index)));
        }
    }
    true
}

/// `data` gives a number and a size for each of four parts, then how much to cut off the file, then
/// bytes to corrupt.
pub fn register(data: &[u8]) -> bool {
    let (mut data, mut file, mut written) = (Reader(data), vec![0; 2 * ROW], Vec::new());
    for column in 0..4 {
        let Some((number, size)) = data.varint().zip(data.varint()) else { return false };
        let part = Part { number, value: vec![number as u8; size as usize % (2 * PAGE - 16)] };
        for (row, page) in part.encode().chunks(PAGE).enumerate() {
            file[register::position(column, row, part.journal())..][..page.len()]
                .copy_from_slice(page);
        }
        written.push(part);
    }
    file.truncate(file.len().saturating_sub(data.varint().unwrap_or(0) as usize));
    for pair in data.0.chunks_exact(2) {
        let (page, byte) = (usize::from(pair[0] >> 5), usize::from(pair[0] & 31));
        if let Some(target) = file.get_mut(page * PAGE + byte) {
            *target ^= pair[1];
        }
    }
    assert!(register::later_rows(&file).iter().all(|&row| row <= 5 * register::MAX_VALUE));
    let Some(parts) = Parts::decode(&file) else { return false };
    assert!(written.contains(parts.newest()) && parts.newest().number < u64::MAX);
    assert!(!(parts.all_valid() && parts.may_have_lost_a_synced_write()));
    true
}

/// A head, with its checkpoints.
pub fn head(data: &[u8]) -> bool {
    let Some(head) = Head::decode(data) else { return false };
    let infos: Vec<_> = head.each().map(|(partition, extent)| extent.info(partition)).collect();
    assert!(infos.iter().map(|info| info.records).sum::<u64>() <= head.sequence.0);
    assert!(infos.iter().flat_map(|info| info.bytes).sum::<u64>() < u64::MAX);
    assert!(head.next_turn.index() < infos.len());
    assert_eq!(Head::decode(&head.encode()), Some(head));
    true
}

pub fn offsets(data: &[u8]) -> bool {
    let Some(offsets) = Offsets::decode(data) else { return false };
    for commit in &offsets.commits {
        assert!(commit.waiting(commit.reach()) >= commit.passed().ranges().len() as u64);
        assert!(commit.done().ranges().iter().all(|range| commit.done().contains(range.start)));
    }
    assert_eq!(Offsets::decode(&offsets.encode()), Some(offsets));
    true
}

/// The start of the first page of a name table, without its checksum.
pub fn names(data: &[u8]) -> bool {
    let Ok(id) = "0".repeat(16).parse::<names::TableId>() else { return false };
    let mut body = data.to_vec();
    body.resize(names::PAGE - 4, 0);
    let page = [&checksum([&[0; 16], &body[..]]).to_le_bytes()[..], &body].concat();
    let Some(entries) = id.decode_page(0, &page) else { return false };
    let mut again = TableBuilder::new(id);
    for (name, entry) in &entries {
        again.push(*name, entry);
    }
    again.end_page();
    assert_eq!(id.decode_page(0, &again.pages), Some(entries));
    true
}

pub fn index(data: &[u8]) -> bool {
    let Some((bytes, seed)) = with_checksum(data, ENTRY_SIZE) else { return false };
    let Some(entry) = IndexEntry::decode(&bytes, seed) else { panic!("a sound entry is refused") };
    assert_eq!(entry.encode(seed)[..], bytes);
    true
}

pub fn member_file(data: &[u8]) -> bool {
    let Some(member_file) = MemberFile::decode(data) else { return false };
    assert_eq!(MemberFile::decode(&member_file.encode()), Some(member_file));
    true
}

/// Whatever `topic.toml` or `group.toml` is read as, kq can write and read again.
pub fn manifests(data: &[u8]) -> bool {
    let topic = manifest::decode::<TopicFile>(data).inspect(|file| {
        let again = TopicFile::encode(file.id, &file.settings());
        let again = manifest::decode::<TopicFile>(again.as_bytes());
        assert_eq!(
            again.map(|it| (it.id, it.settings().segment_size)),
            Ok((file.id, file.settings().segment_size))
        );
    });
    let group = manifest::decode::<GroupFile>(data).inspect(|file| {
        let again = manifest::decode::<GroupFile>(GroupFile::encode(&file.name).as_bytes());
        assert_eq!(again.map(|it| it.name).as_ref(), Ok(&file.name));
    });
    manifest::decode::<StoreFile>(data).is_ok() || topic.is_ok() || group.is_ok()
}
