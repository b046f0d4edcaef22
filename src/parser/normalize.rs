//! A statement's text without its constants, and an id that all texts share which differ only in
//! their constants, case, spacing and comments.
//!
//! Every statement that runs needs its id, so this has a scanner of its own that allocates nothing.
//! As in PostgreSQL, the numbers in `ORDER BY 1` and `varchar(10)` are not constants.

use std::borrow::Cow;
use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_64;

use super::without_passwords;

/// The strings of a statement that has one of these in it are kept out of the log.
const SENSITIVE_WORDS: [&str; 5] = ["password", "passwd", "secret", "crypt", "hmac"];

/// Which constants give way to parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Constants {
    All,
    /// A number in DDL is a part of its meaning, whereas a string may be confidential.
    Strings,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// White space, a comment or a semicolon.
    Filler,
    Word,
    QuotedName,
    String,
    Number,
    Parameter,
    Sign,
}

/// Hashes the statement's tokens with FNV-1a. A constant counts the same as a parameter.
pub fn query_id(sql: &str, constants: Constants) -> i64 {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    let mut add = |byte: u8| hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    for (kind, text) in Tokens::new(sql, constants) {
        match kind {
            Kind::Filler => continue,
            Kind::Parameter => {}
            Kind::Word => text.bytes().for_each(|byte| add(byte.to_ascii_lowercase())),
            _ => text.bytes().for_each(&mut add),
        }
        add(0);
    }
    // FNV leaves the ids of similar texts close together, and shards are chosen by the id.
    xxh3_64(&hash.to_le_bytes()).cast_signed()
}

/// Replaces the constants by further parameters, and cuts the result to `max_bytes`.
pub fn normalized(sql: &str, constants: Constants, max_bytes: usize) -> String {
    let tokens = || Tokens::new(sql.trim().trim_end_matches(';').trim_end(), constants);
    let number = |text: &str| text.strip_prefix('$')?.parse::<u64>().ok();
    let parameters = tokens().filter(|(kind, _)| *kind == Kind::Parameter);
    let mut last = parameters.filter_map(|(_, text)| number(text)).max().unwrap_or(0);
    let mut result = String::new();
    for (kind, text) in tokens() {
        if kind == Kind::Parameter && number(text).is_none() {
            last = last.saturating_add(1);
            write!(result, "${last}").ok();
        } else {
            result.push_str(&text[..text.ceil_char_boundary(max_bytes)]);
        }
        if result.len() >= max_bytes {
            break;
        }
    }
    result[..result.floor_char_boundary(max_bytes)].to_owned()
}

/// Returns at most `max_bytes` of a statement, without anything that may be a password.
pub fn loggable(sql: &str, max_bytes: usize) -> Cow<'_, str> {
    let whole = without_passwords(sql.trim());
    let has = |word: &&str| {
        whole.as_bytes().windows(word.len()).any(|it| it.eq_ignore_ascii_case(word.as_bytes()))
    };
    if SENSITIVE_WORDS.iter().any(has) {
        return normalized(&whole, Constants::Strings, max_bytes).into();
    }
    match whole.len() > max_bytes {
        true => whole[..whole.floor_char_boundary(max_bytes)].to_owned().into(),
        false => whole,
    }
}

/// What the previous token makes of the next one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum After {
    /// An operand may come next, so a minus belongs to the number that follows it.
    Operator,
    Operand,
    /// NULL, TRUE and FALSE are keywords or names here, as in `IS NULL`.
    Test,
    /// A number is the position of a column.
    By,
    /// A parenthesis opens a type's modifiers.
    TypeName,
}

/// Splits a text into tokens, and gives each chosen constant the kind of a parameter.
struct Tokens<'a> {
    rest: &'a str,
    constants: Constants,
    after: After,
    depth: usize,
    /// The depth of the parentheses in which a list of ORDER BY or GROUP BY is open.
    by_depth: Option<usize>,
    is_in_modifiers: bool,
}

