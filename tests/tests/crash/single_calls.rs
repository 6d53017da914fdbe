//! What must hold when a signal or a refusal comes at one particular call.

use kq_tests::Kq;

/// A signal that comes as its handler is being installed must not be lost.
#[test]
fn sigterm_at_any_call_that_sets_up_signals_ends_a_follower() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t; strace -o calls -e trace=rt_sigaction kq-consume t").ok();
    let calls = String::from_utf8(kq.read("calls")).unwrap();
    assert!(calls.contains("SIGTERM"), "{calls}");
    for nth in 1..=calls.matches("rt_sigaction(").count() {
        let inject = format!("-e inject=rt_sigaction:signal=TERM:when={nth}");
        let output = kq.exec(format!("strace -o trace {inject} kq-consume t -g g -F")).run();
        assert_eq!(output.stderr, "", "call {nth}");
    }
}

#[test]
fn where_links_cannot_be_made_a_backup_copies_the_segments_that_it_keeps() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 1 --segment-size 2K
           for n in 0 1 2; do seq ${n}001 $((n + 1))000 | kq-produce t; done
           kq-admin backup copy; kq-admin topic trim t --before 2100-01-01 --execute")
        .ok();
    kq.sh("strace -o trace -e trace=linkat -e inject=linkat:error=EPERM kq-admin backup copy")
        .warns("kept 3000 records");
    assert!(String::from_utf8(kq.read("trace")).unwrap().contains("INJECTED"));
    let kept = kq.sh("printf %s copy/removed/*-trim").ok();
    let lines: String = (0..3000).map(|offset| format!("{offset} {}\n", offset + 1)).collect();
    kq.sh(r"kq-admin verify; kq-consume t -f '%o %s\n'").env("KQ_STORE", &kept).prints(lines);
    assert_eq!(kq.column(format!("topic list --store {kept}"), "records"), [3000]);
}
