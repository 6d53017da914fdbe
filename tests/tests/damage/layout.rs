//! The byte layouts of `docs/internals/design.md`, written down apart from the code under test.

use std::ops::Range;
use std::path::Path;

use crate::kept::FORMAT_1;

pub const PAGE: usize = 4096;
const ROW: usize = 4 * PAGE;

/// A number's position and size.
pub type Field = (usize, usize);

pub fn get(bytes: &[u8], (at, size): Field) -> u64 {
    bytes[at..at + size].iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub fn set(bytes: &mut [u8], (at, size): Field, number: u64) {
    bytes[at..at + size].copy_from_slice(&number.to_le_bytes()[..size]);
}

pub fn varint(number: u64) -> Vec<u8> {
    match number {
        ..0x80 => vec![number as u8],
        _ => [vec![number as u8 | 0x80], varint(number >> 7)].concat(),
    }
}

pub fn checksum(bytes: &[u8]) -> u64 {
    crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, bytes)
}

/// Puts its checksum before a batch's header or an index's entry, for the file at `path`.
pub fn seal(bytes: &mut [u8], path: &Path) {
    let settings = FORMAT_1.read(path.ancestors().nth(2).expect("a topic").join("topic.toml"));
    let id = String::from_utf8_lossy(&settings.expect("a file")[6..38]).into_owned();
    let id = u128::from_str_radix(&id, 16).expect("an id").to_be_bytes();
    let seed = [&id[..], &partition_of(path).expect("a partition").to_le_bytes()].concat();
    set(bytes, (0, 4), checksum(&[&seed, &bytes[4..]].concat()));
}

pub fn partition_of(path: &Path) -> Option<u32> {
    path.iter().nth(3)?.to_str()?.parse().ok()
}

/// The bytes and the offsets of each batch of a sound segment.
pub fn batches(segment: &[u8]) -> Vec<(Range<usize>, Range<u64>)> {
    let (mut all, mut at) = (Vec::new(), 0);
    while at < segment.len() {
        let [size, span, base] = [(8, 4), (20, 4), (24, 8)].map(|it| get(&segment[at..], it));
        all.push((at..at + 64 + size as usize, base..base + span));
        at += 64 + size as usize;
    }
    all
}

/// Where the bytes of one part of a sound register lie.
pub fn part(register: &[u8], column: usize) -> Vec<usize> {
    let size = 16 + get(register, (column * PAGE + 4, 4)) as usize;
    (0..size).map(|byte| byte / PAGE * ROW + column * PAGE + byte % PAGE).collect()
}

/// The value with the highest number.
pub fn value(register: &[u8]) -> Vec<u8> {
    let newest = (0..4).max_by_key(|column| get(register, (column * PAGE + 8, 8)));
    part(register, newest.unwrap_or(0))[16..].iter().map(|&at| register[at]).collect()
}

/// A register with the same value in all its parts.
pub fn register(number: u64, value: &[u8]) -> Vec<u8> {
    let mut part = [&[0; 16], value].concat();
    set(&mut part, (4, 4), value.len() as u64);
    set(&mut part, (8, 8), number);
    let sum = checksum(&part[4..]);
    set(&mut part, (0, 4), sum);
    part.resize(part.len().next_multiple_of(PAGE), 0);
    part.chunks(PAGE).flat_map(|page| page.repeat(4)).collect()
}
