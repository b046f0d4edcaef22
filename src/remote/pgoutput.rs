//! Decodes the messages of the `pgoutput` plugin, in version 1 of its protocol.
//!
//! Version 1 sends a transaction only once it has committed, whole and in commit order: Begin, its
//! changes, and Commit. A Relation message precedes the first change to each table, and comes again
//! after DDL on the table.

use super::frames::{Fields, malformed};
use super::{Lsn, Xid};
use crate::error::Result;
use crate::types::{Timestamp, Typmod, utf8};

#[derive(Debug)]
pub enum Message<'a> {
    Begin(Begin),
    /// Streaming resumes from `end`.
    Commit {
        end: Lsn,
    },
    Relation {
        table: u32,
        columns: Vec<Attribute<'a>>,
    },
    Change {
        table: u32,
        change: Change<'a>,
    },
    Truncate {
        tables: Vec<u32>,
    },
    /// A type's name, a replication origin or a logical message.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Begin {
    /// Where the transaction's commit record starts.
    pub commit: Lsn,
    pub committed_at: Timestamp,
    pub xid: Xid,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Attribute<'a> {
    pub name: &'a str,
    pub type_oid: u32,
    pub typmod: Typmod,
}

/// An old tuple holds the columns of the replica identity, and NULL in the others.
#[derive(Debug)]
pub enum Change<'a> {
    Insert {
        new: Tuple<'a>,
    },
    /// `old` is absent if the identity is a key, and that is neither changed nor TOASTed.
    Update {
        old: Option<Tuple<'a>>,
        new: Tuple<'a>,
    },
    Delete {
        old: Tuple<'a>,
    },
}

/// The values of a row, which are decoded as they are iterated over.
#[derive(Clone, Debug)]
pub struct Tuple<'a> {
    remaining: u16,
    fields: Fields<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Null,
    /// A TOASTed value that the update did not change, and that the WAL therefore lacks.
    Unchanged,
    Text(&'a str),
}

pub fn decode(message: &[u8]) -> Result<Message<'_>> {
    let fields = &mut Fields(message);
    let decoded = match fields.u8()? {
        b'B' => Message::Begin(Begin {
            commit: Lsn(fields.u64()?),
            committed_at: Timestamp(fields.u64()?.cast_signed()),
            xid: Xid(fields.u32()?),
        }),
        b'C' => {
            let (_flags, _commit, end, _time) =
                (fields.u8()?, fields.u64()?, fields.u64()?, fields.u64()?);
            Message::Commit { end: Lsn(end) }
        }
        b'R' => {
            let (table, _schema, _name, _identity) =
                (fields.u32()?, fields.string()?, fields.string()?, fields.u8()?);
            let columns = (0..fields.u16()?).map(|_| attribute(fields)).collect::<Result<_>>()?;
            Message::Relation { table, columns }
        }
        kind @ (b'I' | b'U' | b'D') => {
            Message::Change { table: fields.u32()?, change: change(kind, fields)? }
        }
        b'T' => {
            let (count, _options) = (fields.u32()?, fields.u8()?);
            Message::Truncate { tables: (0..count).map(|_| fields.u32()).collect::<Result<_>>()? }
        }
        b'Y' | b'O' | b'M' => return Ok(Message::Other),
        _ => return Err(malformed("pgoutput message")),
    };
    if fields.0.is_empty() { Ok(decoded) } else { Err(malformed("message, which is too long")) }
}

fn attribute<'a>(fields: &mut Fields<'a>) -> Result<Attribute<'a>> {
    let (_flags, name, type_oid) = (fields.u8()?, fields.string()?, fields.u32()?);
    Ok(Attribute { name, type_oid, typmod: Typmod(fields.u32()?.cast_signed()) })
}

fn change<'a>(kind: u8, fields: &mut Fields<'a>) -> Result<Change<'a>> {
    Ok(match (kind, fields.u8()?) {
        (b'I', b'N') => Change::Insert { new: tuple(fields)? },
        (b'U', b'N') => Change::Update { old: None, new: tuple(fields)? },
        (b'U', b'K' | b'O') => match (tuple(fields)?, fields.u8()?) {
            (old, b'N') => Change::Update { old: Some(old), new: tuple(fields)? },
            _ => return Err(malformed("update")),
        },
        (b'D', b'K' | b'O') => Change::Delete { old: tuple(fields)? },
        _ => return Err(malformed("change")),
    })
}

fn tuple<'a>(fields: &mut Fields<'a>) -> Result<Tuple<'a>> {
    let tuple = Tuple { remaining: fields.u16()?, fields: *fields };
    for _ in 0..tuple.remaining {
        kind_and_text(fields)?;
    }
    Ok(tuple)
}

fn kind_and_text<'a>(fields: &mut Fields<'a>) -> Result<(u8, &'a [u8])> {
    match fields.u8()? {
        kind @ (b'n' | b'u') => Ok((kind, &[])),
        b't' => {
            let length = fields.u32()?;
            Ok((b't', fields.bytes(length as usize)?))
        }
        _ => Err(malformed("value")),
    }
}

impl<'a> Iterator for Tuple<'a> {
    type Item = Result<Value<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        Some(kind_and_text(&mut self.fields).and_then(|(kind, text)| match kind {
            b'n' => Ok(Value::Null),
            b'u' => Ok(Value::Unchanged),
            _ => utf8(text).map(Value::Text),
        }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining.into(), Some(self.remaining.into()))
    }
}

impl ExactSizeIterator for Tuple<'_> {}

#[cfg(test)]
mod tests {
    use super::*;

    const UPDATE: &[u8] = b"U\0\0\x40\0K\0\x02t\0\0\0\x017nN\0\x02t\0\0\0\x018u";

    #[test]
    fn an_update_has_the_old_key_and_the_new_row() {
        let Message::Change { table: 16384, change: Change::Update { old: Some(old), new } } =
            decode(UPDATE).unwrap()
        else {
            panic!("it is not an update of table 16384");
        };
        assert_eq!(old.collect::<Result<_>>(), Ok(vec![Value::Text("7"), Value::Null]));
        assert_eq!(new.collect::<Result<_>>(), Ok(vec![Value::Text("8"), Value::Unchanged]));
    }

    #[test]
    fn a_message_that_is_cut_short_or_runs_on_is_refused() {
        assert!((0..UPDATE.len()).all(|length| decode(&UPDATE[..length]).is_err()));
        assert!(decode(&[UPDATE, b"n"].concat()).is_err());
    }
}
