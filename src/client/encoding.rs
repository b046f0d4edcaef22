//! Character encodings. Everything inside is UTF-8; COPY also reads and writes the single-byte
//! encodings in which spreadsheets save files.

use crate::error::{Error, Result, sql_error};
use crate::types::utf8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    /// Nothing is converted, so the bytes must still be UTF-8.
    SqlAscii,
    Latin1,
    Win1252,
}

/// What WIN1252 has at 0x80 to 0x9F, where LATIN1 has control codes. Five places are unassigned.
const WIN1252_EXTRAS: [char; 32] = [
    '€', '\0', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\0', 'Ž', '\0', //
    '\0', '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\0', 'ž', 'Ÿ',
];

impl Encoding {
    /// Finds an encoding by name, ignoring case and punctuation.
    pub fn named(name: &str) -> Option<Self> {
        let letters = name.chars().filter(char::is_ascii_alphanumeric);
        match &*letters.collect::<String>().to_ascii_lowercase() {
            "utf8" | "unicode" => Some(Self::Utf8),
            "sqlascii" => Some(Self::SqlAscii),
            "latin1" | "iso88591" => Some(Self::Latin1),
            "win1252" | "windows1252" => Some(Self::Win1252),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF8",
            Self::SqlAscii => "SQL_ASCII",
            Self::Latin1 => "LATIN1",
            Self::Win1252 => "WIN1252",
        }
    }

    pub fn needs_conversion(self) -> bool {
        matches!(self, Self::Latin1 | Self::Win1252)
    }

    /// Returns the bytes as text. If they need conversion, the result is kept in `converted`.
    pub fn decode<'a>(self, bytes: &'a [u8], converted: &'a mut String) -> Result<&'a str> {
        if !self.needs_conversion() || bytes.is_ascii() {
            return utf8(bytes);
        }
        converted.clear();
        for &byte in bytes {
            converted.push(
                self.character(byte).ok_or_else(|| untranslatable(&[byte], self, Self::Utf8))?,
            );
        }
        Ok(converted)
    }

    /// Converts UTF-8 to this encoding in place.
    pub fn encode(self, bytes: &mut Vec<u8>) -> Result<()> {
        if !self.needs_conversion() || bytes.is_ascii() {
            return Ok(());
        }
        let byte = |wanted: char| {
            let mut candidates = u8::try_from(wanted).into_iter().chain(0x80..0xa0);
            let found = candidates.find(|&byte| self.character(byte) == Some(wanted));
            found.ok_or_else(|| untranslatable(wanted.to_string().as_bytes(), Self::Utf8, self))
        };
        *bytes = utf8(bytes)?.chars().map(byte).collect::<Result<_>>()?;
        Ok(())
    }

    fn character(self, byte: u8) -> Option<char> {
        let character = match byte {
            0x80..0xa0 if self == Self::Win1252 => WIN1252_EXTRAS[usize::from(byte - 0x80)],
            _ => char::from(byte),
        };
        (character != '\0').then_some(character)
    }
}

fn untranslatable(bytes: &[u8], from: Encoding, to: Encoding) -> Error {
    sql_error!(
        UntranslatableCharacter,
        "character with byte sequence {} in encoding \"{}\" has no equivalent in encoding \"{}\"",
        hex(bytes),
        from.name(),
        to.name()
    )
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(" ")
}
