//! The items of FROM: tables, views and subqueries, and their aliases.

use sqlparser::ast::{self, TableFactor};

use super::Tail;
use super::locking::{Locking, covering};
use crate::binder::names::resolved_fields;
use crate::binder::position::{self, Blame};
use crate::binder::refuse;
use crate::binder::scope::Item;
use crate::binder::state::Binder;
use crate::binder::styled::StyleUse;
use crate::binder::variables::{Field, Rel, Source, Var};
use crate::catalog::{Definition, IndexKey, KeyConstraint, Privileges, Relation, RelationKind};
use crate::error::{Error, Result, bail};
use crate::expr::{Expr, ExprKind, TimeUse, Volatility};
use crate::parser::{self, identifier, name_parts};
use crate::plan::{ColumnId, JoinKind, Plan, Scan};
use crate::types::DataType;

const TEXT_BYTES_PER_NODE: usize = 8;

/// What sqlparser takes for a table, which with arguments is a function.
pub struct TableName<'s> {
    pub name: &'s ast::ObjectName,
    pub alias: Option<&'s ast::TableAlias>,
    pub args: Option<&'s [ast::FunctionArg]>,
    with_ordinality: bool,
    /// ONLY leaves out the table's partitions.
    pub is_only: bool,
}

pub fn table_name(factor: &TableFactor) -> Result<Option<TableName<'_>>> {
    let TableFactor::Table {
        name,
        alias,
        args,
        with_hints,
        version,
        with_ordinality,
        partitions,
        json_path,
        sample,
        index_directives,
        inheritance,
    } = factor
    else {
        return Ok(None);
    };
    refuse(sample.is_some(), "TABLESAMPLE")?;
    let is_foreign =
        !(with_hints.is_empty() && partitions.is_empty() && index_directives.is_empty())
            || version.is_some()
            || json_path.is_some()
            || args.as_ref().is_some_and(|args| args.settings.is_some());
    refuse(is_foreign, "this option of a table")?;
    if *with_ordinality && args.is_none() {
        bail!(SyntaxError, "syntax error at or near \"WITH\"");
    }
    let args = args.as_ref().map(|ast::TableFunctionArgs { args, settings: _ }| &args[..]);
    let is_only = matches!(inheritance, Some(ast::TableInheritance::Only { .. }));
    let (alias, with_ordinality) = (alias.as_ref(), *with_ordinality);
    Ok(Some(TableName { name, alias, args, with_ordinality, is_only }))
}

