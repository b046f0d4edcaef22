//! The queries that enclose an expression, and the columns that it can name in them.

use std::mem;

use super::clause::Clause;
use super::expression::{Pending, Window};
use super::position::At;
use super::state::Binder;
use super::variables::{Rel, Var};
use crate::catalog::SchemaId;
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::expr::{Expr, ExprKind};
use crate::plan::RelationId;
use crate::types::{DataType, Datum};

/// The system columns that there are. `*` leaves them out.
const TABLE_OID: &str = "tableoid";
const XMIN: &str = "xmin";

/// One SELECT, VALUES or write.
pub struct Level {
    pub clause: Clause,
    pub items: Vec<Item>,
    /// The index of the first item that a name can refer to. Earlier items are hidden from a
    /// subquery without LATERAL, and from a join's condition.
    pub first_visible: usize,
    pub windows: Vec<(String, Window)>,
    pub pending: Pending,
    /// Where columns were named outside aggregates, to point at one that is not grouped.
    pub references: Vec<(Var, At)>,
}

/// A table, subquery, function or join in FROM.
#[derive(Default)]
pub struct Item {
    pub name: Option<String>,
    /// False once the alias of a join covers it.
    pub has_visible_name: bool,
    /// False once a join offers the columns in its place.
    pub has_visible_columns: bool,
    pub columns: Vec<(String, Expr)>,
    /// The schema of a relation that has no alias, since its columns may then be qualified by the
    /// schema.
    pub schema: Option<SchemaId>,
    /// The value of `tableoid`, which every relation but a plain view has.
    pub table_oid: Option<RelationId>,
    /// The variable that takes the place of `table_oid` in a partitioned table.
    pub partition: Option<Var>,
    /// The table that a statement writes, and the variables of its row, which decide `tableoid`.
    pub written: Option<(RelationId, Vec<Var>)>,
    /// The name that an alias hides.
    pub hidden_name: Option<String>,
    /// The variables of a table's primary key, on which the other columns depend.
    pub key: Vec<Var>,
    pub locator: Option<(RelationId, Var)>,
    /// A function of one column, whose name stands for that value and not for a row.
    pub is_scalar: bool,
    pub presence: Presence,
}

/// Whether each row of the query has a row of an item.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Always,
    /// The item has a row unless an outer join has made this variable NULL.
    Marked(Var),
    Unmarked,
}

impl Item {
    pub fn new(name: Option<String>, columns: Vec<(String, Expr)>) -> Self {
        Self { name, columns, has_visible_name: true, has_visible_columns: true, ..Self::default() }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.has_visible_name && self.name.as_deref() == Some(name)
    }

    pub fn column_holding(&self, var: Var) -> Option<&str> {
        let found = self.columns.iter().find(|(_, expr)| expr.kind == ExprKind::Column(var));
        found.map(|(name, _)| name.as_str())
    }
}

impl Level {
    fn visible(&self) -> &[Item] {
        &self.items[self.first_visible..]
    }

    /// What `*` and a bare name see.
    pub fn columns(&self) -> impl Iterator<Item = &(String, Expr)> {
        self.visible().iter().filter(|item| item.has_visible_columns).flat_map(|it| &it.columns)
    }

    /// The items in which a bare name finds a column.
    pub fn holders_of(&self, name: &str) -> impl Iterator<Item = &Item> {
        let offering = self.visible().iter().filter(|item| item.has_visible_columns);
        offering.filter(move |item| item.columns.iter().any(|column| column.0 == name))
    }
}

/// The index of an item's level, and the item's index within that level.
pub type ItemId = (usize, usize);

fn only<'c>(
    columns: impl Iterator<Item = &'c (String, Expr)>,
    name: &str,
) -> Result<Option<&'c Expr>> {
    let mut matching = columns.filter(|column| column.0 == name);
    match (matching.next(), matching.next()) {
        (_, Some(_)) => bail!(AmbiguousColumn, "column reference \"{name}\" is ambiguous"),
        (found, None) => Ok(found.map(|column| &column.1)),
    }
}

