//! CSV files as people save them. Each loads as the clean one does, or says what is wrong with it.

use std::io::{Read, Write};

use postgres::error::DbError;

use crate::harness::{Server, Session};

const CLEAN: &str = "id,name,amount,due_on,paid
1,Zoë,1234.5,2024-01-02,true
2,\"Smith, J\",-15,2024-03-15,false
";
const LOADED: [&str; 2] = ["1|Zoë|1234.50|2024-01-02|t", "2|Smith, J|-15.00|2024-03-15|f"];

fn tables(server: &Server) -> Session {
    let mut session = server.connect();
    session.run("CREATE TABLE t (id int, name text, amount numeric(8,2), due_on date, paid bool)");
    session.run("CREATE TABLE words (code text, city text); CREATE TABLE one (email text)");
    session
}

/// Empties the table first.
fn load(
    session: &mut Session,
    target: &str,
    options: &str,
    data: &[u8],
) -> Result<(), Box<DbError>> {
    session.run(&format!("TRUNCATE {}", target.split(' ').next().unwrap()));
    let sql = format!("COPY {target} FROM STDIN (FORMAT csv{options})");
    let mut writer = session.client.copy_in(&sql).unwrap();
    writer.write_all(data).unwrap();
    writer.finish().map(drop).map_err(|error| error.as_db_error().unwrap().clone().into())
}

fn edited(edits: &[(&str, &str)]) -> Vec<u8> {
    edits.iter().fold(CLEAN.to_owned(), |text, (from, to)| text.replace(from, to)).into()
}

fn latin1() -> Vec<u8> {
    CLEAN.chars().map(|character| character as u8).collect()
}

#[test]
fn files_as_people_save_them_load_like_clean_ones() {
    let server = Server::start();
    let mut session = tables(&server);
    let dates = |first, second| edited(&[("2024-01-02", first), ("2024-03-15", second)]);
    let forms = [
        (CLEAN.into(), ""),
        (edited(&[("id,", "\u{feff}id,")]), ""),
        (edited(&[("\n", "\r\n")]), ""),
        (edited(&[("\n", "\r")]), ""),
        (edited(&[("true\n", "true\r\n")]), ""),
        (edited(&[("false\n", "false")]), ""),
        (edited(&[("false\n", "false\n\n\r\n\x1a")]), ""),
        (edited(&[("true\n", "true\n\n  \n"), ("id,", "\nid,")]), ""),
        (edited(&[("name", "NAME "), ("due_on", "Due On")]), ""),
        (edited(&[("1,Zoë,1234.5", "\"1\",\"Zoë\",\"1234.5\"")]), ""),
        (edited(&[("1234.5", " 1.2345E3 "), ("true", "YES"), ("false", "0")]), ""),
        (dates("2024/01/02", "15 Mar 2024"), ""),
        (dates("1/2/2024", "3/15/2024"), ""),
        (dates("02/01/2024", "15.03.2024"), ", DATE_ORDER 'DMY'"),
        (dates("01-02-24", "2024-03-15"), ", DATE_ORDER 'MDY'"),
        (edited(&[(",", ";"), ("Smith;", "Smith,")]), ", DELIMITER ';'"),
        (latin1(), ", ENCODING 'LATIN1'"),
        (latin1(), ", ENCODING 'WIN1252'"),
    ];
    for (data, options) in forms {
        let shown = String::from_utf8_lossy(&data);
        load(&mut session, "t", &format!(", HEADER{options}"), &data).expect(&shown);
        assert_eq!(session.sorted("TABLE t"), LOADED, "{shown}");
        assert_eq!(session.notices(), [""; 0], "{shown}");
    }
}

#[test]
fn a_refusal_names_the_place_and_the_cause_and_loads_nothing() {
    let server = Server::start();
    let mut session = tables(&server);
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        (edited(&[(",", ";")]), "line 2, column id", "DELIMITER ';'"),
        (edited(&[(",", "\t")]), "line 2, column id", "DELIMITER E'\\t'"),
        (edited(&[("id,", "Orders\n\nid,")]), "line 3", "Remove any title"),
        (edited(&[("id,", "sep=,\nid,")]), "line 2", "Remove any title"),
        (edited(&[("paid\n", "paid\n,,EUR,,\n")]), "line 2, column amount", "units"),
        (edited(&[("false\n", "false\nTotal,,1219.5,,\n")]), "line 4, column id", "totals"),
        (edited(&[("1234.5", "1234,5")]), "line 2", "decimal comma"),
        (edited(&[("1234.5", "\"1234,5\"")]), "line 2, column amount", "decimal comma"),
        (edited(&[("1234.5", "1\u{a0}234.5")]), "line 2, column amount", "thousands"),
        (edited(&[("id,", "# Exported\n# Source\nid,")]), "line 2", "Remove any title"),
        (edited(&[("1,Z", "1.0,Z")]), "line 2, column id", "whole numbers"),
        (edited(&[("1234.5", "#DIV/0!")]), "line 2, column amount", "failed formula"),
        (edited(&[("1234.5", "$1234.5")]), "line 2, column amount", "currency"),
        (edited(&[("1234.5", "１２")]), "line 2, column amount", "not ASCII"),
        (edited(&[("-15", "−15")]), "line 3, column amount", "not ASCII"),
        (edited(&[("-15", "(15)")]), "line 3, column amount", "negative"),
        (edited(&[("-15", "15-")]), "line 3, column amount", "negative"),
        (edited(&[("-15", "\"\"")]), "line 3, column amount", "FORCE_NULL"),
        (edited(&[("1234.5", "n/a")]), "line 2, column amount", "NULL 'n/a'"),
        (edited(&[("2024-01-02", "02/01/2024")]), "line 2, column due_on", "DATE_ORDER"),
        (edited(&[("2024-03-15", "15.03.2024")]), "line 3, column due_on", "DATE_ORDER"),
        (edited(&[("2024-01-02", "45293")]), "line 2, column due_on", "spreadsheet"),
        (edited(&[("\n", ",\n")]), "line 2", "ends in a delimiter"),
        (edited(&[("\n", ",x\n")]), "line 2", "has 6 columns"),
        (edited(&[("id,name", "name,id")]), "line 1", "(name, id, amount, due_on, paid)"),
        (edited(&[("Zoë", "Zo\0")]), "line 2", "NUL"),
        (latin1(), "line 2", "ENCODING 'WIN1252'"),
        (utf16, "line 1", "UTF-8"),
    ];
    for (data, place, cause) in forms {
        let shown = String::from_utf8_lossy(&data);
        let error = load(&mut session, "t", ", HEADER", &data).expect_err(&shown);
        assert!(error.where_().unwrap().contains(place), "{shown}\n{error:?}");
        assert!(error.hint().unwrap_or_default().contains(cause), "{shown}\n{error:?}");
        assert_eq!(session.value("SELECT count(*) FROM t"), "0");
    }
    session.run("ALTER TABLE t ALTER id SET NOT NULL");
    let padded = edited(&[("id,", "Orders,,,,\n,,,,\nid,")]);
    let error = load(&mut session, "t", ", HEADER", &padded).unwrap_err();
    assert!(error.hint().unwrap().contains("no values"), "{error:?}");
}

