//! Logging in over TLS, and what is said when a cluster cannot be used.

use kq_tests::{Kq, seq};

/// One cluster serves all of it, since a broker is slow to start.
#[test]
fn a_login_works_and_a_wrong_one_or_a_dead_broker_is_named_without_the_password() {
    let kq = Kq::with_own_cluster("--sasl");
    let secure = |script: &str| {
        kq.sh(script)
            .env("KQ_STORE", kq.sasl_store())
            .env("KQ_KAFKA_CONFIG", "cluster/scram-sha-256.conf")
    };
    secure("seq 3 | kq-produce t --partitions 1; kq-consume t -g g -- cat").prints(seq(1..=3));
    secure("kq-consume t --kafka-config cluster/scram-sha-512.conf").prints(seq(1..=3));
    secure("kq-consume t --kafka-config cluster/plain.conf").prints(seq(1..=3));
    secure(
        "sed -i.old /ssl.ca/d cluster/plain.conf; kq-consume t --kafka-config cluster/plain.conf",
    )
    .env("SSL_CERT_FILE", "cluster/ca.pem")
    .prints(seq(1..=3));

    let all_fail = |flags: &str, cause: &str| {
        let tools = ["kq-produce t -m x", "kq-consume t -g g", "kq-admin lag"];
        for run in tools.map(|tool| secure(&format!("{tool} {flags}")).spawn()) {
            let said = run.wait().fails(1, cause).says(&kq.sasl_store()).stderr;
            assert!(!said.contains("hunter2") && !said.contains("loopback-secret"), "{said}");
        }
    };
    all_fail("-X sasl.password=hunter2", "check the user and the password");
    kq.sh("openssl req -x509 -nodes -subj /CN=other -keyout other.key -out other.pem 2>log").ok();
    all_fail("-X ssl.ca.location=other.pem", "certificate verify failed");
    all_fail("-X security.protocol=plaintext", "no broker answers");

    let (producer, follower) =
        (kq.spawn("kq-produce t --print-offsets"), kq.spawn("kq-consume t -F"));
    producer.send("4\n");
    producer.wait_for_lines(1);
    follower.wait_for_lines(4);
    kq.kafka("kill 1").ok();
    producer.send("5\n");
    all_fail("", "Connection refused");
    assert_eq!(producer.wait().fails(1, "no broker answers").stored(), 1);
    follower.finish().fails(1, "no broker answers");
}
