//! Checks the body of a message, and converts its strings to UTF-8, before `pgwire` decodes it.
//!
//! The codec forgives too much. It replaces bytes that are not UTF-8, takes a string without its
//! end for an empty one and any negative length for NULL, and ignores what is left over. A zero
//! byte in a query could so cost a DELETE its WHERE.

use bytes::BytesMut;

use crate::error::{Error, Result, sql_error};
use crate::limits::{MAX_MESSAGE_BYTES, MAX_SMALL_MESSAGE_BYTES};
use crate::types::{Encoding, utf8};

/// A message starts with its type and its length.
const HEADER_BYTES: usize = 5;

#[derive(Clone, Copy)]
enum Part {
    Text,
    Bytes(usize),
    /// A count, and that many items of this many bytes.
    List(usize),
    /// A count, and that many values, each behind its length.
    Values,
    Rest,
}

#[derive(Clone, Copy)]
pub struct MessageLayout {
    parts: &'static [Part],
    pub max_bytes: usize,
}

impl MessageLayout {
    /// Returns `None` for a type of message that has no place in an open session.
    pub fn of(kind: u8) -> Option<Self> {
        use Part::*;
        let (parts, max_bytes): (&[_], _) = match kind {
            b'Q' => (&[Text], MAX_MESSAGE_BYTES),
            b'P' => (&[Text, Text, List(4)], MAX_MESSAGE_BYTES),
            b'B' => (&[Text, Text, List(2), Values, List(2)], MAX_MESSAGE_BYTES),
            b'd' | b'F' => (&[Rest], MAX_MESSAGE_BYTES),
            b'C' | b'D' => (&[Bytes(1), Text], MAX_SMALL_MESSAGE_BYTES),
            b'E' => (&[Text, Bytes(4)], MAX_SMALL_MESSAGE_BYTES),
            b'f' => (&[Text], MAX_SMALL_MESSAGE_BYTES),
            b'H' | b'S' | b'X' | b'c' => (&[], MAX_SMALL_MESSAGE_BYTES),
            _ => return None,
        };
        Some(Self { parts, max_bytes })
    }

    pub fn check(self, frame: &mut BytesMut, encoding: Encoding) -> Result<()> {
        let (body, mut converted) = (&mut &frame[HEADER_BYTES..], Vec::new());
        for part in self.parts {
            match *part {
                Part::Text => {
                    let (start, text) = (frame.len() - body.len(), string(body)?);
                    let mut decoded = String::new();
                    encoding.decode(text, &mut decoded)?;
                    if !decoded.is_empty() {
                        converted.push((start..start + text.len(), decoded));
                    }
                }
                Part::Bytes(count) => skip(body, count)?,
                Part::List(item_bytes) => {
                    let count = usize::from(u16::from_be_bytes(word(body)?));
                    skip(body, count * item_bytes)?;
                }
                Part::Values => {
                    for _ in 0..u16::from_be_bytes(word(body)?) {
                        match i32::from_be_bytes(word(body)?) {
                            -1 => {}
                            length => skip(body, length as usize)?,
                        }
                    }
                }
                Part::Rest => return Ok(()),
            }
        }
        if !body.is_empty() {
            return Err(malformed());
        }
        for (place, text) in converted.into_iter().rev() {
            let rest = frame.split_off(place.end);
            frame.truncate(place.start);
            frame.extend_from_slice(text.as_bytes());
            frame.extend_from_slice(&rest);
            let length = u32::try_from(frame.len() - 1).map_err(|_| malformed())?;
            frame[1..HEADER_BYTES].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    }
}

/// The parameters of a startup packet: names and values in turn, then an empty name.
pub fn check_parameters(mut body: &[u8]) -> Result<()> {
    while !utf8(string(&mut body)?)?.is_empty() {
        utf8(string(&mut body)?)?;
    }
    if body.is_empty() { Ok(()) } else { Err(malformed()) }
}

pub fn malformed() -> Error {
    sql_error!(ProtocolViolation, "invalid message format")
}

fn string<'a>(body: &mut &'a [u8]) -> Result<&'a [u8]> {
    let (text, rest) = body.split_at(memchr::memchr(0, body).ok_or_else(malformed)?);
    *body = &rest[1..];
    Ok(text)
}

fn word<const N: usize>(body: &mut &[u8]) -> Result<[u8; N]> {
    let (word, rest) = body.split_first_chunk().ok_or_else(malformed)?;
    *body = rest;
    Ok(*word)
}

fn skip(body: &mut &[u8], count: usize) -> Result<()> {
    body.split_off(..count).map(drop).ok_or_else(malformed)
}
