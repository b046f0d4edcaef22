//! The parts of `information_schema` that list what cannot exist here. The rest are views.

use super::table::{SystemTable, empty};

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
    empty(
        11_302,
        "domains",
        "domain_catalog name, domain_schema name, domain_name name, data_type varchar,
         character_maximum_length int4, numeric_precision int4, numeric_scale int4,
         domain_default varchar, udt_catalog name, udt_schema name, udt_name name",
    ),
    empty(
        11_310,
        "domain_constraints",
        "constraint_catalog name, constraint_schema name, constraint_name name, domain_catalog name,
         domain_schema name, domain_name name, is_deferrable varchar, initially_deferred varchar",
    ),
    empty(
        11_311,
        "foreign_tables",
        "foreign_table_catalog name, foreign_table_schema name, foreign_table_name name,
         foreign_server_catalog name, foreign_server_name name",
    ),
];
