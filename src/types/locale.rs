//! The locale, which says which characters are letters and what their cases are. Text is ordered by
//! its bytes in either.
//!
//! A data folder has one locale for good, because stored keys and the state of views depend on it.
//! So does the process, which lets a `citext` value be compared without a context, like any other.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

static CURRENT: OnceLock<Locale> = OnceLock::new();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Locale {
    /// Only ASCII has letters.
    #[default]
    C,
    /// `C.UTF-8`. As in the C library, a character changes its case alone and into one other.
    Unicode,
}

impl Locale {
    #[inline]
    pub fn current() -> Self {
        CURRENT.get().copied().unwrap_or_default()
    }

    /// Start-up calls this once, before any value is compared.
    pub fn make_current(self) {
        assert_eq!(*CURRENT.get_or_init(|| self), self, "a process has one locale");
    }

    /// Takes the spellings that the C library does.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "c" | "posix" => Some(Self::C),
            "c.utf-8" | "c.utf8" => Some(Self::Unicode),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::C => "C",
            Self::Unicode => "C.UTF-8",
        }
    }

    /// Whether ASCII's rules, which are faster, give this locale's results for the text.
    #[inline]
    pub fn is_ascii_enough(self, text: &str) -> bool {
        self == Self::C || text.is_ascii()
    }

    pub fn is_alphanumeric(self, c: char) -> bool {
        use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};
        match self {
            Self::Unicode if !c.is_ascii() => {
                c.is_alphabetic() || c.general_category() == GeneralCategory::DecimalNumber
            }
            _ => c.is_ascii_alphanumeric(),
        }
    }

    pub fn lower_char(self, c: char) -> char {
        match self {
            Self::C => c.to_ascii_lowercase(),
            // Only U+0130 gives two characters, of which the first is its simple mapping.
            Self::Unicode => c.to_lowercase().next().unwrap_or(c),
        }
    }

    pub fn upper_char(self, c: char) -> char {
        if self == Self::C {
            return c.to_ascii_uppercase();
        }
        let mut full = c.to_uppercase();
        // Of the letters that become several, only Greek ones with an iota subscript also have a
        // capital of one character.
        let simple = match u32::from(c) {
            _ if full.len() == 1 => full.next(),
            code @ 0x1F80..=0x1FAF => char::from_u32(code | 8),
            code @ (0x1FB3 | 0x1FC3 | 0x1FF3) => char::from_u32(code + 9),
            _ => None,
        };
        simple.unwrap_or(c)
    }

    pub fn lower(self, text: &str) -> Cow<'_, str> {
        if !self.is_ascii_enough(text) {
            return text.chars().map(|c| self.lower_char(c)).collect();
        }
        let has_capital = text.bytes().any(|byte| byte.is_ascii_uppercase());
        if has_capital { text.to_ascii_lowercase().into() } else { text.into() }
    }

    pub fn upper(self, text: &str) -> String {
        text.chars().map(|c| self.upper_char(c)).collect()
    }

    /// The order of the two texts in lower case.
    pub fn compare_caseless(self, a: &str, b: &str) -> Ordering {
        let lower = |c| self.lower_char(c);
        a.chars().map(lower).cmp(b.chars().map(lower))
    }
}
