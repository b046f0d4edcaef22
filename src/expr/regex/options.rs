//! The option letters of a regular expression, given as flags or at the start of the pattern.

use super::invalid;
use crate::error::{Error, Result, bail};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Options {
    pub(super) is_caseless: bool,
    /// `.` and `[^x]` do not match a newline.
    pub(super) stops_at_newline: bool,
    /// `^` and `$` match at every line.
    pub(super) anchors_at_newline: bool,
    /// White space and `#` comments mean nothing.
    pub(super) is_expanded: bool,
    pub(super) is_literal: bool,
}

impl Options {
    /// Accepts `g`, which is the caller's concern.
    pub fn parse(flags: &str) -> Result<Self> {
        let mut options = Self::default();
        for letter in flags.chars() {
            if letter != 'g' && !options.set(letter)? {
                bail!(InvalidParameterValue, "invalid regular expression option: \"{letter}\"");
            }
        }
        Ok(options)
    }

    /// Applies a leading `***=`, `***:` or `(?letters)`, and returns the rest of the pattern.
    pub(super) fn take_embedded<'a>(&mut self, pattern: &'a str) -> Result<&'a str> {
        if self.is_literal {
            return Ok(pattern);
        }
        if let Some(literal) = pattern.strip_prefix("***=") {
            self.is_literal = true;
            return Ok(literal);
        }
        let pattern = pattern.strip_prefix("***:").unwrap_or(pattern);
        let is_letter = |letter: char| letter.is_ascii_alphabetic();
        let Some(embedded) = pattern.strip_prefix("(?").filter(|rest| rest.starts_with(is_letter))
        else {
            return Ok(pattern);
        };
        let bad_option = || invalid("invalid embedded option");
        let (letters, rest) = embedded.split_once(')').ok_or_else(bad_option)?;
        for letter in letters.chars() {
            if !self.set(letter)? {
                return Err(bad_option());
            }
        }
        Ok(rest)
    }

    /// False if the letter is no option.
    fn set(&mut self, letter: char) -> Result<bool> {
        match letter {
            'c' | 'i' => self.is_caseless = letter == 'i',
            't' | 'x' => self.is_expanded = letter == 'x',
            'q' => self.is_literal = true,
            'm' | 'n' | 'p' | 's' | 'w' => {
                self.stops_at_newline = matches!(letter, 'm' | 'n' | 'p');
                self.anchors_at_newline = matches!(letter, 'm' | 'n' | 'w');
            }
            'b' | 'e' => {
                return Err(Error::unsupported(format!("regular expression option \"{letter}\"")));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
