//! Names and strings as they must be written in SQL.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

/// The keywords that cannot stand as a name everywhere.
const KEYWORDS: &str = "\
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit \
    boolean both case cast char character check coalesce collate collation column concurrently \
    constraint create cross current_catalog current_date current_role current_schema \
    current_time current_timestamp current_user dec decimal default deferrable desc distinct do \
    else end except exists extract false fetch float for foreign freeze from full grant \
    greatest group grouping having ilike in initially inner inout int integer intersect \
    interval into is isnull join lateral leading least left like limit localtime localtimestamp \
    national natural nchar none normalize not notnull null nullif numeric offset on only or \
    order out outer overlaps overlay placing position precision primary real references \
    returning right row select session_user setof similar smallint some substring symmetric \
    table tablesample then time timestamp to trailing treat trim true union unique user using \
    values varchar variadic verbose when where window with xmlattributes xmlconcat xmlelement \
    xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable";

/// Quotes `name` only if it would not otherwise read back as itself.
pub fn quote_identifier(name: &str) -> Cow<'_, str> {
    static RESERVED: LazyLock<HashSet<&str>> = LazyLock::new(|| KEYWORDS.split(' ').collect());
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !RESERVED.contains(name);
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")).into() }
}

pub fn quote_literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\'', "''").replace('\\', "\\\\"))
}

/// Identifiers within a string, folded unless they are quoted: `"$user", public` or `s."T"`.
pub fn split_names(text: &str, separator: char) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        if !names.is_empty() {
            rest = rest.strip_prefix(separator)?.trim_start();
        }
        let mut name = String::new();
        if rest.starts_with('"') {
            while let Some(quoted) = rest.strip_prefix('"') {
                let (part, after) = quoted.split_once('"')?;
                name += part;
                name.extend(after.starts_with('"').then_some('"'));
                rest = after;
            }
        } else {
            let end = rest.find(|c: char| c == separator || c.is_whitespace());
            let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
            (name, rest) = ((!word.is_empty()).then(|| word.to_ascii_lowercase())?, after);
        }
        names.push(name);
        rest = rest.trim_start();
    }
    Some(names)
}
