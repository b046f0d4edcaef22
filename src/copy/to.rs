//! COPY TO STDOUT. Clients expect each row in a message of its own.

use super::dialect::Dialect;
use super::{CopyContext, binary, choose_columns, fields, mark_listed};
use crate::batch::Rows;
use crate::binder::{BindContext, Bound};
use crate::catalog::RelationKind;
use crate::client::{Columns, Format, Formats, RowShape};
use crate::error::{Result, sql_error};
use crate::parser::{self, ColumnChoice, Name};
use crate::system::qualified_name;
use crate::types::{Datum, TimeZone, quote_identifier, utf8};

/// Binds the query that `COPY name (names) TO` stands for.
pub fn table_query(binder: &BindContext, name: &Name, names: &[String]) -> Result<Bound> {
    let table = binder.relation(name)?;
    let is_stored =
        matches!(table.kind, RelationKind::Table(_) | RelationKind::MaterializedView(_));
    if !is_stored || table.is_partitioned() {
        let noun = if is_stored { "partitioned table" } else { table.noun() };
        let error = sql_error!(WrongObjectType, "cannot copy from {noun} \"{}\"", table.name);
        return Err(error.with_hint("Try the COPY (SELECT ...) TO variant."));
    }
    let chosen = choose_columns(&table, names)?;
    let columns = chosen.iter().filter_map(|id| table.column(*id));
    let list: Vec<_> = columns.map(|column| quote_identifier(&column.name)).collect();
    let sql = format!("SELECT {} FROM {}", list.join(", "), qualified_name(binder.catalog, &table));
    binder.bind_query(&parser::parse_query(&sql)?, None)
}

/// Sends the rows to the client, and returns their number.
pub fn export(
    context: CopyContext,
    dialect: &Dialect,
    columns: Columns,
    rows: Rows,
) -> Result<u64> {
    let CopyContext { client, env, interrupt, .. } = context;
    let shape = RowShape { columns, formats: Formats::all(dialect.format()) };
    let names: Vec<_> = shape.columns.iter().map(|column| column.name.as_str()).collect();
    let forced = match &dialect.options.force_quote {
        Some(ColumnChoice::Named(listed)) => mark_listed(&names, listed, "FORCE_QUOTE")?,
        choice => vec![choice.is_some(); names.len()],
    };
    let is_binary = dialect.format() == Format::Binary;
    let mut writer = LineWriter { dialect, zone: env.time_zone(), value: Vec::new() };

    client.begin_copy_out(dialect.format(), names.len())?;
    let mut message = if is_binary { binary::header() } else { Vec::new() };
    if dialect.has_header() {
        let header: Vec<_> = names.iter().map(Datum::text).collect();
        writer.write(&header, &[], &mut message)?;
        client.send_copy_data(&std::mem::take(&mut message))?;
    }
    let mut count = 0;
    for row in rows {
        match is_binary {
            true => shape.encode(&row?, env.time_zone(), dialect.encoding, &mut message)?,
            false => writer.write(&row?, &forced, &mut message)?,
        }
        client.send_copy_data(&message)?;
        message.clear();
        count += 1;
        interrupt.check_now_and_then(count)?;
    }
    if is_binary {
        message.extend(binary::TRAILER);
        client.send_copy_data(&message)?;
    }
    client.end_copy_out()?;
    Ok(count)
}

struct LineWriter<'a> {
    dialect: &'a Dialect<'a>,
    zone: &'a TimeZone,
    value: Vec<u8>,
}

impl LineWriter<'_> {
    /// `forced` tells which columns are always quoted.
    fn write(&mut self, row: &[Datum], forced: &[bool], line: &mut Vec<u8>) -> Result<()> {
        for (place, value) in row.iter().enumerate() {
            line.extend((place > 0).then_some(self.dialect.delimiter));
            if value.is_null() {
                line.extend_from_slice(self.dialect.null.as_bytes());
                continue;
            }
            self.value.clear();
            value.write_text(self.zone, &mut self.value);
            if self.dialect.encoding.needs_conversion() {
                self.spell_yen_as_backslash()?;
            }
            // Unquoted and alone on its line, `\.` would mark the end of the data.
            let is_end_marker = row.len() == 1 && self.value == b"\\.";
            let is_forced = is_end_marker || forced.get(place) == Some(&true);
            fields::write(&self.value, is_forced, self.dialect, line);
        }
        line.push(b'\n');
        self.dialect.encoding.encode(line)
    }

    /// The Japanese encodings write `¥` as a backslash, which must then be escaped as one.
    fn spell_yen_as_backslash(&mut self) -> Result<()> {
        let text = utf8(&self.value)?;
        if text.contains('¥') && self.dialect.encoding.encode_lossily("¥") == b"\\" {
            self.value = text.replace('¥', "\\").into_bytes();
        }
        Ok(())
    }
}
