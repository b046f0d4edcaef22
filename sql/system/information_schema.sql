-- The standard's description of the catalog, with PostgreSQL 15's columns and their base types.
-- The standard knows no materialized views, so as in PostgreSQL they are in pg_matviews only.

CREATE VIEW information_schema.information_schema_catalog_name AS
SELECT current_database() AS catalog_name;

CREATE VIEW information_schema.schemata AS
SELECT current_database() AS catalog_name, nspname AS schema_name,
       pg_get_userbyid(nspowner) AS schema_owner, NULL::name AS default_character_set_catalog,
       NULL::name AS default_character_set_schema, NULL::name AS default_character_set_name,
       NULL::varchar AS sql_path
FROM pg_namespace
WHERE pg_has_role(nspowner, 'USAGE') OR has_schema_privilege(oid, 'CREATE, USAGE');

-- What the other views are about: the relations that the current role owns or has a privilege on.

CREATE VIEW information_schema._relations AS
SELECT r.oid AS id, current_database() AS catalog_name, s.nspname AS schema_name,
       r.relname AS name, r.relkind AS kind, r.relowner AS owner, r.relacl AS acl,
       r.relpersistence = 't' AS is_temporary,
       CASE WHEN r.relkind IN ('r', 'p') AND r.oid >= 16384 THEN 'YES' ELSE 'NO' END::varchar AS is_writable
FROM pg_namespace s
JOIN pg_class r ON r.relnamespace = s.oid AND r.relkind IN ('r', 'p', 'v', 'S')
                AND NOT pg_is_other_temp_schema(s.oid)