#[test]
fn text_columns_which_would_take_anything_are_not_misread_in_silence() {
    let server = Server::start();
    let mut session = tables(&server);
    for (table, options, data) in [
        ("words", "", "Code,City\nA,Rome\n"),
        ("one", "", "email\na@example.org\n"),
        ("words", ", HEADER", "Report,\ncode,city\nA,Rome\n"),
        ("words", ", HEADER", "city,code\nRome,A\n"),
    ] {
        let error = load(&mut session, table, options, data.as_bytes()).expect_err(data);
        assert_eq!(error.code().code(), "22P04", "{data}");
    }
    for (target, options, data, warning) in [
        ("words", ", HEADER false", "code,city\n", None),
        ("words (city, code)", ", HEADER", "city,code\nRome,A\n", None),
        ("words (code, city)", ", HEADER", "city,code\nRome,A\n", Some("headed \"city\"")),
        ("words", ", HEADER", "Report\nKey,Town\n", Some("1 of 2 fields")),
        ("words", "", "\"A\",\"\"\n", Some("looks like NULL")),
        ("words", ", FORCE_NULL (city)", "\"A\",\"\"\n", None),
        ("words", "", "A,\"\"\n", None),
        ("words", "", "A, Rome\nB, Oslo\n", Some("space after each delimiter")),
        ("words", "", "A,Rome\n,\n,\n", Some("without values")),
        ("one", "", "a@example.org\n\n", Some("without values")),
        ("words", ", ENCODING 'LATIN1'", "A,Zürich\n", Some("looks like UTF-8")),
    ] {
        load(&mut session, target, options, data.as_bytes()).expect(data);
        let notices = session.notices();
        assert_eq!(notices.len(), usize::from(warning.is_some()), "{data}: {notices:?}");
        assert!(warning.is_none_or(|warning| notices[0].contains(warning)), "{data}: {notices:?}");
    }
}

#[test]
fn what_is_copied_out_of_a_view_loads_back_in_every_format() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE source AS SELECT i, E'a\\t\"b\",\\r\\n\\\\.é' || i AS s, nullif(i % 3, 0) * 1.50 AS n,
             timestamptz '2024-01-02 03:04Z' + i * interval '1 day' AS at, ARRAY['', NULL, 'x y'] AS a,
             '{\"k\": [1]}'::jsonb AS j, '\\x00ff'::bytea AS b, '' AS empty
         FROM generate_series(1, 2000) i",
    );
    session.run("CREATE MATERIALIZED VIEW v AS TABLE source");
    session.run("CREATE TABLE target (LIKE source)");
    for format in ["text", "text, HEADER", "csv, HEADER", "csv, ENCODING 'WIN1252'", "binary"] {
        let mut data = Vec::new();
        let out = session.client.copy_out(&format!("COPY v TO STDOUT (FORMAT {format})"));
        out.unwrap().read_to_end(&mut data).unwrap();
        session.run("TRUNCATE target");
        let sql = format!("COPY target FROM STDIN (FORMAT {format})");
        let mut writer = session.client.copy_in(&sql).unwrap();
        writer.write_all(&data).unwrap();
        assert_eq!(writer.finish().unwrap(), 2000);
        assert_eq!(session.sorted("TABLE target"), session.sorted("TABLE source"), "{format}");
    }
}

#[test]
fn a_key_is_a_duplicate_whether_it_was_committed_before_the_copy_or_during_it() {
    let server = Server::start();
    let (mut session, mut other) = (server.connect(), server.connect());
    session.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (0), (2500)");
    let lines = |ids: std::ops::Range<i32>| ids.map(|id| format!("{id}\n")).collect::<String>();
    for (data, meanwhile, line) in
        [(lines(1..3000), "SELECT", 2500), (lines(3001..6000), "INSERT INTO t VALUES (3007)", 7)]
    {
        let mut writer = session.client.copy_in("COPY t FROM STDIN").unwrap();
        other.run(meanwhile);
        writer.write_all(data.as_bytes()).unwrap();
        let error = writer.finish().unwrap_err();
        let error = error.as_db_error().unwrap();
        assert_eq!(error.code().code(), "23505");
        assert!(error.where_().unwrap().starts_with(&format!("COPY t, line {line}")));
    }
    assert_eq!(session.value("SELECT count(*) FROM t"), "3");
}
