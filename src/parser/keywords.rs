//! Where PostgreSQL's keywords differ from sqlparser's.

use sqlparser::keywords::Keyword::{self, *};

/// A reserved keyword cannot name a column or a table without quotes.
#[rustfmt::skip]
pub fn is_reserved(keyword: Keyword) -> bool {
    may_name_only_a_function(keyword) || matches!(
        keyword,
        ALL | ANALYZE | AND | ANY | ARRAY | AS | ASC | ASYMMETRIC | BOTH | CASE | CAST | CHECK
            | COLLATE | COLUMN | CONSTRAINT | CREATE | CURRENT_CATALOG | CURRENT_DATE
            | CURRENT_ROLE | CURRENT_TIME | CURRENT_TIMESTAMP | CURRENT_USER | DEFAULT
            | DEFERRABLE | DESC | DISTINCT | DO | ELSE | END | EXCEPT | FALSE | FETCH | FOR
            | FOREIGN | FROM | GRANT | GROUP | HAVING | IN | INITIALLY | INTERSECT | INTO
            | LATERAL | LEADING | LIMIT | LOCALTIME | LOCALTIMESTAMP | NOT | NULL | OFFSET | ON
            | ONLY | OR | ORDER | PLACING | PRIMARY | REFERENCES | RETURNING | SELECT
            | SESSION_USER | SOME | SYMMETRIC | TABLE | THEN | TO | TRAILING | TRUE | UNION
            | UNIQUE | USER | USING | VARIADIC | WHEN | WHERE | WINDOW | WITH
    )
}

#[rustfmt::skip]
pub fn may_name_only_a_function(keyword: Keyword) -> bool {
    matches!(
        keyword,
        AUTHORIZATION | BINARY | COLLATION | CONCURRENTLY | CROSS | CURRENT_SCHEMA | FREEZE | FULL
            | ILIKE | INNER | IS | JOIN | LEFT | LIKE | NATURAL | NOTNULL | OUTER | OVERLAPS
            | RIGHT | SIMILAR | TABLESAMPLE | VERBOSE
    )
}

/// These keywords can label a result column only after AS.
#[rustfmt::skip]
pub fn needs_as(keyword: Keyword) -> bool {
    matches!(
        keyword,
        ARRAY | AS | CHAR | CHARACTER | CREATE | DAY | EXCEPT | FETCH | FILTER | FOR | FROM | GRANT
            | GROUP | HAVING | HOUR | INTERSECT | INTO | LIMIT | MINUTE | MONTH | NOTNULL | OFFSET
            | ON | ORDER | OVER | OVERLAPS | PRECISION | RETURNING | SECOND | TO | UNION | VARYING
            | WHERE | WINDOW | WITH | WITHIN | WITHOUT | YEAR
    )
}

/// These keywords start clauses of other dialects, which sqlparser would accept. To PostgreSQL they
/// are plain names.
#[rustfmt::skip]
pub fn is_foreign(keyword: Keyword) -> bool {
    matches!(
        keyword,
        ANTI | APPLY | ASOF | AUTOINCREMENT | AUTO_INCREMENT | CONNECT | DIRECTORY | DISTRIBUTE
            | DUPLICATE | FORMAT | GLOBAL | MINUS | MODIFY | OPENJSON | OUTPUT | OVERWRITE | PIVOT
            | QUALIFY | SAMPLE | SEMI | SETTINGS | SORT | STRAIGHT_JOIN | TOP | UNNEST | UNPIVOT
            | UNSIGNED
    ) || names_foreign_type(keyword)
}

/// sqlparser would read these as the types of other dialects, but a user's type may have such a
/// name.
#[rustfmt::skip]
fn names_foreign_type(keyword: Keyword) -> bool {
    matches!(
        keyword,
        BIGDECIMAL | BIGNUMERIC | BLOB | BYTES | CLOB | DATE32 | DATETIME | DATETIME64 | ENUM | ENUM8
            | ENUM16 | FIXEDSTRING | FLOAT32 | FLOAT64 | HUGEINT | INT16 | INT32 | INT64 | INT128
            | INT256 | LONG | LONGBLOB | LONGTEXT | LOWCARDINALITY | MAP | MEDIUMBLOB | MEDIUMINT
            | MEDIUMTEXT | NESTED | NULLABLE | NVARCHAR | OBJECT | SIGNED | STRING | STRUCT
            | TIMESTAMP_NTZ | TINYBLOB | TINYINT | TINYTEXT | TUPLE | UBIGINT | UHUGEINT | UINT8
            | UINT16 | UINT32 | UINT64 | UINT128 | UINT256 | USMALLINT | UTINYINT | VARBINARY
    )
}
