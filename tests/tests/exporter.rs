//! Has Debian's `prometheus-node-exporter` serve the file that `kq-admin metrics` writes.
//!
//! ```text
//! cargo test -p kq-tests --test exporter    it needs that program, and curl
//! ```

use std::net::TcpListener;

use kq_tests::Kq;

#[test]
fn node_exporter_serves_every_sample_whatever_a_group_is_called() {
    let kq = Kq::new();
    kq.sh("mkdir out; seq 3 | kq-produce t --partitions 2").ok();
    for group in [r#"say "hi" \n C:\"#, "} 1 # 订单"] {
        kq.cmd(["kq-consume", "t", "-g", group, "-n", "1"]).ok();
    }
    kq.sh("kq-admin metrics --output out/kq.prom").ok();

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let exporter = kq.spawn(format!(
        "prometheus-node-exporter --web.listen-address={address} --collector.disable-defaults \
         --collector.textfile --collector.textfile.directory=out"
    ));
    exporter.wait_for_stderr("TLS is disabled");
    let served = kq.sh(format!("curl -fsS http://{address}/metrics")).ok();

    for line in [
        "node_textfile_scrape_error 0",
        r#"kafka_consumergroup_lag_sum{consumergroup="say \"hi\" \\n C:\\",topic="t"} 2"#,
        r#"kafka_consumergroup_lag_sum{consumergroup="} 1 # 订单",topic="t"} 2"#,
    ] {
        assert!(served.lines().any(|it| it == line), "no {line} in\n{served}");
    }
    let count = |text: &str| text.lines().filter(|line| line.starts_with('k')).count();
    assert_eq!(count(&served), count(&String::from_utf8(kq.read("out/kq.prom")).unwrap()));
    assert!(!exporter.stderr().contains("level=error"), "{}", exporter.stderr());
}
