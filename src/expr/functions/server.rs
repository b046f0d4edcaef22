//! What tools ask about the server, and about kinds of object that it does not have.

use sqlparser::keywords::ALL_KEYWORDS;

use crate::expr::prelude::*;
use crate::types::{Encoding, Interval, TimeZone, quote_identifier};

/// A function that describes a kind of object that Freshet lacks. It always gives NULL, as
/// PostgreSQL does for an unknown OID.
const fn of_absent(name: &'static str, params: &'static [Param], returns: Param) -> Function {
    scalar(name, params, returns, |_| Ok(Datum::Null)).optional(params.len() - 1).stable()
}

/// Every such object is in `pg_catalog`, which is always searched.
const fn always_visible(name: &'static str) -> Function {
    scalar(name, &[OID], BOOL, |_| ok(true)).stable()
}

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("pg_is_in_recovery", &[], BOOL, |_| ok(false)).stable(),
    scalar("pg_relation_is_publishable", &[REGCLASS], BOOL, |_| ok(false)).stable(),
    scalar("pg_tablespace_location", &[OID], TEXT, |_| ok("")).stable(),
    scalar("getdatabaseencoding", &[], NAME, |_| ok("UTF8")).stable(),
    scalar("pg_encoding_to_char", &[INT4], NAME, |call| {
        ok(Encoding::name_of(call.int4(0)?).unwrap_or_default())
    }),
    scalar("pg_char_to_encoding", &[NAME], INT4, |call| {
        ok(Encoding::number_of(call.text(0)?).map_or(-1, i32::from))
    }),
    set("pg_get_keywords", &[], &[TEXT, CHAR, TEXT], keywords)
        .columns(&["word", "catcode", "catdesc"]),
    set("pg_options_to_table", &[TEXT_ARRAY], &[TEXT, TEXT], options)
        .columns(&["option_name", "option_value"]),
    set("pg_listening_channels", &[], &[TEXT], |_| column_of([])).stable(),
    set("pg_timezone_names", &[], &[TEXT, TEXT, INTERVAL, BOOL], time_zones)
        .columns(&["name", "abbrev", "utc_offset", "is_dst"])
        .stable(),
    // Scans are not counted.
    scalar("pg_stat_get_numscans", &[OID], INT8, |_| Ok(Datum::Null)).stable(),
    always_visible("pg_collation_is_visible"),
    always_visible("pg_opclass_is_visible"),
    always_visible("pg_operator_is_visible"),
    always_visible("pg_opfamily_is_visible"),
    of_absent("pg_conversion_is_visible", &[OID], BOOL),
    of_absent("pg_statistics_obj_is_visible", &[OID], BOOL),
    of_absent("pg_ts_config_is_visible", &[OID], BOOL),
    of_absent("pg_ts_dict_is_visible", &[OID], BOOL),
    of_absent("pg_ts_parser_is_visible", &[OID], BOOL),
    of_absent("pg_ts_template_is_visible", &[OID], BOOL),
    of_absent("pg_get_statisticsobjdef", &[OID], TEXT),
    of_absent("pg_get_statisticsobjdef_columns", &[OID], TEXT),
    of_absent("pg_get_triggerdef", &[OID, BOOL], TEXT),
];

fn keywords(_: &Call) -> Result<Rows> {
    let words = ALL_KEYWORDS.iter().filter(|word| !word.contains('-'));
    Ok(Box::new(words.map(|word| word.to_ascii_lowercase()).map(|word| {
        let is_free = quote_identifier(&word) == word;
        let (code, class) = if is_free { ("U", "unreserved") } else { ("R", "reserved") };
        Ok(vec![word.into(), code.into(), class.into()])
    })))
}

fn time_zones(call: &Call) -> Result<Rows> {
    let now = call.session()?.transaction_time();
    Ok(Box::new(TimeZone::all().into_iter().map(move |zone| {
        let offset = Interval::from_micros(i64::from(zone.offset_at(now)) * 1_000_000);
        let (name, abbreviation) = (zone.name().into(), zone.abbreviation_at(now).into());
        Ok(vec![name, abbreviation, offset.into(), zone.is_summer_at(now).into()])
    })))
}

/// Each item is `name=value`, or only a name.
fn options(call: &Call) -> Result<Rows> {
    let items = call.array(0)?.items.iter().filter_map(Datum::as_str);
    let rows = items.map(|item| match item.split_once('=') {
        Some((name, value)) => Ok(vec![name.into(), value.into()]),
        None => Ok(vec![item.into(), Datum::Null]),
    });
    Ok(Box::new(rows.collect::<Vec<_>>().into_iter()))
}
