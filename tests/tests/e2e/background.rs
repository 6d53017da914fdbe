//! `Store::consume_in_background`, on the same stores as the tools.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use kq_core::{ConsumerOptions, Record, Store};
use kq_tests::{Kq, seq, wait_for, wait_until};

type Failure = Box<dyn std::error::Error + Send + Sync>;

fn store_with(count: u64) -> (Kq, Store) {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 2").stdin(seq(0..count)).ok();
    let store = Store::open(kq.store()).unwrap();
    (kq, store)
}

fn in_group() -> ConsumerOptions {
    ConsumerOptions::new(["t".parse().unwrap()]).group("g".parse().unwrap())
}

fn number(record: &Record<'_>) -> u64 {
    str::from_utf8(record.value().unwrap()).unwrap().parse().unwrap()
}

#[test]
fn each_thread_works_through_its_own_partition_and_ends() {
    let ((kq, store), (sender, seen)) = (store_with(100), mpsc::channel());
    let handle = move |record: Record<'_>| -> Result<(), Failure> {
        Ok(sender.send((number(&record), thread::current().id()))?)
    };
    store.consume_in_background(in_group(), 2, handle).unwrap().wait().unwrap();

    let (even, odd): (Vec<_>, Vec<_>) = seen.iter().partition(|(value, _)| value % 2 == 0);
    assert_ne!(even[0].1, odd[0].1);
    for (first, seen) in [(0, even), (1, odd)] {
        assert_eq!(seen, Vec::from_iter((first..100).step_by(2).map(|value| (value, seen[0].1))));
    }
    assert_eq!((kq.lag("g"), kq.members("g").len()), (0, 0));
}

#[test]
fn followers_share_with_the_tools_until_they_are_stopped() {
    let ((kq, store), (sender, seen)) = (store_with(0), mpsc::channel());
    let handle = move |record: Record<'_>| Ok::<_, Failure>(sender.send(number(&record))?);
    let background = store.consume_in_background(in_group().follow(true), 1, handle).unwrap();
    let tool = kq.spawn("kq-consume t -g g -F");
    wait_for(["t:0", "t:1"], || kq.members("g"));
    kq.sh("seq 0 3 | kq-produce t").ok();
    wait_for(0, || kq.lag("g"));

    tool.wait_for_lines(2);
    assert!(!background.is_finished());
    background.stop().unwrap();
    assert_eq!((Vec::from_iter(seen), tool.stdout()), (vec![0, 2], seq([1, 3])));
    wait_for(["t:0 t:1"], || kq.members("g"));
}

#[test]
fn errors_stop_every_thread_come_back_and_leave_their_records() {
    let ((kq, store), both) = (store_with(8), Arc::new(Barrier::new(2)));
    let handle = move |record: Record<'_>| match number(&record) {
        ..4 => Ok(()),
        value => {
            both.wait();
            Err(Failure::from(format!("refused {value}")))
        }
    };
    let background = store.consume_in_background(in_group().follow(true), 3, handle).unwrap();
    wait_until("all have ended", || background.is_finished());
    let mut errors: Vec<_> = background.wait().unwrap_err().iter().map(|e| e.to_string()).collect();
    errors.sort();
    assert_eq!(errors, ["refused 4", "refused 5"]);
    kq.sh("kq-consume t -g g").prints(seq(4..8));
}

#[test]
fn a_panic_reaches_the_caller_and_leaves_its_record() {
    let (kq, store) = store_with(1);
    let handle = |_: Record<'_>| -> Result<(), Failure> { panic::resume_unwind(Box::new(7)) };
    let background = store.consume_in_background(in_group().follow(true), 2, handle).unwrap();
    let panic = panic::catch_unwind(AssertUnwindSafe(|| background.wait())).unwrap_err();
    assert_eq!((panic.downcast_ref(), kq.lag("g")), (Some(&7), 1));
}

#[test]
fn dropping_the_handle_leaves_the_group() {
    let (kq, store) = store_with(0);
    let start =
        |options, threads| store.consume_in_background(options, threads, |_| Ok::<(), Failure>(()));
    let background = start(in_group().follow(true), 2).unwrap();
    assert_eq!(kq.members("g").len(), 2);
    drop(background);
    assert!(kq.members("g").is_empty());

    assert!(start(in_group(), 0).is_err());
    assert!(start(ConsumerOptions::new(["t".parse().unwrap()]), 2).is_err());
}
