//! Tables that have a definition and a row count but no rows, which is all that planning needs.

use std::collections::BTreeMap;

use sqlparser::ast::{self, ColumnOption, Statement, TableConstraint};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;

use crate::binder::BindContext;
use crate::catalog::{Catalog, Column, Relation, RelationKind, Schema, SchemaId, Table};
use crate::error::Result;
use crate::parser::parse_query;
use crate::plan::fragment::plan_view;
use crate::plan::{
    ColumnId, Facts, IndexFacts, Query, RelationFacts, RelationId, StorageKey, optimize,
};
use crate::types::{SortOrder, TimeZone};

/// The server's default.
const VNODE_COUNT: u32 = 256;

pub struct Database {
    catalog: Catalog,
    facts: BTreeMap<RelationId, RelationFacts>,
    zone: TimeZone,
}

impl Database {
    /// Takes the CREATE TABLE and CREATE INDEX statements of `script`. `rows` gives each table's
    /// size.
    pub fn new(script: &str, rows: &[(&str, u64)]) -> Self {
        let catalog = Catalog::default().with(&[Schema::new(SchemaId::PUBLIC, "public").into()]);
        let mut database = Self { catalog, facts: BTreeMap::new(), zone: TimeZone::utc() };
        let statements = Parser::parse_sql(&PostgreSqlDialect {}, script).unwrap();
        for (id, statement) in (Catalog::FIRST_USER_ID..).map(RelationId).zip(statements) {
            match statement {
                Statement::CreateTable(table) => database.create_table(id, &table, rows),
                Statement::CreateIndex(index) => database.create_index(id, &index),
                _ => {}
            }
        }
        database
    }

    /// Tells the planner that all the tables are append-only.
    pub fn append_only(mut self) -> Self {
        self.facts.values_mut().for_each(|facts| facts.is_append_only = true);
        self
    }

    pub fn explain_query(&self, sql: &str) -> Result<Vec<String>> {
        Ok(optimize(self.bind(sql), self, &self.zone)?.explain(self))
    }

    pub fn explain_view(&self, sql: &str) -> Result<Vec<String>> {
        Ok(plan_view(self.bind(sql), self, &self.zone)?.explain(self))
    }

    fn bind(&self, sql: &str) -> Query {
        self.binder().bind_query(&parse_query(sql).expect(sql), None).expect(sql).query
    }

    fn binder(&self) -> BindContext<'_> {
        BindContext {
            catalog: &self.catalog,
            search_path: &[SchemaId::PUBLIC],
            zone: &self.zone,
            evaluates: &|_| false,
        }
    }

    fn create_table(&mut self, id: RelationId, table: &ast::CreateTable, rows: &[(&str, u64)]) {
        let (mut columns, mut key_names) = (Vec::new(), Vec::new());
        for column in &table.columns {
            let (ty, typmod) = self.binder().bind_type(&column.data_type).unwrap();
            columns.push(Column::new(&column.name.value, ty, typmod));
            if column.options.iter().any(|it| matches!(it.option, ColumnOption::PrimaryKey(_))) {
                key_names.push(column.name.value.clone());
            }
        }
        for constraint in &table.constraints {
            if let TableConstraint::PrimaryKey(key) = constraint {
                key_names.extend(key.columns.iter().map(ToString::to_string));
            }
        }
        let key = StorageKey {
            columns: key_columns(&columns, &key_names),
            is_unique: !key_names.is_empty(),
            hashed_values: Some(1),
            vnode_count: VNODE_COUNT,
        };
        let name = table.name.to_string();
        let &(_, rows) = rows.iter().find(|(table, _)| *table == name).expect(&name);
        let facts = RelationFacts {
            name,
            rows,
            key: Some(key.clone()),
            is_table: true,
            ..Default::default()
        };
        let kind = RelationKind::Table(Table {
            retention: None,
            is_append_only: false,
            key,
            checks: Vec::new(),
            foreign_keys: Vec::new(),
            ignores_foreign_keys: false,
            origin: None,
        });
        self.catalog.apply(&Relation::new(id, SchemaId::PUBLIC, &facts.name, columns, kind).into());
        self.facts.insert(id, facts);
    }

    fn create_index(&mut self, id: RelationId, index: &ast::CreateIndex) {
        let table = self.binder().relation(&[index.table_name.to_string()]).unwrap();
        let key_names: Vec<_> = index.columns.iter().map(ToString::to_string).collect();
        let columns = key_columns(&table.columns, &key_names);
        let indexes = &mut self.facts.get_mut(&table.id).unwrap().indexes;
        indexes.push(IndexFacts { id, columns, is_unique: index.unique });
        let name = index.name.as_ref().unwrap().to_string();
        self.facts.insert(id, RelationFacts { name, ..Default::default() });
    }
}

impl Facts for Database {
    fn relation(&self, id: RelationId) -> RelationFacts {
        self.facts[&id].clone()
    }

    /// This is so for TPC-H's `lineitem`.
    fn most_rows_per_first_key_value(&self, _table: RelationId) -> Option<usize> {
        Some(7)
    }
}

fn key_columns(columns: &[Column], names: &[String]) -> Vec<(ColumnId, SortOrder)> {
    let position = |name: &String| columns.iter().position(|it| it.name == *name).expect(name);
    names.iter().map(|name| (ColumnId(position(name) as u16), SortOrder::default())).collect()
}
