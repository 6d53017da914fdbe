//! What has become of each record that a sender has taken, from the first that is not known to be stored.

use std::collections::VecDeque;

use crate::spill::encode_record;
use crate::{NewRecord, Receipt};

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    /// No outcome has been reported yet, or the record has failed in a way that may have stored it.
    Unknown,
    Stored(Receipt),
    Refused,
}

/// Records are numbered in the order in which they were taken.
pub struct Window {
    deliveries: VecDeque<Delivery>,
    /// The number of the first record in the window.
    first: u64,
    /// If records may have to be sent again, a copy of each. That of a stored record is emptied.
    copies: Option<VecDeque<Vec<u8>>>,
}

impl Window {
    pub fn new(keeps_copies: bool) -> Self {
        Self { deliveries: VecDeque::new(), first: 0, copies: keeps_copies.then(VecDeque::new) }
    }

    pub fn len(&self) -> usize {
        self.deliveries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.deliveries.is_empty()
    }

    pub fn next_number(&self) -> u64 {
        self.first + self.len() as u64
    }

    #[inline]
    pub fn push(&mut self, record: NewRecord<'_>) {
        self.deliveries.push_back(Delivery::Unknown);
        if let Some(copies) = &mut self.copies {
            let mut copy = Vec::with_capacity(record.size() + 32);
            encode_record(record, &mut copy);
            copies.push_back(copy);
        }
    }

    pub fn set(&mut self, number: u64, delivery: Delivery) {
        let index = (number - self.first) as usize;
        self.deliveries[index] = delivery;
        if let (Delivery::Stored(_), Some(copies)) = (delivery, &mut self.copies) {
            copies[index] = Vec::new();
        }
    }

    /// Removes the first record, if it is stored.
    pub fn pop_stored(&mut self) -> Option<Receipt> {
        let &Delivery::Stored(receipt) = self.deliveries.front()? else { return None };
        self.deliveries.pop_front();
        if let Some(copies) = &mut self.copies {
            copies.pop_front();
        }
        self.first += 1;
        Some(receipt)
    }

    /// How many records in the window may have been stored.
    pub fn in_doubt(&self) -> u64 {
        self.deliveries.iter().filter(|&&it| it != Delivery::Refused).count() as u64
    }

    /// The numbers of the refused records, or `None` if the outcome for any record is unknown.
    pub fn refused(&self) -> Option<VecDeque<u64>> {
        let numbered = (self.first..).zip(&self.deliveries);
        let refused =
            numbered.filter(|(_, it)| **it == Delivery::Refused).map(|(number, _)| number);
        (!self.deliveries.contains(&Delivery::Unknown)).then(|| refused.collect())
    }

    /// A record that is not stored, in the form of [`encode_record`]. It is empty if no copies are kept.
    pub fn copy(&self, number: u64) -> &[u8] {
        self.copies.as_ref().map_or(&[], |copies| &copies[(number - self.first) as usize])
    }
}
