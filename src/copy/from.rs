//! COPY FROM STDIN. Rows go to the transaction as they arrive, so an error loads nothing.

use std::ops::Range;
use std::sync::Arc;

use sqlparser::ast;

use super::binary::BinaryRows;
use super::dates::Dates;
use super::dialect::Dialect;
use super::input::Input;
use super::parser::{ChunkParser, LineEncoder};
use super::{CopyContext, choose_columns, mark_listed, text};
use crate::binder::{BindContext, ExpressionRole};
use crate::catalog::Relation;
use crate::client::Format;
use crate::error::{Error, Result, bail};
use crate::expr::{DomainRules, Expr, ExprKind};
use crate::plan::WriteTarget;
use crate::txn::{EncodedRows, ForeignKeys, Loader};
use crate::types::{DataType, Datum, Encoding, Row, Typmod};

/// Where one field goes.
#[derive(Clone)]
pub(super) struct Target {
    pub index: usize,
    pub ty: DataType,
    pub typmod: Typmod,
    rules: Option<Arc<DomainRules>>,
    pub forces_null: bool,
    forces_not_null: bool,
}

impl Target {
    /// `is_marker` tells that the field is the NULL marker, without quotes.
    pub fn is_null(&self, field: &str, is_marker: bool, dialect: &Dialect) -> bool {
        if is_marker { !self.forces_not_null } else { self.forces_null && field == dialect.null }
    }
}

/// One COPY FROM. It reads the client's rows, completes them and hands them to the transaction.
pub struct Import<'a> {
    pub(super) context: CopyContext<'a>,
    /// The statement lists its columns.
    pub(super) is_listed: bool,
    table: Arc<Relation>,
    pub(super) columns: Vec<Target>,
    /// The defaults of the columns that the data leaves out, each with its index in the row.
    defaults: Vec<(usize, Expr)>,
    filter: Option<Expr>,
    loader: Loader,
    row: Row,
    pub(super) line: u64,
    pub(super) read: u64,
    loaded: u64,
}

impl<'a> Import<'a> {
    /// The caller has checked the right to insert. `open` locks the table and returns its loader.
    pub fn new(
        context: CopyContext<'a>,
        binder: &BindContext,
        dialect: &Dialect,
        table: Arc<Relation>,
        names: &[String],
        filter: Option<&ast::Expr>,
        open: impl FnOnce(WriteTarget) -> Result<Loader>,
    ) -> Result<Self> {
        if table.as_table().is_none() {
            bail!(WrongObjectType, "cannot copy to {} \"{}\"", table.noun(), table.name);
        }
        let (chosen, is_listed) = (choose_columns(&table, names)?, !names.is_empty());
        let indexes: Vec<_> = chosen.iter().map(|id| usize::from(id.0)).collect();
        let names: Vec<_> = indexes.iter().map(|&index| &*table.columns[index].name).collect();
        let null = mark_listed(&names, &dialect.options.force_null, "FORCE_NULL")?;
        let not_null = mark_listed(&names, &dialect.options.force_not_null, "FORCE_NOT_NULL")?;
        let columns = indexes.iter().enumerate().map(|(place, &index)| {
            Ok(Target {
                index,
                ty: table.columns[index].ty,
                typmod: table.columns[index].typmod,
                rules: binder.domain_rules(table.columns[index].ty)?,
                forces_null: null[place],
                forces_not_null: not_null[place],
            })
        });
        let defaults =
            binder.defaults(&table)?.into_iter().enumerate().filter(|(index, default)| {
                !indexes.contains(index) && default.kind != ExprKind::Literal(Datum::Null)
            });
        let filter =
            filter.map(|filter| binder.define_expression(filter, &table, ExpressionRole::Check));
        Ok(Self {
            context,
            is_listed,
            columns: columns.collect::<Result<_>>()?,
            defaults: defaults.collect(),
            filter: filter.transpose()?.map(|(filter, _)| filter),
            loader: open(binder.write_target(&table)?)?,
            row: vec![Datum::Null; table.columns.len()],
            table,
            line: 0,
            read: 0,
            loaded: 0,
        })
    }

