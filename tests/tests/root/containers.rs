//! Members in containers, which share a host name and count their process ids apart.

use kq_tests::wait_for;

const CONTAINED: &str = "unshare --pid --fork --kill-child --mount-proc";

#[test]
fn their_names_differ_and_one_that_is_stopped_is_named_from_the_host_and_from_a_container() {
    let kq = crate::scratch();
    kq.sh("kq-admin topic create t --partitions 2").ok();
    let containers = [&["t:0 t:1"][..], &["t:0", "t:1"]].map(|held| {
        let container = kq.spawn(format!("{CONTAINED} kq-consume t -g g -F >/dev/null"));
        wait_for(held, || kq.members("g"));
        container
    });
    assert_eq!(kq.column("group describe g", "pid"), [1, 1]);
    let members = kq.admin("group describe g");
    let [first, second] = [0, 1].map(|index| members[index]["member"].as_str().unwrap());
    assert_ne!(first, second);

    let children = format!("/proc/{0}/task/{0}/children", containers[1].pid());
    let pid = std::fs::read_to_string(children).unwrap().trim().to_owned();
    kq.sh(format!(
        "flock store/groups/*/lock sh -c 'kill -STOP {pid}; until grep -q \") T\" /proc/{pid}/stat; do :; done'
         kq-produce t -p 1 -m waiting"
    ))
    .ok();
    let check =
        |prefix| kq.sh(format!("{prefix} kq-admin check --max-lag 0")).run().exits(1).text();
    let (on_host, beside) = (check(""), check(CONTAINED));
    assert!(on_host.contains(&format!("member {second}, process {pid}, is stopped")), "{on_host}");
    assert!(beside.contains(&format!("member {second} makes no progress")), "{beside}");
    assert!(!(on_host + &beside).contains("stuck record"));

    kq.sh("kq-consume t -g g").warns(&format!("kill -CONT {pid}"));
    kq.sh(format!("kill -CONT {pid}; kq-admin group wait g")).ok();
    let refusal = format!("the oldest {first} in another container");
    kq.sh(format!("{CONTAINED} kq-admin group delete g --execute")).fails(1, &refusal);
}

#[test]
fn the_process_that_was_left_behind_is_named_though_its_child_has_a_lower_id() {
    let kq = crate::scratch();
    kq.sh("kq-produce t --partitions 1 -m one").ok();
    // The ids begin again at a low number between the two, as they do after the highest.
    let next_id = "/proc/sys/kernel/ns_last_pid";
    kq.write("stray", format!("echo 100 >{next_id}; sleep 100 & echo $$ >pid; wait"));
    let members = format!(
        "echo 1000 >{next_id}
         kq-consume t -g g -- sh -c 'setsid sh -e stray & wait' &
         until [ -s pid ]; do sleep 0.01; done
         kill -KILL $!; wait $! || :
         kq-consume t -g g -- cat"
    );
    kq.write("members", members);
    let container = kq.spawn(format!("{CONTAINED} sh -e members"));
    container.wait_for_stderr("was left behind");
    let pid = std::fs::read_to_string(kq.path("pid")).unwrap();
    container.wait_for_stderr(&format!("process {} (sh) was left behind", pid.trim()));
}
