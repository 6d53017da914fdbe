//! Commands that get in the way of their own supervision.

use kq_tests::{Signal, seq, wait_for, wait_until};

use super::{queue, text};

#[test]
fn a_file_that_the_kernel_cannot_run_goes_to_no_shell() {
    let kq = queue("", seq(1..=3));
    kq.sh(": >empty; chmod +x empty").ok();
    kq.sh("kq-consume t -g g --dead-letter dl -- ./empty").fails(1, "needs a #! line");
    kq.sh("PATH=$PWD:$PATH kq-consume t -g g -- empty").fails(1, "cannot start 'empty'");
    assert_eq!(kq.lag("g"), 3);
}

#[test]
fn results_that_a_child_was_still_printing_are_not_stored() {
    let kq = queue("", "1\n");
    let run = kq.sh("kq-consume t -g g --to out -- sh -c '(printf 12; sleep 100; echo 345) &'");
    run.run().exits(1).says("its output may be cut short");
    kq.sh("kq-consume out").prints("");
    assert_eq!(kq.lag("g"), 1);
}

#[test]
fn a_command_that_closes_its_descriptors_still_ends_before_its_successor_starts() {
    let kq = queue("", "1\n");
    // It closes what it has inherited, and is deaf to the second signal until the guardian kills it.
    kq.write(
        "deaf.c",
        "#include <signal.h>\n#include <stdio.h>\n#include <unistd.h>\n\
         int main(void) { for (int fd = 3; fd < 1024; fd++) close(fd);\n\
         signal(SIGTERM, SIG_IGN); FILE *f = fopen(\"pid\", \"w\");\n\
         fprintf(f, \"%d\\n\", getpid()); fflush(f); for (;;) pause(); }",
    );
    kq.sh("cc -o deaf deaf.c").ok();
    kq.write("look", "ls /proc/$(cat pid)/fd 2>/dev/null; cat");
    let victim = kq.spawn("kq-consume t -g g -F -- ./deaf");
    wait_until("it runs", || text(&kq, "pid").ends_with('\n'));
    let successor = kq.spawn("kq-consume t -g g -F -- sh look");
    wait_for(["t:0", ""], || kq.members("g"));

    wait_until("a second signal has ended the member", || {
        victim.signal(Signal::TERM);
        !victim.is_running()
    });
    successor.wait_for_lines(1);
    assert_eq!(successor.stop(Signal::TERM).exits(0).text(), "1\n");
}
