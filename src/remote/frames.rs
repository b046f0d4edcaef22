//! Cuts the bytes from a server into messages, and reads their fields.
//!
//! A copy or a backlog is millions of short messages. They are therefore passed on many at a time,
//! as [`Frames`] that share one buffer.

use bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::{Decoder, Encoder};

use crate::error::{Error, Result, bail, sql_error};
use crate::limits::MAX_REMOTE_MESSAGE_BYTES;
use crate::types::utf8;

/// A tag of one byte, and a length that counts itself.
const HEADER_BYTES: usize = 5;
const READ_BYTES: usize = 256 << 10;

/// Consecutive whole messages. As an iterator it gives the tag and the body of each.
#[derive(Default)]
pub struct Frames(Bytes);

pub(super) struct Codec;

/// The unread rest of a message's body.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fields<'a>(pub &'a [u8]);

pub(super) fn malformed(what: &str) -> Error {
    sql_error!(ProtocolViolation, "the upstream sent a malformed {what}")
}

/// Returns the size of the message with which `bytes` begin, if they include its header.
fn frame_bytes(bytes: &[u8]) -> Option<usize> {
    let [_, length @ ..] = bytes.first_chunk::<HEADER_BYTES>()?;
    Some(1 + u32::from_be_bytes(*length) as usize)
}

impl Decoder for Codec {
    type Item = Frames;
    type Error = std::io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> std::io::Result<Option<Frames>> {
        let (mut end, mut lacking) = (0, 0);
        while let Some(size) = frame_bytes(&buffer[end..]) {
            check_size(size).map_err(std::io::Error::other)?;
            lacking = (end + size).saturating_sub(buffer.len());
            if lacking > 0 {
                break;
            }
            end += size;
        }
        if end > 0 {
            return Ok(Some(Frames(buffer.split_to(end).freeze())));
        }
        if buffer.capacity() - buffer.len() < lacking.max(READ_BYTES / 4) {
            buffer.reserve(lacking.max(READ_BYTES));
        }
        Ok(None)
    }
}

fn check_size(size: usize) -> Result<()> {
    match size {
        ..HEADER_BYTES => Err(malformed("message length")),
        HEADER_BYTES..=MAX_REMOTE_MESSAGE_BYTES => Ok(()),
        _ => bail!(
            ProgramLimitExceeded,
            "the upstream sent a message of {size} bytes, and the limit is \
             {MAX_REMOTE_MESSAGE_BYTES}"
        ),
    }
}

impl Encoder<BytesMut> for Codec {
    type Error = std::io::Error;

    fn encode(&mut self, request: BytesMut, buffer: &mut BytesMut) -> std::io::Result<()> {
        buffer.extend_from_slice(&request);
        Ok(())
    }
}

impl Frames {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Gives the bodies without consuming them.
    pub fn bodies(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || Some(&rest.split_off(..frame_bytes(rest)?)?[HEADER_BYTES..]))
    }

    /// Splits off the leading messages that have this tag.
    pub(super) fn take_tagged(&mut self, tag: u8) -> Self {
        let mut end = 0;
        while let Some(size) = frame_bytes(&self.0[end..]).filter(|_| self.0[end] == tag) {
            end += size;
        }
        Self(self.0.split_to(end))
    }
}

impl Iterator for Frames {
    type Item = (u8, Bytes);

    fn next(&mut self) -> Option<(u8, Bytes)> {
        let mut frame = self.0.split_to(frame_bytes(&self.0)?);
        let tag = frame[0];
        frame.advance(HEADER_BYTES);
        Some((tag, frame))
    }
}

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(too_short)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(*array)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// Reads up to a zero byte, and past it.
    pub fn terminated(&mut self) -> Result<&'a [u8]> {
        let text = self.bytes(memchr::memchr(0, self.0).ok_or_else(too_short)?)?;
        self.u8().map(|_| text)
    }

    pub fn string(&mut self) -> Result<&'a str> {
        utf8(self.terminated()?)
    }
}

fn too_short() -> Error {
    malformed("message, which ends too soon")
}

/// Gives the values of a DataRow message. `None` is NULL.
pub fn row_values(body: &[u8]) -> Result<impl ExactSizeIterator<Item = Result<Option<&str>>>> {
    let mut fields = Fields(body);
    Ok((0..fields.u16()?).map(move |_| match fields.u32()? {
        u32::MAX => Ok(None),
        length => utf8(fields.bytes(length as usize)?).map(Some),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_messages_are_passed_on_and_an_impossible_length_is_refused() {
        let mut buffer = BytesMut::from(&b"D\0\0\0\x05aD\0\0\0\x04Z\0\0\0\x05IC\0\0\0\x06x"[..]);
        let mut frames = Codec.decode(&mut buffer).unwrap().unwrap();
        assert_eq!(frames.take_tagged(b'D').bodies().collect::<Vec<_>>(), [&b"a"[..], b""]);
        assert_eq!(frames.collect::<Vec<_>>(), [(b'Z', Bytes::from("I"))]);
        assert!(Codec.decode(&mut buffer).unwrap().is_none());
        for header in [b"D\0\0\0\x03", b"D\xFF\xFF\xFF\xFF"] {
            assert!(Codec.decode(&mut BytesMut::from(&header[..])).is_err());
        }
    }
}
