//! `--to-format envelope`: results that bring their own key, headers and time.

use kq_tests::Kq;

use super::queue;

const TO_ENVELOPES: &str = "--to-format envelope --to";

#[test]
fn results_keep_their_keys_headers_and_times() {
    let records = r#"{"key":"a","payload":"one\ntwo","ts":5,"headers":["trace","7","empty",null]}
        {"key":null,"payload":"/w==","payload_encoding":"base64","ts":6}
        {"key":"b","payload":null,"ts":7}"#;
    let kq = queue("-i envelope", records);
    let all = |topic| kq.sh(format!("kq-consume {topic} -f '%K %k %S %s %T %h\\n'")).run().stdout;
    kq.write("worker", r#"while read -r line; do printf '0 %s\n' "$line"; done"#);
    for (out, how) in
        [("one", "-- cat"), ("many", "--batch 2 -- cat"), ("kept", "--worker -- sh worker")]
    {
        kq.sh(format!("kq-consume t -g {out} -J {TO_ENVELOPES} {out} {how}")).prints("");
        assert_eq!(all(out), all("t"), "{how}");
    }
}

#[test]
fn an_envelope_that_names_no_key_takes_the_records() {
    let kq = queue("-K :", "k:1\n");
    let lines = [
        r#"{"payload":"a"}"#,
        " ",
        r#"{"key":null,"payload":"b"}"#,
        r#"{"key":"j","payload":"c"}"#,
    ];
    kq.write("lines", lines.join("\r\n"));
    kq.sh(format!("kq-consume t -g g {TO_ENVELOPES} out -- cat lines")).prints("");
    kq.sh("kq-consume out -f '%K%k=%s '").prints("1k=a -1=b 1j=c ");
}

#[test]
fn one_bad_envelope_fails_the_command_and_none_of_its_results_is_stored() {
    let kq = queue("", "1\n");
    kq.sh("kq-admin topic create out --max-record-size 1K").ok();
    let good = format!(r#"{{"payload":"{}"}}"#, r"\u0041".repeat(900));
    let large = format!(r#"{{"payload":"a","headers":["h","{}"]}}"#, "x".repeat(1024));
    let run = |second: &str| {
        kq.write("lines", format!("{good}\n{second}\n"));
        kq.sh(format!("kq-consume t -g g {TO_ENVELOPES} out -- cat lines"))
    };
    run("plain").fails(1, "line 2 (not an envelope");
    run(r#"{"payload":"a"}{"payload":"b"}"#).fails(1, "trailing characters");
    run(&large).fails(1, "over the 1 KiB limit");
    assert_eq!((kq.ends("out"), kq.lag("g")), (vec![0], 1));
    run("").prints("");
    kq.sh("kq-consume out -f %S").prints("900");
}

#[test]
fn the_format_needs_a_topic() {
    Kq::new().sh("kq-consume t -g g --to-format envelope -- cat").fails(2, "--to <TOPIC>");
}
