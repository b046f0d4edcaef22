//! Turns an upstream's text into the stored rows of a followed table.

use std::sync::Arc;

use crate::catalog::{Origin, Relation};
use crate::error::{Error, Result, sql_error};
use crate::expr::{ZoneEnv, parse_value};
use crate::format::{Bytes, keys};
use crate::plan::{RelationId, StorageKey, WriteTarget};
use crate::remote::row_values;
use crate::types::{Datum, RecordValue, Row, TimeZone, row};

pub struct RowCodec {
    pub relation: Arc<Relation>,
    pub origin: Origin,
    pub key: StorageKey,
    /// The places of the columns that the upstream sends, in the order in which a copy reads them.
    /// The others are dropped, or are generated here.
    pub sent: Vec<usize>,
    target: WriteTarget,
    /// Each column's value in the rows that are older than the column.
    missing: Row,
    env: ZoneEnv,
    buffer: Vec<u8>,
}

/// A *gap* stands for an unchanged TOAST value that is not known yet. No column can hold a record,
/// and gaps are stored only during a first copy, when no one reads the table.
pub fn gap() -> Datum {
    Datum::Record(Arc::new(RecordValue { fields: Vec::new(), names: None }))
}

pub fn is_gap(value: &Datum) -> bool {
    matches!(value, Datum::Record(_))
}

/// Replaces the gaps in a row by the values of another version of it.
pub fn fill_gaps(row: &mut [Datum], from: &[Datum]) {
    for (value, known) in row.iter_mut().zip(from).filter(|(value, _)| is_gap(value)) {
        value.clone_from(known);
    }
}

/// Decodes a stored row, and adds the columns that are newer than it.
pub fn decode_padded(mut stored: &[u8], missing: &[Datum]) -> Result<Row> {
    let mut row = row::decode(&mut stored)?;
    row.extend(missing.iter().skip(row.len()).cloned());
    Ok(row)
}

impl RowCodec {
    pub fn new(relation: Arc<Relation>, target: WriteTarget) -> Result<Self> {
        let followed = relation.origin().cloned().zip(relation.storage_key().cloned());
        let (origin, key) = followed.ok_or_else(|| Error::internal("the table is not followed"))?;
        let places = origin.columns.iter().map(|column| usize::from(column.local.0));
        Ok(Self {
            sent: places.filter(|place| !relation.columns[*place].is_generated).collect(),
            missing: relation.columns.iter().map(|column| column.missing.clone()).collect(),
            relation,
            origin,
            key,
            target,
            env: ZoneEnv(TimeZone::utc()),
            buffer: Vec::new(),
        })
    }

    pub fn table(&self) -> RelationId {
        self.relation.id
    }

    pub fn is_bag(&self) -> bool {
        self.origin.key.is_empty()
    }

    pub fn missing(&self) -> &Row {
        &self.missing
    }

    /// The upstream's name for the column at this place.
    pub fn upstream_name(&self, place: usize) -> &str {
        let followed = self.origin.columns.iter().find(|it| usize::from(it.local.0) == place);
        followed
            .and_then(|it| self.origin.shape.column(it.number))
            .map_or("", |column| &column.name)
    }

    pub fn parse(&self, place: usize, text: &str) -> Result<Datum> {
        let column = &self.relation.columns[place];
        parse_value(text, column.ty, &self.env).map_err(|error| {
            let (column, table) = (&column.name, self.origin.shape.sql_name());
            Error::new(
                error.state,
                format!("cannot read column \"{column}\" of upstream table {table}: {error}"),
            )
        })
    }

    /// The error for a change that does not fit the table as it is here.
    pub fn mismatch(&self, problem: &str) -> Error {
        sql_error!(
            FdwError,
            "a change to upstream table {} {problem}",
            self.origin.shape.sql_name()
        )
    }

    /// Reads a DataRow of a copy over `row`, which has the table's width.
    pub fn read_copied(&self, body: &[u8], row: &mut [Datum]) -> Result<()> {
        for (place, text) in self.sent.iter().zip(row_values(body)?) {
            row[*place] = text?.map_or(Ok(Datum::Null), |text| self.parse(*place, text))?;
        }
        Ok(())
    }

    /// Returns the stored key of a row of a table that is not a bag.
    pub fn locator(&mut self, row: &[Datum]) -> Bytes {
        let values =
            self.key.columns.iter().map(|(column, order)| (&row[usize::from(column.0)], *order));
        keys::locator(self.relation.id, &self.key, values, &mut self.buffer)
    }

    /// Computes the generated columns, and returns the row as it is stored.
    pub fn encode(&mut self, row: &mut [Datum]) -> Result<Bytes> {
        if !self.target.generated.is_empty() && !row.iter().any(is_gap) {
            self.target.generate(row, &self.env)?;
        }
        self.buffer.clear();
        row::encode(row, &mut self.buffer);
        Ok(Bytes::from_slice(&self.buffer))
    }

    pub fn decode(&self, stored: &[u8]) -> Result<Row> {
        decode_padded(stored, &self.missing)
    }
}