impl<'a> Tokens<'a> {
    fn new(rest: &'a str, constants: Constants) -> Self {
        let after = After::Operator;
        Self { rest, constants, after, depth: 0, by_depth: None, is_in_modifiers: false }
    }

    /// Notes a word, and tells whether it is a constant.
    fn note_word(&mut self, word: &str) -> bool {
        let mut buffer = [0; 12];
        let folded = buffer.get_mut(..word.len()).unwrap_or_default();
        folded.iter_mut().zip(word.bytes()).for_each(|(to, from)| *to = from.to_ascii_lowercase());
        let before = std::mem::replace(&mut self.after, After::Operand);
        match &*folded {
            b"null" | b"true" | b"false" => return before != After::Test,
            b"is" | b"not" | b"as" => self.after = After::Test,
            b"by" => (self.after, self.by_depth) = (After::By, Some(self.depth)),
            b"select" | b"limit" | b"offset" | b"having" | b"returning" | b"values" => {
                self.by_depth.take_if(|depth| *depth == self.depth);
                self.after = After::Operator;
            }
            b"where" | b"and" | b"or" | b"when" | b"then" | b"else" | b"between" => {
                self.after = After::Operator;
            }
            b"varchar" | b"char" | b"character" | b"varying" | b"numeric" | b"decimal"
            | b"float" | b"time" | b"timetz" | b"timestamp" | b"timestamptz" | b"interval" => {
                self.after = After::TypeName;
            }
            _ => {}
        }
        false
    }

    fn note_sign(&mut self, sign: &str) {
        let before = std::mem::replace(&mut self.after, After::Operator);
        match sign {
            "(" => (self.depth, self.is_in_modifiers) = (self.depth + 1, before == After::TypeName),
            ")" => {
                self.by_depth.take_if(|depth| *depth == self.depth);
                self.depth = self.depth.saturating_sub(1);
                (self.after, self.is_in_modifiers) = (After::Operand, false);
            }
            "]" => self.after = After::Operand,
            "." => self.after = After::Test,
            "," if self.by_depth == Some(self.depth) => self.after = After::By,
            _ => {}
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = (Kind, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        let (kind, length) = match self.rest.as_bytes() {
            [] => return None,
            [b'-', digits @ ..]
                if self.after == After::Operator
                    && digits.first().is_some_and(u8::is_ascii_digit) =>
            {
                (Kind::Number, 1 + number_length(digits))
            }
            bytes => scan(bytes),
        };
        let (text, rest) = self.rest.split_at(length);
        self.rest = rest;
        let takes_all = self.constants == Constants::All;
        let is_constant = match kind {
            Kind::Filler => false,
            Kind::Word => self.note_word(text) && takes_all,
            Kind::Sign => {
                self.note_sign(text);
                false
            }
            Kind::Number => {
                let before = std::mem::replace(&mut self.after, After::Operand);
                takes_all && before != After::By && !self.is_in_modifiers
            }
            Kind::QuotedName | Kind::String | Kind::Parameter => {
                self.after = After::Operand;
                kind == Kind::String
            }
        };
        Some((if is_constant { Kind::Parameter } else { kind }, text))
    }
}

/// Returns the kind and the length of the first token. One that is never closed takes all the rest.
fn scan(bytes: &[u8]) -> (Kind, usize) {
    let run = |from: usize, goes_on: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| goes_on(byte)).count()
    };
    match bytes {
        [b' ' | b'\t' | b'\n' | b'\r' | b'\x0c' | b';', ..] => {
            (Kind::Filler, run(1, u8::is_ascii_whitespace))
        }
        [b'-', b'-', ..] => (Kind::Filler, run(2, |byte| !matches!(byte, b'\n' | b'\r'))),
        [b'/', b'*', ..] => (Kind::Filler, comment_length(bytes)),
        [b'"', ..] => (Kind::QuotedName, quoted_length(bytes, 0, false)),
        [b'\'', ..] => (Kind::String, quoted_length(bytes, 0, false)),
        [b'e' | b'E', b'\'', ..] => (Kind::String, quoted_length(bytes, 1, true)),
        [b'b' | b'B' | b'n' | b'N' | b'x' | b'X', b'\'', ..] => {
            (Kind::String, quoted_length(bytes, 1, false))
        }
        [b'u' | b'U', b'&', b'\'', ..] => (Kind::String, quoted_length(bytes, 2, false)),
        [b'$', b'0'..=b'9', ..] => (Kind::Parameter, run(1, u8::is_ascii_digit)),
        [b'$', ..] => {
            let Some(tag @ [_, .., b'$']) = bytes.get(..=run(1, is_in_word)) else {
                return (Kind::Sign, 1);
            };
            let end = memchr::memmem::find(&bytes[tag.len()..], tag);
            (Kind::String, end.map_or(bytes.len(), |end| end + 2 * tag.len()))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_length(bytes)),
        [first, ..] if is_in_word(first) => {
            (Kind::Word, run(1, |byte| is_in_word(byte) || *byte == b'$'))
        }
        _ => (Kind::Sign, 1),
    }
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}

