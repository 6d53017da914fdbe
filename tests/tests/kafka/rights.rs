//! A cluster that is shared with other teams: it has access lists, and topics that kq did not make.

use kq_tests::{Cmd, Kq, json, seq};

/// One cluster serves all of it, since a broker is slow to start.
#[test]
fn commands_need_only_the_rights_that_the_manual_lists() {
    let kq = Kq::with_own_cluster("--acls");
    let grants = [
        "--operation Describe --topic watched --topic wide --group watched --group watched-too --group blind",
        "--operation Read --topic in --group stage",
        "--operation Delete --topic in",
        "--operation Write --topic out --transactional-id team- --resource-pattern-type prefixed",
    ];
    let grant = |rights| kq.kafka(format!("run acls --add --allow-principal User:kq {rights}"));
    for granting in grants.map(|rights| grant(rights).spawn()) {
        granting.wait().exits(0);
    }
    a_monitor_needs_only_describe(&kq);
    transactions_need_an_id_with_a_granted_prefix(&kq);
    a_trim_needs_its_groups_named(&kq);
    a_topic_that_is_too_wide_to_use_is_reported_on(&kq);
}

/// Runs as the user whom the access lists bind. Plain `kq.sh` runs as the administrator.
fn as_user(kq: &Kq, script: &str) -> Cmd {
    kq.sh(script).env("KQ_STORE", kq.sasl_store()).env("KQ_KAFKA_CONFIG", "cluster/plain.conf")
}

fn a_monitor_needs_only_describe(kq: &Kq) {
    // The groups are at different offsets of one partition, and one has a record that has failed.
    kq.sh("seq 5 | kq-produce watched --partitions 1 -k secret; kq-consume watched -g watched-too -n 2
           kq-consume watched -g watched --keep-going --retries 3 --retry-delay 1h -- false || true")
        .run()
        .exits(0);
    let told = |run: Cmd| {
        let run = run.run().exits(1);
        assert_eq!(run.stderr, "");
        run.text()
    };
    assert!(told(kq.sh("kq-admin check watched --max-lag 1")).contains("secret"));

    let rows = as_user(kq, "kq-admin lag --json").rows();
    let shown = Vec::from_iter(rows.iter().map(|row| json!([row["lag"], row["age_seconds"]])));
    assert_eq!(shown, [json!([5, null]), json!([3, null])]);
    as_user(kq, "kq-admin check --max-lag 5").prints("");
    let behind = told(as_user(kq, "kq-admin check watched --max-lag 1"));
    assert!(behind.contains("offset 0 of watched:0 waits for attempt 2"), "{behind}");
    let refused = told(as_user(kq, "kq-admin check --max-age 1h"));
    assert!(refused.contains("topic 'watched'") && refused.contains("the right Read"), "{refused}");
    let metrics = as_user(kq, "kq-admin metrics").ok();
    assert!(metrics.contains("_lag{") && !metrics.contains("age_seconds{"), "{metrics}");

    // This group may be described, and its only topic may not.
    kq.sh("kq-produce unseen --partitions 1 -m x; kq-consume unseen -g blind -n 0").ok();
    let blind = told(as_user(kq, "kq-admin check blind --max-lag 0"));
    assert!(blind.contains("shows no topic") && blind.contains("the right Describe"), "{blind}");
}

fn transactions_need_an_id_with_a_granted_prefix(kq: &Kq) {
    kq.sh("seq 2 4 | kq-produce in --partitions 1; kq-admin topic create out").ok();
    for command in ["kq-produce out --atomic -m 1 $X", "kq-consume in -g stage --to out $X -- cat"]
    {
        let with = |setting: &str| as_user(kq, command).env("X", setting);
        with("").fails(1, "Write on the transactional id 'kq-").says("transactional.id.prefix");
        with("-X transactional.id.prefix=theirs.").fails(1, "transactional id 'theirs.");
        with("-X transactional.id.prefix=team-").ok();
    }
    kq.sh("kq-consume out").prints(seq(1..=4));
}

fn a_trim_needs_its_groups_named(kq: &Kq) {
    kq.sh("kq-consume in -g hidden -n 1").ok();
    let trim = |flags| as_user(kq, &format!("kq-admin topic trim in --consumed {flags} --execute"));
    trim("").fails(1, "name each with -g");
    trim("-g stage -g hidden").fails(1, "group 'hidden'").says("authorization failed");
    kq.sh("kq-consume in").prints(seq(2..=4));
    trim("-g stage").ok();
    kq.sh("kq-consume in").prints("");
}

fn a_topic_that_is_too_wide_to_use_is_reported_on(kq: &Kq) {
    kq.kafka("run topics --create --topic wide --partitions 1025").ok();
    kq.sh(format!("echo x | kcat -b {} -P -t wide -p 1024", kq.brokers())).ok();
    let reset = "--reset-offsets --group theirs --topic wide:1024 --to-earliest --execute";
    kq.kafka(format!("run consumer-groups {reset}")).run().exits(0);

    let wide = as_user(kq, "kq-admin topic list --json").rows().pop().unwrap();
    assert_eq!((&wide["partitions"], &wide["records"]), (&json!(1025), &json!(1)));
    as_user(kq, "kq-admin check --max-lag 5").prints("");
    as_user(kq, "kq-admin group list").run().exits(0);
    let last = kq.admin("lag theirs").pop().unwrap();
    assert_eq!((&last["partition"], &last["lag"]), (&json!(1024), &json!(1)));
    assert!(last["age_seconds"].is_number());
    for command in ["kq-consume wide", "kq-consume wide -g g", "kq-produce wide -m x"] {
        kq.sh(command).fails(1, "topic 'wide' is too wide");
    }
}
