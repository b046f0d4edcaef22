//! Character encodings. Everything inside is UTF-8, and `encoding_rs` converts what a client sends
//! and receives in another.

mod binary;
mod multi_byte;
mod table;

use std::sync::OnceLock;

use encoding_rs::EncoderResult;

use super::utf8;
use crate::error::{Error, Result, sql_error};
use multi_byte::Shape;
use table::{Codec, DEVIATIONS, ENCODINGS};

/// An encoding that is supported, held as its number in PostgreSQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(u8);

impl Encoding {
    pub const SQL_ASCII: Self = Self(0);
    pub const UTF8: Self = Self(6);

    /// Finds an encoding by name. It fails for one that PostgreSQL has and Freshet lacks.
    pub fn named(name: &str) -> Result<Option<Self>> {
        match Self::number_of(name).map(Self) {
            Some(found) if matches!(found.codec(), Codec::Unsupported) => {
                Err(Error::unsupported(format_args!("encoding \"{}\"", found.name())))
            }
            found => Ok(found),
        }
    }

    /// The case and the punctuation of a name do not count.
    pub fn number_of(name: &str) -> Option<u8> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(u8::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase())
        }
        let place = ENCODINGS.iter().position(|(own, aliases, _)| {
            aliases.split_whitespace().chain([*own]).any(|it| letters(it).eq(letters(name)))
        });
        place?.try_into().ok()
    }

    pub fn name_of(number: i32) -> Option<&'static str> {
        Some(ENCODINGS.get(usize::try_from(number).ok()?)?.0)
    }

    pub fn name(self) -> &'static str {
        ENCODINGS[usize::from(self.0)].0
    }

    fn codec(self) -> Codec {
        ENCODINGS[usize::from(self.0)].2
    }

    /// SQL_ASCII converts nothing, so its bytes must be UTF-8 too.
    #[inline]
    pub fn needs_conversion(self) -> bool {
        !matches!(self.codec(), Codec::Unconverted)
    }

    pub fn is_single_byte(self) -> bool {
        matches!(self.codec(), Codec::Iso(_) | Codec::Page(_))
    }

    /// Whether the later bytes of a character may look like ASCII, such as a backslash.
    #[inline]
    pub fn embeds_ascii(self) -> bool {
        matches!(self.codec(), Codec::MultiByte(_, Shape::Pairs | Shape::ShiftJis | Shape::Gb18030))
    }

    /// The length of the character that `bytes` starts with, which may be cut short.
    pub fn character_length(self, bytes: &[u8]) -> usize {
        match (self.codec(), bytes) {
            (Codec::MultiByte(_, shape), _) => shape.length(bytes),
            (Codec::Unconverted, [first @ 0xC0..0xF8, ..]) => first.leading_ones() as usize,
            _ => 1,
        }
    }

    /// Returns the bytes as text. If they need conversion, the result is kept in `converted`.
    pub fn decode<'a>(self, bytes: &'a [u8], converted: &'a mut String) -> Result<&'a str> {
        if !self.needs_conversion() {
            return utf8(bytes);
        }
        if bytes.contains(&0) {
            return Err(self.invalid_sequence(&[0]));
        }
        if bytes.is_ascii() {
            return utf8(bytes);
        }
        converted.clear();
        if let Codec::MultiByte(codec, shape) = self.codec() {
            if let Some(invalid) = shape.characters(bytes).find(|it| !shape.is_valid(it)) {
                return Err(self.invalid_sequence(invalid));
            }
            let decode = |bytes| codec.decode_without_bom_handling_and_without_replacement(bytes);
            let text = decode(bytes).ok_or_else(|| {
                let unassigned = shape.characters(bytes).find(|it| decode(it).is_none());
                untranslatable(unassigned.unwrap_or_default(), self, Self::UTF8)
            })?;
            converted.push_str(&text);
            return Ok(converted);
        }
        let characters = self.characters();
        for &byte in bytes {
            let character = characters[usize::from(byte)];
            converted.push(character.ok_or_else(|| untranslatable(&[byte], self, Self::UTF8))?);
        }
        Ok(converted)
    }

    /// Converts UTF-8 to this encoding in place.
    #[inline]
    pub fn encode(self, bytes: &mut Vec<u8>) -> Result<()> {
        if self.needs_conversion() && !bytes.is_ascii() {
            let mut encoded = Vec::with_capacity(bytes.len());
            for character in String::from_utf8_lossy(bytes).chars() {
                if !self.push(character, &mut encoded) {
                    return Err(untranslatable(character.to_string().as_bytes(), Self::UTF8, self));
                }
            }
            *bytes = encoded;
        }
        Ok(())
    }

    /// Converts a text that must be sent in any case, with `?` for what the encoding lacks.
    pub fn encode_lossily(self, text: &str) -> Vec<u8> {
        let mut encoded = Vec::with_capacity(text.len());
        for character in text.chars() {
            if !self.push(character, &mut encoded) {
                encoded.push(b'?');
            }
        }
        encoded
    }

    /// Appends a character, and returns false if the encoding lacks it.
    fn push(self, character: char, out: &mut Vec<u8>) -> bool {
        let (mut own, mut encoded) = ([0; 4], [0; 8]);
        let own = character.encode_utf8(&mut own);
        let bytes = match self.codec() {
            _ if character.is_ascii() || !self.needs_conversion() => own.as_bytes(),
            Codec::MultiByte(codec, shape) => {
                let mut encoder = codec.new_encoder();
                let (outcome, _, length) =
                    encoder.encode_from_utf8_without_replacement(own, &mut encoded, true);
                if outcome != EncoderResult::InputEmpty || !shape.is_valid(&encoded[..length]) {
                    return false;
                }
                &encoded[..length]
            }
            _ => {
                let characters = self.characters();
                let byte =
                    (0x80..=0xFF_u8).find(|it| characters[usize::from(*it)] == Some(character));
                out.extend(byte);
                return byte.is_some();
            }
        };
        out.extend_from_slice(bytes);
        true
    }

    /// The character of each byte of a single-byte encoding.
    fn characters(self) -> &'static [Option<char>; 256] {
        static TABLES: [OnceLock<[Option<char>; 256]>; 42] = [const { OnceLock::new() }; 42];
        TABLES[usize::from(self.0)]
            .get_or_init(|| std::array::from_fn(|it| self.character(it as u8)))
    }

    fn character(self, byte: u8) -> Option<char> {
        if let Some(deviation) = DEVIATIONS.iter().find(|it| (it.0, it.1) == (self.name(), byte)) {
            return deviation.2;
        }
        match (self.codec(), byte) {
            (Codec::Iso(codec), 0xA0..) | (Codec::Page(codec), 0x80..) => {
                let bytes = [byte];
                let text = codec.decode_without_bom_handling_and_without_replacement(&bytes)?;
                text.chars().next().filter(|character| !character.is_control())
            }
            _ => Some(byte.into()),
        }
    }

    /// The error for the character that `bytes` starts with.
    pub(super) fn invalid_sequence(self, bytes: &[u8]) -> Error {
        let (name, length) = (self.name(), self.character_length(bytes).min(bytes.len()));
        let bytes = hex(&bytes[..length]);
        sql_error!(
            CharacterNotInRepertoire,
            "invalid byte sequence for encoding \"{name}\": {bytes}"
        )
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
