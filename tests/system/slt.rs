//! Runs `e2e_test/*.slt`, each on a server of its own.

use std::fs;

use postgres::{Client, Error, NoTls, SimpleQueryMessage};
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

use crate::harness::Server;

/// Prints values as the `sqllogictest` program does, so that the files pass under both.
struct Connection(Client);

impl DB for Connection {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let (mut rows, mut count) = (Vec::<Vec<String>>::new(), 0);
        for message in self.0.simple_query(sql)? {
            match message {
                SimpleQueryMessage::Row(row) => {
                    rows.push((0..row.len()).map(|column| cell(row.get(column))).collect());
                }
                SimpleQueryMessage::CommandComplete(affected) => count = affected,
                _ => {}
            }
        }
        Ok(match rows.first() {
            Some(row) => DBOutput::Rows { types: vec![DefaultColumnType::Any; row.len()], rows },
            None => DBOutput::StatementComplete(count),
        })
    }

    fn error_sql_state(error: &Error) -> Option<String> {
        error.code().map(|state| state.code().to_owned())
    }
}

fn cell(value: Option<&str>) -> String {
    match value {
        None => "NULL",
        Some("") => "(empty)",
        Some(text) => text,
    }
    .to_owned()
}

#[test]
fn every_file_passes() {
    let paths = fs::read_dir("e2e_test").unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.filter(|path| path.extension().is_some_and(|e| e == "slt")).collect();
    assert!(!files.is_empty());
    let failures = files.iter().filter_map(|file| {
        let server = Server::start();
        let connect = || std::future::ready(Client::connect(&server.url(), NoTls).map(Connection));
        let error = Runner::new(connect).run_file(file).err()?;
        Some(format!("{}{}", error.display(false), server.log()))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
