//! The names of relations: looked up in the catalog for a statement, and in the pins for a stored
//! definition.

use std::mem;
use std::sync::Arc;

use super::BindContext;
use super::state::Binder;
use super::variables::Field;
use crate::catalog::{Definition, Pin, Privileges, Relation, Schema, SchemaId};
use crate::config;
use crate::error::{Error, Result, bail, sql_error};
use crate::limits::MAX_NESTED_VIEWS;
use crate::parser::TEMPORARY_SCHEMA;
use crate::plan::{ColumnId, RelationId};

#[derive(Default)]
pub struct Names {
    /// What the statement's own text has named.
    recorded: Vec<Pin>,
    /// The pins of the definitions that are being bound, innermost last.
    stored: Vec<Vec<Pin>>,
    /// The text has used a relation's name for a type.
    pub has_row_type: bool,
}

impl Names {
    pub fn into_pins(self) -> Vec<Pin> {
        self.recorded
    }

    pub fn mark_used(&mut self, (relation, column): (RelationId, ColumnId)) {
        if !self.stored.is_empty() {
            return;
        }
        let pin = self.recorded.iter_mut().find(|pin| pin.relation == relation);
        if let Some(pin) = pin.filter(|pin| !pin.used.contains(&column)) {
            pin.used.push(column);
            pin.needs = pin.needs | Privileges::SELECT;
        }
    }

    /// Records that the statement needs privileges on a relation. What a stored definition needs is
    /// recorded in its own pins instead, and is checked against its owner.
    pub fn need(&mut self, relation: RelationId, privileges: Privileges) {
        let pin = self.recorded.iter_mut().find(|pin| pin.relation == relation);
        if let Some(pin) = pin.filter(|_| self.stored.is_empty()) {
            pin.needs = pin.needs | privileges;
        }
    }

    pub fn mark_key_used(&mut self, relation: RelationId) {
        if self.stored.is_empty() {
            let pins = self.recorded.iter_mut().filter(|pin| pin.relation == relation);
            pins.for_each(|pin| pin.uses_key = true);
        }
    }

    pub fn record(&mut self, pin: &Pin) {
        if self.stored.is_empty() && !self.recorded.iter().any(|it| it.written == pin.written) {
            self.recorded.push(pin.clone());
        }
    }
}

/// Records a relation's id and columns as they are now, so that a stored definition keeps its
/// meaning after they are renamed.
pub fn pin(written: &[String], relation: &Relation) -> Pin {
    let columns = relation.live_columns().map(|(id, column)| (column.name.clone(), id)).collect();
    let (written, needs) = (written.to_vec(), Privileges::NONE);
    Pin { written, relation: relation.id, columns, used: Vec::new(), needs, uses_key: false }
}

/// The pinned columns that still exist, under their pinned names.
pub fn pinned_fields(pin: &Pin, relation: &Relation) -> Vec<(ColumnId, Field)> {
    let field = |(name, id): &(String, ColumnId)| {
        let column = relation.column(*id)?;
        let origin = Some((relation.id, *id));
        Some((*id, Field { typmod: column.typmod, origin, ..Field::new(name, column.ty) }))
    };
    pin.columns.iter().filter_map(field).collect()
}

impl BindContext<'_> {
    pub fn relation(&self, name: &[String]) -> Result<Arc<Relation>> {
        let missing =
            || sql_error!(UndefinedTable, "relation \"{}\" does not exist", name.join("."));
        self.find_relation(name)?.ok_or_else(missing)
    }

    /// The only temporary schema in a search path is the session's own.
    pub fn find_schema(&self, name: &str) -> Option<&Arc<Schema>> {
        if name != TEMPORARY_SCHEMA {
            return self.catalog.schema_named(name);
        }
        self.search_path
            .iter()
            .filter_map(|id| self.catalog.schema(*id))
            .find(|it| it.is_temporary())
    }

    pub fn find_relation(&self, name: &[String]) -> Result<Option<Arc<Relation>>> {
        let catalog = self.catalog;
        let found = match name {
            [name] => self.search_path.iter().find_map(|it| catalog.relation_named(*it, name)),
            [database, _, _] if database != config::DATABASE => bail!(
                FeatureNotSupported,
                "cross-database references are not implemented: \"{}\"",
                name.join(".")
            ),
            [schema, name] | [_, schema, name] => {
                let Some(schema) = self.find_schema(schema) else { return Ok(None) };
                if schema.is_temporary() && !self.search_path.contains(&schema.id) {
                    bail!(FeatureNotSupported, "cannot access temporary tables of other sessions");
                }
                catalog.relation_named(schema.id, name)
            }
            _ => bail!(
                SyntaxError,
                "improper qualified name (too many dotted names): {}",
                name.join(".")
            ),
        };
        Ok(found.cloned())
    }
}

impl Binder<'_> {
    /// The views of the built-in schemas have no pins, and qualify their names.
    pub fn relation(&mut self, name: &[String]) -> Result<(Arc<Relation>, Pin)> {
        let mut pins = self.names.stored.last().into_iter().flatten();
        if let Some(pin) = pins.find(|pin| pin.written == name) {
            let relation = self.context.catalog.relation(pin.relation).ok_or_else(|| {
                sql_error!(UndefinedTable, "relation with OID {} does not exist", pin.relation)
            })?;
            return Ok((relation.clone(), pin.clone()));
        }
        let relation = self.context.relation(name)?;
        let pin = pin(name, &relation);
        self.names.record(&pin);
        Ok((relation, pin))
    }

    /// The schema that `schema.table.column` means. A definition's table may have moved since.
    pub fn qualifying_schema(&self, schema: &str, table: &str) -> Option<SchemaId> {
        let (catalog, pins) = (self.context.catalog, self.names.stored.last());
        let pinned = |written: &[&str]| {
            let is_written = |pin: &&Pin| match &pin.written[..] {
                [_, qualified @ ..] if qualified.len() == 2 => qualified == written,
                whole => whole == written,
            };
            Some(catalog.relation(pins?.iter().find(is_written)?.relation)?.schema)
        };
        let pinned = pinned(&[schema, table]).or_else(|| pinned(&[table]));
        pinned.or_else(|| Some(self.context.find_schema(schema)?.id))
    }

    /// Binds stored text, which sees nothing of the statement around it.
    pub fn in_definition<T>(
        &mut self,
        definition: &Definition,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.names.stored.len() == MAX_NESTED_VIEWS {
            bail!(StatementTooComplex, "views are too deeply nested");
        }
        self.names.stored.push(definition.pins.clone());
        let zone = mem::replace(&mut self.zone, definition.zone.clone());
        let (levels, ctes) = (mem::take(&mut self.levels), mem::take(&mut self.ctes));
        let bound = bind(self).map_err(Error::without_position);
        (self.zone, self.levels, self.ctes) = (zone, levels, ctes);
        self.names.stored.pop();
        bound
    }
}
