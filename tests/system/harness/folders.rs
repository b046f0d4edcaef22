//! Serving a given data folder, and editing the catalog of one that is not being served.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::Server;

impl Server {
    /// A stopped server whose data folder is a copy of this one.
    pub fn on_copy_of(folder: &Path) -> Self {
        let mut server = Self::start();
        server.kill();
        fs::remove_dir_all(server.data_dir()).unwrap();
        copy_folder(folder, &server.data_dir());
        server
    }

    /// Kills the process, and then changes the JSON of each catalog entry.
    pub fn edit_catalog(&mut self, mut edit: impl FnMut(&mut Value)) {
        self.kill();
        let db = rocksdb::DB::open_default(self.data_dir()).unwrap();
        let all = db.iterator(rocksdb::IteratorMode::Start).map(Result::unwrap);
        for (key, value) in all.take_while(|(key, _)| key.starts_with(&[0; 4])) {
            let mut entry = serde_json::from_slice(&value).unwrap();
            edit(&mut entry);
            db.put(key, entry.to_string()).unwrap();
        }
        db.flush().unwrap();
    }

    /// Through psql, which stops at the first error.
    #[track_caller]
    pub fn run_script(&self, file: &Path) {
        let mut psql = Command::new("psql");
        psql.args(["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file"]).arg(file).arg(self.url());
        let output = psql.output().expect("psql should be installed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// Makes an entry look as if a release with other operators had written it.
pub fn outdate(entry: &mut Value) {
    if let Some(job) = entry.get_mut("Job") {
        job["layout"] = 0.into();
    }
    for disposable in ["/Fragment", "/Mapping", "/Relation/kind/Internal"] {
        if let Some(Value::Object(fields)) = entry.pointer_mut(disposable) {
            fields.retain(|name, _| name == "job");
            fields.insert("plan".into(), "of another release".into());
        }
    }
}
