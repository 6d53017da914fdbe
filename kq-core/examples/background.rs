//! Charges orders on two background threads, while the main thread goes on taking them.
//!
//! ```sh
//! cargo run -p kq-core --example background
//! ```

use std::sync::mpsc;
use std::thread;

use kq_core::{ConsumerOptions, NewRecord, ProducerOptions, Record, Store, TopicName};

type Failure = Box<dyn std::error::Error + Send + Sync>;

const ORDERS: [&str; 4] = ["tea", "coffee", "cake", "soup"];

fn main() -> Result<(), Failure> {
    let folder = tempfile::tempdir()?;
    let store = Store::open(&folder)?;
    let orders: TopicName = "orders".parse()?;
    store.create_topic(&orders, 2, &Default::default())?;

    // An order is committed once this returns `Ok`. An error stops both threads, and leaves the order.
    let (printer, receipts) = mpsc::channel();
    let charge = move |order: Record<'_>| -> Result<(), Failure> {
        let item = str::from_utf8(order.value().ok_or("an order without an item")?)?;
        let (partition, thread) = (order.partition(), thread::current().id());
        Ok(printer.send(format!("{thread:?} charged for {item}, from partition {partition}"))?)
    };
    let options = ConsumerOptions::new([orders.clone()]).group("billing".parse()?).follow(true);
    let billing = store.consume_in_background(options, 2, charge)?;

    let mut producer = store.producer(&orders, ProducerOptions::new())?;
    for item in ORDERS {
        producer.append(NewRecord::new(item.as_bytes()))?;
    }
    producer.flush()?;

    // The receipts also end if the threads fail, and then `stop` says why.
    receipts.iter().take(ORDERS.len()).for_each(|receipt| println!("{receipt}"));
    billing.stop().map_err(|errors| format!("billing failed: {errors:?}").into())
}