    /// Loads all the data, checks its foreign keys, and returns the number of rows loaded.
    pub fn run(mut self, dialect: &Dialect, foreign_keys: &ForeignKeys) -> Result<u64> {
        let CopyContext { client, env, .. } = self.context;
        client.begin_copy_in(dialect.format(), self.columns.len())?;
        let input = Input::new(|| client.receive_copy_data());
        let outcome = match dialect.format() {
            Format::Text => text::load(&mut self, input, dialect),
            Format::Binary => load_binary(&mut self, input, dialect.encoding),
        };
        outcome
            .map_err(|error| if error.context.is_some() { error } else { self.blame(error, "") })?;
        self.loader.finish(foreign_keys, env)?;
        Ok(self.loaded)
    }

    pub(super) fn chunk_parser<'d>(&self, dialect: &'d Dialect) -> Result<ChunkParser<'d>> {
        let is_complete = self.defaults.is_empty()
            && self.filter.is_none()
            && self.columns.iter().all(|target| target.rules.is_none());
        let encoder = self.loader.encoder()?.filter(|_| is_complete);
        Ok(ChunkParser {
            dialect,
            columns: self.columns.clone(),
            zone: self.context.env.time_zone().clone(),
            dates: Dates::new(dialect.options.date_order, self.context.env.time_zone()),
            encoder: encoder.map(|it| LineEncoder::new(it, self.row.len(), &self.columns)),
        })
    }

    /// Loads the first of the rows at `places`, and returns how many. The lines of the others must
    /// be loaded instead, which is also how a duplicate key gets its message.
    pub(super) fn load_encoded(
        &mut self,
        rows: &EncodedRows,
        places: Range<usize>,
    ) -> Result<usize> {
        self.context.interrupt.check()?;
        let count = self.loader.insert_encoded(rows, places)?;
        self.read += count as u64;
        self.loaded += count as u64;
        Ok(count)
    }

    /// Loads a line's values. Returns false if one violates its domain, so that the line must be
    /// loaded instead to get the message.
    pub(super) fn load_values(&mut self, values: Row) -> Result<bool> {
        for (Target { index, rules, .. }, value) in self.columns.iter().zip(values) {
            if rules.as_ref().is_some_and(|it| it.check(&value, self.context.env).is_err()) {
                return Ok(false);
            }
            self.row[*index] = value;
        }
        self.finish_row().map(|()| true)
    }

    pub(super) fn set(&mut self, place: usize, value: Result<Datum>) -> Result<()> {
        let Target { index, typmod, ref rules, .. } = self.columns[place];
        self.row[index] =
            if typmod == Typmod::NONE { value? } else { typmod.apply(value?, false)? };
        rules.as_ref().map_or(Ok(()), |rules| rules.check(&self.row[index], self.context.env))
    }

    pub(super) fn finish_row(&mut self) -> Result<()> {
        self.read += 1;
        let CopyContext { env, interrupt, .. } = self.context;
        interrupt.check_now_and_then(self.read)?;
        for (index, default) in &self.defaults {
            self.row[*index] = default.eval(&[], env)?;
        }
        if self.filter.as_ref().map_or(Ok(true), |filter| filter.holds(&self.row, env))? {
            self.loader.insert(&mut self.row, env)?;
            self.loaded += 1;
        }
        Ok(())
    }

    pub(super) fn name(&self, place: usize) -> &str {
        &self.table.columns[self.columns[place].index].name
    }

    pub(super) fn blame(&self, error: Error, culprit: &str) -> Error {
        error.with_context(format!("COPY {}, line {}{culprit}", self.table.name, self.line.max(1)))
    }
}

fn load_binary(import: &mut Import, input: Input, encoding: Encoding) -> Result<()> {
    let mut rows = BinaryRows::new(input)?;
    import.line = 1;
    while rows.begin_row(import.columns.len())? {
        for place in 0..import.columns.len() {
            let ty = import.columns[place].ty;
            let decode = |bytes: Option<_>| {
                bytes.map_or(Ok(Datum::Null), |it| {
                    Datum::from_binary(&encoding.decode_binary(it, ty)?, ty)
                })
            };
            let outcome = import.set(place, rows.field().and_then(decode));
            outcome.map_err(|error| {
                import.blame(error, &format!(", column {}", import.name(place)))
            })?;
        }
        import.finish_row()?;
        import.line += 1;
    }
    Ok(())
}
