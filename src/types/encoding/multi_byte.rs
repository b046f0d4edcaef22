//! Where the characters of the East Asian encodings begin and end.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Two bytes from 0xA1 up. `encoding_rs` has only a superset of such an encoding.
    Euc,
    /// As [`Self::Euc`], with two bytes after 0x8F and one after 0x8E.
    EucJp,
    /// Two bytes, of which the second may look like ASCII.
    Pairs,
    /// As [`Self::Pairs`], with katakana of one byte.
    ShiftJis,
    /// As [`Self::Pairs`], or four bytes if the second is a digit.
    Gb18030,
}

impl Shape {
    /// The length of the character that `bytes` starts with, which may be cut short.
    pub fn length(self, bytes: &[u8]) -> usize {
        match (self, bytes) {
            (_, [] | [0..0x80, ..]) | (Self::ShiftJis, [0xA1..=0xDF, ..]) => 1,
            (Self::EucJp, [0x8F, ..]) => 3,
            (Self::Gb18030, [_, b'0'..=b'9', ..]) => 4,
            _ => 2,
        }
    }

    /// Whether the bytes have the form of one character, which may yet be unassigned.
    pub fn is_valid(self, character: &[u8]) -> bool {
        matches!(
            (self, character),
            (_, [1..0x80])
                | (Self::Euc | Self::EucJp, [0xA1..=0xFE, 0xA1..=0xFE])
                | (Self::EucJp, [0x8E, 0xA1..=0xDF] | [0x8F, 0xA1..=0xFE, 0xA1..=0xFE])
                | (Self::ShiftJis, [0xA1..=0xDF])
                | (Self::ShiftJis, [0x81..=0x9F | 0xE0..=0xFC, 0x40..=0x7E | 0x80..=0xFC])
                | (Self::Gb18030, [0x81..=0xFE, 0x40..=0x7E | 0x80..=0xFE])
                | (Self::Gb18030, [0x81..=0xFE, b'0'..=b'9', 0x81..=0xFE, b'0'..=b'9'])
                | (Self::Pairs, [0x80..=0xFF, 1..=0xFF])
        )
    }

    pub fn characters(self, mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || {
            let length = self.length(bytes).min(bytes.len());
            bytes.split_off(..length).filter(|character| !character.is_empty())
        })
    }
}
