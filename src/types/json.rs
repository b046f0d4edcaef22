//! JSON documents.
//!
//! A `json` value is its own text, only checked. A `jsonb` value is a tree in normal form: numbers
//! are exact, and an object has each key once, shorter keys first.
//!
//! `serde_json` judges the syntax and decodes escapes. It would round numbers to floats, so the
//! tree is built here, in one pass over text that is already known to be well formed.

use std::cmp::Ordering;
use std::fmt;

use serde::de::IgnoredAny;
use smol_str::SmolStr;

use super::{Numeric, size};
use crate::error::{Error, Result, bail, sql_error};
use crate::limits::MAX_JSON_DEPTH;

/// Equality is identity: `1.0` and `1.00` differ. SQL's equality is [`Jsonb::compare`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Jsonb {
    Null,
    Bool(bool),
    Number(Numeric),
    String(SmolStr),
    Array(Vec<Jsonb>),
    /// Built by [`Jsonb::object`].
    Object(Vec<(SmolStr, Jsonb)>),
}

/// Checks the text of a `json` value.
pub fn validate(text: &str) -> Result<()> {
    serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(syntax_error)
}

/// The text that a quoted JSON string stands for.
pub fn unquote(quoted: &str) -> Result<SmolStr> {
    let inner = quoted.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    if let Some(plain) = inner.filter(|inner| !inner.contains('\\')) {
        return Ok(plain.into());
    }
    let text: SmolStr = serde_json::from_str(quoted).map_err(syntax_error)?;
    if text.contains('\0') {
        return Err(sql_error!(UntranslatableCharacter, "unsupported Unicode escape sequence")
            .with_detail("\\u0000 cannot be converted to text."));
    }
    Ok(text)
}

/// Displays text as a JSON string.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self.0).map_err(|_| fmt::Error)?)
    }
}

fn syntax_error(cause: impl fmt::Display) -> Error {
    sql_error!(InvalidTextRepresentation, "invalid input syntax for type json")
        .with_detail(cause.to_string())
}

fn key_order(a: &str, b: &str) -> Ordering {
    (a.len(), a).cmp(&(b.len(), b))
}

impl Jsonb {
    pub fn parse(text: &str) -> Result<Self> {
        validate(text)?;
        Builder { rest: text, built_bytes: 0 }.value(0)
    }

    /// Of the members that share a key, the last one wins.
    pub fn object(mut members: Vec<(SmolStr, Self)>) -> Self {
        members.reverse();
        members.sort_by(|a, b| key_order(&a.0, &b.0));
        members.dedup_by(|a, b| a.0 == b.0);
        Self::Object(members)
    }

    /// Where `key` is among an object's members, or else where it belongs.
    pub fn search(members: &[(SmolStr, Self)], key: &str) -> Result<usize, usize> {
        members.binary_search_by(|member| key_order(&member.0, key))
    }

    /// Refuses a container that would lie inside `depth` others.
    pub fn check_depth(depth: usize) -> Result<()> {
        if depth >= MAX_JSON_DEPTH {
            bail!(StatementTooComplex, "JSON is nested more than {MAX_JSON_DEPTH} levels deep");
        }
        Ok(())
    }

    /// The order of whole documents. As in PostgreSQL, `[]` comes before every scalar, though
    /// only at the top level.
    pub fn compare(&self, other: &Self) -> Ordering {
        let is_filled = |value: &Self| !matches!(value, Self::Array(items) if items.is_empty());
        is_filled(self).cmp(&is_filled(other)).then_with(|| self.compare_nested(other))
    }

    fn compare_nested(&self, other: &Self) -> Ordering {
        fn by_length_then_items<T>(a: &[T], b: &[T], compare: fn(&T, &T) -> Ordering) -> Ordering {
            a.len().cmp(&b.len()).then_with(|| {
                let mut orders = a.iter().zip(b).map(|(a, b)| compare(a, b));
                orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            })
        }
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Number(a), Self::Number(b)) => a.compare(b),
            (Self::String(a), Self::String(b)) => a.cmp(b),
            (Self::Array(a), Self::Array(b)) => by_length_then_items(a, b, Self::compare_nested),
            (Self::Object(a), Self::Object(b)) => by_length_then_items(a, b, |a, b| {
                a.0.cmp(&b.0).then_with(|| a.1.compare_nested(&b.1))
            }),
            _ => self.rank().cmp(&other.rank()),
        }
    }

    /// How values of different kinds sort.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::String(_) => 1,
            Self::Number(_) => 2,
            Self::Bool(_) => 3,
            Self::Array(_) => 4,
            Self::Object(_) => 5,
        }
    }
}