impl Binder<'_> {
    /// Adds the items to the level, and gives their product.
    pub fn sources(&mut self, from: &[ast::TableWithJoins], locks: &[Locking]) -> Result<Rel> {
        let mut product = None;
        for tree in from {
            let first_new = self.level().items.len();
            let rel = self.join_tree(tree, locks)?;
            self.check_names(0, first_new)?;
            product = Some(match product {
                Some(left) => self.combine(JoinKind::Inner, left, rel, None)?,
                None => rel,
            });
        }
        Ok(product.unwrap_or_else(Rel::unit))
    }

    /// Checks that no item from index `first_new` on has the name of an item between `first` and
    /// `first_new`.
    pub fn check_names(&mut self, first: usize, first_new: usize) -> Result<()> {
        let (old, new) = self.level().items[first..].split_at(first_new - first);
        for item in new.iter().filter(|item| item.has_visible_name) {
            let Some(name) = &item.name else { continue };
            let differs = |other: &Item| item.schema.zip(other.schema).is_some_and(|(a, b)| a != b);
            if old.iter().any(|other| other.is_named(name) && !differs(other)) {
                bail!(DuplicateAlias, "table name \"{name}\" specified more than once");
            }
        }
        Ok(())
    }

    pub fn factor(&mut self, factor: &TableFactor, locks: &[Locking]) -> Result<Rel> {
        self.grow(1)?;
        if let Some(TableName { name, alias, args, with_ordinality, is_only }) = table_name(factor)?
        {
            let at = position::of_name(name);
            let Some(args) = args else {
                let (mut rel, item) =
                    self.named_source(&name_parts(name)?, alias, locks).blame(at)?;
                if is_only && item.partition.is_some() {
                    rel.plan = Plan::Values { rows: Vec::new(), types: rel.plan.types() };
                }
                self.note_carried(&rel);
                return self.add_item(item, alias).map(|()| rel);
            };
            return self.table_function(name, args, with_ordinality, alias).blame(at);
        }
        match factor {
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let name = alias.as_ref().map(|alias| identifier(&alias.name));
                let tail =
                    Tail { locks: covering(locks, &name.unwrap_or_default()), ..Tail::default() };
                let first = if *lateral { 0 } else { self.level().items.len() };
                let output = self.seeing_items_from(first, |it| it.open_query(subquery, tail))?;
                let output = self.typed(output)?;
                let fields = output.fields();
                let rel = self.introduce(output.plan, fields);
                self.add_item(Item::new(None, self.columns_of(&rel)), alias.as_ref()).map(|()| rel)
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => self
                .table_function(name, args, *with_ordinality, alias.as_ref())
                .blame(position::of_name(name)),
            TableFactor::UNNEST {
                alias,
                array_exprs,
                with_offset: false,
                with_offset_alias: None,
                with_ordinality,
            } => {
                let argument = |array: &ast::Expr| ast::FunctionArg::Unnamed(array.clone().into());
                let args: Vec<_> = array_exprs.iter().map(argument).collect();
                let name = ast::Ident::new("unnest").into();
                self.table_function(&name, &args, *with_ordinality, alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let first = self.level().items.len();
                let rel = self.join_tree(table_with_joins, locks)?;
                if alias.is_some() {
                    let item = Item::new(None, self.take_columns(first));
                    self.level().items[first..]
                        .iter_mut()
                        .for_each(|it| it.has_visible_name = false);
                    self.add_item(item, alias.as_ref())?;
                }
                Ok(rel)
            }
            other => Err(Error::unsupported(format_args!("{other} in FROM"))),
        }
    }

    pub fn add_item(&mut self, mut item: Item, alias: Option<&ast::TableAlias>) -> Result<()> {
        if let Some(ast::TableAlias { explicit: _, name, columns, at }) = alias {
            refuse(at.is_some(), "AT in an alias")?;
            let name = identifier(name);
            let (available, specified) = (item.columns.len(), columns.len());
            if specified > available {
                bail!(
                    InvalidColumnReference,
                    "table \"{name}\" has {available} columns available but {specified} columns \
                     specified"
                );
            }
            for (column, ast::TableAliasColumnDef { name, data_type }) in
                item.columns.iter_mut().zip(columns)
            {
                if data_type.is_some() {
                    bail!(
                        SyntaxError,
                        "a column definition list is only allowed for functions returning \"record\""
                    );
                }
                column.0 = identifier(name);
            }
            (item.hidden_name, item.schema) = (item.name.replace(name), None);
        }
        self.level().items.push(item);
        Ok(())
    }

    /// A WITH query or a relation.
    pub fn named_source(
        &mut self,
        written: &[String],
        alias: Option<&ast::TableAlias>,
        locks: &[Locking],
    ) -> Result<(Rel, Item)> {
        let name = written.last().cloned();
        if let [name] = written
            && let Some((plan, fields)) = self.read_cte(name)?
        {
            let rel = self.introduce(plan, fields);
            let item = Item::new(Some(name.clone()), self.columns_of(&rel));
            return Ok((rel, item));
        }
        let (relation, resolved) = self.relation(written)?;
        let label = alias.map(|alias| identifier(&alias.name)).or_else(|| name.clone());
        let locks = covering(locks, &label.unwrap_or_default());
        let locking = if locks.is_empty() { Privileges::NONE } else { Privileges::UPDATE };
        self.names.need(relation.id, Privileges::SELECT | locking);
        let (ids, fields): (Vec<_>, Vec<_>) =
            resolved_fields(&resolved, &relation).into_iter().unzip();
        let mut columns: Vec<_> = ids.iter().copied().zip(fields.iter().map(|it| it.ty)).collect();
        let is_locked = !locks.is_empty() && relation.as_table().is_some();
        let plan = match &relation.kind {
            RelationKind::View(definition) => self.expand(definition, &columns, locks)?,
            RelationKind::MaterializedView(_) if !locks.is_empty() => {
                bail!(
                    WrongObjectType,
                    "cannot lock rows in materialized view \"{}\"",
                    relation.name
                )
            }
            RelationKind::MaterializedView(view) if (self.context.evaluates)(relation.id) => {
                let plan = self.expand(&view.definition, &columns, locks)?;
                let is_moved = view.definition.zone.name() != self.context.zone.name();
                refuse(
                    is_moved && plan.any(&|node| node.exprs().into_iter().any(reads_zone)),
                    "reading a materialized view of another time zone while it is rebuilt or has \
                     uncommitted changes",
                )?;
                let mut styles = StyleUse::default();
                plan.visit(&mut |node| styles.note_plan(node));
                refuse(
                    styles.tells_apart(view.definition.zone.styles, self.context.zone.styles),
                    "reading a materialized view of another DateStyle or IntervalStyle while it is \
                     rebuilt or has uncommitted changes",
                )?;
                plan
            }
            RelationKind::Index(_) => bail!(WrongObjectType, "\"{}\" is an index", relation.name),
            _ => {
                columns.extend(is_locked.then_some((ColumnId::LOCATOR, DataType::Bytea)));
                let partition = (ColumnId::PARTITION, DataType::Oid);
                columns.extend(relation.is_partitioned().then_some(partition));
                Plan::Scan(Scan { relation: relation.id, columns, lookup: None })
            }
        };
        let mut rel = self.introduce(plan, fields);
        let mut item = Item::new(name, self.columns_of(&rel));
        item.schema = Some(relation.schema);
        item.table_oid = (!matches!(relation.kind, RelationKind::View(_))).then_some(relation.id);
        let var_of = |id: &ColumnId| Some(rel.vars[ids.iter().position(|known| known == id)?]);
        let key: Option<Vec<Var>> = self.primary_key(&relation).iter().map(var_of).collect();
        item.key = key.unwrap_or_default();
        if is_locked {
            let locator = self.declare(Field::new("", DataType::Bytea), Source::Temporary);
            item.locator = Some((relation.id, locator));
            rel.vars.push(locator);
        }
        if relation.is_partitioned() {
            let partition = self.declare(Field::new("tableoid", DataType::Oid), Source::Input);
            item.partition = Some(partition);
            rel.vars.push(partition);
        }
        Ok((rel, item))
    }

    /// Binds a view's definition, and gives the plan of these columns of it.
    fn expand(
        &mut self,
        definition: &Definition,
        columns: &[(ColumnId, DataType)],
        locks: Vec<Locking>,
    ) -> Result<Plan> {
        self.grow(definition.sql.len() / TEXT_BYTES_PER_NODE)?;
        self.in_definition(definition, |binder| {
            let query = parser::parse_query(&definition.sql)?;
            let output = binder.open_query(&query, Tail { locks, ..Tail::default() })?;
            let plan = binder.typed(output)?.plan;
            let given = plan.column_exprs();
            let column = |(id, ty): &(ColumnId, _)| match given.get(usize::from(id.0)) {
                Some(column) if column.ty == *ty => Ok(column.clone()),
                // An earlier release gave the system tables' transaction ids the type `oid`.
                Some(column) if column.ty == DataType::Xid => Ok(column.clone().cast(*ty)),
                _ => Err(Error::internal("a view's query no longer gives its columns")),
            };
            Ok(plan.project(columns.iter().map(column).collect::<Result<_>>()?))
        })
    }

    fn primary_key(&self, table: &Relation) -> Vec<ColumnId> {
        let mut indexes = self.context.catalog.indexes_on(table.id).map(|(_, index)| index);
        let index = indexes.find(|index| index.constraint == Some(KeyConstraint::PrimaryKey));
        let keys = index.into_iter().flat_map(|index| &index.keys);
        keys.filter_map(|(key, _)| if let IndexKey::Column(id) = key { Some(*id) } else { None })
            .collect()
    }
}

fn reads_zone(expr: &Expr) -> bool {
    let is_instant = |expr: &Expr| expr.ty.bound_type() == DataType::Timestamptz;
    expr.any(&|node| match (&node.kind, node.volatility()) {
        (_, Volatility::Zoned) => node.any(&is_instant),
        // These are `current_date`, `now()::date`, `date_trunc('day', now())` and their like.
        (ExprKind::Cast { arg, .. }, Volatility::Clock) => is_instant(arg) != is_instant(node),
        (ExprKind::Call { function, .. }, Volatility::Clock) => match function.volatility {
            Volatility::Clock => !is_instant(node),
            Volatility::Zoned => matches!(function.time_use, Some(TimeUse::Rounds(_))),
            _ => false,
        },
        _ => false,
    })
}
