//! `--id-per-file` and `--key-filename`.

use std::fs;

use kq_tests::{Kq, Signal, assert_same, seq, wait_until};

use super::{bytes_read, store, stored};

const SCAN: &str = "kq-produce t --id-per-file inbox";

fn inbox(script: &str) -> Kq {
    let kq = store();
    kq.sh(format!("mkdir inbox; cd inbox; {script}")).ok();
    kq
}

#[test]
fn a_folders_regular_files_are_stored_once_in_name_order() {
    let kq = inbox("true");
    kq.sh(format!("{SCAN}; {SCAN}/*")).ok();
    kq.sh("cd inbox; echo 3 >c; printf 1 >a; echo 2 | gzip >b.gz; : >empty; echo 4 >../x; ln -s ../x d
           echo hidden >.part; mkdir sub; echo deep >sub/x; mkfifo pipe")
        .ok();
    kq.sh(format!("{SCAN}; {SCAN}/; {SCAN}/? inbox/a; cd inbox; kq-produce t --id-per-file ."))
        .ok();
    assert_eq!(stored(&kq), "1 2 3 4 ");
    kq.sh(format!("echo 1 >inbox/again; echo 5 >>inbox/c; touch inbox/a; {SCAN}; {SCAN}")).ok();
    assert_eq!(stored(&kq), "1 2 3 4 1 5 ");
}

#[test]
fn a_file_is_the_named_input_of_its_absolute_path() {
    let kq = inbox("echo 1 >a; echo 2 >b");
    let by_id = |name| format!("kq-produce t --id \"$(pwd -P)/inbox/{name}\" inbox/{name}");
    kq.sh(format!("{}; {SCAN}; {}", by_id("a"), by_id("b"))).ok();
    assert_eq!(stored(&kq), "1 2 ");

    let slow = kq.spawn("kq-produce t --id \"$(pwd -P)/inbox/c\" --print-offsets");
    slow.send("3\n");
    slow.wait_for_lines(1);
    kq.sh(by_id("a")).ok();
    kq.write("inbox/c", "3\n4\n");
    let scan = kq.exec(SCAN).on_terminal().spawn();
    scan.wait_for_stderr("waiting for it");
    slow.send("4\n");
    slow.wait().ok();
    scan.wait().exits(0);
    assert_eq!(stored(&kq), "1 2 3 4 ");
}

#[test]
fn a_file_that_has_changed_or_cannot_be_read_is_named_and_the_others_go_on() {
    let kq = inbox("seq 2 >a; seq 3 4 >b");
    kq.sh(format!("{SCAN}; cd inbox; seq 7 9 >a; echo 3 >b; echo 5 >c")).ok();
    for count in [1, 0] {
        kq.sh(format!("{SCAN} typo"))
            .run()
            .exits(1)
            .says("inbox/a has changed: it does not begin with the 2 records")
            .says("inbox/b has changed")
            .says("cannot read typo")
            .says(&format!("went on after 3 problems; stored {count} records"));
    }
    assert_eq!(stored(&kq), "1 2 3 4 5 ");
    kq.sh(format!("{SCAN}/'*'")).run().exits(1).says("cannot read inbox/*");
}

#[test]
fn a_bad_record_stops_only_its_file_and_with_atomic_none_of_that_is_stored() {
    // The long file has left the stripe for the stage by the time that it fails.
    for length in [2, 150_000] {
        for (flag, kept) in [("", length), ("--atomic", 0)] {
            let kq = inbox(&format!(
                "echo k=first >a; seq {length} | sed 's/^/k=/' >b; echo bad >>b; echo k=last >c"
            ));
            let scan = format!("{SCAN} -K = {flag}");
            let complaint = format!("inbox/b, line {}: there is no '='", length + 1);
            kq.sh(&scan).run().exits(1).says(&complaint).says(&format!("stored {} ", kept + 2));
            kq.sh(format!("sed -i s/bad/k=mended/ inbox/b; {scan}")).ok();
            let (before, after) = (seq(1..=kept), seq(kept + 1..=length));
            assert_same(
                kq.sh("kq-consume t").ok(),
                format!("first\n{before}last\n{after}mended\n"),
            );
        }
    }
}

#[test]
fn bad_records_are_set_aside_once() {
    let kq = inbox("printf 'x\\nk=1\\ny\\n' >a; echo z >b");
    let scan = format!("{SCAN} -K = --rejects bad");
    kq.sh(&scan).warns("set 3 bad records aside");
    kq.sh(format!("touch inbox/*; {scan}")).ok();
    kq.sh(format!("printf 'w\\nk=2\\n' >>inbox/a; {scan}")).warns("set 1 bad record aside");
    kq.sh("cat bad; kq-consume t").prints("x\ny\nz\nw\n1\n2\n");
}

#[test]
fn a_file_that_is_still_being_written_is_left_for_a_later_run() {
    let kq = inbox("echo 3 >b");
    kq.sh(format!("exec 3>inbox/a; printf '1\\n2' >&3; {SCAN} 3>&-")).ok();
    kq.sh(format!("echo 2 >>inbox/a; {SCAN}")).ok();
    assert_eq!(stored(&kq), "3 1 22 ");
}

#[test]
fn an_unfinished_file_is_a_problem_if_it_was_named_or_its_writer_is_stuck() {
    for scan in [format!("{SCAN}/a"), format!("touch -d '2 hours ago' inbox/a; {SCAN}")] {
        inbox("true")
            .sh(format!("exec 3>inbox/a; printf 1 >&3; {scan} 3>&-"))
            .run()
            .exits(1)
            .says("cannot read inbox/a: it is still open for writing");
    }
}

#[test]
fn a_file_that_leaves_the_folder_during_a_scan_is_no_problem() {
    let kq = inbox("echo 1 >a; echo 2 >b.part; mkfifo ../pipe");
    // The run waits for a reader of its rejects, once it has listed the folder.
    let scan = kq.spawn(format!("{SCAN} --rejects pipe"));
    scan.wait_until_asleep();
    kq.sh("mv inbox/b.part inbox/b; cat pipe").ok();
    scan.wait().ok();
    kq.sh(SCAN).ok();
    assert_eq!(stored(&kq), "1 2 ");
}

#[test]
fn a_file_that_is_stored_is_not_read_again() {
    let kq = inbox("yes $(seq -s '' 100) | head -n 10000 >a");
    wait_until("a scan reads little", || bytes_read(&kq, SCAN) < 500_000);
    kq.sh(format!("cp -p inbox/a was; echo 2 1<>inbox/a; touch -r was inbox/a; {SCAN}"))
        .run()
        .exits(1)
        .says("has changed");
}

#[test]
fn many_files_are_stored_once_by_runs_that_overlap_and_are_killed() {
    let kq = inbox("true");
    for number in 10_000..13_000 {
        fs::write(kq.path(format!("inbox/{number}")), seq([number])).unwrap();
    }
    let first = kq.spawn(format!("{SCAN} --print-offsets"));
    first.wait_for_lines(1);
    let others = [kq.spawn(SCAN), kq.spawn(format!("{SCAN}/* --atomic"))];
    first.stop(Signal::KILL);
    for run in others {
        run.wait().ok();
    }
    kq.sh(format!("kq-admin verify >/dev/null; kq-admin backup saved; {SCAN} --store saved")).ok();
    assert_same(kq.sh("kq-consume t --store saved").ok(), seq(10_000..13_000));
}

#[test]
fn a_key_can_be_the_files_name_as_it_was_given() {
    let kq = inbox("echo 1 >a; echo 2 >\"$(printf 'b\\n\\377')\"");
    kq.sh(format!("kq-produce t --key-filename ./inbox/a; {SCAN} --key-filename")).ok();
    kq.sh("echo 3 >>inbox/a; cd inbox; kq-produce t --id-per-file --key-filename a").ok();
    kq.sh("kq-consume t -f '%k=%s '").prints(b"./inbox/a=1 inbox/a=1 inbox/b\n\xff=2 a=3 ");
}
