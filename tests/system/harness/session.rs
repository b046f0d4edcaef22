//! A connection whose results are text: one string to a row, with `|` between the values.

use std::sync::{Arc, Mutex};

use postgres::error::DbError;
use postgres::{Client, Config, Error, NoTls, SimpleQueryMessage};

pub struct Session {
    pub client: Client,
    notices: Arc<Mutex<Vec<String>>>,
}

/// A row of SHOW JOBS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JobProgress {
    pub id: u32,
    pub done: u64,
    pub total: u64,
}

impl Session {
    pub fn connect(url: &str) -> Result<Self, Error> {
        let notices = Arc::<Mutex<Vec<String>>>::default();
        let heard = notices.clone();
        let mut config: Config = url.parse()?;
        config.notice_callback(move |notice| heard.lock().unwrap().push(notice.message().into()));
        Ok(Self { client: config.connect(NoTls)?, notices })
    }

    pub fn try_rows(&mut self, sql: &str) -> Result<Vec<String>, Error> {
        let rows = self.client.simple_query(sql)?.into_iter().filter_map(|message| {
            let SimpleQueryMessage::Row(row) = message else { return None };
            let values: Vec<_> = (0..row.len()).map(|i| row.get(i).unwrap_or("NULL")).collect();
            Some(values.join("|"))
        });
        Ok(rows.collect())
    }

    #[track_caller]
    pub fn rows(&mut self, sql: &str) -> Vec<String> {
        match self.try_rows(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}\nfailed: {error:?}"),
        }
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) {
        self.rows(sql);
    }

    #[track_caller]
    pub fn sorted(&mut self, sql: &str) -> Vec<String> {
        let mut rows = self.rows(sql);
        rows.sort();
        rows
    }

    /// The only row.
    #[track_caller]
    pub fn value(&mut self, sql: &str) -> String {
        let mut rows = self.rows(sql);
        assert_eq!(rows.len(), 1, "{sql}");
        rows.remove(0)
    }

    #[track_caller]
    pub fn error(&mut self, sql: &str) -> DbError {
        match self.try_rows(sql) {
            Ok(rows) => panic!("{sql}\nshould fail, but gave {rows:?}"),
            Err(error) => error.as_db_error().cloned().expect("the connection should live"),
        }
    }

    /// The SQLSTATE with which a statement fails.
    #[track_caller]
    pub fn sqlstate(&mut self, sql: &str) -> String {
        self.error(sql).code().code().into()
    }

    /// Those that came since the last call.
    pub fn notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().unwrap())
    }

    #[track_caller]
    pub fn jobs(&mut self) -> Vec<JobProgress> {
        let parse = |row: &str| {
            let (done, total) = row.rsplit_once('(')?.1.strip_suffix(')')?.split_once('/')?;
            let id = row.split_once('|')?.0.parse().ok()?;
            Some(JobProgress { id, done: done.parse().ok()?, total: total.parse().ok()? })
        };
        self.rows("SHOW JOBS").iter().map(|row| parse(row).expect(row)).collect()
    }

    /// Compares a view with its query in one snapshot, duplicates included.
    #[track_caller]
    pub fn assert_view_equals(&mut self, view: &str, query: &str) {
        self.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
        let (kept, computed) = (self.sorted(&format!("SELECT * FROM {view}")), self.sorted(query));
        self.run("COMMIT");
        assert_eq!(kept, computed, "{view} differs from {query}");
    }
}
