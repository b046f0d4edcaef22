-- Freshet's jobs under the names that scripts for RisingWave use.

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