impl fmt::Display for Jsonb {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        match self {
            Self::Null => out.write_str("null"),
            Self::Bool(value) => write!(out, "{value}"),
            Self::Number(value) => write!(out, "{value}"),
            Self::String(text) => Quoted(text).fmt(out),
            Self::Array(items) => {
                out.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    out.write_str(separator(index))?;
                    item.fmt(out)?;
                }
                out.write_str("]")
            }
            Self::Object(members) => {
                out.write_str("{")?;
                for (index, (key, value)) in members.iter().enumerate() {
                    write!(out, "{}{}: ", separator(index), Quoted(key))?;
                    value.fmt(out)?;
                }
                out.write_str("}")
            }
        }
    }
}

/// Builds the tree of a valid document, in which commas and colons say nothing new.
struct Builder<'a> {
    rest: &'a str,
    built_bytes: usize,
}

impl<'a> Builder<'a> {
    fn value(&mut self, depth: usize) -> Result<Jsonb> {
        self.built_bytes += size_of::<Jsonb>();
        size::check_bytes(self.built_bytes)?;
        Ok(match self.token() {
            "[" => {
                Jsonb::check_depth(depth)?;
                let mut items = Vec::new();
                while !self.closes(']') {
                    items.push(self.value(depth + 1)?);
                }
                Jsonb::Array(items)
            }
            "{" => {
                Jsonb::check_depth(depth)?;
                let mut members = Vec::new();
                while !self.closes('}') {
                    members.push((unquote(self.token())?, self.value(depth + 1)?));
                }
                Jsonb::object(members)
            }
            "null" => Jsonb::Null,
            "true" => Jsonb::Bool(true),
            "false" => Jsonb::Bool(false),
            string if string.starts_with('"') => Jsonb::String(unquote(string)?),
            number => {
                let number = Numeric::parse(number)?;
                self.built_bytes += number.heap_bytes();
                Jsonb::Number(number)
            }
        })
    }

    fn closes(&mut self, bracket: char) -> bool {
        self.skip_separators();
        self.rest.strip_prefix(bracket).map(|rest| self.rest = rest).is_some()
    }

    fn token(&mut self) -> &'a str {
        self.skip_separators();
        let (token, rest) = self.rest.split_at(token_length(self.rest));
        self.rest = rest;
        token
    }

    fn skip_separators(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r', ',', ':']);
    }
}

/// The length of the string, punctuation mark, number or word at the start of valid JSON.
pub fn token_length(text: &str) -> usize {
    let mut bytes = text.bytes();
    let length = match bytes.next() {
        Some(b'[' | b']' | b'{' | b'}' | b',' | b':') => Some(1),
        Some(b'"') => {
            let mut is_escaped = false;
            let closing = bytes.position(|byte| {
                let closes = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                closes
            });
            closing.map(|index| index + 2)
        }
        _ => text.find([' ', '\t', '\n', '\r', ',', ']', '}']),
    };
    length.unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parsing_gives_the_normal_form() {
        for (text, expected) in [
            (r#" {"bb":1.50, "c":[ ],"bb" : 1e2,"a":{}} "#, r#"{"a": {}, "c": [], "bb": 100}"#),
            (r#"["\u00e9\\","\"\n",null,true,-0.10]"#, r#"["é\\", "\"\n", null, true, -0.10]"#),
            (
                "12345678901234567890123456789012345678901",
                "12345678901234567890123456789012345678901",
            ),
        ] {
            assert_eq!(Jsonb::parse(text).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn bad_documents_are_refused() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        for (text, code) in [
            ("", "22P02"),
            ("[1,]", "22P02"),
            ("01", "22P02"),
            (r#""\ud800""#, "22P02"),
            (r#""\u0000""#, "22P05"),
            (&deep, "54001"),
        ] {
            assert_eq!(Jsonb::parse(text).unwrap_err().state.code(), code);
        }
    }

    #[test]
    fn documents_sort_by_kind_then_size_then_content() {
        let sorted = ["[]", "null", r#""a""#, "1", "false", "[9]", "[[]]", "[1, 1]", "{}"];
        for pair in sorted.map(|text| Jsonb::parse(text).unwrap()).windows(2) {
            assert!(pair[0].compare(&pair[1]).is_lt(), "{} < {}", pair[0], pair[1]);
        }
    }
}
