//! The built-in views. Each is parsed and bound when it is first named, so start-up pays for none.

use std::sync::LazyLock;

use super::{SCHEMAS, entries, with_access};
use crate::binder::BindContext;
use crate::catalog::{Catalog, Column, DeferredRelation, Relation, RelationKind, SchemaId};
use crate::error::Result;
use crate::parser;
use crate::plan::RelationId;
use crate::types::TimeZone;

/// Each file has a block of ids, and its views take them in order. Stored definitions hold those
/// ids and the places of columns, so a new view goes at the end of its file and a new column last.
const FIRST_VIEW_ID: u32 = 12_000;
const IDS_PER_FILE: usize = 500;

/// Each view starts a line with `CREATE VIEW schema.name AS`, and has a semicolon only at its end.
const FILES: &[&str] = &[
    include_str!("../../sql/system/pg_catalog.sql"),
    include_str!("../../sql/system/information_schema.sql"),
    include_str!("../../sql/system/rw_catalog.sql"),
    include_str!("../../sql/system/pg_catalog_tools.sql"),
];

pub fn views() -> &'static [DeferredRelation] {
    static VIEWS: LazyLock<Vec<DeferredRelation>> = LazyLock::new(|| {
        let defer = |view: ViewText| {
            DeferredRelation::new(view.id, view.schema, view.name, move || {
                let log = |error: &_| tracing::error!("built-in view {}: {error}", view.name);
                view.bind().inspect_err(log).ok().map(with_access)
            })
        };
        texts().flatten().map(defer).collect()
    });
    &VIEWS
}

#[derive(Clone, Copy)]
struct ViewText {
    id: RelationId,
    schema: SchemaId,
    name: &'static str,
    query: &'static str,
}

/// Yields `None` for a view that is not laid out as [`FILES`] describes.
fn texts() -> impl Iterator<Item = Option<ViewText>> {
    let files = (FIRST_VIEW_ID..).step_by(IDS_PER_FILE).zip(FILES);
    let statements = files.flat_map(|(first, file)| {
        (first..).map(RelationId).zip(file.split("\nCREATE VIEW ").skip(1))
    });
    statements.map(|(id, statement)| {
        let (name, rest) = statement.split_once(" AS\n")?;
        let (schema, name) = name.split_once('.')?;
        let schema = SCHEMAS.iter().find(|(_, known, _)| *known == schema)?.0;
        Some(ViewText { id, schema, name, query: rest.split_once(';')?.0 })
    })
}

impl ViewText {
    fn bind(self) -> Result<Relation> {
        static BUILT_IN: LazyLock<Result<Catalog>> = LazyLock::new(|| {
            let mut catalog = Catalog::default().with(&entries()?);
            catalog.deferred = views();
            Ok(catalog)
        });
        let binder = BindContext {
            catalog: BUILT_IN.as_ref().map_err(Clone::clone)?,
            search_path: &[SchemaId::PG_CATALOG],
            zone: &TimeZone::utc(),
            evaluates: &|_| false,
        };
        let (bound, definition) =
            binder.define_view(&parser::parse_query(self.query)?, self.query)?;
        let outputs = bound.columns.into_iter().flatten();
        let columns = outputs.map(|output| Column::new(output.name, output.ty, output.typmod));
        let kind = RelationKind::View(definition);
        Ok(Relation::new(self.id, self.schema, self.name, columns.collect(), kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_view_binds() {
        for view in texts().map(Option::unwrap) {
            view.bind().unwrap_or_else(|error| panic!("{}: {error}", view.name));
        }
    }
}
