//! A `freshet serve` process on a free loopback port, with a folder that outlives restarts.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Session, eventually};

pub struct Server {
    process: Option<Child>,
    port: u16,
    monitor_url: String,
    folder: TempDir,
    /// For the environment of the processes that it starts from now on.
    pub variables: Vec<(&'static str, &'static str)>,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&["--workers", "2"])
    }

    pub fn start_with(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut server = Self {
            process: None,
            port: 0,
            folder,
            monitor_url: String::new(),
            variables: Vec::new(),
        };
        server.restart(flags);
        server
    }

    /// `freshet serve` with no flags yet.
    pub fn command() -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_freshet"));
        command.arg("serve");
        command
    }

    /// Kills the process if it still runs, and starts another on the same folder and a new port.
    pub fn restart(&mut self, flags: &[&str]) {
        assert!(self.try_restart(flags), "the server did not start:\n{}", self.log());
    }

    /// False if the new process ends before it is ready, as it does at a fail point in recovery.
    pub fn try_restart(&mut self, flags: &[&str]) -> bool {
        self.kill();
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = Self::command();
        command.args(["--listen", "127.0.0.1:0", "--data-dir"]).arg(self.data_dir()).args(flags);
        command.env("FRESHET_FAIL_FILE", self.path("fail")).current_dir(self.folder.path());
        command.envs(self.variables.iter().copied());
        let process = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut greeting = String::new();
        let stdout = self.process.insert(process).stdout.as_mut().unwrap();
        let mut stdout = BufReader::new(stdout);
        stdout.read_line(&mut greeting).unwrap();
        if flags.contains(&"--http") {
            stdout.read_line(&mut greeting).unwrap();
            self.monitor_url = greeting.split_whitespace().last().unwrap_or_default().into();
        }
        let port = greeting.split(' ').skip_while(|word| *word != "-p").nth(1);
        self.port = port.map_or(0, |port| port.parse().unwrap());
        port.is_some()
    }

    /// kill -9.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Sends SIGTERM, and tells whether the process ended with success.
    pub fn terminate(&mut self) -> bool {
        let mut process = self.process.take().unwrap();
        let kill = format!("kill -TERM {}", process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        process.wait().unwrap().success()
    }

    /// Arms `crash POINT` or `panic POINT`, once. The points are in `src/server/fail_points.rs`.
    pub fn arm(&self, order: &str) {
        fs::write(self.path("fail.next"), order).unwrap();
        fs::rename(self.path("fail.next"), self.path("fail")).unwrap();
    }

    pub fn is_armed(&self) -> bool {
        self.path("fail").exists()
    }

    /// Tells whether the fail point had been reached.
    pub fn disarm(&self) -> bool {
        fs::remove_file(self.path("fail")).is_err()
    }

    #[cfg(target_os = "linux")]
    pub fn thread_count(&self) -> usize {
        let id = self.process.as_ref().unwrap().id();
        fs::read_dir(format!("/proc/{id}/task")).unwrap().count()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// For one that was started with `--http`.
    pub fn monitor_url(&self) -> &str {
        &self.monitor_url
    }

    pub fn url(&self) -> String {
        self.url_for("root")
    }

    /// `credentials` is `user` or `user:password`.
    pub fn url_for(&self, credentials: &str) -> String {
        format!("postgresql://{credentials}@127.0.0.1:{}/dev", self.port)
    }

    #[track_caller]
    pub fn connect_as(&self, credentials: &str) -> Session {
        Session::connect(&self.url_for(credentials)).unwrap()
    }

    #[track_caller]
    pub fn connect(&self) -> Session {
        Session::connect(&self.url()).unwrap()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.path("data")
    }

    /// The ids of the relations that have any key in either store, read from their files.
    pub fn stored_relations(&self) -> Vec<u32> {
        let mut relations = Vec::new();
        for folder in [self.data_dir(), self.data_dir().join("views")] {
            // A live server may compact a file away while it is being opened. If it deletes a WAL
            // after the MANIFEST has been read, the opening succeeds but misses that WAL's writes.
            let files = || -> Vec<_> {
                fs::read_dir(&folder).unwrap().map(|file| file.unwrap().file_name()).collect()
            };
            let mut options = rocksdb::Options::default();
            options.set_track_and_verify_wals_in_manifest(true);
            let open = || {
                let before = files();
                let db = rocksdb::DB::open_for_read_only(&options, &folder, false).ok();
                db.filter(|_| files() == before)
            };
            let db = eventually("the store opens", open);
            let mut keys = db.raw_iterator();
            keys.seek(1u32.to_be_bytes());
            while let Some(key) = keys.key() {
                let relation = u32::from_be_bytes(*key.first_chunk().unwrap());
                relations.push(relation);
                keys.seek((relation + 1).to_be_bytes());
            }
        }
        relations
    }

    /// The checkpointer clears what a job leaves behind a moment after the job is gone.
    #[track_caller]
    pub fn await_stored_relations(&self, count: usize) {
        let has_count = || (self.stored_relations().len() == count).then_some(());
        eventually(&format!("{count} relations are stored"), has_count);
    }

    /// What all its processes wrote to standard error.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// The log's warnings and errors. Those about views that lag or fail are left out, because
    /// they depend on the timing and on the data, and tell of no fault in the server.
    pub fn faults(&self) -> String {
        let is_routine = |line: &&str| {
            [" INFO ", r#""level":"INFO""#, "maintain::watch"].iter().any(|it| line.contains(it))
        };
        self.log().split_inclusive('\n').filter(|line| !is_routine(line)).collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("server log:\n{}", self.log());
        }
    }
}
