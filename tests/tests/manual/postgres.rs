//! A PostgreSQL server of the test's own, which listens only on a socket in its scratch folder.

use kq_tests::{Child, Cmd, Kq, Signal, wait_until};

/// Debian keeps the server's programs off the `PATH`, and they refuse to run as root.
const START: &str = r#"
    for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
    if [ "$(id -u)" = 0 ]; then
        chown nobody .
        as_nobody='setpriv --reuid nobody --regid nogroup --clear-groups'
    fi
    $as_nobody initdb --no-sync -A trust -U postgres -E UTF8 --no-locale data >/dev/null
    exec $as_nobody postgres -D data -k "$PWD" -c listen_addresses= -c fsync=off"#;

pub struct Postgres {
    server: Child,
    scratch: Kq,
}

impl Postgres {
    pub fn start() -> Self {
        let scratch = Kq::new();
        let started = Self { server: scratch.sh(START).spawn(), scratch };
        started.server.wait_for_stderr("ready to accept connections");
        started
    }

    /// Has `psql` in this command connect to the server.
    pub fn serve(&self, command: Cmd) -> Cmd {
        command.env("PGHOST", self.scratch.path("")).env("PGUSER", "postgres")
    }
}

impl Drop for Postgres {
    /// The server's processes each have a session of their own, so only it can end them.
    fn drop(&mut self) {
        self.server.signal(Signal::INT);
        wait_until("PostgreSQL has stopped", || !self.server.is_running());
    }
}
