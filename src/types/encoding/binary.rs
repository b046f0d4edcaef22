//! The text within values in the binary format, which is in the client's encoding too.

use std::borrow::Cow;

use super::Encoding;
use crate::error::Result;
use crate::types::{Category, DataType};

type Convert<'a> = &'a dyn Fn(&[u8]) -> Result<Vec<u8>>;

impl Encoding {
    /// Converts the text within a binary value to UTF-8.
    pub fn decode_binary(self, value: &[u8], ty: DataType) -> Result<Cow<'_, [u8]>> {
        if !self.needs_conversion() {
            return Ok(value.into());
        }
        convert(value, ty, &|text| Ok(self.decode(text, &mut String::new())?.into()))
    }

    /// Converts the text within a binary value from UTF-8.
    pub fn encode_binary(self, value: &[u8], ty: DataType) -> Result<Cow<'_, [u8]>> {
        convert(value, ty, &|text| {
            let mut text = text.to_vec();
            self.encode(&mut text).map(|()| text)
        })
    }
}

/// A malformed value is left as it is, for its reader to refuse.
fn convert<'a>(value: &'a [u8], ty: DataType, text: Convert) -> Result<Cow<'a, [u8]>> {
    let word = |at: usize| Some(u32::from_be_bytes(*value.get(at..)?.first_chunk()?));
    let (header_bytes, element) = match ty.base() {
        // The version that precedes a `jsonb` is an ASCII byte.
        DataType::Json | DataType::Jsonb | DataType::Unknown => return Ok(text(value)?.into()),
        DataType::Array(element) => {
            let dimensions = word(0).and_then(|count| u8::try_from(count).ok());
            (12 + 8 * usize::from(dimensions.unwrap_or(0)), Some(*element))
        }
        DataType::Record => (4, None),
        ty if matches!(ty.category(), Category::String | Category::Enum) => {
            return Ok(text(value)?.into());
        }
        _ => return Ok(value.into()),
    };
    let Some(header) = value.get(..header_bytes) else { return Ok(value.into()) };
    let (mut converted, mut at) = (header.to_vec(), header_bytes);
    while at < value.len() {
        // Each field of a record starts with its type.
        let ty = element.or_else(|| DataType::from_oid(word(at)?)).unwrap_or(DataType::Bytea);
        let start = at + if element.is_some() { 4 } else { 8 };
        let Some(length) = word(start - 4) else { return Ok(value.into()) };
        if length == u32::MAX {
            converted.extend_from_slice(&value[at..start]);
            at = start;
            continue;
        }
        let Some(item) = value[start..].get(..length as usize) else { return Ok(value.into()) };
        let new = convert(item, ty, text)?;
        converted.extend_from_slice(&value[at..start - 4]);
        converted.extend((new.len() as u32).to_be_bytes());
        converted.extend_from_slice(&new);
        at = start + item.len();
    }
    Ok(converted.into())
}
