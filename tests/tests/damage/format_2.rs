//! A store of format 2 reads as it did when it was made, and all that format 2 added still counts.

use kq_tests::{Kq, seq};

use crate::kept::FORMAT_2;

fn kept() -> Kq {
    FORMAT_2.copy(&["store", "backup", "far"])
}

#[test]
fn it_reads_as_it_did_when_it_was_made() {
    FORMAT_2.check_reads(&kept());
}

#[test]
fn its_names_and_bookmarks_keep_inputs_from_being_stored_again() {
    kept()
        .sh("kq-consume inputs -g new -o end
             for n in 1 20 40; do kq-produce inputs --id input-$n -m $n; done
             seq -f 'logged %g' 3 >file; kq-produce inputs --tail /dev/stdin <file
             seq -f 'dropped %g' 3 >file; kq-produce inputs --id-per-file /dev/stdin <file
             kq-consume inputs -g new")
        .prints("logged 3\ndropped 3\n");
}

#[test]
fn its_parked_key_its_streak_and_its_pause_still_hold() {
    let kq = kept();
    let deliver = "kq-consume hooks -g deliver --keep-going --retries 5";
    let handler = r#"sh -c 'echo "$(cat) $KQ_ATTEMPT"'"#;
    kq.sh(format!("{deliver} --retry-delay 36500d -- {handler}")).prints("");
    kq.sh(format!("{deliver} --retry-delay 0 -- {handler}")).prints("1 2\n3 1\n");

    kq.sh("kq-consume hooks -g strict --max-failures 2 --dead-letter dead -- false").run().exits(1);
    assert_eq!(kq.lag("strict"), 2);

    kq.sh("kq-consume hooks -g resting").prints("");
    kq.sh("kq-admin group resume resting; kq-consume hooks -g resting").prints(seq(2..=4));
}

#[test]
fn its_forwarder_settles_its_transaction_and_stores_nothing_twice() {
    let kq = kept();
    kq.sh("kq-consume hooks -g ship").fails(1, "offsets 2 to 3");
    kq.sh("kq-consume hooks -g ship --to hooks --to-store far; kq-consume hooks --store far")
        .prints(seq(1..=4));
}

#[test]
fn its_transform_stores_each_result_once() {
    let kq = kept();
    let expected = kq.sh("kq-consume orders -g new -- wc -c").ok();
    kq.sh("kq-consume orders -g sizer --to sizes -- wc -c; kq-consume sizes").prints(expected);
}

#[test]
fn it_takes_appends_and_can_be_pruned_and_backed_up() {
    let kq = kept();
    kq.sh("kq-produce journal -m third; kq-produce crowd -m last; kq-admin prune").ok();
    kq.sh("kq-admin backup backup; kq-admin verify; kq-admin verify --store backup").ok();
    kq.sh("kq-consume journal --store backup").prints("first\nsecond\nthird\n");
    kq.sh("kq-consume crowd | sed -n '1p; $p; $='").prints("early\nlast\n82\n");
}
