//! Hints for users who type a flag of Kafka's tools or of kcat: each gives kq's way to do the same.

/// The hint for a flag that `tool` does not have.
pub fn hint(tool: &str, flag: &str) -> Option<&'static str> {
    Some(match (tool, flag) {
        (_, "-b" | "--bootstrap-server" | "--broker-list") => {
            "kq needs no broker, and --store kafka://HOST:PORT names a cluster"
        }
        ("kq-admin", _) => return None,
        (_, "-t" | "--topic") => "the topic is the first argument, with no flag",
        (_, "-C" | "-P") => "kq-consume reads and kq-produce writes, with no flag for either",
        ("kq-produce", "-J") => "-i envelope reads what -J prints, and -i json other JSON",
        ("kq-consume", "--from-beginning") => {
            "that is the default, and kq-admin group reset takes a group back there"
        }
        ("kq-consume", "-e") => "exiting at the end is the default, and -F waits for more",
        ("kq-consume", "-G") => "-g NAME joins a group",
        ("kq-consume", "--max-messages") => "-n N stops after N records",
        ("kq-consume", "--filter") => "-k, -H and --grep select by key, header and value",
        ("kq-consume", "--dry-run" | "--no-commit") => {
            "--peek prints what a group has not handled, and commits nothing"
        }
        // The user may mean kcat's count, or the flag of `sh -c`.
        ("kq-consume", "-c") => "-n N stops after N records, and a command goes after --",
        _ => return None,
    })
}