fn number_length(bytes: &[u8]) -> usize {
    let mut length = 0;
    loop {
        length += match bytes[length..] {
            [b'0'..=b'9' | b'.', ..] => 1,
            [b'e' | b'E', b'0'..=b'9' | b'+' | b'-', ..] => 2,
            _ => return length,
        };
    }
}

/// The opening quote is at `start`.
fn quoted_length(bytes: &[u8], start: usize, has_escapes: bool) -> usize {
    let (quote, mut at) = (bytes[start], start + 1);
    let escape = if has_escapes { b'\\' } else { quote };
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(quote, escape, rest)) {
        at += found + 1;
        if bytes[at - 1] == quote && bytes.get(at) != Some(&quote) {
            return at;
        }
        at += 1;
    }
    bytes.len()
}

/// Comments nest.
fn comment_length(bytes: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1usize);
    while depth > 0 {
        (at, depth) = match bytes[at..] {
            [] => break,
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn constants_become_further_parameters() {
        for (sql, expected) in [
            ("SELECT -1, a -1, 'it''s', $2 ;", "SELECT $3, a -$4, $5, $2"),
            (r"SELECT E'\'', $a$'$a$, 1.5e-3 -- 7", "SELECT $1, $2, $3 -- 7"),
            ("SELECT null, t1.true IS NOT NULL", "SELECT $1, t1.true IS NOT NULL"),
            ("SELECT 1::numeric(9, 2) AS \"2\"", "SELECT $1::numeric(9, 2) AS \"2\""),
            ("TABLE t ORDER BY 1, f(2, 3), 4 LIMIT 5", "TABLE t ORDER BY 1, f($1, $2), 4 LIMIT $3"),
        ] {
            assert_eq!(normalized(sql, Constants::All, 100), expected);
        }
    }

    #[test]
    fn ids_differ_only_if_the_statements_do() {
        let id = |sql| query_id(sql, Constants::All);
        assert_eq!(id("SELECT a FROM t WHERE b=1"), id("select a /**/ from T where b = $1;"));
        assert_ne!(id("SELECT a FROM t"), id("SELECT \"A\" FROM t"));
        assert_ne!(id("SELECT a b"), id("SELECT ab"));
        assert_ne!(id("TABLE t ORDER BY 1"), id("TABLE t ORDER BY 2"));
    }

    proptest! {
        #[test]
        fn any_text_is_split_into_its_own_parts(sql in r#"[-'"$\\/*eé1.&u (),]{0,12}"#) {
            let parts = Tokens::new(&sql, Constants::All).map(|(_, text)| text);
            prop_assert_eq!(parts.collect::<String>(), sql.as_str());
            prop_assert!(normalized(&sql, Constants::All, 5).len() <= 5);
        }
    }
}