WHERE pg_has_role(r.relowner, 'USAGE')
   OR CASE r.relkind
          WHEN 'S' THEN has_sequence_privilege(r.oid, 'SELECT, UPDATE, USAGE')
          ELSE has_table_privilege(
              r.oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')
      END;

CREATE VIEW information_schema.tables AS
SELECT catalog_name AS table_catalog, schema_name AS table_schema, name AS table_name,
       CASE WHEN is_temporary THEN 'LOCAL TEMPORARY' WHEN kind = 'v' THEN 'VIEW'
            ELSE 'BASE TABLE' END::varchar AS table_type,
       NULL::name AS self_referencing_column_name, NULL::varchar AS reference_generation,
       NULL::name AS user_defined_type_catalog, NULL::name AS user_defined_type_schema,
       NULL::name AS user_defined_type_name, is_writable AS is_insertable_into,
       'NO'::varchar AS is_typed, NULL::varchar AS commit_action
FROM information_schema._relations
WHERE kind <> 'S';

CREATE VIEW information_schema.views AS
SELECT catalog_name AS table_catalog, schema_name AS table_schema, name AS table_name,
       pg_get_viewdef(id)::varchar AS view_definition, 'NONE'::varchar AS check_option,
       is_writable AS is_updatable, is_writable AS is_insertable_into,
       'NO'::varchar AS is_trigger_updatable, 'NO'::varchar AS is_trigger_deletable,
       'NO'::varchar AS is_trigger_insertable_into
FROM information_schema._relations
WHERE kind = 'v';

CREATE VIEW information_schema.columns AS
SELECT r.catalog_name AS table_catalog, r.schema_name AS table_schema, r.name AS table_name,
       attname AS column_name, attnum::integer AS ordinal_position,
       CASE attgenerated WHEN '' THEN adbin END::varchar AS column_default,
       CASE WHEN attnotnull OR ty.typnotnull THEN 'NO' ELSE 'YES' END::varchar AS is_nullable,
       CASE WHEN udt.typcategory = 'A' AND udt.typtype <> 'd' THEN 'ARRAY'
            WHEN udt_home.nspname <> 'pg_catalog' THEN 'USER-DEFINED'
            ELSE format_type(udt.oid, NULL) END::varchar AS data_type,
       _pg_char_max_length(udt.oid, greatest(atttypmod, ty.typtypmod)) AS character_maximum_length,
       _pg_char_octet_length(udt.oid, greatest(atttypmod, ty.typtypmod)) AS character_octet_length,
       _pg_numeric_precision(udt.oid, greatest(atttypmod, ty.typtypmod)) AS numeric_precision,
       _pg_numeric_precision_radix(udt.oid, greatest(atttypmod, ty.typtypmod)) AS numeric_precision_radix,
       _pg_numeric_scale(udt.oid, greatest(atttypmod, ty.typtypmod)) AS numeric_scale,
       _pg_datetime_precision(udt.oid, greatest(atttypmod, ty.typtypmod)) AS datetime_precision,
       _pg_interval_type(udt.oid, greatest(atttypmod, ty.typtypmod))::varchar AS interval_type,
       NULL::integer AS interval_precision,
       NULL::name AS character_set_catalog, NULL::name AS character_set_schema,
       NULL::name AS character_set_name,
       NULL::name AS collation_catalog, NULL::name AS collation_schema, NULL::name AS collation_name,
       CASE ty.typtype WHEN 'd' THEN r.catalog_name END AS domain_catalog,
       CASE ty.typtype WHEN 'd' THEN home.nspname END AS domain_schema,
       CASE ty.typtype WHEN 'd' THEN ty.typname END AS domain_name,
       r.catalog_name AS udt_catalog, udt_home.nspname AS udt_schema, udt.typname AS udt_name,
       NULL::name AS scope_catalog, NULL::name AS scope_schema, NULL::name AS scope_name,
       NULL::integer AS maximum_cardinality, attnum::name AS dtd_identifier,
       'NO'::varchar AS is_self_referencing,
       CASE attidentity WHEN '' THEN 'NO' ELSE 'YES' END::varchar AS is_identity,
       CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END::varchar
           AS identity_generation,
       seqstart::varchar AS identity_start, seqincrement::varchar AS identity_increment,
       seqmax::varchar AS identity_maximum, seqmin::varchar AS identity_minimum,
       CASE WHEN seqcycle THEN 'YES' ELSE 'NO' END::varchar AS identity_cycle,
       CASE attgenerated WHEN '' THEN 'NEVER' ELSE 'ALWAYS' END::varchar AS is_generated,
       CASE attgenerated WHEN 's' THEN adbin END::varchar AS generation_expression,
       r.is_writable AS is_updatable
FROM information_schema._relations r
JOIN pg_attribute ON attrelid = r.id AND NOT attisdropped
JOIN pg_type ty ON ty.oid = atttypid
JOIN pg_namespace home ON home.oid = ty.typnamespace
JOIN pg_type udt ON udt.oid = CASE ty.typtype WHEN 'd' THEN ty.typbasetype ELSE ty.oid END
JOIN pg_namespace udt_home ON udt_home.oid = udt.typnamespace
LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
LEFT JOIN (pg_sequence JOIN pg_depend ON objid = seqrelid AND deptype = 'i')
       ON refobjid = attrelid AND refobjsubid = attnum
WHERE r.kind <> 'S';

-- Of columns only.

CREATE VIEW information_schema.element_types AS
SELECT table_catalog AS object_catalog, table_schema AS object_schema, table_name AS object_name,
       'TABLE'::varchar AS object_type, dtd_identifier AS collection_type_identifier,
       CASE udt_schema WHEN 'pg_catalog' THEN format_type(element.oid, NULL)
           ELSE 'USER-DEFINED' END::varchar AS data_type,
       NULL::integer AS character_maximum_length, NULL::integer AS character_octet_length,
       character_set_catalog, character_set_schema, character_set_name,
       collation_catalog, collation_schema, collation_name,
       NULL::integer AS numeric_precision, NULL::integer AS numeric_precision_radix,
       NULL::integer AS numeric_scale, NULL::integer AS datetime_precision,
       NULL::varchar AS interval_type, interval_precision, NULL::varchar AS domain_default,
       udt_catalog, udt_schema, element.typname AS udt_name, scope_catalog, scope_schema, scope_name,
       maximum_cardinality, ('a' || dtd_identifier)::name AS dtd_identifier
FROM information_schema.columns
JOIN pg_namespace home ON home.nspname = udt_schema
JOIN pg_type list ON list.typname = udt_name AND list.typnamespace = home.oid AND data_type = 'ARRAY'
JOIN pg_type element ON element.oid = list.typelem;

-- Without those that belong to identity columns.

CREATE VIEW information_schema.sequences AS
SELECT r.catalog_name AS sequence_catalog, r.schema_name AS sequence_schema, r.name AS sequence_name,
       format_type(seqtypid, NULL)::varchar AS data_type,
       _pg_numeric_precision(seqtypid, -1) AS numeric_precision, 2 AS numeric_precision_radix,
       0 AS numeric_scale, seqstart::varchar AS start_value, seqmin::varchar AS minimum_value,
       seqmax::varchar AS maximum_value, seqincrement::varchar AS increment,
       CASE WHEN seqcycle THEN 'YES' ELSE 'NO' END::varchar AS cycle_option
FROM information_schema._relations r
JOIN pg_sequence ON seqrelid = r.id
WHERE r.id NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'i');

