-- Describes upstream tables. See Description in src/source/describe.rs.
-- Columns that some versions of PostgreSQL lack are read through to_jsonb.
WITH RECURSIVE publication AS (
    SELECT p.*, to_jsonb(p) ->> 'pubgencols' AS generated FROM pg_publication p WHERE p.pubname = :publication
), published AS MATERIALIZED (
    SELECT t.schemaname, t.tablename, to_jsonb(t) AS facts FROM pg_publication_tables t WHERE t.pubname = :publication
), tree (root, oid, attachments) AS (
    SELECT oid, oid, '' FROM pg_class WHERE oid = ANY (:tables)
    UNION ALL
    SELECT tree.root, i.inhrelid, tree.attachments || ' ' || i.xmin::text
    FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid
), keys AS (
    SELECT i.indrelid, i.indisprimary,
           CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident ELSE false END AS is_identity,
           ARRAY(SELECT a.attname FROM unnest(i.indkey[:i.indnkeyatts - 1]) WITH ORDINALITY k (number, place)
                 JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number ORDER BY k.place) AS columns
    FROM pg_class c JOIN pg_index i ON i.indrelid = c.oid
    WHERE c.oid IN (SELECT oid FROM tree) AND (i.indisprimary OR i.indisreplident) AND i.indimmediate AND i.indisvalid
)
SELECT
    c.relkind AS kind,
    c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS has_children,
    has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AS is_readable,
    row_security_active(c.oid) AS has_row_security,
    quote_ident(current_user) AS role,
    published.facts IS NOT NULL AS is_published,
    published.facts ->> 'rowfilter' IS NOT NULL AS is_filtered,
    coalesce(p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate, false) AS publishes_all_changes,
    EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND NOT a.attisdropped AND a.attgenerated <> ''
            AND a.attgenerated::text <> p.generated) AS has_unpublished_generated,
    (SELECT coalesce(json_agg(k.columns ORDER BY k.is_identity DESC), '[]') FROM keys k WHERE k.indrelid = c.oid) AS keys,
    (SELECT coalesce(json_agg(json_build_object(
         'oid', l.oid::int8, 'name', l.oid::regclass::text, 'rows', greatest(l.reltuples, 0)::int8,
         'is_logged', l.relkind = 'r' AND l.relpersistence = 'p',
         'is_empty', CASE WHEN l.oid = c.oid OR l.oid = ANY (:known) THEN false
                          ELSE coalesce(pg_relation_size(l.oid) = 0, false) END,
         'has_full_identity', l.relreplident = 'f',
         'identity', coalesce((SELECT k.columns FROM keys k WHERE k.indrelid = l.oid AND k.is_identity), '{}'))), '[]')
     FROM tree JOIN pg_class l ON l.oid = tree.oid WHERE tree.root = c.oid AND l.relkind <> 'p') AS leaves,
    json_build_object(
        'oid', c.oid::int8, 'schema', n.nspname, 'name', c.relname, 'is_partitioned', c.relkind = 'p',
        'last_number', c.relnatts,
        'membership', (SELECT r.oid::int8 FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = c.oid),
        'files', (SELECT coalesce(json_object_agg(l.oid, l.relfilenode::text || tree.attachments), '{}')
                  FROM tree JOIN pg_class l ON l.oid = tree.oid WHERE tree.root = c.oid AND l.relkind <> 'p'),
        'columns', (
            SELECT coalesce(json_agg(json_build_object(
                'number', a.attnum, 'name', a.attname, 'type_oid', a.atttypid::int8, 'typmod', a.atttypmod,
                'version', a.xmin::text,
                'base', (:base_type
                ),
                'generated', (SELECT pg_get_expr(d.adbin, d.adrelid) FROM pg_attrdef d
                              WHERE a.attgenerated <> '' AND d.adrelid = c.oid AND d.adnum = a.attnum),
                'missing', (SELECT min(array_to_string(m.attmissingval, '')) FROM tree JOIN pg_attribute m ON m.attrelid = tree.oid
                            WHERE (a.atthasmissing OR c.relkind = 'p') AND tree.root = c.oid
                              AND m.attname = a.attname AND m.atthasmissing)
            ) ORDER BY a.attnum), '[]')
            FROM pg_attribute a, LATERAL (SELECT a.atttypid, a.atttypmod) declared (oid, typmod)
            WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
              AND (a.attgenerated <> '' OR coalesce(published.facts -> 'attnames' ? a.attname, true)))
    ) AS shape
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN publication p ON true
LEFT JOIN published ON published.schemaname = n.nspname AND published.tablename = c.relname
WHERE c.oid = ANY (:tables)
