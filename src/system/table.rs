//! How a system table is declared.
//!
//! ```text
//! table(2601, "pg_am", "oid oid, amname name, amhandler regproc = -, amtype char", methods)
//! ```
//!
//! A column with `=` has that value in every row. The function supplies the others, in order.

use super::Sources;
use crate::catalog::{Column, Relation, RelationKind, SchemaId};
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::types::{DataType, Datum, Row, TimeZone, Typmod};

type MakeRows = fn(&Sources) -> Result<Vec<Row>>;

pub(super) struct SystemTable {
    /// A table that PostgreSQL also has takes its OID from there.
    pub id: u32,
    name: &'static str,
    columns: &'static str,
    rows: MakeRows,
}

pub(super) const fn table(
    id: u32,
    name: &'static str,
    columns: &'static str,
    rows: MakeRows,
) -> SystemTable {
    SystemTable { id, name, columns, rows }
}

/// Lists a kind of object that cannot exist here.
pub(super) const fn empty(id: u32, name: &'static str, columns: &'static str) -> SystemTable {
    table(id, name, columns, |_| Ok(Vec::new()))
}

/// A row of values that convert to datums.
macro_rules! row {
    ($($value:expr),+ $(,)?) => { vec![$($crate::types::Datum::from($value)),+] };
}
pub(super) use row;

pub(super) fn oid(value: u32) -> Datum {
    Datum::Oid(value)
}

impl SystemTable {
    pub fn relation(&self, schema: SchemaId) -> Result<Relation> {
        let column = |declaration: &str| {
            let mut words = declaration.split_ascii_whitespace();
            let (name, ty) = (words.next()?, DataType::from_name(words.next()?)?);
            Some(Column::new(name, ty, Typmod::NONE))
        };
        let columns = self.columns.split(',').map(column).collect::<Option<_>>();
        let columns = columns.ok_or_else(|| self.misdeclared())?;
        Ok(Relation::new(RelationId(self.id), schema, self.name, columns, RelationKind::System))
    }

    pub fn scan(&self, relation: &Relation, sources: &Sources) -> Result<Vec<Row>> {
        let constant = |(declaration, column): (&str, &Column)| {
            let Some((_, text)) = declaration.split_once('=') else { return Ok(None) };
            match text.trim() {
                "NULL" => Ok(Some(Datum::Null)),
                text => {
                    Datum::parse(text.trim_matches('\''), column.ty, &TimeZone::utc()).map(Some)
                }
            }
        };
        let constants = self.columns.split(',').zip(&relation.columns).map(constant);
        let constants = constants.collect::<Result<Vec<_>>>()?;
        let complete = |supplied: Row| {
            let mut supplied = supplied.into_iter();
            let row = constants.iter().map(|value| value.clone().or_else(|| supplied.next()));
            let row = row.collect::<Option<Row>>();
            row.filter(|_| supplied.next().is_none()).ok_or_else(|| self.misdeclared())
        };
        (self.rows)(sources)?.into_iter().map(complete).collect()
    }

    fn misdeclared(&self) -> Error {
        Error::internal(format!("the columns of {} are wrongly declared", self.name))
    }
}
