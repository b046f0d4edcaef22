//! The contents of an upstream schema, for IMPORT FOREIGN SCHEMA.

use serde::Deserialize;

use super::describe::BASE_TYPE;
use crate::catalog::BaseType;
use crate::error::{Result, bail};
use crate::remote::Connection;
use crate::types::{quote_identifier, quote_literal};

const SCHEMA: &str = include_str!("../../sql/source/schema.sql");

/// A row of `sql/source/schema.sql`.
#[derive(Deserialize)]
pub struct Listed {
    pub oid: u32,
    pub name: String,
    kind: char,
    pub is_partition: bool,
    /// A view's query, in which the names of its own schema are not qualified.
    pub query: Option<String>,
    /// The OIDs of the relations that the query reads.
    pub inputs: Vec<u32>,
    pub types: Vec<ListedType>,
    pub indexes: Vec<ListedIndex>,
}

/// An enum or a domain that a view's query names.
#[derive(Deserialize)]
pub struct ListedType {
    pub schema: String,
    pub name: String,
    pub is_domain: bool,
    pub base: BaseType,
}

#[derive(Deserialize)]
pub struct ListedIndex {
    pub name: String,
    pub is_unique: bool,
    /// A read here can use only a B-tree or hash index on plain columns and over all rows.
    pub is_usable: bool,
    pub columns: Vec<String>,
}

impl Listed {
    pub fn noun(&self) -> &'static str {
        match self.kind {
            'v' => "view",
            'm' => "materialized view",
            _ => "table",
        }
    }
}

/// Lists the schema's tables and views, each after those that it reads.
pub async fn list(connection: &mut Connection, schema: &str) -> Result<Vec<Listed>> {
    let name = quote_literal(&quote_identifier(schema));
    if connection
        .query(&format!("SELECT WHERE to_regnamespace({name}) IS NOT NULL"))
        .await?
        .is_empty()
    {
        bail!(InvalidSchemaName, "schema \"{schema}\" does not exist on the upstream");
    }
    connection.query(&format!("SELECT set_config('search_path', {name}, false)")).await?;
    let sql = SCHEMA.replace(":base_type", BASE_TYPE).replace(":schema", &name);
    let listed = connection.select(&sql).await?;
    connection.query("SET search_path = pg_catalog").await?;
    Ok(in_dependency_order(listed))
}

fn in_dependency_order(mut rest: Vec<Listed>) -> Vec<Listed> {
    let mut ordered = Vec::new();
    loop {
        let waiting: foldhash::HashSet<_> = rest.iter().map(|it| it.oid).collect();
        let count = ordered.len();
        ordered
            .extend(rest.extract_if(.., |it| !it.inputs.iter().any(|oid| waiting.contains(oid))));
        // Views that read one another in a cycle come last, and fail to be created.
        if ordered.len() == count {
            return ordered.into_iter().chain(rest).collect();
        }
    }
}
