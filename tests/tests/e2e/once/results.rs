//! `kq-consume --to`: what a command prints becomes records, together with its commit.

use kq_tests::{Kq, Signal, assert_same, seq, sorted, wait_for};

use super::{count, topic_with};

#[test]
fn each_line_is_a_record_under_the_inputs_key() {
    let kq = topic_with(0);
    kq.sh("kq-produce t -k a -H h=1 -m 1; kq-produce t -m 2; kq-produce t -k b -m none").ok();
    kq.write("split", r#"read -r n; [ $n = none ] || printf '%s\r\n\nlast' $n"#);
    for _ in 0..2 {
        kq.sh("kq-consume t -g g --to out -- sh split").prints("");
    }
    let all = kq.sh(r"kq-consume out -f '%K %k%h:%s\n'");
    all.prints("1 a:1\n1 a:\n1 a:last\n-1 :2\n-1 :\n-1 :last\n");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn stderr_is_no_result_even_where_it_shares_a_file_with_stdout() {
    let kq = topic_with(1);
    for jobs in [1, 2] {
        let run =
            format!("kq-consume t -g g{jobs} -j {jobs} --to out -- sh -c 'cat; echo note >&2'");
        kq.sh(format!("{run} 2>&1")).prints("note\n");
    }
    kq.sh("kq-consume out").prints("1\n1\n");
}

#[test]
fn parallel_results_keep_each_keys_order_and_partition() {
    let kq = Kq::new();
    let input: String = (0..40).map(|n| format!("{}={n}\n", n % 5)).collect();
    kq.sh("kq-admin topic create out --partitions 3").ok();
    kq.sh("kq-produce t --partitions 3 -K =").stdin(input).ok();
    kq.sh("kq-consume t -g g -j 4 --threads 2 --to out -- cat").ok();
    let by_key = |topic| kq.sh(format!(r"kq-consume {topic} -f '%k %p %s\n' | sort -sk1,1")).ok();
    assert_same(by_key("out"), by_key("t"));
}

#[test]
fn a_batchs_results_have_no_key_and_may_be_of_any_number() {
    let kq = Kq::new();
    kq.sh("seq -f %0999g 4000 >in; kq-produce t --partitions 3 -k key in").ok();
    kq.sh("kq-consume t -g g --batch all --to out -- cat").ok();
    kq.sh(r"kq-consume out | cmp - in; kq-consume out -f '%K\n' | uniq").prints("-1\n");
}

#[test]
fn a_failed_attempts_output_is_dropped() {
    let kq = topic_with(2);
    let run = "kq-consume t -g g --to out --retry-delay 1ms";
    let command = "sh -c 'echo $0.$KQ_ATTEMPT; [ $0.$KQ_ATTEMPT != 2.1 ]' {}";
    kq.sh(format!("{run} --retries 0 -- {command}")).fails(1, "left for the next run");
    let hangs = "sh -c 'echo late; exec sleep 1000'";
    kq.sh(format!("{run} --retries 0 --timeout 50ms -- {hangs}")).fails(1, "timed out");
    kq.sh(format!("{run} --retries 1 -- {command}")).warns("retry 1 of 1");
    kq.sh("kq-consume out").prints("1.1\n2.2\n");
}

#[test]
fn a_halved_batch_stores_the_good_records_results_once() {
    let kq = topic_with(20);
    let run = "kq-consume t -g g -j 2 --batch 8 --to out --dead-letter dead";
    kq.sh(format!("{run} -- awk '1; /3/ {{ exit 65 }}'")).run().exits(0).says("halving");
    assert_same(sorted(kq.sh("kq-consume out").ok()), seq((1..=20).filter(|n| n % 10 != 3)));
    assert_eq!(sorted(kq.sh("kq-consume dead").ok()), "3\n13\n");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn a_line_over_the_limit_fails_its_record_and_none_of_its_lines_is_stored() {
    let kq = topic_with(0);
    kq.sh("kq-admin topic create out --max-record-size 1K").ok();
    // The key counts too.
    kq.sh("kq-produce t -k key -m 1021 -m 1022 -m 5000 -m 1").ok();
    let run = "kq-consume t -g g --to out --retries 3";
    let command = r#"sh -c 'printf "$0\n%0$0d\r\n" 0' {}"#;
    kq.sh(format!("{run} -- {command}")).fails(1, "printed a line over the 1 KiB limit");
    kq.sh(format!("{run} --dead-letter dead -- {command}")).run().exits(0);
    kq.sh(r"kq-consume out -f '%S\n'; kq-consume dead").prints("4\n1021\n1\n1\n1022\n5000\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn an_output_that_cannot_be_written_commits_nothing_more() {
    let kq = topic_with(30);
    let command = "kq-consume t -g g -j 3 --to out -- sh -c 'printf %04999d $0' {}";
    kq.sh(format!("ulimit -f 100; exec {command}")).run().exits(1).says("File too large");
    let stored = count(&kq, "out");
    assert!(stored < 30);
    assert_eq!(kq.lag("g"), 30 - stored);
    kq.sh(command).ok();
    assert_same(sorted(kq.sh("kq-consume out | sed 's/^0*//'").ok()), seq(1..=30));
}

#[test]
fn a_signal_lets_the_running_commands_results_be_stored() {
    let kq = topic_with(3);
    kq.sh("mkfifo gate").ok();
    let member = kq.spawn("kq-consume t -g g --to out -- sh -c 'cat; echo ready >&2; cat gate'");
    member.wait_for_stderr("ready");
    assert_eq!(count(&kq, "out"), 0);
    member.signal(Signal::TERM);
    kq.sh("echo more >gate").ok();
    member.wait().exits(143);
    kq.sh("kq-consume t -g g -n 1 --to out -- cat; kq-consume out").prints("1\nmore\n2\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn members_that_come_and_go_run_nothing_twice() {
    for flags in ["-j 3", "-j 2 --batch 4"] {
        let kq = topic_with(0);
        let join = || kq.spawn(format!("kq-consume t -g g -F {flags} --to out -- tee -a ran"));
        let mut member = join();
        for round in 0..3 {
            kq.sh("kq-produce t").stdin(seq(round * 30..round * 30 + 30)).ok();
            let newcomer = join();
            wait_for(["t:0 t:1", "t:2"], || kq.members("g"));
            std::mem::replace(&mut member, newcomer).stop(Signal::TERM).ok();
        }
        wait_for(90, || count(&kq, "out"));
        member.stop(Signal::TERM).ok();
        assert_same(sorted(kq.sh("kq-consume out").ok()), seq(0..90));
        assert_same(sorted(kq.sh("cat ran").ok()), seq(0..90));
    }
}

#[test]
fn the_output_cannot_be_an_input_and_needs_a_group() {
    let kq = topic_with(1);
    kq.sh("kq-consume t u -g g --to u -- cat").fails(2, "--to cannot be 'u'");
    kq.sh("kq-consume t --to out -- cat").fails(2, "-g GROUP");
    kq.sh("kq-consume t -g g --to ../out -- cat").fails(2, "--to");
    kq.sh("kq-consume typo -g g --to out -- cat").fails(1, "no topic");
    assert_eq!((kq.admin("topic list").len(), kq.admin("group list").len()), (1, 0));
}
