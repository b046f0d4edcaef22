//! Indexes and constraints.

use super::relations::is_finished;
use super::user_types::DomainConstraint;
use super::{PG_CONSTRAINT, column_number, part_oid, types};
use crate::catalog::{
    Catalog, Check, CheckTiming, ForeignKey, Index, IndexKey, KeyConstraint, ReferentialAction,
    Relation,
};
use crate::error::Result;
use crate::plan::{ColumnId, RelationId};
use crate::system::names::Names;
use crate::system::table::{SystemTable, oid, row, table};
use crate::system::{Sources, restate};
use crate::types::{Datum, Row};

pub(super) const TABLES: &[SystemTable] = &[
    table(
        2610,
        "pg_index",
        "indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool,
         indnullsnotdistinct bool, indisprimary bool, indisexclusion bool = f,
         indimmediate bool = t, indisclustered bool = f, indisvalid bool, indcheckxmin bool = f,
         indisready bool = t, indislive bool = t, indisreplident bool = f, indkey int2vector,
         indcollation oidvector, indclass oidvector, indoption int2vector, indexprs text,
         indpred text",
        indexes,
    ),
    table(
        PG_CONSTRAINT,
        "pg_constraint",
        "oid oid, conname name, connamespace oid, contype char, condeferrable bool,
         condeferred bool, convalidated bool, conrelid oid, contypid oid, conindid oid,
         conparentid oid, confrelid oid, confupdtype char, confdeltype char,
         confmatchtype char, conislocal bool, coninhcount int4, connoinherit bool,
         conkey int2[], confkey int2[], conpfeqop oid[] = NULL, conppeqop oid[] = NULL,
         conffeqop oid[] = NULL, confdelsetcols int2[] = NULL, conexclop oid[] = NULL, conbin text",
        constraints,
    ),
];

pub struct Constraint<'a> {
    /// A primary key or a unique constraint has the OID of its index.
    pub oid: u32,
    pub name: &'a str,
    pub table: &'a Relation,
    pub rule: Rule<'a>,
}

