-- Lists the relations of an upstream schema. See Listed in src/source/listing.rs.
SELECT
    c.oid::int8 AS oid, c.relname AS name, c.relkind AS kind, c.relispartition AS is_partition,
    CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END AS query,
    ARRAY(SELECT DISTINCT d.refobjid::int8 FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid
          WHERE r.ev_class = c.oid AND d.classid = 'pg_rewrite'::regclass
            AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> c.oid) AS inputs,
    ARRAY(SELECT json_build_object('schema', n.nspname, 'name', declared.name, 'is_domain', declared.is_domain,
                                   'base', (:base_type
                                   ))
          FROM (SELECT DISTINCT t.oid, -1 AS typmod, t.typnamespace, t.typname AS name, t.typtype = 'd' AS is_domain
                FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid JOIN pg_type t ON d.refobjid IN (t.oid, t.typarray)
                WHERE r.ev_class = c.oid AND d.classid = 'pg_rewrite'::regclass
                  AND d.refclassid = 'pg_type'::regclass AND t.typtype IN ('d', 'e')) declared
          JOIN pg_namespace n ON n.oid = declared.typnamespace) AS types,
    ARRAY(SELECT json_build_object('name', x.relname, 'is_unique', i.indisunique,
              'is_usable', i.indexprs IS NULL AND i.indpred IS NULL AND m.amname IN ('btree', 'hash'), 'columns', ARRAY(
              SELECT a.attname FROM unnest(i.indkey[:i.indnkeyatts - 1]) WITH ORDINALITY k (number, place)
              JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number ORDER BY k.place))
          FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am m ON m.oid = x.relam
          WHERE i.indrelid = c.oid AND i.indisvalid ORDER BY x.oid) AS indexes
FROM pg_class c
WHERE c.relnamespace = :schema::regnamespace AND c.relkind IN ('r', 'p', 'f', 'v', 'm')
ORDER BY c.oid
