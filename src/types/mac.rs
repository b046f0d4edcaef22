//! Hardware addresses of six or eight bytes: the types `macaddr` and `macaddr8`.

use std::fmt;

use super::DataType;
use super::text::{invalid_syntax, trim_space};
use crate::error::{Result, bail, sql_error};

/// What stands in the middle of a six-byte address that has been widened to eight.
const FILLER: [u8; 2] = [0xFF, 0xFE];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mac {
    Six([u8; 6]),
    Eight([u8; 8]),
}

impl Mac {
    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().map(Self::Six).or(bytes.try_into().map(Self::Eight)).ok()
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Six(bytes) => bytes,
            Self::Eight(bytes) => bytes,
        }
    }

    /// Replaces each byte by a function of its place and its value.
    pub fn map(self, change: impl Fn(usize, u8) -> u8) -> Self {
        match self {
            Self::Six(bytes) => Self::Six(std::array::from_fn(|at| change(at, bytes[at]))),
            Self::Eight(bytes) => Self::Eight(std::array::from_fn(|at| change(at, bytes[at]))),
        }
    }

    pub fn widen(self) -> Self {
        let Self::Six([a, b, c, d, e, f]) = self else { return self };
        Self::Eight([a, b, c, FILLER[0], FILLER[1], d, e, f])
    }

    pub fn narrow(self) -> Result<Self> {
        match self {
            Self::Six(_) => Ok(self),
            Self::Eight([a, b, c, x, y, d, e, f]) if [x, y] == FILLER => {
                Ok(Self::Six([a, b, c, d, e, f]))
            }
            Self::Eight(_) => Err(sql_error!(
                NumericValueOutOfRange,
                "macaddr8 data out of range to convert to macaddr"
            )
            .with_hint("Only an address whose fourth and fifth bytes are FF and FE converts.")),
        }
    }

    /// Reads groups of hexadecimal digits, with one kind of separator between them.
    pub(super) fn parse(text: &str, ty: DataType) -> Result<Self> {
        let digits = trim_space(text);
        let separator = digits.chars().find(|c| matches!(c, ':' | '-' | '.'));
        let groups: Vec<_> = digits.splitn(9, separator.unwrap_or(':')).collect();
        let lengths: Vec<_> = groups.iter().map(|group| group.len()).collect();
        let in_pairs = || Self::from_bytes(&hex::decode(groups.concat()).ok()?);
        let mac = match (ty, &lengths[..], separator) {
            (DataType::Macaddr8, ..) if lengths.iter().all(|it| *it > 0 && it % 2 == 0) => {
                in_pairs().map(Self::widen)
            }
            (DataType::Macaddr8, ..) => None,
            (_, [12], _) | (_, [6, 6], Some(':' | '-')) | (_, [4, 4, 4], Some('.' | '-')) => {
                in_pairs()
            }
            (_, [_, _, _, _, _, _], Some(':' | '-')) => {
                let numbers = groups.iter().map(|group| u32::from_str_radix(group, 16).ok());
                let numbers: Option<Vec<_>> = numbers.collect();
                let numbers = numbers.ok_or_else(|| invalid_syntax(ty, text))?;
                let Ok(bytes) =
                    numbers.into_iter().map(u8::try_from).collect::<Result<Vec<_>, _>>()
                else {
                    bail!(
                        NumericValueOutOfRange,
                        "invalid octet value in \"macaddr\" value: \"{text}\""
                    );
                };
                Self::from_bytes(&bytes)
            }
            _ => None,
        };
        mac.ok_or_else(|| invalid_syntax(ty, text))
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes().iter().enumerate().try_for_each(|(at, byte)| {
            write!(formatter, "{}{byte:02x}", if at == 0 { "" } else { ":" })
        })
    }
}
