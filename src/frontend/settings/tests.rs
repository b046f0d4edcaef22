use super::*;
use crate::limits::{MAX_CONNECTIONS, MAX_COUNTED_STATEMENTS};
use crate::types::split_names;

fn shown(settings: &Settings, name: &str) -> String {
    settings.current().get(name).unwrap().to_owned()
}

#[test]
fn values_are_checked_and_shown_in_one_spelling() {
    let cases = [
        ("statement_timeout", "1.5s", "1500ms"),
        ("statement_timeout", "120000", "2min"),
        ("statement_timeout", "-1", "22023"),
        ("statement_timeout", "5x", "22023"),
        ("work_mem", "1024", "1MB"),
        ("BACKGROUND_DDL", "True", "on"),
        ("background_ddl", "3", "22023"),
        ("streaming_parallelism", "0", "ADAPTIVE"),
        ("streaming_max_parallelism", "32769", "22023"),
        ("client_encoding", "'utf-8'", "UTF8"),
        ("datestyle", "ISO", "ISO, MDY"),
        ("datestyle", "German", "German, DMY"),
        ("search_path", "a b", "22023"),
        ("server_version", "1", "55P02"),
        ("nonesuch", "1", "42704"),
        ("app.Tenant", "7", "7"),
    ];
    for (name, text, expected) in cases {
        let mut settings = Settings::new(&[]).unwrap();
        let outcome = match settings.set(name, Some(text), false) {
            Ok(()) => shown(&settings, name),
            Err(error) => error.state.code().to_owned(),
        };
        assert_eq!(outcome, expected, "{name} = {text}");
    }
}

#[test]
fn the_defaults_agree_with_the_limits() {
    let settings = Settings::new(&[]).unwrap();
    assert_eq!(settings.current().effects.job_options.vnode_count, 256);
    assert_eq!(shown(&settings, "max_connections"), MAX_CONNECTIONS.to_string());
    assert_eq!(shown(&settings, "pg_stat_statements.max"), MAX_COUNTED_STATEMENTS.to_string());
}

#[test]
fn a_transaction_keeps_set_and_forgets_set_local() {
    const NAME: &str = "application_name";
    let mut settings = Settings::new(&[(NAME.into(), "initial".into())]).unwrap();
    settings.take_unreported();
    settings.set(NAME, Some("kept"), false).unwrap();
    settings.set(NAME, Some("local"), true).unwrap();
    assert_eq!(shown(&settings, NAME), "local");
    settings.end_transaction(true);
    assert_eq!(settings.take_unreported(), [(NAME, "kept".to_owned())]);
    settings.set(NAME, None, false).unwrap();
    assert_eq!(shown(&settings, NAME), "initial");
    settings.end_transaction(false);
    assert_eq!(shown(&settings, NAME), "kept");
    assert!(settings.take_unreported().is_empty());
}

#[test]
fn names_are_folded_unless_quoted() {
    assert_eq!(
        split_names(r#" "$user",Public , "a""B" "#, ',').unwrap(),
        ["$user", "public", "a\"B"]
    );
    for bad in ["a.", ".a", "\"a", "\"a\"b"] {
        assert_eq!(split_names(bad, '.'), None, "{bad}");
    }
}
