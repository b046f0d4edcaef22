-- Freshet's jobs and relations under the names that scripts for RisingWave use.

CREATE VIEW rw_catalog.rw_ddl_progress AS
SELECT id AS ddl_id,
       statement AS ddl_statement,
       CASE WHEN background THEN 'BACKGROUND' ELSE 'FOREGROUND' END AS create_type,
       progress,
       started_at AS initialized_at
FROM freshet_catalog.jobs
WHERE ended_at IS NULL;

CREATE VIEW rw_catalog.rw_materialized_views AS
SELECT id,
       name,
       definition,
       CASE WHEN is_creating THEN 'Creating' ELSE 'Created' END AS status
FROM freshet_catalog.relations
WHERE kind = 'materialized view';

CREATE VIEW rw_catalog.rw_fragments AS
SELECT fragment_id,
       job_id AS table_id,
       upper(distribution) AS distribution_type,
       upstream_fragment_ids,
       flags,
       parallelism,
       vnode_count AS max_parallelism
FROM freshet_catalog.fragments;

CREATE VIEW rw_catalog.rw_actors AS
SELECT actor_id, fragment_id, worker AS worker_id, 'RUNNING' AS state
FROM freshet_catalog.actors;

CREATE VIEW rw_catalog.rw_streaming_parallelism AS
SELECT id, name, kind AS relation_type, parallelism, vnode_count AS max_parallelism
FROM freshet_catalog.relations
WHERE parallelism IS NOT NULL;

CREATE VIEW rw_catalog.rw_databases AS
SELECT oid::integer AS id, datname::text AS name, datdba::integer AS owner,
       coalesce(datacl, '{}') AS acl
FROM pg_database;

CREATE VIEW rw_catalog.rw_schemas AS
SELECT oid::integer AS id, nspname::text AS name, nspowner::integer AS owner,
       coalesce(nspacl, '{}') AS acl
FROM pg_namespace;

CREATE VIEW rw_catalog.rw_relations AS
SELECT id, name, kind AS relation_type, relnamespace::integer AS schema_id,
       relowner::integer AS owner, definition, coalesce(relacl, '{}') AS acl
FROM freshet_catalog.relations
JOIN pg_class ON oid::integer = id
WHERE kind <> 'sequence';

CREATE VIEW rw_catalog.rw_tables AS
SELECT id, name, schema_id, owner, definition, acl
FROM rw_catalog.rw_relations
WHERE relation_type = 'table';

CREATE VIEW rw_catalog.rw_views AS
SELECT id, name, schema_id, owner, definition, acl
FROM rw_catalog.rw_relations
WHERE relation_type = 'view';

CREATE VIEW rw_catalog.rw_indexes AS
SELECT id, name, indrelid::integer AS primary_table_id, schema_id, owner, definition, acl
FROM rw_catalog.rw_relations
JOIN pg_index ON indexrelid::integer = id;

CREATE VIEW rw_catalog.rw_functions AS
SELECT oid::integer AS id, proname::text AS name, pronamespace::integer AS schema_id,
       proowner::integer AS owner
FROM pg_proc
WHERE pronamespace <> 11;

CREATE VIEW rw_catalog.rw_sources AS
SELECT id, name, connector, NULL::integer AS associated_table_id
FROM freshet_catalog.sources
UNION ALL
SELECT followed.id, followed.name, connector, followed.id
FROM freshet_catalog.source_tables AS followed
JOIN freshet_catalog.sources ON sources.name = source_name;

CREATE VIEW rw_catalog.rw_depend AS
SELECT ev_class::integer AS objid, refobjid::integer AS refobjid
FROM pg_depend
JOIN pg_rewrite ON pg_rewrite.oid = objid AND classid = 2618
WHERE refclassid = 1259 AND refobjid <> ev_class
UNION
SELECT indexrelid::integer, indrelid::integer
FROM pg_index;
