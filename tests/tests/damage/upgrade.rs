//! The kept store of format 1 is read without a write, and upgraded whole by the first writer.

use std::fs;

use kq_tests::Kq;

use crate::kept::FORMAT_1;
use crate::layout;

const MARK: &[u8] = b"\0kq fmt2";
const REPORTS: &str = "kq-admin verify; kq-admin topic list --json; kq-admin group list --json
                       kq-consume orders prices scans sizes -J";

/// How many parts of the store's registers have format 1, and how many format 2.
fn formats(kq: &Kq) -> (usize, usize) {
    let is_register =
        |path: &&std::path::PathBuf| path.ends_with("head") || path.ends_with("offsets");
    let (mut old, mut new) = (0, 0);
    for path in FORMAT_1.paths("store").iter().filter(is_register) {
        let register = kq.read(path);
        for column in 0..4 {
            let is_new = register[column * layout::PAGE + 16..].starts_with(MARK);
            *(if is_new { &mut new } else { &mut old }) += 1;
        }
    }
    (old, new)
}

fn format_line(kq: &Kq) -> String {
    kq.sh("grep -a 'format *=' store/store.toml").ok()
}

#[test]
fn read_permission_is_enough_to_read_it() {
    let kq = FORMAT_1.copy(&["store"]);
    let expected = kq.sh(REPORTS).ok();
    kq.sh("chmod -R a-w store").ok();
    kq.sh(REPORTS).unprivileged().prints(expected);
    kq.sh("chmod -R u+w store").ok();
    assert_eq!((formats(&kq), format_line(&kq)), ((36, 0), "format = 1\n".into()));
}

#[test]
fn any_first_write_upgrades_every_part_of_every_register() {
    for command in [
        "kq-produce scans",
        "kq-consume orders -g billing -n 0",
        "kq-admin group reset billing --shift-by 0 --execute",
        "kq-admin prune scans",
        "kq-admin topic create orders --if-not-exists",
    ] {
        let kq = FORMAT_1.copy(&["store"]);
        let expected = kq.sh(REPORTS).ok();
        kq.sh(format!("{command} </dev/null")).ok();
        assert_eq!((formats(&kq), format_line(&kq)), ((0, 36), "format = 2\n".into()), "{command}");
        if !command.contains("reset") {
            kq.sh(REPORTS).prints(expected);
        }
    }
}

#[test]
fn a_store_file_that_an_editor_has_saved_is_upgraded_too() {
    let kq = FORMAT_1.copy(&["store"]);
    kq.write("store/store.toml", "\u{feff}# ours, since 1 May\r\nformat=1 # 1\r\n");
    kq.sh("kq-produce scans -m x; kq-admin verify").ok();
    assert_eq!(
        kq.read("store/store.toml"),
        "\u{feff}# ours, since 1 May\r\nformat=2 # 1\r\n".as_bytes()
    );
}

#[test]
fn a_topic_and_offsets_that_come_back_from_an_old_backup_are_upgraded_when_written() {
    let kq = FORMAT_1.copy(&["store", "backup"]);
    kq.sh("kq-admin topic delete orders --execute; cp -a backup/topics/orders store/topics
           cp -a backup/groups/. store/groups
           kq-produce orders -m new; kq-consume orders -g billing >/dev/null; kq-admin verify")
        .ok();
    let offsets = kq.sh("echo store/groups/billing-*/*/offsets").ok();
    for path in ["store/topics/orders/head", offsets.trim_end()] {
        let register = fs::read(kq.path(path)).unwrap();
        let mut parts = register.chunks(layout::PAGE).take(4);
        assert!(parts.all(|part| part[16..].starts_with(MARK)), "{path}");
    }
}

#[test]
fn a_damaged_topic_does_not_keep_the_others_from_being_upgraded() {
    let kq = FORMAT_1.copy(&["store"]);
    kq.sh(": >store/topics/logs/head; kq-produce scans -m x; kq-consume scans -o -1").prints("x\n");
    assert_eq!(format_line(&kq), "format = 2\n");
}