-- To the standard, NOT NULL is a check too.

CREATE VIEW information_schema._constraints AS
SELECT r.catalog_name, r.schema_name, r.name AS table_name, r.id AS table_id, c.*
FROM information_schema._relations r
JOIN (SELECT conrelid AS on_id, conname AS name, contype::text AS kind, conkey AS columns,
             '(' || conbin || ')' AS clause, condeferrable, condeferred, conindid, confrelid,
             confkey, confmatchtype::text, confupdtype::text, confdeltype::text
      FROM pg_constraint
      UNION ALL
      SELECT attrelid, concat_ws('_', relnamespace, attrelid, attnum, 'not_null')::name, 'c', NULL,
             quote_ident(attname) || ' IS NOT NULL', false, false, NULL, NULL, NULL, NULL, NULL, NULL
      FROM pg_attribute
      JOIN pg_class t ON t.oid = attrelid
      WHERE attnotnull) c ON c.on_id = r.id
WHERE r.kind IN ('r', 'p');

CREATE VIEW information_schema.table_constraints AS
SELECT catalog_name AS constraint_catalog, schema_name AS constraint_schema, name AS constraint_name,
       catalog_name AS table_catalog, schema_name AS table_schema, table_name,
       CASE kind WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' WHEN 'f' THEN 'FOREIGN KEY'
           ELSE 'CHECK' END::varchar AS constraint_type,
       CASE WHEN condeferrable THEN 'YES' ELSE 'NO' END::varchar AS is_deferrable,
       CASE WHEN condeferred THEN 'YES' ELSE 'NO' END::varchar AS initially_deferred,
       'YES'::varchar AS enforced, CASE kind WHEN 'u' THEN 'YES' END::varchar AS nulls_distinct
FROM information_schema._constraints;

CREATE VIEW information_schema.check_constraints AS
SELECT catalog_name AS constraint_catalog, schema_name AS constraint_schema, name AS constraint_name,
       clause::varchar AS check_clause
FROM information_schema._constraints
WHERE kind = 'c'
UNION ALL
SELECT current_database(), nspname, conname, ('(' || conbin || ')')::varchar
FROM pg_constraint
JOIN pg_namespace home ON home.oid = connamespace
WHERE contypid <> 0;

CREATE VIEW information_schema.key_column_usage AS
SELECT catalog_name AS constraint_catalog, schema_name AS constraint_schema, name AS constraint_name,
       catalog_name AS table_catalog, schema_name AS table_schema, table_name,
       attname AS column_name, array_position(columns, attnum) AS ordinal_position,
       (SELECT array_position(indkey::int2[], confkey[array_position(columns, attnum)])
               - array_lower(indkey::int2[], 1) + 1
        FROM pg_index WHERE kind = 'f' AND indexrelid = conindid) AS position_in_unique_constraint
FROM information_schema._constraints
JOIN pg_attribute ON attrelid = table_id AND attnum = ANY (columns)
WHERE kind <> 'c';

-- A foreign key uses the table and the columns that it refers to.

CREATE VIEW information_schema.constraint_column_usage AS
SELECT r.catalog_name AS table_catalog, r.schema_name AS table_schema, r.name AS table_name,
       attname AS column_name, c.catalog_name AS constraint_catalog,
       c.schema_name AS constraint_schema, c.name AS constraint_name
FROM information_schema._constraints c
JOIN information_schema._relations r ON r.id = CASE c.kind WHEN 'f' THEN confrelid ELSE table_id END
JOIN pg_attribute ON attrelid = r.id AND attnum = ANY (coalesce(confkey, columns));

CREATE VIEW information_schema.constraint_table_usage AS
SELECT r.catalog_name AS table_catalog, r.schema_name AS table_schema, r.name AS table_name,
       c.catalog_name AS constraint_catalog, c.schema_name AS constraint_schema,
       c.name AS constraint_name
FROM information_schema._constraints c
JOIN information_schema._relations r ON r.id = CASE c.kind WHEN 'f' THEN confrelid ELSE table_id END
WHERE c.kind <> 'c';

