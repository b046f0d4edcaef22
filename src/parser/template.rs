//! Tells that two queries differ only in the keys that they ask for, without parsing them.
//!
//! `WHERE id = 7` becomes `WHERE id = $1`. Only a literal that is the whole right side of such an
//! equality is taken out, since there a parameter of its type means the same. A text with anything
//! that makes its tokens hard to tell has no template.

use std::fmt::Write;

use crate::types::DataType;

/// Longer queries are seldom repeated, and seldom spend their time on being planned.
const MAX_BYTES: usize = 2048;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Template {
    pub sql: String,
    /// The types of the parameters. A string literal has the type `unknown`.
    pub types: Vec<DataType>,
}

/// The template of a single SELECT, and the literals that were taken out of it.
pub fn template(sql: &str) -> Option<(Template, Vec<&str>)> {
    let is_word = |token: &str, word| token.eq_ignore_ascii_case(word);
    if sql.len() > MAX_BYTES || !is_word(sql.trim_start().get(..6)?, "select") {
        return None;
    }
    let tokens = tokens(sql.trim_end().trim_end_matches(';'))?;
    if tokens.iter().any(|(_, token)| may_read_clock(token)) {
        return None;
    }
    let conditions = tokens.iter().position(|(_, token)| is_word(token, "where"))?;
    let mut template = Template { sql: String::with_capacity(sql.len()), types: Vec::new() };
    let (mut literals, mut copied) = (Vec::new(), 0);
    for place in conditions + 3..tokens.len() {
        let [(_, name), (_, "="), (start, token)] = tokens[place - 2..=place] else { continue };
        let is_name = name.starts_with(|first: char| first.is_alphabetic() || first == '"');
        let is_whole = tokens.get(place + 1).is_none_or(|(_, next)| {
            [")", "and", "or", "group", "order", "limit"].iter().any(|word| is_word(next, word))
        });
        let Some((literal, ty)) = literal(token).filter(|_| is_name && is_whole) else { continue };
        literals.push(literal);
        template.types.push(ty);
        write!(template.sql, "{} ${} ", &sql[copied..start], literals.len()).ok()?;
        copied = start + token.len();
    }
    template.sql.push_str(&sql[copied..]);
    Some((template, literals))
}

/// The binder turns `'today'` into a constant date, which would go stale in a cached plan.
fn may_read_clock(token: &str) -> bool {
    let is_relative = |word: &str| {
        ["now", "today", "tomorrow", "yesterday"].iter().any(|it| word.eq_ignore_ascii_case(it))
    };
    token.starts_with('\'') && token.split(|c: char| !c.is_ascii_alphabetic()).any(is_relative)
}

fn literal(token: &str) -> Option<(&str, DataType)> {
    if let Some(quoted) = token.strip_prefix('\'') {
        return Some((quoted.strip_suffix('\'')?, DataType::Unknown));
    }
    let number: i64 = token.parse().ok()?;
    Some((token, if i32::try_from(number).is_ok() { DataType::Int4 } else { DataType::Int8 }))
}

/// Words, quoted strings and single signs, each with its offset.
fn tokens(sql: &str) -> Option<Vec<(usize, &str)>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let (mut tokens, mut start) = (Vec::with_capacity(32), 0);
    loop {
        let length = match &sql.as_bytes()[start..] {
            [] => return Some(tokens),
            [space, ..] if space.is_ascii_whitespace() => {
                start += 1;
                continue;
            }
            [b';' | b'$', ..] | [b'-', b'-', ..] | [b'/', b'*', ..] => return None,
            [quote @ (b'\'' | b'"'), rest @ ..] => {
                let end =
                    memchr::memchr2(*quote, b'\\', rest).filter(|end| rest[*end] == *quote)?;
                end + 2
            }
            rest => rest.iter().take_while(|byte| is_in_word(byte)).count().max(1),
        };
        tokens.push((start, &sql[start..start + length]));
        start += length;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_right_side_of_an_equality_is_taken_out() {
        let (found, literals) =
            template("select 1 from t where a = 7 and (\"b\"='é;') or c = 3000000000;").unwrap();
        assert_eq!(found.sql, "select 1 from t where a =  $1  and (\"b\"= $2 ) or c =  $3 ;");
        assert_eq!(found.types, [DataType::Int4, DataType::Unknown, DataType::Int8]);
        assert_eq!(literals, ["7", "é;", "3000000000"]);

        for kept in
            ["a = 1.5", "a = 'it''s'", "a >= 1", "a = 1 + b", "a = '1'::int", "1 = 1", "a = -1"]
        {
            let sql = format!("SELECT a = 1 FROM t WHERE {kept}");
            assert_eq!(template(&sql).unwrap().0.sql, sql);
        }
        for passing in ["d >= 'Today'", "d = date 'yesterday 10:00'", "at = ANY ('{now}')"] {
            assert_eq!(template(&format!("SELECT 1 FROM t WHERE {passing}")), None);
        }
        for unclear in ["a = 1; SELECT 2", "a = $1", "a = E'\\''", "a = 1 -- '", "a = '"] {
            assert_eq!(template(&format!("SELECT 1 WHERE {unclear}")), None);
        }
    }
}
