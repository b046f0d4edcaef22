//! LIKE in CREATE TABLE: the columns of another relation, and on request what belongs to them.

use std::sync::Arc;

use super::DdlContext;
use super::column::{DefaultValue, set_default};
use super::constraint::check_constraint_name;
use super::identity::identity_sequence;
use super::index::{IndexDefinition, add_index, default_index_name};
use super::key::check_lacks_primary_key;
use crate::catalog::{Column, Definition, IndexKey, KeyConstraint, Relation, RelationKind};
use crate::error::{Result, bail};
use crate::parser::{Copied, SequenceOption};
use crate::plan::{ColumnId, RelationId};

pub struct Like<'s> {
    pub source: Arc<Relation>,
    pub including: &'s [Copied],
    /// The position of the first copied column in the new table.
    pub offset: usize,
}

impl Like<'_> {
    pub fn columns(&self) -> Result<Vec<Column>> {
        if matches!(self.source.kind, RelationKind::Index(_) | RelationKind::Sequence(_)) {
            bail!(WrongObjectType, "relation \"{}\" is invalid in LIKE clause", self.source.name);
        }
        let copy = |(_, column): (_, &Column)| Column {
            is_not_null: column.is_not_null,
            identity: column.identity.filter(|_| self.includes(Copied::Identity)),
            is_generated: column.is_generated && self.includes(Copied::Generated),
            comment: column.comment.clone().filter(|_| self.includes(Copied::Comments)),
            ..Column::new(&column.name, column.ty, column.typmod)
        };
        Ok(self.source.live_columns().map(copy).collect())
    }

    fn includes(&self, what: Copied) -> bool {
        self.including.contains(&what)
    }

    /// Dropped columns are not copied, so the others move up.
    fn new_id(&self, old: ColumnId) -> ColumnId {
        let earlier = self.source.live_columns().take_while(|(id, _)| *id != old);
        ColumnId((self.offset + earlier.count()) as u16)
    }

    /// Redirects an expression from the source's columns to their copies in the new table.
    fn repin(&self, definition: &mut Definition, table: RelationId) {
        for resolved in definition
            .resolved_names
            .iter_mut()
            .filter(|resolved| resolved.relation == self.source.id)
        {
            resolved.relation = table;
            resolved.columns.retain(|(_, id)| self.source.column(*id).is_some());
            let ids = resolved.columns.iter_mut().map(|(_, id)| id).chain(&mut resolved.used);
            ids.for_each(|id| *id = self.new_id(*id));
        }
    }
}

/// Copies the defaults, checks and indexes that INCLUDING asks for. The table already has the
/// columns.
pub fn copy_parts(ddl: &DdlContext, like: &Like, table: RelationId) -> Result<()> {
    for (old, column) in like.source.live_columns() {
        let source_of_value =
            if column.is_generated { Copied::Generated } else { Copied::Defaults };
        if column.identity.is_some() && like.includes(Copied::Identity) {
            let options = options_of(&*identity_sequence(ddl, &like.source, old)?);
            set_default(ddl, table, like.new_id(old), &DefaultValue::Sequence(options))?;
        } else if column.identity.is_none() && like.includes(source_of_value) {
            let mut default = column.default.clone();
            default.iter_mut().for_each(|default| like.repin(default, table));
            ddl.edit_column(table, like.new_id(old), |column| column.default = default)?;
        }
    }
    let source = like.source.as_table().filter(|_| like.includes(Copied::Constraints));
    for mut check in source.into_iter().flat_map(|source| source.checks.clone()) {
        check_constraint_name(ddl, &*ddl.relation(table)?, &check.name)?;
        like.repin(&mut check.condition, table);
        // The new table has no rows that could break it.
        check.is_unvalidated = false;
        check.comment.take_if(|_| !like.includes(Copied::Comments));
        ddl.edit_table(table, |table| table.checks.push(check))?;
    }
    if like.includes(Copied::Indexes) { copy_indexes(ddl, like, table) } else { Ok(()) }
}

fn copy_indexes(ddl: &DdlContext, like: &Like, table: RelationId) -> Result<()> {
    let catalog = ddl.catalog();
    let mut indexes: Vec<_> = catalog.indexes_on(like.source.id).collect();
    // Index entries point at the storage key, so the primary key is copied first.
    indexes.sort_by_key(|(_, index)| index.constraint != Some(KeyConstraint::PrimaryKey));
    for (relation, index) in indexes.into_iter().filter(|(it, _)| it.is_published) {
        let (mut index, on) = (index.clone(), ddl.relation(table)?);
        let mut columns = relation.columns[..index.keys.len()].to_vec();
        for ((key, _), column) in index.keys.iter_mut().zip(&mut columns) {
            match key {
                IndexKey::Column(id) => {
                    *id = like.new_id(*id);
                    *column = IndexDefinition::key_column(&on.columns[usize::from(id.0)]);
                }
                IndexKey::Expression(definition) => like.repin(definition, table),
            }
        }
        index.predicate.iter_mut().for_each(|predicate| like.repin(predicate, table));
        index.constraint_comment.take_if(|_| !like.includes(Copied::Comments));
        index.on = table;
        index.is_storage_key = index.constraint == Some(KeyConstraint::PrimaryKey);
        if index.is_storage_key {
            check_lacks_primary_key(ddl, &on)?;
        }
        let definition = IndexDefinition { index, columns };
        add_index(ddl, default_index_name(ddl, &on, &definition), definition)?;
    }
    Ok(())
}

fn options_of(sequence: &Relation) -> Vec<SequenceOption> {
    let RelationKind::Sequence(sequence) = &sequence.kind else { return Vec::new() };
    vec![
        SequenceOption::Start(sequence.start),
        SequenceOption::Increment(sequence.increment),
        SequenceOption::MinValue(Some(sequence.min)),
        SequenceOption::MaxValue(Some(sequence.max)),
        SequenceOption::Cycle(sequence.cycles),
    ]
}
