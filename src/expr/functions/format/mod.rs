//! `to_char` and its inverses: values to and from text, after a template such as `YYYY-MM-DD` or
//! `9,999.99`. Names and symbols are those of the C locale.

mod date_template;
mod number_template;
mod read_date;
mod read_number;
mod write_date;
mod write_number;

pub(super) use write_date::format_timestamp;

use crate::expr::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("to_char", &[TIMESTAMP, TEXT], TEXT, |call| {
        format_timestamp(call.timestamp(0)?, None, call.template(1)?)
    })
    .rounds_time(date_template::grain),
    scalar("to_char", &[TIMESTAMPTZ, TEXT], TEXT, |call| {
        format_timestamp(call.timestamp(0)?, Some(call.zone()), call.template(1)?)
    })
    .zoned()
    .rounds_time(date_template::grain),
    scalar("to_char", &[INTERVAL, TEXT], TEXT, |call| {
        write_date::format_interval(call.interval(0)?, call.template(1)?)
    }),
    scalar("to_char", &[INT4, TEXT], TEXT, write_number::to_char),
    scalar("to_char", &[INT8, TEXT], TEXT, write_number::to_char),
    scalar("to_char", &[FLOAT4, TEXT], TEXT, write_number::to_char),
    scalar("to_char", &[FLOAT8, TEXT], TEXT, write_number::to_char),
    scalar("to_char", &[NUMERIC, TEXT], TEXT, write_number::to_char),
    scalar("to_date", &[TEXT, TEXT], DATE, read_date::to_date).partial(),
    scalar("to_timestamp", &[TEXT, TEXT], TIMESTAMPTZ, read_date::to_timestamp).partial().zoned(),
    scalar("to_number", &[TEXT, TEXT], NUMERIC, read_number::to_number).partial(),
];

/// How a pattern is spelled, which the words that it writes follow.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Case {
    Upper,
    Lower,
    Capitalized,
}

impl Case {
    fn of(spelling: &str) -> Option<Self> {
        let has_lower = |text: &str| text.bytes().any(|byte| byte.is_ascii_lowercase());
        let has_upper = |text: &str| text.bytes().any(|byte| byte.is_ascii_uppercase());
        match (has_upper(spelling), has_lower(spelling)) {
            (_, false) => Some(Self::Upper),
            (false, true) => Some(Self::Lower),
            (true, true) => (!has_upper(&spelling[1..])).then_some(Self::Capitalized),
        }
    }

    /// `word` is capitalized.
    fn apply(self, word: &str) -> String {
        match self {
            Self::Upper => word.to_ascii_uppercase(),
            Self::Lower => word.to_ascii_lowercase(),
            Self::Capitalized => word.to_owned(),
        }
    }
}

/// Takes `keyword` off the front of `rest` if it is there in upper or lower case, or capitalized
/// where the keyword itself is.
fn take_keyword(rest: &mut &str, keyword: &str) -> Option<Case> {
    let (spelling, after) = rest.split_at_checked(keyword.len())?;
    let case = spelling.eq_ignore_ascii_case(keyword).then(|| Case::of(spelling))??;
    if case == Case::Capitalized && spelling != keyword {
        return None;
    }
    *rest = after;
    Some(case)
}

/// Takes a string in double quotes, or else one character, off the front of a template.
fn take_literal(rest: &mut &str, mut emit: impl FnMut(char)) {
    let mut chars = rest.chars();
    match chars.next() {
        Some('"') => {
            while let Some(c) = chars.next().filter(|c| *c != '"') {
                emit(if c == '\\' { chars.next().unwrap_or(c) } else { c });
            }
        }
        Some('\\') if chars.as_str().starts_with('"') => chars.next().into_iter().for_each(emit),
        first => first.into_iter().for_each(emit),
    }
    *rest = chars.as_str();
}

/// The `nd` of `22nd`.
fn ordinal_suffix(digits: &str, case: Case) -> String {
    case.apply(match digits.as_bytes() {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    })
}

fn roman_numeral(mut value: i64) -> String {
    const VALUES: [i64; 13] = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut numeral = String::new();
    for (unit, letters) in VALUES.into_iter().zip("M CM D CD C XC L XL X IX V IV I".split(' ')) {
        numeral += &letters.repeat((value / unit) as usize);
        value %= unit;
    }
    numeral
}
