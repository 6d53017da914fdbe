//! `-k`, `-H` and `--grep` select records.

use fastrand::Rng;
use kq_tests::{Kq, Signal, seq};
use serde_json::json;

/// One partition, in which each record's value is its offset and a word.
fn shop() -> Kq {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -k a -H via=web -H paid -m '0 tea'
           kq-produce t -k b -H via=till -H via=web -m '1 cake'
           kq-produce t -k a -H via=till -H paid=yes -m '2 cake'
           kq-produce t -H paid= -m '3 tea'
           kq-produce t -k ab -m '4 Tea'
           kq-produce t -k '' -m '5 tea'
           kq-produce t -k a -Z -m ''")
        .ok();
    kq
}

#[test]
fn filters_combine_with_each_other_and_with_the_other_flags() {
    let kq = shop();
    for (flags, offsets) in [
        ("-k a", &[0, 2, 6][..]),
        ("-k b -k ab -k b", &[1, 4]),
        ("-k ''", &[5]),
        ("-k c", &[]),
        ("-H via=web", &[0, 1]),
        ("-H via=web -H via=till", &[1]),
        ("-H paid", &[0, 2, 3]),
        ("-H paid=", &[3]),
        ("--grep tea", &[0, 3, 5]),
        ("--grep '(?i)tea$'", &[0, 3, 4, 5]),
        ("--grep '.*'", &[0, 1, 2, 3, 4, 5]),
        ("-k a -k b -H via=till --grep ^2", &[2]),
        ("--grep tea -n 2", &[0, 3]),
        ("--grep tea -o 1 -p 0", &[3, 5]),
        ("--grep tea -o -2", &[5]),
        ("-k b --since 1h", &[1]),
        ("-k b --until 1h", &[]),
    ] {
        kq.sh(format!(r"kq-consume t -f '%o\n' {flags}")).prints(seq(offsets.iter().copied()));
    }
}

#[test]
fn a_key_is_found_in_any_partition() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 3 -k a -p 2 -m 1").ok();
    kq.sh("kq-produce t -k a -p 0 -m 2; kq-produce t -k b -m x; kq-produce t -k a -p 1 -m 3").ok();
    kq.sh("kq-consume t -k a").prints_merged(seq(1..=3));
    kq.sh("kq-consume t -k a -p 0").prints("2\n");
}

#[test]
fn keys_headers_and_values_need_not_be_text() {
    let kq = Kq::new();
    let byte = r"$(printf '\377')";
    kq.sh(format!(
        "kq-produce t --partitions 1 -m x; kq-produce t -k {byte} -H h={byte} -m a{byte}b"
    ))
    .ok();
    kq.sh(format!(r"kq-consume t -k {byte} -H h={byte} --grep '^a\xff.'")).prints(b"a\xffb\n");
}

/// A batch's values are searched in one piece, where a newline stands between each two.
#[test]
fn a_match_never_reaches_from_one_value_into_the_next() {
    let (kq, mut random) = (Kq::new(), Rng::with_seed(1));
    let mut value = || {
        let letters = (0..random.usize(..6)).map(|_| ['a', 'b', 'c', '\n'][random.usize(..4)]);
        Some(String::from_iter(letters)).filter(|_| random.u8(..10) > 0)
    };
    let values: Vec<_> = (0..2000).map(|_| value()).collect();
    let envelopes = values.iter().map(|value| format!("{}\n", json!({ "payload": value })));
    kq.sh("kq-admin topic create t --partitions 1 --compression lz4").ok();
    kq.sh("kq-produce t -i envelope").stdin(String::from_iter(envelopes)).ok();
    type Model = fn(&str) -> bool;
    let patterns: [(&str, Model); 9] = [
        ("abc", |value| value.contains("abc")),
        (r"a\nb", |value| value.contains("a\nb")),
        (r"\nc", |value| value.contains("\nc")),
        ("^ab", |value| value.starts_with("ab")),
        ("ab$", |value| value.ends_with("ab")),
        (".*b+ca", |value| value.contains("bca")),
        ("^$", str::is_empty),
        ("aab|cca", |value| value.contains("aab") || value.contains("cca")),
        ("aa.*c", |value| value.split_once("aa").is_some_and(|(_, rest)| rest.contains('c'))),
    ];
    for (pattern, is_match) in patterns {
        let found = (0..).zip(&values).filter(|(_, value)| value.as_deref().is_some_and(is_match));
        let expected = seq(found.map(|(offset, _)| offset));
        kq.cmd(["kq-consume", "t", "-f", r"%o\n", "--grep", pattern]).prints(expected);
    }
}

/// Between the matches lies more than a consumer searches without a pause.
#[test]
fn a_long_search_neither_ends_early_nor_times_out() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -k a -m 1; seq -f %0400g 20000 | kq-produce t
           kq-produce t -k a -m 2")
        .ok();
    kq.sh("kq-consume t -k a").prints("1\n2\n");
    kq.sh("kq-consume t -k a --idle-timeout 0").prints("1\n2\n");
    kq.sh("kq-consume t -k a --idle-timeout 0 --latest").prints("2\n");
}

#[test]
fn a_follower_selects_among_new_records() {
    let kq = shop();
    let follower = kq.spawn("kq-consume t -F -k b");
    follower.wait_for_lines(1);
    kq.sh("kq-produce t -k a -m other; kq-produce t -k b -m new").ok();
    follower.wait_for_lines(2);
    follower.stop(Signal::TERM).prints("1 cake\nnew\n");
}

#[test]
fn a_terminal_is_told_that_nothing_was_selected() {
    let kq = shop();
    let told = |flags| kq.sh(format!("kq-consume t {flags}")).on_terminal().run().exits(0);
    told("-k c").says("no record was selected");
    told("-k b -o -2").says("only the last 2 of each partition");
    assert!(!told("-k b").stderr.contains("selected"));
}

#[test]
fn a_bad_filter_is_refused() {
    let kq = Kq::new();
    for (flags, part) in [
        ("--grep '('", "unclosed group"),
        ("--grep ''", "every record"),
        ("--grep 'a{9999}{9999}'", "too large"),
        ("--grep a --grep b", "multiple times"),
        ("-H =x", "NAME=VALUE"),
        ("--latest", "--key"),
    ] {
        kq.sh(format!("kq-consume t {flags}")).fails(2, part);
    }
}
