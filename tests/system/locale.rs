//! `--locale`. The expected values are those of PostgreSQL 15 in a database of that locale.

use crate::harness::Server;

const UNICODE: &[&str] = &["--locale", "C.UTF-8"];

/// An expression, and its value in the locales C and C.UTF-8.
const CASES: &[(&str, &str, &str)] = &[
    ("lower('ÉCOLE ΟΔΟΣ İ')", "École ΟΔΟΣ İ", "école οδοσ i"),
    ("upper('straße ǆ ᾳ')", "STRAßE ǆ ᾳ", "STRAßE Ǆ ᾼ"),
    ("initcap('éLAN vÉlo²a')", "éLan VÉLo²A", "Élan Vélo²A"),
    ("'ÉCOLE' ILIKE 'é_o%'", "f", "t"),
    ("'É' LIKE 'é'", "f", "f"),
    ("'ПРИВЕТ' ~* '^[а-я]+$'", "f", "t"),
    ("'É' ~* 'é'", "f", "t"),
    ("'É' ~* '[^é]'", "t", "f"),
    ("'É' ~ '[[:upper:]]' AND 'ß' ~ '[[:lower:]]' AND '€' ~ '[[:punct:]]'", "f", "t"),
    (r"'é' ~ '^\w{1,255}$'", "f", "t"),
    (r"'é' ~ '[\W]'", "t", "f"),
    (r"'١' ~ '\d'", "f", "f"),
    (r"chr(8195) ~ '\s' AND chr(160) ~ '\S'", "f", "t"),
    (r"'éa' ~ '\ma'", "t", "f"),
    (r"'éa' ~ '(?=a)\ya'", "t", "f"),
    (r"'éé' ~ '([[:alpha:]])\1'", "f", "t"),
    ("'É'::citext = 'é'", "f", "t"),
    ("(SELECT count(DISTINCT c) FROM unnest('{É,é,E,e}'::citext[]) c)", "3", "2"),
    ("similarity('Привет мир', 'привет')", "0", "0.6363636"),
    ("'é' < 'z' OR 'a' < 'B'", "f", "f"),
    (
        "current_setting('lc_ctype') || ' ' || current_setting('lc_collate')",
        "C C",
        "C.UTF-8 C.UTF-8",
    ),
    ("(SELECT min(datctype || ' ' || datcollate) FROM pg_database)", "C C", "C.UTF-8 C.UTF-8"),
];

#[test]
fn the_locale_decides_case_and_classes_but_not_order() {
    let (plain, unicode) = (Server::start(), Server::start_with(UNICODE));
    let mut sessions = [plain.connect(), unicode.connect()];
    for session in &mut sessions {
        session.run("CREATE EXTENSION citext; CREATE EXTENSION pg_trgm");
    }
    for (expression, in_c, in_unicode) in CASES {
        let values = sessions.each_mut().map(|it| it.value(&format!("SELECT {expression}")));
        assert_eq!(values, [*in_c, *in_unicode], "{expression}");
    }
}

#[test]
fn a_folder_and_its_backup_keep_the_locale() {
    let (mut server, backups) = (Server::start_with(UNICODE), tempfile::tempdir().unwrap());
    let backup = backups.path().join("backup");
    let mut session = server.connect();
    session.run(
        "CREATE TABLE towns (name text PRIMARY KEY); INSERT INTO towns VALUES ('ÉVRY');
         CREATE MATERIALIZED VIEW small AS SELECT lower(name) FROM towns",
    );
    session.run(&format!("BACKUP TO '{}'", backup.display()));

    assert!(!server.try_restart(&["--locale", "C"]));
    assert!(server.log().contains("has the locale C.UTF-8, and cannot change to C:"));
    server.restart(&["--locale", "C.utf8"]);
    for mut server in [server, Server::on_copy_of(&backup)] {
        server.restart(&[]);
        let mut session = server.connect();
        session.run("UPDATE towns SET name = 'ÅRE'");
        assert_eq!(session.rows("TABLE small"), ["åre"]);
    }
}

#[test]
fn a_folder_that_began_without_the_flag_stays_in_c() {
    let mut server = Server::start();
    assert!(!server.try_restart(UNICODE));
    assert!(server.log().contains("has the locale C, and cannot change to C.UTF-8:"));
    server.restart(&["--locale", "POSIX"]);
}
