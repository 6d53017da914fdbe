//! A run of a producer's records, split into a batch for each partition, without any lock.
//!
//! Whose turn it is in the round robin is only known under the lock. So a stripe is split as if it
//! were partition 0's, and its lanes are then turned like a dial. Only if it also holds records
//! that must stay where they are, or the partition count has changed, is it split again.

mod stage;

use std::borrow::Cow;

pub use self::stage::Stage;
use crate::local::format::batch::{BatchHeader, MAX_RECORDS};
use crate::local::format::builder::{BatchBuilder, PIECES};
use crate::local::format::codec;
use crate::local::format::columns::Columns;
use crate::partitioner::{self, Route};
use crate::{Compression, NewRecord, PartitionId};

/// What is only known under the lock.
#[derive(Clone, Copy)]
pub struct Dial {
    pub partitions: usize,
    pub cursor: PartitionId,
    pub sticky: PartitionId,
}

/// A record's lane, and in the lowest two bits the route that took it there.
#[derive(Clone, Copy)]
struct Placing(u16);

impl Placing {
    #[inline(always)]
    fn new(lane: usize, route: Route) -> Self {
        let route = match route {
            Route::Key => 0,
            Route::Turn => 1,
            Route::Sticky => 2,
            Route::Fixed(_) => 3,
        };
        Self((lane as u16) << 2 | route)
    }

    fn lane(self) -> PartitionId {
        PartitionId::at((self.0 >> 2).into())
    }

    fn route(self) -> Route {
        [Route::Key, Route::Turn, Route::Sticky, Route::Fixed(self.lane())][usize::from(self.0 & 3)]
    }
}

#[derive(Default)]
pub struct Stripe {
    lanes: Vec<BatchBuilder>,
    /// In input order.
    records: Vec<Placing>,
    /// The header of each lane that has records, once sealed.
    sealed: Vec<(PartitionId, BatchHeader)>,
    bytes: usize,
    /// The lane whose turn it is, and the lane of sticky records.
    turn: usize,
    sticky: usize,
    turns: usize,
    stuck: usize,
    /// Lane `n` goes to partition `n + shift`.
    shift: usize,
}

impl Stripe {
    /// Empties the stripe, for a topic with this many partitions.
    pub fn reset(&mut self, partitions: usize) {
        self.lanes.iter_mut().for_each(BatchBuilder::clear);
        self.lanes.resize_with(partitions, BatchBuilder::default);
        self.records.clear();
        self.sealed.clear();
        (self.bytes, self.turn, self.sticky, self.turns, self.stuck, self.shift) =
            Default::default();
    }

