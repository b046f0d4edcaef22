//! What a session needs of its connection, and the forms in which results travel.

use std::borrow::Cow;
use std::net::SocketAddr;
use std::rc::Rc;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::binder::OutputColumn;
use crate::error::{Error, Result, bail};
use crate::types::{DataType, Datum, Encoding, TimeZone, Typmod};

/// A connection to a client, which receives everything in the order of the calls.
pub trait Client {
    /// Sends a notice at once, so that the client sees it during a long wait.
    fn notify(&self, severity: Severity, notice: &Error);
    fn describe(&self, shape: &RowShape) -> Result<()>;
    fn send_row(&self, row: &[Datum], shape: &RowShape, zone: &TimeZone) -> Result<()>;
    fn complete(&self, tag: Tag) -> Result<()>;
    /// Sends the buffered replies. A statement calls this before it waits.
    fn flush(&self) -> Result<()>;
    /// Waits for the client's next message, and tells whether it ends the pipeline.
    fn is_sync_next(&self) -> Result<bool>;
    /// The client's end of the connection, and the server's.
    fn addresses(&self) -> Option<(SocketAddr, SocketAddr)>;

    fn begin_copy_in(&self, format: Format, width: usize) -> Result<()>;
    /// Returns the next CopyData message, which may end in mid-row, or `None` at the end of the
    /// data.
    fn receive_copy_data(&self) -> Result<Option<Bytes>>;
    fn begin_copy_out(&self, format: Format, width: usize) -> Result<()>;
    fn send_copy_data(&self, data: &[u8]) -> Result<()>;
    fn end_copy_out(&self) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Notice,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Notice => "NOTICE",
            Self::Warning => "WARNING",
        }
    }
}

/// What a statement reports when it is done: `CREATE TABLE`, `UPDATE 3`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    pub command: Cow<'static, str>,
    pub rows: Option<u64>,
}

impl Tag {
    pub fn counting(command: &'static str, rows: u64) -> Self {
        Self { command: command.into(), rows: Some(rows) }
    }

    /// Replaces the count of rows. A tag that has no count stays as it is.
    pub fn with_count(&self, rows: u64) -> Self {
        Self { command: self.command.clone(), rows: self.rows.map(|_| rows) }
    }
}

impl From<&'static str> for Tag {
    fn from(command: &'static str) -> Self {
        Self { command: command.into(), rows: None }
    }
}

/// The discriminants are the protocol's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text = 0,
    Binary = 1,
}

/// The formats of a list of values. As in the protocol, an empty list means text for all of them,
/// and a single format applies to all of them.
#[derive(Clone, Debug, Default)]
pub struct Formats(SmallVec<[Format; 16]>);

impl Formats {
    pub fn all(format: Format) -> Self {
        Self(smallvec::smallvec![format])
    }

    pub fn from_codes(codes: &[i16]) -> Result<Self> {
        let formats = codes.iter().map(|code| match code {
            0 => Ok(Format::Text),
            1 => Ok(Format::Binary),
            _ => bail!(InvalidParameterValue, "unsupported format code: {code}"),
        });
        formats.collect::<Result<_>>().map(Self)
    }

    /// Returns the number of formats if that is wrong for this many values.
    pub fn count_unless(&self, values: usize) -> Option<usize> {
        Some(self.0.len()).filter(|count| *count > 1 && *count != values)
    }

    pub fn get(&self, index: usize) -> Format {
        self.0.get(index).or(self.0.first()).copied().unwrap_or(Format::Text)
    }
}

pub type Columns = Rc<[OutputColumn]>;

/// The columns of a result that no query produces.
pub fn columns(columns: &[(&str, DataType)]) -> Columns {
    let column = |&(name, ty): &(&str, DataType)| OutputColumn {
        name: name.to_owned(),
        ty,
        typmod: Typmod::NONE,
        origin: None,
    };
    columns.iter().map(column).collect()
}

/// The columns of a result, and the formats that the client wants them in.
#[derive(Clone)]
pub struct RowShape {
    pub columns: Columns,
    pub formats: Formats,
}

impl RowShape {
    pub fn columns(&self) -> impl Iterator<Item = (&OutputColumn, Format)> {
        self.columns.iter().enumerate().map(|(index, column)| (column, self.formats.get(index)))
    }

    /// Appends the count of values, then each behind its length: the body of a DataRow, and also
    /// a row of binary COPY.
    pub fn encode(
        &self,
        row: &[Datum],
        zone: &TimeZone,
        encoding: Encoding,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        out.extend_from_slice(&(self.columns.len() as i16).to_be_bytes());
        for (value, (column, format)) in row.iter().zip(self.columns()) {
            out.extend_from_slice(&(-1_i32).to_be_bytes());
            let start = out.len();
            match format {
                _ if value.is_null() => continue,
                Format::Text => value.write_text(zone, out),
                Format::Binary => value.write_binary(column.ty, out),
            }
            if encoding.needs_conversion() && !out[start..].is_ascii() {
                let mut bytes = out.split_off(start);
                match format {
                    Format::Text => encoding.encode(&mut bytes)?,
                    Format::Binary => {
                        bytes = encoding.encode_binary(&bytes, column.ty)?.into_owned()
                    }
                }
                out.append(&mut bytes);
            }
            let length = (out.len() - start) as i32;
            out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    }
}
