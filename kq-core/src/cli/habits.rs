//! kq's way to do what the flags of Kafka's tools and of kcat do.

/// Advice for a flag that `tool` does not have.
pub fn advice(tool: &str, flag: &str) -> Option<&'static str> {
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
        // It is kcat's count, and also the flag of `sh -c`.
        ("kq-consume", "-c") => "-n N stops after N records, and a command goes after --",
        _ => return None,
    })
}
