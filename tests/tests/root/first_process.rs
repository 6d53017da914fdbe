//! kq-consume as the first process of a container, which inherits every orphan.

use kq_tests::seq;

/// Orphans a child, and waits until that has been reaped. The exit code for record 7 shows that a
/// command's own status is not lost with the orphans'.
const ORPHAN: &str = r#"(true & echo $! >orphan-$1)
    while [ -e /proc/$(cat orphan-$1) ]; do sleep 0.01; done
    [ $1 != 7 ] || exit 65"#;

#[test]
fn orphans_are_reaped_and_commands_keep_their_statuses() {
    let kq = crate::scratch();
    kq.sh("kq-produce t --partitions 2").stdin(seq(0..40)).ok();
    kq.write("handler", ORPHAN);
    kq.write("worker", "while read -r value; do set -- $value; . ./handler; echo 0; done");
    for (group, how) in [("a", "-- sh handler {}"), ("b", "--worker -- sh worker")] {
        let flags = format!("-g {group} --threads 2 -j 2 --timeout 20s --dead-letter dead-{group}");
        kq.sh(format!("unshare -pf --kill-child --mount-proc kq-consume t {flags} {how}"))
            .warns("sh exited 65");
        kq.sh(format!("kq-consume dead-{group}")).prints("7\n");
    }
}
