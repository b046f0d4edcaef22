//! Sets of characters: bracket expressions, and the escapes that may stand in them.
//! Under the C locale, classes and case cover only ASCII.

use super::invalid;
use super::translate::Translator;
use crate::error::{Error, Result};

const CLASSES: &[&str] = &[
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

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
        let name = match name {
            "lower" | "upper" if self.options.is_caseless => "alpha",
            _ if CLASSES.contains(&name) => name,
            _ => return Err(invalid("invalid character class")),
        };
        Ok(Member::Class(format!("[:{name}:]")))
    }

    /// Reads a member of a bracket expression whose backslash has been read.
    pub(super) fn escaped_member(&mut self) -> Result<Member> {
        let class = |name| Ok(Member::Class(format!("[:{name}:]")));
        if self.rest.starts_with(|digit: char| digit.is_digit(8)) {
            return self.character_code(8, 1, 3);
        }
        Ok(Member::Letter(match self.next_letter().ok_or_else(bad_escape)? {
            'd' => return class("digit"),
            'D' => return class("^digit"),
            's' => return class("space"),
            'S' => return class("^space"),
            'w' => return class("word"),
            'W' => return class("^word"),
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
            Member::Letter(letter) if self.options.is_caseless && letter.is_ascii_alphabetic() => {
                format!("[{}]", self.range(letter, letter))
            }
            Member::Letter(letter) => spell(letter),
        }
    }

    fn range(&self, first: char, last: char) -> String {
        let mut range = format!("{}-{}", spell(first), spell(last));
        if self.options.is_caseless {
            for letter in (first..=last.min('z')).filter(char::is_ascii_alphabetic) {
                range.extend([letter.to_ascii_lowercase(), letter.to_ascii_uppercase()]);
            }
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
