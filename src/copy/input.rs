//! The data of a COPY FROM as one stream, wherever the client cut it.

use bytes::Bytes;

use crate::error::{Result, sql_error};
use crate::limits::MAX_COPY_ROW_BYTES;

pub struct Input<'a> {
    next_message: Box<dyn FnMut() -> Result<Option<Bytes>> + 'a>,
    buffer: Vec<u8>,
    start: usize,
    has_ended: bool,
}

impl<'a> Input<'a> {
    pub fn new(next_message: impl FnMut() -> Result<Option<Bytes>> + 'a) -> Self {
        Self {
            next_message: Box::new(next_message),
            buffer: Vec::new(),
            start: 0,
            has_ended: false,
        }
    }

    /// Returns the bytes that have arrived and have not been taken.
    #[inline]
    pub fn pending(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Waits until `count` bytes are pending. Returns false if the data ends first.
    #[inline]
    pub fn wait_for(&mut self, count: usize) -> Result<bool> {
        if self.pending().len() >= count { Ok(true) } else { self.receive(count) }
    }

    fn receive(&mut self, count: usize) -> Result<bool> {
        while self.pending().len() < count {
            if self.has_ended {
                return Ok(false);
            }
            if count > MAX_COPY_ROW_BYTES {
                let megabytes = MAX_COPY_ROW_BYTES >> 20;
                let error =
                    sql_error!(ProgramLimitExceeded, "COPY row is larger than {megabytes} MB");
                return Err(error.with_hint("Look for a quote that is never closed."));
            }
            self.buffer.drain(..self.start);
            self.start = 0;
            match (self.next_message)()? {
                Some(message) => self.buffer.extend_from_slice(&message),
                None => self.has_ended = true,
            }
        }
        Ok(true)
    }

    /// Waits for the byte `offset` places ahead, and returns it without taking it.
    pub fn peek(&mut self, offset: usize) -> Result<Option<u8>> {
        self.wait_for(offset + 1)?;
        Ok(self.pending().get(offset).copied())
    }

    /// Takes `count` bytes, or all that are pending if those are fewer.
    #[inline]
    pub fn take(&mut self, count: usize) -> &[u8] {
        let start = self.start;
        self.start += count.min(self.pending().len());
        &self.buffer[start..self.start]
    }

    /// Reads on until the client ends the COPY, which it may yet do with a failure.
    pub fn discard_rest(&mut self) -> Result<()> {
        while self.wait_for(1)? {
            self.take(usize::MAX);
        }
        Ok(())
    }
}