CREATE VIEW information_schema.referential_constraints AS
WITH rules (code, words) AS (
    VALUES ('a', 'NO ACTION'), ('r', 'RESTRICT'), ('c', 'CASCADE'), ('n', 'SET NULL'), ('d', 'SET DEFAULT'))
SELECT c.catalog_name AS constraint_catalog, c.schema_name AS constraint_schema,
       c.name AS constraint_name, u.catalog_name AS unique_constraint_catalog,
       u.schema_name AS unique_constraint_schema, u.name AS unique_constraint_name,
       CASE c.confmatchtype WHEN 'f' THEN 'FULL' ELSE 'NONE' END::varchar AS match_option,
       on_update.words::varchar AS update_rule, on_delete.words::varchar AS delete_rule
FROM information_schema._constraints c
JOIN rules on_update ON on_update.code = c.confupdtype
JOIN rules on_delete ON on_delete.code = c.confdeltype
LEFT JOIN information_schema._constraints u ON u.conindid = c.conindid AND u.kind IN ('p', 'u');

CREATE VIEW information_schema._view_reads AS
SELECT v.catalog_name, v.schema_name AS view_schema, v.name AS view_name,
       t.schema_name AS table_schema, t.name AS table_name, t.id AS table_id,
       refobjsubid AS column_number
FROM pg_depend
JOIN information_schema._relations v ON v.id = objid
JOIN information_schema._relations t ON t.id = refobjid AND t.kind <> 'S'
WHERE classid = 'pg_rewrite'::regclass AND deptype = 'n';

CREATE VIEW information_schema.view_table_usage AS
SELECT DISTINCT catalog_name AS view_catalog, view_schema, view_name,
       catalog_name AS table_catalog, table_schema, table_name
FROM information_schema._view_reads;

CREATE VIEW information_schema.view_column_usage AS
SELECT catalog_name AS view_catalog, view_schema, view_name,
       catalog_name AS table_catalog, table_schema, table_name, attname AS column_name
FROM information_schema._view_reads
JOIN pg_attribute ON attrelid = table_id AND attnum = column_number;

CREATE VIEW information_schema.table_privileges AS
SELECT pg_get_userbyid(item.grantor) AS grantor,
       CASE item.grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(item.grantee) END AS grantee,
       r.catalog_name AS table_catalog, r.schema_name AS table_schema, r.name AS table_name,
       item.privilege_type::varchar AS privilege_type,
       CASE WHEN item.is_grantable OR item.grantee = r.owner THEN 'YES' ELSE 'NO' END::varchar
           AS is_grantable,
       CASE item.privilege_type WHEN 'SELECT' THEN 'YES' ELSE 'NO' END::varchar AS with_hierarchy
FROM information_schema._relations r, aclexplode(coalesce(r.acl, acldefault('r', r.owner))) item
WHERE r.kind <> 'S'
  AND (item.grantee = 0 OR pg_has_role(item.grantee, 'USAGE') OR pg_has_role(item.grantor, 'USAGE'));

CREATE VIEW information_schema.role_table_grants AS
SELECT * FROM information_schema.table_privileges WHERE grantee <> 'PUBLIC';

CREATE VIEW information_schema.column_privileges AS
SELECT grantor, grantee, table_catalog, table_schema, table_name, column_name, privilege_type,
       is_grantable
FROM information_schema.table_privileges
JOIN information_schema.columns USING (table_catalog, table_schema, table_name)
WHERE privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'REFERENCES');

CREATE VIEW information_schema.enabled_roles AS
SELECT rolname AS role_name FROM pg_roles WHERE pg_has_role(oid, 'USAGE');

CREATE VIEW information_schema.applicable_roles AS
SELECT pg_get_userbyid(member) AS grantee, pg_get_userbyid(roleid) AS role_name,
       CASE WHEN admin_option THEN 'YES' ELSE 'NO' END::varchar AS is_grantable
FROM pg_auth_members
WHERE pg_has_role(member, 'USAGE');

