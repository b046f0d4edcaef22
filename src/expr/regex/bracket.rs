//! Sets of characters: bracket expressions, and the escapes that may stand in them.
//! The locale says what the classes and the cases are.

use std::sync::LazyLock;

use super::translate::{Translator, check_length};
use super::{classes, invalid};
use crate::error::{Error, Result};
use crate::types::Locale;

/// The characters that have another case, in order.
static CASED: LazyLock<Vec<char>> = LazyLock::new(|| {
    let locale = Locale::current();
    // No script beyond the first two planes has case.
    let last = if locale == Locale::C { 'z' } else { '\u{1FFFF}' };
    ('A'..=last).filter(|c| locale.lower_char(*c) != locale.upper_char(*c)).collect()
});

pub(super) enum Member {
    Letter(char),
    /// A character class, as the regex engines spell it between brackets.
    Class(String),
}

impl Translator<'_> {
    /// Translates a bracket expression whose opening bracket has been read.
    pub(super) fn bracket(&mut self) -> Result<String> {
        let is_negated = self.take("^");
        let mut members = String::new();
        while members.is_empty() || !self.take("]") {
            let first = self.member()?;
            let is_range = !self.rest.starts_with("-]") && self.take("-");
            let last = is_range.then(|| self.member()).transpose()?;
            members += &match (first, last) {
                (Member::Class(class), None) => class,
                (Member::Letter(only), None) => self.range(only, only),
                (Member::Letter(first), Some(Member::Letter(last))) if first <= last => {
                    self.range(first, last)
                }
                _ => return Err(invalid("invalid character range")),
            };
            check_length(&members)?;
        }
        Ok(match (is_negated, self.options.stops_at_newline) {
            (false, _) => format!("[{members}]"),
            (true, false) => format!("[^{members}]"),
            (true, true) => format!("[^\\n{members}]"),
        })
    }

    fn member(&mut self) -> Result<Member> {
        let unbalanced = || invalid("brackets [] not balanced");
        for (opening, closing) in [("[:", ":]"), ("[.", ".]"), ("[=", "=]")] {
            if self.take(opening) {
                let (name, rest) = self.rest.split_once(closing).ok_or_else(unbalanced)?;
                self.rest = rest;
                return if opening == "[:" { self.class(name) } else { collating_element(name) };
            }
        }
        match self.next_letter().ok_or_else(unbalanced)? {
            '\\' => self.escaped_member(),
            letter => Ok(Member::Letter(letter)),
        }
    }

    fn class(&self, name: &str) -> Result<Member> {
        let is_any_case = self.options.is_caseless && matches!(name, "lower" | "upper");
        let members = classes::members(if is_any_case { "alpha" } else { name });
        members.map(Member::Class).ok_or_else(|| invalid("invalid character class"))
    }

    /// Reads a member of a bracket expression whose backslash has been read.
    pub(super) fn escaped_member(&mut self) -> Result<Member> {
        let outside = |name| {
            let members = classes::members(name).unwrap_or_default();
            Ok(Member::Class(format!("[^{members}]")))
        };
        if self.rest.starts_with(|digit: char| digit.is_digit(8)) {
            return self.character_code(8, 1, 3);
        }
        Ok(Member::Letter(match self.next_letter().ok_or_else(bad_escape)? {
            'd' => return self.class("digit"),
            'D' => return outside("digit"),
            's' => return self.class("space"),
            'S' => return outside("space"),
            'w' => return self.class("word"),
            'W' => return outside("word"),
            'u' => return self.character_code(16, 4, 4),
            'U' => return self.character_code(16, 8, 8),
            'x' => return self.character_code(16, 1, usize::MAX),
            'c' => char::from(self.next_letter().ok_or_else(bad_escape)? as u8 & 0x1f),
            'a' => '\x07',
            'b' => '\x08',
            'B' => '\\',
            'e' => '\x1b',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            letter if letter.is_ascii_alphanumeric() => return Err(bad_escape()),
            letter => letter,
        }))
    }

    fn character_code(&mut self, radix: u32, fewest: usize, most: usize) -> Result<Member> {
        let digits = self.digits(radix, most);
        let code = u32::from_str_radix(digits, radix).ok().filter(|_| digits.len() >= fewest);
        code.and_then(char::from_u32).map(Member::Letter).ok_or_else(bad_escape)
    }

    /// A member outside brackets.
    pub(super) fn lone(&self, member: Member) -> String {
        match member {
            Member::Class(class) => format!("[{class}]"),
            Member::Letter(letter)
                if self.options.is_caseless && CASED.binary_search(&letter).is_ok() =>
            {
                format!("[{}]", self.range(letter, letter))
            }
            Member::Letter(letter) => spell(letter),
        }
    }

    fn range(&self, first: char, last: char) -> String {
        let mut range = format!("{}-{}", spell(first), spell(last));
        if self.options.is_caseless {
            let (locale, from) = (Locale::current(), CASED.partition_point(|c| *c < first));
            let within = CASED[from..].iter().take_while(|c| **c <= last);
            let cases = within.flat_map(|c| [locale.lower_char(*c), locale.upper_char(*c)]);
            range.extend(cases.filter(|c| !(first..=last).contains(c)));
        }
        range
    }
}

fn collating_element(name: &str) -> Result<Member> {
    name.parse().map(Member::Letter).map_err(|_| invalid("invalid collating element"))
}

fn spell(letter: char) -> String {
    if letter.is_ascii_alphabetic() { letter.into() } else { format!("\\x{{{:x}}}", letter as u32) }
}

fn bad_escape() -> Error {
    invalid("invalid escape \\ sequence")
}
