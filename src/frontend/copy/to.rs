//! COPY TO STDOUT. Clients expect each row in a piece of its own.

use std::rc::Rc;

use super::dialect::Dialect;
use super::{binary, choose_columns, fields, mark_listed};
use crate::batch::Rows;
use crate::binder::{BindContext, Bound};
use crate::catalog::RelationKind;
use crate::error::{Result, bail, sql_error};
use crate::expr::Env;
use crate::frontend::client::{Columns, Format, Formats, RowShape};
use crate::frontend::session::{Planned, StatementEnv};
use crate::frontend::system::qualified_name;
use crate::parser::{self, ColumnChoice, Name};
use crate::types::{Datum, TimeZone, quote_identifier};

pub fn table(
    env: &Rc<StatementEnv>,
    dialect: &Dialect,
    name: &Name,
    names: &[String],
) -> Result<u64> {
    query(env, dialect, |binder| {
        let table = binder.relation(name)?;
        if !matches!(table.kind, RelationKind::Table(_) | RelationKind::MaterializedView(_)) {
            let error =
                sql_error!(WrongObjectType, "cannot copy from {} \"{}\"", table.noun(), table.name);
            return Err(error.with_hint("Try the COPY (SELECT ...) TO variant."));
        }
        let chosen = choose_columns(&table, names)?;
        let columns = chosen.iter().filter_map(|id| table.column(*id));
        let list: Vec<_> = columns.map(|column| quote_identifier(&column.name)).collect();
        let sql =
            format!("SELECT {} FROM {}", list.join(", "), qualified_name(binder.catalog, &table));
        binder.bind_query(&parser::parse_query(&sql)?, None)
    })
}

pub fn query(
    env: &Rc<StatementEnv>,
    dialect: &Dialect,
    bind: impl Fn(&BindContext) -> Result<Bound>,
) -> Result<u64> {
    let context = &env.context;
    let (columns, rows) = context.look_up(|binder| {
        let plan = Planned::new(context, bind(binder)?)?;
        let Some(columns) = plan.columns else {
            bail!(FeatureNotSupported, "COPY query must have a RETURNING clause");
        };
        Ok((columns, context.transaction.run(plan.query, env.clone())?))
    })?;
    send(env, dialect, columns, rows)
}

pub fn send(env: &StatementEnv, dialect: &Dialect, columns: Columns, rows: Rows) -> Result<u64> {
    let (context, client) = (&env.context, &env.context.shared.client);
    let shape = RowShape { columns, formats: Formats::all(dialect.format()) };
    let names: Vec<_> = shape.columns.iter().map(|column| column.name.as_str()).collect();
    let forced = match &dialect.options.force_quote {
        Some(ColumnChoice::Named(listed)) => mark_listed(&names, listed, "FORCE_QUOTE")?,
        choice => vec![choice.is_some(); names.len()],
    };
    let is_binary = dialect.format() == Format::Binary;
    let mut writer = LineWriter { dialect, zone: env.time_zone(), value: Vec::new() };

    client.begin_copy_out(dialect.format(), names.len())?;
    let mut piece = if is_binary { binary::header() } else { Vec::new() };
    if dialect.has_header() {
        let header: Vec<_> = names.iter().map(Datum::text).collect();
        writer.write(&header, &[], &mut piece)?;
        client.send_copy_data(&std::mem::take(&mut piece))?;
    }
    let mut count = 0;
    for row in rows {
        match is_binary {
            true => shape.encode(&row?, env.time_zone(), &mut piece),
            false => writer.write(&row?, &forced, &mut piece)?,
        }
        client.send_copy_data(&piece)?;
        piece.clear();
        count += 1;
        context.shared.check_now_and_then(count)?;
    }
    if is_binary {
        piece.extend(binary::TRAILER);
        client.send_copy_data(&piece)?;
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
            // Alone on its line and bare, this would end the data.
            let is_end_marker = row.len() == 1 && self.value == b"\\.";
            let is_forced = is_end_marker || forced.get(place) == Some(&true);
            fields::write(&self.value, is_forced, self.dialect, line);
        }
        line.push(b'\n');
        self.dialect.encoding.encode(line)
    }
}
