//! The commits of partitions, as a group's offsets and an output's head both hold them.

use crate::PartitionId;
use crate::commit::{Commit, OffsetSet, Parking};
use crate::wire::{Reader, put_varint};

/// Writes a commit without its parked keys.
pub(super) fn put_commit(out: &mut Vec<u8>, commit: &Commit) {
    commit.done().encode(out);
}

pub(super) fn commit(bytes: &mut Reader<'_>) -> Option<Commit> {
    OffsetSet::decode(bytes).map(Commit::of)
}

/// Those of the commits that have parked keys.
pub(super) fn parkings<'a>(
    commits: impl Iterator<Item = (PartitionId, &'a Commit)>,
) -> Vec<(PartitionId, &'a Parking)> {
    commits.filter_map(|(partition, commit)| Some((partition, commit.parking()?))).collect()
}

pub(super) fn put_parking(out: &mut Vec<u8>, (partition, parking): (PartitionId, &Parking)) {
    put_varint(out, partition.get().into());
    parking.encode(out);
}

pub(super) fn parking(bytes: &mut Reader<'_>) -> Option<(PartitionId, Parking)> {
    Some((bytes.partition()?, Parking::decode(bytes)?))
}