impl Binder<'_> {
    pub fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("expressions are bound within a level")
    }

    pub fn in_level<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> T) -> T {
        self.levels.push(Level {
            clause,
            items: Vec::new(),
            first_visible: 0,
            windows: Vec::new(),
            pending: Pending::default(),
            references: Vec::new(),
        });
        let bound = bind(self);
        self.levels.pop();
        bound
    }

    pub fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::replace(&mut self.level().clause, clause);
        let bound = bind(self);
        self.level().clause = outer;
        bound
    }

    pub fn seeing_items_from<T>(&mut self, first: usize, bind: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::replace(&mut self.level().first_visible, first);
        let bound = bind(self);
        self.level().first_visible = outer;
        bound
    }

    pub fn columns_of(&self, rel: &Rel) -> Vec<(String, Expr)> {
        let column = |&var: &Var| (self.variables[var].field.name.clone(), self.read(var));
        rel.vars.iter().map(column).collect()
    }

    /// Resolves a name to a column, or else to the whole row of an item.
    /// In a function's body, a name that is neither may be a parameter.
    pub fn column(&mut self, name: &[String], at: At) -> Result<Expr> {
        self.column_of_item(name, at).or_else(|error| match error.state {
            SqlState::UndefinedColumn | SqlState::UndefinedTable => {
                self.named_argument(name).ok_or(error)
            }
            _ => Err(error),
        })
    }

    fn column_of_item(&mut self, name: &[String], at: At) -> Result<Expr> {
        let found = match name {
            [name] => self.bare_column(name, at)?,
            [table @ .., name] => {
                let (level, item) = self.item(table)?;
                let found = only(self.levels[level].items[item].columns.iter(), name)?.cloned();
                let Some(found) = found.or_else(|| self.system_column((level, item), name)) else {
                    let table = &table[table.len() - 1];
                    bail!(UndefinedColumn, "column {table}.{name} does not exist");
                };
                found
            }
            [] => return Err(Error::internal("a column without a name")),
        };
        self.note_reference(&found, at);
        Ok(found)
    }

    fn bare_column(&mut self, name: &String, at: At) -> Result<Expr> {
        for depth in (0..self.levels.len()).rev() {
            let level = &self.levels[depth];
            if let Some(found) = only(level.columns(), name)? {
                return Ok(found.clone());
            }
            let mut found = Vec::new();
            for index in level.first_visible..level.items.len() {
                if self.levels[depth].items[index].has_visible_columns {
                    let column = self.system_column((depth, index), name);
                    found.extend(column.map(|column| (name.clone(), column)));
                }
            }
            if let Some(found) = only(found.iter(), name)? {
                return Ok(found.clone());
            }
        }
        if let Ok(item) = self.item(std::slice::from_ref(name)) {
            return Ok(self.whole_row(item, at));
        }
        if self.level().clause == Clause::Default {
            bail!(FeatureNotSupported, "cannot use column reference in DEFAULT expression");
        }
        let error = sql_error!(UndefinedColumn, "column \"{name}\" does not exist");
        let mut items = self.levels.iter().rev().flat_map(|level| &level.items);
        let holder = items.find(|item| item.columns.iter().any(|column| column.0 == *name));
        Err(match holder.and_then(|item| item.name.as_ref()) {
            Some(table) => error.with_hint(format!(
                "There is a column named \"{name}\" in table \"{table}\", but it cannot be \
                 referenced from this part of the query."
            )),
            None => error,
        })
    }

    fn system_column(&mut self, (level, index): ItemId, name: &str) -> Option<Expr> {
        let item = &self.levels[level].items[index];
        if let Some((table, row)) = item.written.as_ref().filter(|_| name == TABLE_OID) {
            let table = self.context.catalog.relation(*table)?;
            let mut holder = self.context.holder_of_row(table, table).ok()?;
            holder.map_columns(&|place| row[place]);
            return Some(holder);
        }
        if let Some(partition) = item.partition.filter(|_| name == TABLE_OID) {
            return Some(self.read(partition));
        }
        if name == XMIN {
            return super::xmin::xmin_of(self.context.catalog, item);
        }
        let table = item.table_oid.filter(|_| name == TABLE_OID)?;
        Some(self.if_present(item.presence, Expr::literal(Datum::Oid(table.0), DataType::Oid)))
    }

    /// A definition keeps the name that its database had when it was written.
    fn is_own_database(&self, name: &str) -> bool {
        !self.names.stored.is_empty() || name == self.context.catalog.database().name
    }

    pub fn item(&self, written: &[String]) -> Result<ItemId> {
        let (schema, name) = match written {
            [name] => (None, name),
            [schema, name] => (Some(schema), name),
            [database, schema, name] if self.is_own_database(database) => (Some(schema), name),
            [_, _, _] => return Err(Error::unsupported("a cross-database reference")),
            _ => bail!(SyntaxError, "improper qualified name (too many dotted names)"),
        };
        let schema = schema.map(|schema| self.qualifying_schema(schema, name));
        let is_meant = |item: &Item| {
            item.is_named(name) && schema.is_none_or(|id| id.is_some() && id == item.schema)
        };
        for (depth, level) in self.levels.iter().enumerate().rev() {
            let mut found =
                (level.first_visible..level.items.len()).filter(|at| is_meant(&level.items[*at]));
            match (found.next(), found.next()) {
                (Some(index), None) => return Ok((depth, index)),
                (Some(_), _) => bail!(AmbiguousAlias, "table reference \"{name}\" is ambiguous"),
                (None, _) => {}
            }
        }
        Err(self.missing_item(name))
    }

    fn missing_item(&self, name: &str) -> Error {
        let hint = self.levels.iter().rev().flat_map(|level| &level.items).find_map(|item| {
            let own = item.name.as_deref()?;
            if own == name {
                return Some(format!(
                    "There is an entry for table \"{name}\", but it cannot be referenced from this \
                     part of the query."
                ));
            }
            (item.hidden_name.as_deref() == Some(name))
                .then(|| format!("Perhaps you meant to reference the table alias \"{own}\"."))
        });
        match hint {
            Some(hint) => sql_error!(
                UndefinedTable,
                "invalid reference to FROM-clause entry for table \"{name}\""
            )
            .with_hint(hint),
            None => sql_error!(UndefinedTable, "missing FROM-clause entry for table \"{name}\""),
        }
    }

    pub fn whole_row(&mut self, (level, index): ItemId, at: At) -> Expr {
        let item = &self.levels[level].items[index];
        let names = Some(item.columns.iter().map(|column| column.0.as_str().into()).collect());
        let fields = item.columns.iter().map(|column| column.1.clone()).collect();
        let record = Expr { kind: ExprKind::Record { fields, names }, ty: DataType::Record };
        let row = match item.is_scalar {
            true => item.columns[0].1.clone(),
            false => self.if_present(item.presence, record),
        };
        self.note_reference(&row, at);
        row
    }

    /// Makes `value` NULL wherever an outer join found no row of the item.
    fn if_present(&mut self, presence: Presence, value: Expr) -> Expr {
        match presence {
            Presence::Always => value,
            Presence::Marked(mark) => {
                let ty = value.ty;
                let (branches, otherwise) = (vec![(self.read(mark), value)], Expr::null(ty).into());
                Expr { kind: ExprKind::Case { branches, otherwise }, ty }
            }
            Presence::Unmarked => {
                self.lacks_row_marks = true;
                value
            }
        }
    }

    pub fn note_reference(&mut self, expr: &Expr, at: At) {
        expr.visit(&mut |node| {
            let ExprKind::Column(var) = node.kind else { return };
            let variable = &self.variables[var];
            variable.field.origin.into_iter().for_each(|origin| self.names.mark_used(origin));
            if let Some(level) = self.levels.get_mut(variable.level)
                && level.clause.allows_aggregates()
            {
                level.references.push((var, at));
            }
        });
    }
}
