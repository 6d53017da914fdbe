//! Webhooks from cron to a real HTTP server, which is down for some customers.
//!
//! ```text
//! cargo test -p kq-tests --test webhooks    it needs curl
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use kq_tests::{Kq, bin_dir, wait_until};

const CUSTOMERS: u64 = 8;
const EVENTS: u64 = 240;

#[derive(Default)]
struct Server {
    down: BTreeSet<String>,
    /// The bodies that each customer's endpoint has accepted.
    accepted: BTreeMap<String, Vec<u64>>,
    refusals: u64,
}

fn serve(server: &Mutex<Server>, connection: TcpStream) {
    let mut request = BufReader::new(&connection);
    let lines = (&mut request).lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let customer = head[0].split(['/', ' ']).nth(2).unwrap().to_owned();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
    let mut body = String::new();
    request.take(length.parse().unwrap()).read_to_string(&mut body).unwrap();

    let mut server = server.lock().unwrap();
    let status = if server.down.contains(&customer) {
        server.refusals += 1;
        "503 Service Unavailable"
    } else {
        server.accepted.entry(customer).or_default().push(body.trim().parse().unwrap());
        "200 OK"
    };
    write!(&connection, "HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n").unwrap();
}

/// What each customer but these must have got, once the events below `end` are delivered.
fn all_but(down: &[u64], end: u64) -> BTreeMap<String, Vec<u64>> {
    let up = (0..CUSTOMERS).filter(|customer| !down.contains(customer));
    up.map(|it| (format!("c{it}"), (it..end).step_by(CUSTOMERS as usize).collect())).collect()
}

#[test]
fn each_customer_gets_every_webhook_in_order_from_runs_that_cron_starts() {
    let (kq, listener) = (Kq::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, server) =
        (listener.local_addr().unwrap(), Arc::new(Mutex::new(Server::default())));
    let serving = Arc::clone(&server);
    thread::spawn(move || listener.incoming().for_each(|it| serve(&serving, it.unwrap())));

    let post = format!(r#"curl -fs --noproxy '*' --data-binary @- "http://{address}/$KQ_KEY""#);
    kq.write("deliver", format!("{post} || exit 75"));
    let produce = |events: std::ops::Range<u64>| {
        let lines: String = events.map(|n| format!("c{}:{n}\n", n % CUSTOMERS)).collect();
        kq.sh("kq-produce hooks -K : --partitions 2").stdin(lines).ok();
    };
    // Cron gives a job no terminal, no input and next to no environment.
    let job = format!(
        "env -i PATH={}:/usr/bin:/bin KQ_STORE={} kq-consume hooks -g deliver -j 4 --keep-going \
         --retries 1000 --retry-delay 100ms --max-retry-delay 400ms -- sh deliver </dev/null",
        bin_dir().display(),
        kq.store_name(),
    );
    let run_until = |what: &str, holds: &dyn Fn(&Server) -> bool| {
        wait_until(what, || {
            kq.sh(&job).run().exits(0);
            holds(&server.lock().unwrap())
        });
    };
    let take_down = |customers: &[u64]| {
        server.lock().unwrap().down = customers.iter().map(|it| format!("c{it}")).collect();
    };

    take_down(&[2, 5]);
    produce(0..EVENTS / 2);
    kq.sh(&job).run().exits(0);
    assert_eq!(server.lock().unwrap().accepted, all_but(&[2, 5], EVENTS / 2));
    produce(EVENTS / 2..EVENTS);
    run_until("both have been retried", &|server| server.refusals >= 6);
    assert_eq!(server.lock().unwrap().accepted, all_but(&[2, 5], EVENTS));

    take_down(&[5]);
    run_until("one has recovered", &|server| server.accepted == all_but(&[5], EVENTS));
    take_down(&[]);
    run_until("both have recovered", &|server| server.accepted == all_but(&[], EVENTS));
    assert_eq!(kq.lag("deliver"), 0);
}
