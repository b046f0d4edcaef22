-- Unwraps the domains and arrays of declared.oid and declared.typmod. See BaseType in src/catalog/origin.rs.
WITH RECURSIVE unwrapped (oid, typmod, arrays, depth) AS (
    SELECT declared.oid, declared.typmod, 0, 0
    UNION ALL
    SELECT CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END,
           CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE u.typmod END,
           u.arrays + (t.typtype <> 'd')::int,
           u.depth + 1
    FROM unwrapped u JOIN pg_type t ON t.oid = u.oid
    WHERE t.typtype = 'd' OR t.typoutput = 'array_out'::regproc
)
SELECT json_build_object(
    'oid', t.oid::int8, 'typmod', u.typmod, 'schema', n.nspname, 'name', t.typname, 'arrays', u.arrays,
    'labels', CASE t.typtype WHEN 'e' THEN (
        SELECT coalesce(json_agg(json_build_array(e.oid::int8, e.enumlabel) ORDER BY e.enumsortorder), '[]')
        FROM pg_enum e WHERE e.enumtypid = t.oid) END)
FROM unwrapped u JOIN pg_type t ON t.oid = u.oid JOIN pg_namespace n ON n.oid = t.typnamespace
ORDER BY u.depth DESC LIMIT 1
