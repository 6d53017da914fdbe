//! The records that producers send. Each says where it came from, and that fixes all its bytes.

/// How readers print a record.
pub const FORMAT: &str = r"%p %o %k %s\n";

const KEYS: u64 = 7;

/// The `n`th record of an input. No two inputs have one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub input: u64,
    pub n: u64,
}

/// A partition and an offset.
pub type Place = (u64, u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub place: Place,
    pub id: Id,
}

impl Id {
    /// Its key, if its producer sends keys.
    pub fn key(self) -> u64 {
        (self.input + self.n) % KEYS
    }

    pub fn value(self) -> String {
        let padding = "x".repeat(((self.input * 5 + self.n) % 16) as usize);
        format!("{}.{}.{padding}", self.input, self.n)
    }
}

impl Record {
    /// Reads a line in [`FORMAT`]. It is `None` for anything that no producer sent.
    pub fn parse(line: &str) -> Option<Self> {
        let [partition, offset, key, value] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let mut numbers = value.split('.').map(str::parse);
        let id = Id { input: numbers.next()?.ok()?, n: numbers.next()?.ok()? };
        let place = (partition.parse().ok()?, offset.parse().ok()?);
        let is_as_sent = value == id.value() && (key.is_empty() || key == id.key().to_string());
        is_as_sent.then_some(Self { place, id })
    }
}

#[test]
fn only_a_record_as_it_was_sent_is_read() {
    let sent = Some(Record { place: (2, 40), id: Id { input: 3, n: 2 } });
    assert_eq!(["2 40 5 3.2.x", "2 40  3.2.x"].map(Record::parse), [sent; 2]);
    for wrong in ["2 40 4 3.2.x", "2 40 5 3.2.", "2 40 5 3.2.y", "2 40 5 3.2.x 1", "2 40 5", ""] {
        assert_eq!(Record::parse(wrong), None, "{wrong}");
    }
}
