//! Copying a server's contents with pg_dump.

use std::io::Write;
use std::process::{Command, Stdio};

use super::Server;

impl Server {
    #[track_caller]
    pub fn dump(&self) -> String {
        let output = Command::new("pg_dump").arg(self.url()).output().expect("pg_dump is needed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        // Newer releases of pg_dump guard a dump with a random key, in lines of these commands.
        let text = String::from_utf8(output.stdout).unwrap();
        let lines = text.lines().filter(|line| !line.contains("restrict "));
        lines.map(|line| format!("{line}\n")).collect()
    }

    /// Starts a server and restores a dump into it, from a session in an unusual time zone.
    #[track_caller]
    pub fn restored_from(dump: &str) -> Self {
        let copy = Self::start();
        let mut psql = Command::new("psql");
        psql.args(["-X", "-q", "-v", "ON_ERROR_STOP=1", &copy.url()]).env("PGTZ", "Pacific/Niue");
        let mut psql = psql.stdout(Stdio::null()).stdin(Stdio::piped()).spawn().unwrap();
        psql.stdin.take().unwrap().write_all(dump.as_bytes()).unwrap();
        assert!(psql.wait().unwrap().success(), "{dump}");
        copy
    }
}
