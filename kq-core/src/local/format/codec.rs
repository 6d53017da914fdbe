//! A batch's body, compressed: its plain size, then one LZ4 block or one Zstandard frame.

use std::borrow::Cow;

use super::batch::{BatchHeader, flag};
use crate::Compression;
use crate::wire::{Reader, put_varint};

/// No body is larger: a stripe holds at most the largest record and a few megabytes before it.
const MAX_PLAIN: u64 = (1 << 30) + (64 << 20);
/// The most bytes that one stored byte can expand to. In LZ4 a byte adds up to 255 to a match's
/// length, and in Zstandard four bytes can encode a block that repeats one byte.
const LZ4_RATIO: u64 = 255;
const ZSTD_RATIO: u64 = (128 << 10) / 4;

/// Returns the codec's flag and the compressed body, or `None` if compression saves nothing.
pub fn compress(how: Compression, pieces: &[&[u8]]) -> Option<(u32, Vec<u8>)> {
    let (flag, compressed) = match how {
        Compression::None | Compression::Gzip | Compression::Snappy => return None,
        Compression::Lz4 => (flag::LZ4, lz4_flex::block::compress(&pieces.concat())),
        Compression::Zstd => (flag::ZSTD, zstd::bulk::compress(&pieces.concat(), 0).ok()?),
    };
    let (size, mut body) = (pieces.iter().map(|piece| piece.len()).sum::<usize>(), Vec::new());
    put_varint(&mut body, size as u64);
    body.extend(compressed);
    (body.len() < size).then_some((flag, body))
}

/// A batch's body, decompressed if need be. The size that it claims is checked before any
/// allocation.
pub fn plain<'a>(header: &BatchHeader, stored: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    if header.flags & (flag::LZ4 | flag::ZSTD) == 0 {
        return Some(stored.into());
    }
    let mut bytes = Reader(stored);
    let ratio = if header.flags & flag::LZ4 == 0 { ZSTD_RATIO } else { LZ4_RATIO };
    let most = MAX_PLAIN.min(stored.len() as u64 * ratio);
    let size = bytes.varint().filter(|&size| size <= most)? as usize;
    let plain = match header.flags & flag::LZ4 {
        0 => zstd::bulk::decompress(bytes.0, size).ok()?,
        _ => lz4_flex::block::decompress(bytes.0, size).ok()?,
    };
    (plain.len() == size).then_some(plain.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_shrinks_comes_back_and_what_does_not_is_left_plain() {
        for how in [Compression::Lz4, Compression::Zstd] {
            let (flags, stored) = compress(how, &[&[1; 500], &[2; 500]]).unwrap();
            let header = BatchHeader { flags, ..BatchHeader::default() };
            assert_eq!(plain(&header, &stored).unwrap(), [[1; 500], [2; 500]].concat());
            assert_eq!(plain(&header, &stored[..stored.len() - 1]), None);
            assert_eq!(compress(how, &[b"tea"]), None);
        }
    }

    #[test]
    fn the_highest_compression_ratio_is_not_taken_for_damage() {
        let zeros = vec![0; 16 << 20];
        for how in [Compression::Lz4, Compression::Zstd] {
            let (flags, stored) = compress(how, &[&zeros]).unwrap();
            assert!(
                plain(&BatchHeader { flags, ..BatchHeader::default() }, &stored).unwrap() == zeros
            );
        }
    }
}