CREATE VIEW information_schema.routines AS
SELECT current_database() AS specific_catalog, n.nspname AS specific_schema,
       (proname || '_' || p.oid)::name AS specific_name, current_database() AS routine_catalog,
       n.nspname AS routine_schema, proname AS routine_name,
       CASE prokind WHEN 'f' THEN 'FUNCTION' END::varchar AS routine_type,
       CASE WHEN t.typcategory = 'A' THEN 'ARRAY' WHEN tn.nspname <> 'pg_catalog' THEN 'USER-DEFINED'
            ELSE format_type(prorettype, NULL) END::varchar AS data_type,
       CASE l.lanname WHEN 'sql' THEN 'SQL' ELSE 'EXTERNAL' END::varchar AS routine_body,
       CASE WHEN pg_has_role(proowner, 'USAGE') THEN prosrc END::varchar AS routine_definition,
       upper(l.lanname)::varchar AS external_language,
       CASE provolatile WHEN 'i' THEN 'YES' ELSE 'NO' END::varchar AS is_deterministic,
       current_database() AS type_udt_catalog, tn.nspname AS type_udt_schema,
       t.typname AS type_udt_name, NULL::int4 AS character_maximum_length,
       NULL::int4 AS numeric_precision, NULL::int4 AS numeric_scale, '0'::name AS dtd_identifier,
       NULL::varchar AS external_name, 'GENERAL'::varchar AS parameter_style,
       'MODIFIES'::varchar AS sql_data_access,
       CASE WHEN proisstrict THEN 'YES' ELSE 'NO' END::varchar AS is_null_call,
       CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END::varchar AS security_type,
       NULL::timestamptz AS created, NULL::timestamptz AS last_altered
FROM pg_proc p
JOIN pg_namespace n ON n.oid = pronamespace
JOIN pg_language l ON l.oid = prolang
LEFT JOIN pg_type t ON t.oid = prorettype
LEFT JOIN pg_namespace tn ON tn.oid = t.typnamespace
WHERE pg_has_role(proowner, 'USAGE') OR has_function_privilege(p.oid, 'EXECUTE');

CREATE VIEW information_schema.parameters AS
SELECT current_database() AS specific_catalog, n.nspname AS specific_schema,
       (p.proname || '_' || p.oid)::name AS specific_name, param.n AS ordinal_position,
       CASE p.proargmodes[param.n] WHEN 'o' THEN 'OUT' WHEN 't' THEN 'OUT' WHEN 'b' THEN 'INOUT'
            ELSE 'IN' END::varchar AS parameter_mode,
       nullif(p.proargnames[param.n], '')::name AS parameter_name,
       CASE WHEN t.typcategory = 'A' THEN 'ARRAY' WHEN tn.nspname <> 'pg_catalog' THEN 'USER-DEFINED'
            ELSE format_type(param.x, NULL) END::varchar AS data_type,
       current_database() AS udt_catalog, tn.nspname AS udt_schema, t.typname AS udt_name,
       'NO'::varchar AS is_result, NULL::int4 AS character_maximum_length,
       NULL::int4 AS numeric_precision, NULL::int4 AS numeric_scale,
       param.n::text::name AS dtd_identifier,
       pg_get_function_arg_default(p.oid, param.n)::varchar AS parameter_default
FROM pg_proc p
JOIN pg_namespace n ON n.oid = p.pronamespace
CROSS JOIN _pg_expandarray(coalesce(p.proallargtypes, p.proargtypes::oid[])) param
LEFT JOIN pg_type t ON t.oid = param.x
LEFT JOIN pg_namespace tn ON tn.oid = t.typnamespace
WHERE pg_has_role(p.proowner, 'USAGE') OR has_function_privilege(p.oid, 'EXECUTE');

CREATE VIEW information_schema.character_sets AS
SELECT NULL::name AS character_set_catalog, NULL::name AS character_set_schema,
       'UTF8'::name AS character_set_name, 'UCS'::name AS character_repertoire,
       'UTF8'::name AS form_of_use, current_database() AS default_collate_catalog,
       'pg_catalog'::name AS default_collate_schema, 'C'::name AS default_collate_name;

CREATE VIEW information_schema.collations AS
SELECT current_database() AS collation_catalog, 'pg_catalog'::name AS collation_schema,
       collname AS collation_name, 'NO PAD'::varchar AS pad_attribute
FROM pg_collation;

CREATE VIEW information_schema.column_domain_usage AS
SELECT domain_catalog, domain_schema, domain_name, table_catalog, table_schema, table_name,
       column_name
FROM information_schema.columns
WHERE domain_name IS NOT NULL;

CREATE VIEW information_schema.column_udt_usage AS
SELECT udt_catalog, udt_schema, udt_name, table_catalog, table_schema, table_name, column_name
FROM information_schema.columns;
