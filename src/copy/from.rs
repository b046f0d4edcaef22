//! COPY FROM STDIN. Rows go to the transaction as they arrive, so an error loads nothing.

use std::sync::Arc;

use sqlparser::ast;

use super::binary::BinaryRows;
use super::dates::Dates;
use super::diagnose::{self, Suspect};
use super::dialect::Dialect;
use super::fields::Splitter;
use super::input::Input;
use super::lines::Lines;
use super::{CopyContext, choose_columns, header, mark_listed};
use crate::binder::{BindContext, ExpressionRole};
use crate::catalog::Relation;
use crate::client::Format;
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::expr::{self, DomainRules, Expr, ExprKind};
use crate::parser::CopyHeader;
use crate::plan::WriteTarget;
use crate::txn::{ForeignKeys, Loader};
use crate::types::{Category, DataType, Datum, Row, Typmod};

/// How much of a line or a value an error quotes.
const MAX_QUOTED_BYTES: usize = 100;

/// Where one field goes.
struct Target {
    index: usize,
    ty: DataType,
    typmod: Typmod,
    rules: Option<Arc<DomainRules>>,
    forces_null: bool,
    forces_not_null: bool,
}

impl Target {
    /// `is_marker` tells that the field is the NULL marker, without quotes.
    fn is_null(&self, field: &str, is_marker: bool, dialect: &Dialect) -> bool {
        if is_marker { !self.forces_not_null } else { self.forces_null && field == dialect.null }
    }
}

/// One COPY FROM. It reads the client's rows, completes them and hands them to the transaction.
pub struct Import<'a> {
    context: CopyContext<'a>,
    /// The statement lists its columns.
    is_listed: bool,
    table: Arc<Relation>,
    columns: Vec<Target>,
    /// The defaults of the columns that the data leaves out, each with its index in the row.
    defaults: Vec<(usize, Expr)>,
    filter: Option<Expr>,
    loader: Loader,
    row: Row,
    line: u64,
    read: u64,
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
            Format::Text => load_text(&mut self, input, dialect),
            Format::Binary => load_binary(&mut self, input),
        };
        outcome
            .map_err(|error| if error.context.is_some() { error } else { self.blame(error, "") })?;
        self.loader.finish(foreign_keys, env)?;
        Ok(self.loaded)
    }

    fn set(&mut self, place: usize, value: Result<Datum>) -> Result<()> {
        let Target { index, typmod, ref rules, .. } = self.columns[place];
        self.row[index] =
            if typmod == Typmod::NONE { value? } else { typmod.apply(value?, false)? };
        rules.as_ref().map_or(Ok(()), |rules| rules.check(&self.row[index], self.context.env))
    }

    fn finish_row(&mut self) -> Result<()> {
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

    fn name(&self, place: usize) -> &str {
        &self.table.columns[self.columns[place].index].name
    }

    fn blame(&self, error: Error, culprit: &str) -> Error {
        error.with_context(format!("COPY {}, line {}{culprit}", self.table.name, self.line.max(1)))
    }
}

fn load_binary(import: &mut Import, input: Input) -> Result<()> {
    let mut rows = BinaryRows::new(input)?;
    import.line = 1;
    while rows.begin_row(import.columns.len())? {
        for place in 0..import.columns.len() {
            let ty = import.columns[place].ty;
            let decode =
                |bytes: Option<_>| bytes.map_or(Ok(Datum::Null), |b| Datum::from_binary(b, ty));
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

fn load_text(import: &mut Import, input: Input, dialect: &Dialect) -> Result<()> {
    let names: Vec<_> =
        (0..import.columns.len()).map(|place| import.name(place).to_owned()).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let mut lines = Lines::new(input, dialect)?;
    let (mut splitter, mut converted) = (Splitter::default(), String::new());
    let mut dates = Dates::new(dialect.options.date_order);
    let (mut header_count, mut oddities) = (None, Vec::new());
    while let Some(line) = lines.next(&mut import.line)? {
        let is_first = import.read == 0;
        let names = &names[..];
        let explain = move |error, field_count, culprit: Option<(&str, DataType)>| {
            let value = culprit.map(|(value, _)| value);
            let is_number = culprit.is_some_and(|(_, ty)| ty.category() == Category::Numeric);
            let line = &String::from_utf8_lossy(line.bytes);
            Suspect { dialect, names, line, field_count, header_count, is_first, value, is_number }
                .explain(error)
        };
        let text = dialect.encoding.decode(line.bytes, &mut converted);
        let text = text.map_err(|error| explain(error, 0, None))?;
        let fields = splitter.split(text, line.is_plain, dialect)?;
        let blame_line =
            |import: &Import, error| import.blame(error, &format!(": {}", quoted(text)));
        let warn = |import: &Import, warning| (import.context.warn)(blame_line(import, warning));
        // A blank line is skipped, except in a table of one column, where it is a value.
        if fields.count() < names.len() && diagnose::is_blank(text) {
            continue;
        }
        if dialect.has_header() && header_count.is_none() {
            header_count = Some(fields.count());
            let warning = match dialect.options.header {
                CopyHeader::Match => header::match_exactly(&fields, names).map(|()| None),
                _ => header::check(&fields, names, import.is_listed, dialect),
            };
            warning
                .map_err(|error| blame_line(import, error))?
                .into_iter()
                .for_each(|w| warn(import, w));
            continue;
        }
        match header::stray(&fields, names, import.line, dialect) {
            Some(error) if dialect.is_csv => return Err(blame_line(import, error)),
            // Dumps are in the text format, and must load whatever they hold.
            Some(warning) => warn(import, warning),
            None => {}
        }
        if fields.count() > names.len() && !(names.is_empty() && text.is_empty()) {
            let error = sql_error!(BadCopyFileFormat, "extra data after last expected column");
            return Err(blame_line(import, explain(error, fields.count(), None)));
        }
        if let Some((message, hint)) = diagnose::oddity(line.bytes, &fields, dialect)
            && !oddities.contains(&message)
        {
            oddities.push(message);
            warn(import, sql_error!(Warning, "{message}").with_hint(hint));
        }
        for (place, (field, is_null)) in fields.iter().enumerate().take(names.len()) {
            let blame = |import: &Import, error| {
                import.blame(error, &format!(", column {}: {}", names[place], quoted(field)))
            };
            let target = &import.columns[place];
            let value = match target.ty.base() {
                _ if target.is_null(field, is_null, dialect) => Ok(Datum::Null),
                DataType::Date | DataType::Timestamp | DataType::Timestamptz => expr::parse_value(
                    &dates.read(field, |e| blame(import, e)),
                    target.ty,
                    import.context.env,
                ),
                ty => expr::parse_value(field, ty, import.context.env),
            };
            let culprit = Some((field, target.ty));
            import
                .set(place, value)
                .map_err(|error| blame(import, explain(error, fields.count(), culprit)))?;
        }
        if let Some(name) = names.get(fields.count()) {
            return Err(blame_line(import, explain(missing_data(name), fields.count(), None)));
        }
        import.finish_row().map_err(|error| match error.state {
            SqlState::NotNullViolation if fields.are_all_empty() => {
                error.with_hint(diagnose::NO_VALUES_HINT)
            }
            _ => error,
        })?;
    }
    dates.doubt().map_or(Ok(()), Err)
}

fn missing_data(column: &str) -> Error {
    sql_error!(BadCopyFileFormat, "missing data for column \"{column}\"")
}

fn quoted(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)];
    format!("\"{kept}{}\"", if kept.len() < text.len() { "..." } else { "" })
}
