//! Random records survive each pair of output and input that can carry them.

use std::time::Duration;

use fastrand::Rng;
use kq_core::{ConsumerOptions, Event, NewRecord, ProducerOptions, Store};
use kq_tests::Kq;

type Bytes = Option<Vec<u8>>;

#[derive(Debug, Default, PartialEq)]
struct Record {
    key: Bytes,
    value: Bytes,
    headers: Vec<(Vec<u8>, Bytes)>,
    time: i64,
}

/// Null, empty, awkward text or noise.
fn bytes(random: &mut Rng) -> Bytes {
    let pieces =
        ["\"", "\\", "\n", "\r\n", "\t", "\0", "\u{feff}", "\u{7f}", "é", "😀", "\\u00", " "];
    let length = random.usize(..40);
    match random.u8(..6) {
        0 => None,
        1 => Some(Vec::new()),
        2 | 3 => Some((0..length).flat_map(|_| random.choice(pieces).unwrap().bytes()).collect()),
        _ => Some((0..length).map(|_| random.u8(..)).collect()),
    }
}

fn records(seed: u64) -> impl Iterator<Item = Record> {
    let mut random = Rng::with_seed(seed);
    (0..5000).map(move |_| {
        let (random, times) = (&mut random, [i64::MIN, -1, 0, 1 << 53 | 1, i64::MAX]);
        let headers =
            (0..random.u8(..4)).map(|_| (bytes(random).unwrap_or_default(), bytes(random)));
        let (headers, time) = (headers.collect(), random.choice(times).unwrap() ^ random.i64(0..4));
        Record { key: bytes(random), value: bytes(random), headers, time }
    })
}

fn write(kq: &Kq, records: &[Record]) {
    let (store, topic) = (Store::open(kq.store()).unwrap(), "from".parse().unwrap());
    store.create_topic(&topic, 3, &Default::default()).unwrap();
    let mut producer = store.producer(&topic, ProducerOptions::new()).unwrap();
    for Record { key, value, headers, time } in records {
        let headers: Vec<_> = headers.iter().map(|(n, v)| (&n[..], v.as_deref())).collect();
        let record = value.as_deref().map_or(NewRecord::null(), NewRecord::new);
        let record = key.as_deref().map_or(record, |key| record.key(key));
        producer.append(record.headers(&headers).timestamp(*time)).unwrap();
    }
    producer.flush().unwrap();
}

fn read(kq: &Kq) -> Vec<Record> {
    let options = ConsumerOptions::new(["to".parse().unwrap()]);
    let mut consumer = Store::open(kq.store()).unwrap().consumer(options).unwrap();
    let (mut all, owned) = (Vec::new(), |bytes: Option<&[u8]>| bytes.map(Vec::from));
    while let Event::Records(records) = consumer.poll(Duration::MAX).unwrap() {
        all.extend(records.map(|record| Record {
            key: owned(record.key()),
            value: owned(record.value()),
            headers: record.headers().map(|(name, value)| (name.into(), owned(value))).collect(),
            time: record.timestamp(),
        }));
    }
    all
}

/// Copies records by way of writes of an odd size, and compares the parts that `carried` keeps.
#[track_caller]
fn copy(records: Vec<Record>, output: &str, input: &str, carried: fn(Record) -> Record) -> Kq {
    let kq = Kq::new();
    write(&kq, &records);
    let produce = format!("kq-produce to --partitions 3 {input}");
    kq.sh(format!("kq-consume from {output} | dd obs=61 2>/dev/null | {produce}")).ok();
    let copies = read(&kq);
    assert_eq!(copies.len(), records.len());
    for (copy, record) in copies.into_iter().zip(records) {
        assert_eq!(carried(copy), carried(record));
    }
    kq
}

#[test]
fn envelopes_carry_everything() {
    copy(records(1).collect(), "-J", "-i envelope", |record| record);
}

#[test]
fn envelopes_carry_the_partition_on_request() {
    let kq = Kq::new();
    kq.sh("seq 9 | kq-produce from --partitions 3 -k same -p 1; seq 4 | kq-produce from -p 2").ok();
    kq.sh("kq-consume from -J | kq-produce to --partitions 3 -i envelope --keep-partition").ok();
    assert_eq!(kq.ends("to"), [0, 9, 4]);
}

#[test]
fn envelopes_carry_a_record_of_the_largest_size() {
    for byte in [1, 0xff] {
        let record = Record { value: Some(vec![byte; 1 << 20]), ..Record::default() };
        let kq = Kq::new();
        write(&kq, std::slice::from_ref(&record));
        kq.sh("kq-admin topic create to --max-record-size 1M").run().exits(0);
        kq.sh("kq-consume from -J | kq-produce to -i envelope").ok();
        assert!(read(&kq) == [record]);
    }
}

#[test]
fn separators_carry_any_key_and_value_that_lack_them() {
    let without = |bytes: Bytes, separators: &[u8]| {
        Some(bytes.into_iter().flatten().filter(|byte| !separators.contains(byte)).collect())
    };
    for (flags, separators) in [(r"-K '\t' -0", b"\t\0"), (r"-K '\xff=' -D '\n\n'", b"\xff\n")] {
        let records = records(2).map(|Record { key, value, .. }| {
            let (key, value) = (without(key, separators), without(value, separators));
            Record { key, value, ..Record::default() }
        });
        copy(records.collect(), flags, flags, |record| Record { time: 0, ..record });
    }
}
