//! A server that runs for one row, on loopback, with its files in the lab's folder `peer`.

use std::env;
use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use crate::Result;
use crate::lab::Lab;

pub enum Server {
    /// A command that listens on `$PORT` and stays in the foreground, and what it logs once it serves.
    Plain { command: &'static str, ready: &'static str },
    /// One broker, with these options for its JVM in place of the script's own.
    Kafka { jvm: &'static str },
}

/// The server stops when its keeper's stdin closes, and so however the benchmark ends.
pub struct Running<'a> {
    keeper: Child,
    pid: u32,
    lab: &'a Lab,
}

impl Server {
    pub fn start<'a>(&self, lab: &'a Lab) -> Result<Running<'a>> {
        lab.port.set(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port());
        let mut keeper = lab.shell(&self.keeper())?;
        // Maven may need the user's settings to fetch Kafka.
        let own: Vec<_> = keeper.get_envs().map(|(name, _)| name.to_owned()).collect();
        keeper.envs(env::vars_os().filter(|(name, _)| !own.contains(name)));
        let keeper =
            keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
        let mut running = Running { keeper, pid: 0, lab };
        let said =
            running.keeper.stdout.as_mut().and_then(|out| BufReader::new(out).lines().next());
        let said = said.transpose()?.unwrap_or_default();
        let (pid, port) = said.split_once(' ').ok_or("the server did not start")?;
        running.pid = pid.parse()?;
        lab.port.set(port.parse()?);
        Ok(running)
    }

    /// A script that starts the server, and prints its process id and port.
    fn keeper(&self) -> String {
        match self {
            Self::Plain { command, ready } => format!(
                "mkdir peer
                {command} >server.log 2>&1 &
                trap 'kill -KILL $! 2>/dev/null; wait' EXIT
                trap exit PIPE
                for try in $(seq 3000); do
                    if grep -qs '{ready}' server.log; then echo $! $PORT; cat; exit; fi
                    kill -0 $! 2>/dev/null || break
                    sleep 0.02
                done
                tail server.log >&2"
            ),
            Self::Kafka { jvm } => format!(
                r#"address=$(KQ_KAFKA_JVM='{jvm}' "$KAFKA" --dir peer start)
                trap '"$KAFKA" --dir peer stop' EXIT
                trap exit PIPE
                echo $(cat peer/1/pid) ${{address#*:}}
                cat"#
            ),
        }
    }
}

impl Running<'_> {
    pub fn peak_memory(&self) -> Result<u64> {
        let script = format!("awk '/^VmHWM/ {{ print $2 }}' /proc/{}/status", self.pid);
        Ok(self.lab.number(&script)? * 1024)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.keeper.wait();
    }
}
