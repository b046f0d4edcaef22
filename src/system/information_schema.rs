//! The parts of `information_schema` that list domains, or what cannot exist here. The rest are
//! views.

use super::Sources;
use super::pg_catalog::user_types::{DomainConstraint, default_of};
use super::table::{SystemTable, empty, row, table};
use crate::catalog::SchemaId;
use crate::error::Result;
use crate::expr::{Expr, ZoneEnv};
use crate::types::{DataType, Datum, Row, TimeZone};

pub(super) const TABLES: &[SystemTable] = &[
    empty(
        11_301,
        "triggers",
        "trigger_catalog name, trigger_schema name, trigger_name name, event_manipulation varchar,
         event_object_catalog name, event_object_schema name, event_object_table name,
         action_order int4, action_condition varchar, action_statement varchar,
         action_orientation varchar, action_timing varchar, action_reference_old_table name,
         action_reference_new_table name, action_reference_old_row name,
         action_reference_new_row name, created timestamptz",
    ),
    table(
        11_302,
        "domains",
        "domain_catalog name, domain_schema name, domain_name name, data_type varchar,
         character_maximum_length int4, numeric_precision int4, numeric_scale int4,
         domain_default varchar, udt_catalog name, udt_schema name, udt_name name,
         character_octet_length int4, numeric_precision_radix int4, datetime_precision int4,
         interval_type varchar, interval_precision int4 = NULL, character_set_catalog name = NULL,
         character_set_schema name = NULL, character_set_name name = NULL,
         collation_catalog name = NULL, collation_schema name = NULL, collation_name name = NULL,
         scope_catalog name = NULL, scope_schema name = NULL, scope_name name = NULL,
         maximum_cardinality int4 = NULL, dtd_identifier name = 1",
        domains,
    ),
    table(
        11_310,
        "domain_constraints",
        "constraint_catalog name, constraint_schema name, constraint_name name, domain_catalog name,
         domain_schema name, domain_name name, is_deferrable varchar = NO,
         initially_deferred varchar = NO",
        domain_constraints,
    ),
    empty(
        11_311,
        "foreign_tables",
        "foreign_table_catalog name, foreign_table_schema name, foreign_table_name name,
         foreign_server_catalog name, foreign_server_name name",
    ),
];

fn domains(sources: &Sources) -> Result<Vec<Row>> {
    let (catalog, names, mut rows) = (sources.catalog, sources.names(), Vec::new());
    let database = catalog.database().name.as_str();
    for domain in catalog.types() {
        let Some((base, typmod)) = domain.description.over() else { continue };
        let base = catalog.current(base);
        let fact = |function| {
            let ty = Expr::literal(Datum::Oid(base.oid()), DataType::Oid);
            let args = vec![ty, Expr::literal(typmod.0.into(), DataType::Int4)];
            Expr::call(function, args)?.eval(&[], &ZoneEnv(TimeZone::utc()))
        };
        let entry = base.user_type().and_then(|user| catalog.named_type(user.id));
        rows.push(row![
            database,
            schema_name(sources, domain.schema),
            domain.name(),
            entry.map_or_else(|| base.to_string(), |_| "USER-DEFINED".into()),
            fact("_pg_char_max_length")?,
            fact("_pg_numeric_precision")?,
            fact("_pg_numeric_scale")?,
            default_of(&names, domain)?,
            database,
            schema_name(sources, entry.map_or(SchemaId::PG_CATALOG, |it| it.schema)),
            base.name(),
            fact("_pg_char_octet_length")?,
            fact("_pg_numeric_precision_radix")?,
            fact("_pg_datetime_precision")?,
            fact("_pg_interval_type")?,
        ]);
    }
    Ok(rows)
}

fn domain_constraints(sources: &Sources) -> Result<Vec<Row>> {
    let database = sources.catalog.database().name.as_str();
    let rows = DomainConstraint::all(sources.catalog).map(|it| {
        let schema = schema_name(sources, it.domain.schema);
        row![database, schema, it.check.name.as_str(), database, schema, it.domain.name()]
    });
    Ok(rows.collect())
}

fn schema_name<'a>(sources: &Sources<'a>, id: SchemaId) -> Option<&'a str> {
    sources.catalog.schema(id).map(|schema| schema.name.as_str())
}
