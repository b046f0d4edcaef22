//! The binary format: a header, rows as in a DataRow message, and a trailer.

use super::input::Input;
use crate::error::{Result, bail};

const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0";
/// A reader must refuse any of these flags that it does not know.
const CRITICAL_FLAGS: u32 = 0xffff_0000;
/// This ends the data, in place of a row's count of fields.
pub const TRAILER: [u8; 2] = (-1_i16).to_be_bytes();

/// Returns a header that has no flags and an empty extension area.
pub fn header() -> Vec<u8> {
    [SIGNATURE, &[0; 8]].concat()
}

pub struct BinaryRows<'a>(Input<'a>);

impl<'a> BinaryRows<'a> {
    pub fn new(mut input: Input<'a>) -> Result<Self> {
        input.wait_for(SIGNATURE.len())?;
        if input.take(SIGNATURE.len()) != SIGNATURE {
            bail!(BadCopyFileFormat, "COPY file signature not recognized");
        }
        let mut rows = Self(input);
        if u32::from_be_bytes(rows.word()?) & CRITICAL_FLAGS != 0 {
            bail!(BadCopyFileFormat, "unrecognized critical flags in COPY file header");
        }
        let extension = u32::from_be_bytes(rows.word()?);
        rows.bytes(extension as usize)?;
        Ok(rows)
    }

    /// Reads a row's count of fields. Returns false at the end of the data.
    pub fn begin_row(&mut self, width: usize) -> Result<bool> {
        if !self.0.wait_for(1)? {
            return Ok(false);
        }
        match self.word()? {
            TRAILER if self.0.wait_for(1)? => {
                bail!(BadCopyFileFormat, "received copy data after EOF marker")
            }
            TRAILER => Ok(false),
            count => match i16::from_be_bytes(count) {
                count if usize::try_from(count) == Ok(width) => Ok(true),
                count => bail!(BadCopyFileFormat, "row field count is {count}, expected {width}"),
            },
        }
    }

    pub fn field(&mut self) -> Result<Option<&[u8]>> {
        match i32::from_be_bytes(self.word()?) {
            -1 => Ok(None),
            ..-1 => bail!(BadCopyFileFormat, "invalid field size"),
            length => self.bytes(length as usize).map(Some),
        }
    }

    fn word<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut word = [0; N];
        word.copy_from_slice(self.bytes(N)?);
        Ok(word)
    }

    fn bytes(&mut self, count: usize) -> Result<&[u8]> {
        if !self.0.wait_for(count)? {
            bail!(BadCopyFileFormat, "unexpected EOF in COPY data");
        }
        Ok(self.0.take(count))
    }
}