    #[inline]
    pub fn partitions(&self) -> usize {
        self.lanes.len()
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many steps the round robin takes.
    pub fn turns(&self) -> usize {
        self.turns
    }

    #[inline]
    pub fn is_full(&self, budget: usize) -> bool {
        self.bytes >= budget || self.records.len() == MAX_RECORDS
    }

    #[inline(always)]
    pub fn push(&mut self, record: &NewRecord<'_>, route: Route) {
        let lane = match route {
            Route::Fixed(partition) => partition.index(),
            Route::Key => {
                partitioner::of_key(record.key.unwrap_or_default(), self.lanes.len()).index()
            }
            Route::Sticky => {
                self.stuck += 1;
                self.sticky
            }
            Route::Turn => {
                self.turns += 1;
                let next = if self.turn + 1 == self.lanes.len() { 0 } else { self.turn + 1 };
                std::mem::replace(&mut self.turn, next)
            }
        };
        self.lanes[lane].push(record, self.records.len());
        self.records.push(Placing::new(lane, route));
        self.bytes += record.size() + 2;
    }

    /// Compresses and checksums the batches, unless that is done. No record may be pushed afterwards.
    pub fn seal(&mut self, compression: Compression) {
        if !self.sealed.is_empty() {
            return;
        }
        let used = self.lanes.iter_mut().enumerate().filter(|(_, lane)| !lane.is_empty());
        self.sealed
            .extend(used.map(|(index, lane)| (PartitionId::at(index), lane.seal(compression))));
    }

    /// Seals it, with each record's partition the one that it has under `dial`.
    pub fn align(&mut self, dial: Dial, compression: Compression) {
        self.seal(compression);
        let (moving, shift) = match self.turns {
            0 => (self.stuck, dial.sticky.index()),
            turns => (turns, dial.cursor.index()),
        };
        if dial.partitions != self.lanes.len() || (shift > 0 && moving > 0 && moving < self.len()) {
            *self = self.split_again(dial);
            self.seal(compression);
        } else if moving > 0 {
            self.shift = shift;
        }
    }

    fn split_again(&self, dial: Dial) -> Self {
        let mut lanes: Vec<_> = self.lanes.iter().map(|_| None).collect();
        for (lane, header) in &self.sealed {
            let stored = self.lanes[lane.index()].body().concat();
            let body = codec::plain(header, &stored).map(Cow::into_owned);
            lanes[lane.index()] =
                body.and_then(|body| Some((Columns::decode(header, &body)?, body, 0)));
        }
        let mut stripe = Self::default();
        stripe.reset(dial.partitions);
        (stripe.turn, stripe.sticky) = (dial.cursor.index(), dial.sticky.index());
        for placing in &self.records {
            let Some((columns, body, index)) = &mut lanes[placing.lane().index()] else {
                unreachable!("a batch that was just built decodes");
            };
            columns.with_record(body, *index, |record| stripe.push(record, placing.route()));
            *index += 1;
        }
        stripe
    }

    fn partition_of(&self, lane: PartitionId) -> PartitionId {
        PartitionId::at((lane.index() + self.shift) % self.lanes.len())
    }

    pub fn batches(&self) -> impl Iterator<Item = (PartitionId, BatchHeader, [&[u8]; PIECES])> {
        let batch = |&(lane, header): &(PartitionId, BatchHeader)| {
            (self.partition_of(lane), header, self.lanes[lane.index()].body())
        };
        self.sealed.iter().map(batch)
    }

    /// Each record's partition, in input order.
    pub fn destinations(&self) -> impl Iterator<Item = PartitionId> {
        self.records.iter().map(|placing| self.partition_of(placing.lane()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn records_land_where_they_would_have_had_the_dial_been_known(
            kinds in prop::collection::vec(prop_oneof![8 => Just(0), 1 => Just(1), 1 => Just(2)], 1..12),
            keyless in prop_oneof![Just(Route::Turn), Just(Route::Sticky)],
            (guessed, added, cursor, sticky) in (1..4usize, 0..2usize, 0..4usize, 0..4usize),
        ) {
            let partitions = guessed + added;
            let (mut cursor, sticky) = (cursor % partitions, PartitionId::at(sticky % partitions));
            let dial = Dial { partitions, cursor: PartitionId::at(cursor), sticky };

            let (mut stripe, mut expected) = (Stripe::default(), Vec::new());
            stripe.reset(guessed);
            for (place, kind) in kinds.into_iter().enumerate() {
                let bytes = [place as u8];
                let route = [keyless, Route::Key, Route::Fixed(PartitionId::at(0))][kind];
                let record = NewRecord::new(&bytes);
                stripe.push(&if route == Route::Key { record.key(&bytes) } else { record }, route);
                expected.push(match route {
                    Route::Fixed(partition) => partition,
                    Route::Key => partitioner::of_key(&bytes, partitions),
                    Route::Sticky => sticky,
                    Route::Turn => { cursor += 1; PartitionId::at((cursor - 1) % partitions) }
                });
            }
            stripe.seal(Compression::None);
            stripe.align(dial, Compression::None);

            prop_assert_eq!(&stripe.destinations().collect::<Vec<_>>(), &expected);
            let mut found = 0;
            for (partition, header, body) in stripe.batches() {
                let body = body.concat();
                let columns = Columns::decode(&header, &body).unwrap();
                for (index, &place) in columns.places().iter().enumerate() {
                    prop_assert_eq!(columns.value(&body, index), Some(&[place as u8][..]));
                    prop_assert_eq!(expected[usize::from(place)], partition);
                    found += 1;
                }
            }
            prop_assert_eq!(found, expected.len());
        }
    }
}
