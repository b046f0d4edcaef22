//! The values of an enum.
//!
//! A value is a *position* and a label. The position never changes, and alone decides order,
//! equality and keys. It is a decimal number, so there is always room for a new value between two
//! others, and `ADD VALUE` touches nothing that is stored. The label travels with the position so
//! that a value can be printed without its type, like any other [`Datum`]. The price is that
//! `RENAME VALUE` must update the rows that hold the value.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{DataType, Datum, Numeric};
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "(String, SmolStr)", try_from = "(String, SmolStr)")]
pub struct EnumValue {
    pub position: Numeric,
    pub label: SmolStr,
}

impl EnumValue {
    /// Makes a value that sorts between two neighbours, either of which may be missing.
    pub fn between(before: Option<&Self>, after: Option<&Self>, label: &str) -> Result<Self> {
        let (one, half) = (Numeric::new(1, 0), Numeric::new(5, 1));
        let position = match (before, after) {
            (None, None) => one,
            (Some(last), None) => last.position.add(&one)?,
            (None, Some(first)) => first.position.sub(&one)?,
            (Some(low), Some(high)) => low.position.add(&high.position)?.mul(&half)?.trim_scale(),
        };
        Ok(Self { position, label: label.into() })
    }
}

impl From<EnumValue> for (String, SmolStr) {
    fn from(value: EnumValue) -> Self {
        (value.position.to_string(), value.label)
    }
}

impl TryFrom<(String, SmolStr)> for EnumValue {
    type Error = Error;

    fn try_from((position, label): (String, SmolStr)) -> Result<Self> {
        Ok(Self { position: Numeric::parse(&position)?, label })
    }
}

impl DataType {
    /// Gives a value of this type the labels that this version of the type has for it.
    pub fn relabel(self, value: &Datum) -> Datum {
        match (value, self.enum_within()) {
            (Datum::Enum(old), Some(ty)) => {
                let place = ty.place_of(old);
                Datum::Enum(place.map_or(old, |place| &ty.values()[place]).clone())
            }
            (Datum::Array(array), Some(_)) => {
                let items = array.items.iter().map(|item| self.relabel(item)).collect();
                array.with_items(items).into()
            }
            _ => value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{key, row};

    #[test]
    fn there_is_always_room_between_two_values() {
        let mut low = EnumValue::between(None, None, "low").unwrap();
        let mut high = EnumValue::between(Some(&low), None, "high").unwrap();
        let key_of = |value: &EnumValue| {
            let (value, mut key, mut stored) = (Datum::Enum(value.clone().into()), vec![], vec![]);
            key::encode_all([&value], &mut key);
            row::encode(std::slice::from_ref(&value), &mut stored);
            assert_eq!(row::decode(&mut &stored[..]).unwrap(), [value]);
            key
        };
        for round in 0..300 {
            let middle = EnumValue::between(Some(&low), Some(&high), "middle").unwrap();
            assert!(key_of(&low) < key_of(&middle) && key_of(&middle) < key_of(&high));
            *(if round % 3 == 0 { &mut low } else { &mut high }) = middle;
        }
    }
}
