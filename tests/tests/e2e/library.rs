//! kq-core's API, where the tools do not reach it, on the same stores as the tools.

use std::io::{self, Write};
use std::time::Duration;

use kq_core::{Assignor, Consumer, ConsumerOptions, ErrorKind, Event, NewRecord, Offset};
use kq_core::{PartitionId, Producer, ProducerOptions, Start, Store, TopicName};
use kq_tests::{Kq, seq, wait_for, wait_until};

const BRIEFLY: Duration = Duration::from_millis(1);

fn topic() -> TopicName {
    "t".parse().unwrap()
}

fn partition(number: u32) -> PartitionId {
    PartitionId::new(number).unwrap()
}

/// A store whose topic has two partitions, and the records from 1 to `count`.
fn store_with(count: u64) -> (Kq, Store) {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 2").stdin(seq(1..=count)).ok();
    let store = Store::open(kq.store()).unwrap();
    (kq, store)
}

fn producer(store: &Store) -> Producer {
    store.producer(&topic(), ProducerOptions::new()).unwrap()
}

fn in_group() -> ConsumerOptions {
    ConsumerOptions::new([topic()]).group("g".parse().unwrap())
}

/// Polls until `pick` finds something in an event.
#[track_caller]
fn poll_for<T>(consumer: &mut Consumer, mut pick: impl FnMut(Event<'_>) -> Option<T>) -> T {
    let mut found = None;
    wait_until("the event comes", || {
        found = pick(consumer.poll(BRIEFLY).unwrap());
        found.is_some()
    });
    found.unwrap()
}

/// The values from here until the consumer has caught up, one a line.
#[track_caller]
fn catch_up(consumer: &mut Consumer) -> String {
    let mut lines = Vec::new();
    poll_for(consumer, |event| match event {
        Event::Records(records) => {
            lines.extend(records.flat_map(|record| [record.value().unwrap(), b"\n"].concat()));
            None
        }
        event => matches!(event, Event::CaughtUp).then_some(()),
    });
    String::from_utf8(lines).unwrap()
}

#[test]
fn null_and_empty_stay_apart_and_a_record_keeps_its_own_time() {
    let (kq, store) = store_with(0);
    let headers = [(&b"null"[..], None), (b"empty", Some(&b""[..])), (b"null", None)];
    let mut producer = producer(&store);
    producer.append(NewRecord::null().key(b"").headers(&headers).timestamp(-1)).unwrap();
    producer.append(NewRecord::new(b"").timestamp(4_102_444_800_000)).unwrap();
    producer.flush().unwrap();
    kq.sh("kq-consume t -f '%K %S %T;'").prints("0 -1 -1;-1 0 4102444800000;");

    let mut consumer = store.consumer(ConsumerOptions::new([topic()])).unwrap();
    poll_for(&mut consumer, |event| {
        let Event::Records(mut records) = event else { return None };
        let record = records.next()?;
        assert_eq!((record.key(), record.value()), (Some(&b""[..]), None));
        assert_eq!(record.headers().collect::<Vec<_>>(), headers);
        Some(())
    });
}

#[test]
fn a_producer_goes_on_after_a_refused_record_and_flushes_when_dropped() {
    let (kq, store) = store_with(0);
    let (mut producer, huge) = (producer(&store), vec![0; (16 << 20) + 1]);
    producer.append(NewRecord::new(b"1")).unwrap();
    let mut refusal = |record| producer.append(record).unwrap_err().kind();
    assert_eq!(refusal(NewRecord::new(&huge)), ErrorKind::TooLarge);
    assert_eq!(refusal(NewRecord::new(b"x").partition(partition(2))), ErrorKind::NotFound);
    producer.append(NewRecord::new(b"2")).unwrap();
    drop(producer);
    kq.sh("kq-consume t -f '%p:%s '").prints("0:1 1:2 ");
}

#[test]
fn errors_have_a_kind_that_programs_can_match() {
    let (_kq, store) = store_with(0);
    let (missing, settings) = ("missing".parse().unwrap(), Default::default());
    let create =
        |name: &TopicName, count| store.create_topic(name, count, &settings).unwrap_err().kind();
    assert_eq!(create(&topic(), 1), ErrorKind::AlreadyExists);
    assert_eq!(create(&missing, 0), ErrorKind::Invalid);
    let consume = |options| store.consumer(options).unwrap_err().kind();
    assert_eq!(consume(ConsumerOptions::new([missing.clone()])), ErrorKind::NotFound);
    assert_eq!(consume(ConsumerOptions::new([])), ErrorKind::Invalid);
    assert_eq!(consume(in_group().partitions([partition(0)])), ErrorKind::Invalid);
    assert_eq!(consume(in_group().start(Start::Last(1))), ErrorKind::Invalid);
}

#[test]
fn what_was_polled_and_not_committed_comes_again() {
    let (kq, store) = store_with(6);
    let mut consumer = store.consumer(in_group()).unwrap();
    assert_eq!(catch_up(&mut consumer), seq(1..=6));
    consumer.commit_ranges([(&topic(), partition(1), Offset::new(0)..Offset::new(2))]).unwrap();
    // A commit never goes back.
    consumer.commit_ranges([(&topic(), partition(1), Offset::new(0)..Offset::new(1))]).unwrap();
    drop(consumer);
    kq.sh("kq-consume t -g g").prints(seq([1, 3, 5, 6]));
}

#[test]
fn a_partition_is_handed_over_when_its_owner_releases_it() {
    let (kq, store) = store_with(4);
    let mut first = store.consumer(in_group().follow(true)).unwrap();
    assert_eq!(catch_up(&mut first), seq(1..=4));
    let second = kq.spawn("kq-consume t -g g -F");
    let revoked = poll_for(&mut first, |event| match event {
        Event::Revoking(partitions) => Some(partitions),
        _ => None,
    });
    assert_eq!(revoked.iter().map(ToString::to_string).collect::<Vec<_>>(), ["t:1"]);
    assert_eq!(kq.members("g"), ["t:0 t:1", ""]);

    first.commit_ranges([(&topic(), partition(1), Offset::new(0)..Offset::new(1))]).unwrap();
    first.release().unwrap();
    wait_for("4\n", || second.stdout());
    assert_eq!(kq.members("g"), ["t:0", "t:1"]);
}

#[test]
fn a_live_group_keeps_to_one_assignor() {
    let (kq, store) = store_with(0);
    let first = store.consumer(in_group().assignor(Assignor::RoundRobin)).unwrap();
    let other = || store.consumer(in_group().assignor(Assignor::Range));
    assert!(other().unwrap_err().to_string().contains("round-robin"));
    assert_eq!(kq.members("g").len(), 1);
    first.close().unwrap();
    other().unwrap();
}

#[test]
fn a_paused_consumer_gets_no_records_and_loses_none() {
    let (_kq, store) = store_with(3);
    let mut consumer = store.consumer(in_group()).unwrap();
    assert!(matches!(consumer.poll_at_most(0, BRIEFLY).unwrap(), Event::Assigned(_)));
    assert!(matches!(consumer.poll_at_most(0, BRIEFLY).unwrap(), Event::Idle));
    assert!(!consumer.finish().unwrap());
    assert_eq!(catch_up(&mut consumer), seq(1..=3));
}

#[test]
fn a_commit_after_the_finish_is_refused() {
    let (kq, store) = store_with(3);
    let mut consumer = store.consumer(in_group()).unwrap();
    catch_up(&mut consumer);
    wait_until("it finishes", || {
        consumer.poll(BRIEFLY).unwrap();
        consumer.finish().unwrap()
    });
    assert_eq!(consumer.commit().unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(consumer.poll(BRIEFLY).unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!((consumer.finish().unwrap(), kq.lag("g")), (true, 3));
}

#[test]
fn a_consumer_can_move_to_a_thread_and_be_woken_there() {
    let (_kq, store) = store_with(1);
    let (bell, mut button) = io::pipe().unwrap();
    let mut consumer = store.consumer(in_group().follow(true).interrupt(bell)).unwrap();
    catch_up(&mut consumer);
    let poll = move || matches!(consumer.poll(Duration::MAX).unwrap(), Event::Idle);
    let sleeper = std::thread::spawn(poll);
    button.write_all(b"!").unwrap();
    wait_until("the poll returns", || sleeper.is_finished());
    assert!(sleeper.join().unwrap());
}

#[test]
fn a_release_keeps_the_partitions_whose_revoking_has_not_been_polled() {
    let kq = Kq::new();
    kq.sh("seq 2 | kq-produce t --partitions 2; kq-produce u --partitions 2 -m 1 -m 2").ok();
    let store = Store::open(kq.store()).unwrap();
    let options = ConsumerOptions::new([topic(), "u".parse().unwrap()]).group("g".parse().unwrap());
    let mut first = store.consumer(options.follow(true)).unwrap();
    poll_for(&mut first, |event| matches!(event, Event::Assigned(_)).then_some(()));
    // Two events queue up, and a rebalance comes between them.
    for topic in [topic(), "u".parse().unwrap()] {
        store.trim(&topic, &store.offsets_at(&topic, i64::MAX).unwrap()).unwrap();
    }
    // A release has it look again at its next poll.
    first.release().unwrap();
    poll_for(&mut first, |event| matches!(event, Event::Missed(_)).then_some(()));
    let _second = store.consumer(in_group()).unwrap();
    first.release().unwrap();
    assert!(matches!(first.poll(BRIEFLY).unwrap(), Event::Missed(_)));

    first.release().unwrap();
    assert_eq!(kq.members("g"), ["t:0 t:1 u:0 u:1", ""]);
}

#[test]
fn finishing_commits_a_gap_that_its_last_look_has_passed() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --compact; kq-produce t -k a -Z -m ''; kq-admin prune").ok();
    let mut consumer = Store::open(kq.store()).unwrap().consumer(in_group()).unwrap();
    poll_for(&mut consumer, |event| matches!(event, Event::Assigned(_)).then_some(()));
    assert!(consumer.finish().unwrap());
    assert_eq!(kq.column("lag g", "committed"), [1]);
}

#[test]
fn a_trim_leaves_the_partitions_that_it_does_not_name() {
    let kq = Kq::new();
    kq.sh("seq 6 | kq-produce t --partitions 3").ok();
    let store = Store::open(kq.store()).unwrap();
    let before = |number| (partition(number), Offset::new(1));
    let refusal = store.trim(&topic(), &[before(0), before(3)].into()).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::NotFound);
    store.trim(&topic(), &[before(1)].into()).unwrap();
    kq.sh("kq-consume t").prints("1\n3\n4\n5\n6\n");
}