pub enum Rule<'a> {
    Key(KeyConstraint, &'a Index),
    Check(&'a Check),
    Foreign(&'a ForeignKey),
}

impl<'a> Constraint<'a> {
    pub fn all_of(catalog: &'a Catalog, table: &'a Relation) -> impl Iterator<Item = Self> {
        let indexes = catalog.indexes_on(table.id).filter(|(named, _)| named.is_published);
        let keys = indexes.filter_map(move |(named, index)| {
            let rule = Rule::Key(index.constraint?, index);
            Some(Self { oid: named.id.0, name: &named.name, table, rule })
        });
        let checks = table.as_table().into_iter().flat_map(|table| &table.checks);
        let foreign = table.foreign_keys().iter().map(|key| (&key.name, Rule::Foreign(key)));
        let rules = checks.map(|check| (&check.name, Rule::Check(check))).chain(foreign);
        keys.chain(rules.enumerate().map(move |(place, (name, rule))| Self {
            oid: part_oid(table.id, place),
            name,
            table,
            rule,
        }))
    }

    pub fn find(catalog: &'a Catalog, oid: u32) -> Option<Self> {
        catalog.relations().flat_map(|table| Self::all_of(catalog, table)).find(|it| it.oid == oid)
    }

    pub fn is_valid(&self) -> bool {
        match self.rule {
            Rule::Key(..) => true,
            Rule::Check(check) => !check.is_unvalidated,
            Rule::Foreign(key) => key.is_valid,
        }
    }

    pub fn comment(&self) -> &'a Option<String> {
        match self.rule {
            Rule::Key(_, index) => &index.constraint_comment,
            Rule::Check(check) => &check.comment,
            Rule::Foreign(key) => &key.comment,
        }
    }

    /// Finds the constraint of a partition's parent from which it has this one.
    fn inherited_from(&self, catalog: &'a Catalog) -> Option<Self> {
        let mut theirs = Self::all_of(catalog, catalog.partition_parent(self.table)?);
        theirs.find(|it| match (&self.rule, &it.rule) {
            (Rule::Key(..), Rule::Key(..)) => {
                let index = catalog.relation(RelationId(self.oid));
                index.is_some_and(|index| index.partitioning.parent == Some(RelationId(it.oid)))
            }
            (Rule::Check(_), Rule::Check(_)) => it.name == self.name,
            (Rule::Foreign(own), Rule::Foreign(key)) => {
                catalog.inherited_from(self.table, own) == Some(*key)
            }
            _ => false,
        })
    }

    pub(super) fn columns(&self) -> Vec<ColumnId> {
        match self.rule {
            Rule::Key(_, index) => {
                index.keys.iter().filter_map(|(key, _)| column_of(key)).collect()
            }
            Rule::Foreign(key) => key.columns.clone(),
            Rule::Check(check) => {
                let own = check
                    .condition
                    .resolved_names
                    .iter()
                    .filter(|resolved| resolved.relation == self.table.id);
                own.flat_map(|resolved| resolved.used.iter().copied()).collect()
            }
        }
    }
}

fn column_of(key: &IndexKey) -> Option<ColumnId> {
    if let IndexKey::Column(column) = key { Some(*column) } else { None }
}

fn indexes(sources: &Sources) -> Result<Vec<Row>> {
    let (names, mut rows) = (sources.names(), Vec::new());
    for relation in sources.user_relations() {
        let Some(index) = relation.as_index() else { continue };
        let Some(on) = sources.catalog.relation(index.on) else { continue };
        let show = |definition| restate::expression(&names, on, definition).map(|it| it.enclosed());
        let expressions = index.keys.iter().filter_map(|(key, _)| match key {
            IndexKey::Expression(definition) => Some(show(definition)),
            IndexKey::Column(_) => None,
        });
        let expressions = expressions.collect::<Result<Vec<_>>>()?;
        let numbers = index.keys.iter().map(|(key, _)| column_of(key).map_or(0, column_number));
        let options = index.keys.iter().map(|(_, order)| {
            Datum::Int2(i16::from(order.descending) | i16::from(order.nulls_first) << 1)
        });
        let key_types = || relation.columns.iter().take(index.keys.len()).map(|column| column.ty);
        let classes = relation.operator_classes();
        rows.push(row![
            oid(relation.id.0),
            oid(index.on.0),
            index.keys.len() as i16,
            index.keys.len() as i16,
            index.is_unique,
            index.nulls_collide,
            index.constraint == Some(KeyConstraint::PrimaryKey),
            is_finished(sources.catalog, relation)
                && sources.catalog.covers_all_partitions(relation),
            Datum::vector(numbers.map(Datum::Int2).collect()),
            Datum::vector(key_types().map(|ty| oid(types::collation(ty))).collect()),
            Datum::vector(classes.map(|class| oid(class.map_or(0, |it| it.oid))).collect()),
            Datum::vector(options.collect()),
            (!expressions.is_empty()).then(|| expressions.join(", ")),
            index.predicate.as_ref().map(show).transpose()?,
        ]);
    }
    Ok(rows)
}

fn constraints(sources: &Sources) -> Result<Vec<Row>> {
    let names = sources.names();
    let all = sources.user_relations().flat_map(|it| Constraint::all_of(sources.catalog, it));
    let rows = all.map(|constraint| {
        let table = constraint.table;
        let (kind, index, condition) = match constraint.rule {
            Rule::Key(KeyConstraint::PrimaryKey, _) => ("p", constraint.oid, None),
            Rule::Key(KeyConstraint::Unique, _) => ("u", constraint.oid, None),
            Rule::Foreign(key) => ("f", key.index.0, None),
            Rule::Check(check) => {
                ("c", 0, Some(restate::expression(&names, table, &check.condition)?))
            }
        };
        let numbers = |columns: &[ColumnId]| {
            let numbers = columns.iter().map(|id| column_number(*id).into());
            (!columns.is_empty()).then(|| Datum::array(numbers.collect()))
        };
        let foreign = if let Rule::Foreign(key) = constraint.rule { Some(key) } else { None };
        let timing = foreign.map_or(CheckTiming::NotDeferrable, |key| key.timing);
        let parent = constraint.inherited_from(sources.catalog);
        Ok(row![
            oid(constraint.oid),
            constraint.name,
            oid(table.schema.0),
            kind,
            timing != CheckTiming::NotDeferrable,
            timing == CheckTiming::InitiallyDeferred,
            constraint.is_valid(),
            oid(table.id.0),
            oid(0),
            oid(index),
            oid(parent.as_ref().filter(|_| kind != "c").map_or(0, |it| it.oid)),
            oid(foreign.map_or(0, |key| key.parent.0)),
            foreign.map_or(" ", |key| action_code(key.on_update)),
            foreign.map_or(" ", |key| action_code(key.on_delete)),
            foreign.map_or(" ", |key| if key.is_full { "f" } else { "s" }),
            parent.is_none(),
            i32::from(parent.is_some()),
            condition.is_none(),
            numbers(&constraint.columns()),
            foreign.and_then(|key| numbers(&key.referenced)),
            condition.map(|condition| condition.enclosed()),
        ])
    });
    rows.chain(DomainConstraint::all(sources.catalog).map(|it| of_domain(&names, &it))).collect()
}

fn of_domain(names: &Names, constraint: &DomainConstraint) -> Result<Row> {
    let DomainConstraint { domain, check, .. } = constraint;
    Ok(row![
        oid(constraint.oid),
        check.name.as_str(),
        oid(domain.schema.0),
        "c",
        false,
        false,
        check.is_valid,
        oid(0),
        oid(domain.id().0),
        oid(0),
        oid(0),
        oid(0),
        " ",
        " ",
        " ",
        true,
        0,
        false,
        Datum::Null,
        Datum::Null,
        constraint.condition(names)?.enclosed(),
    ])
}

fn action_code(action: ReferentialAction) -> &'static str {
    match action {
        ReferentialAction::NoAction => "a",
        ReferentialAction::Restrict => "r",
        ReferentialAction::Cascade => "c",
        ReferentialAction::SetNull => "n",
        ReferentialAction::SetDefault => "d",
    }
}
