//! What one client may ask of the server. `docs/guide/limits.md` lists these for users.

use std::time::Duration;

// Connections

pub const MAX_CONNECTIONS: usize = 1_000;
/// Connections that have yet to log in. One more ends the one that has waited longest.
pub const MAX_PENDING_LOGINS: usize = 1_000;
/// How often an upstream may ask a source to hash its password.
pub const MAX_SCRAM_ITERATIONS: u32 = 100_000;
pub const DEFAULT_AUTHENTICATION_SECONDS: u64 = 60;
pub const DEFAULT_SEND_SECONDS: u64 = 600;
/// How long a client whose statement was cancelled may leave its replies unread.
pub const CANCELLED_SEND_GRACE: Duration = Duration::from_secs(2);

// Messages

/// A message that carries SQL, parameters or COPY data.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// Any other message, and all before the login.
pub const MAX_SMALL_MESSAGE_BYTES: usize = 10_000;
/// Also bounds what a quote that is never closed can make the server hold.
pub const MAX_COPY_ROW_BYTES: usize = 256 << 20;

// Statements

/// In one message. Each character of white space is a token, and a statement counts as several.
pub const MAX_TOKENS: usize = 10_000_000;
/// For sqlparser's own count of nested expressions, queries and joins.
pub const MAX_NESTING: usize = 1_000;
/// Of a syntax tree, which a chain of operators makes as high as it is long.
pub const MAX_TREE_HEIGHT: usize = 25_000;
/// The columns and expression nodes that binding adds to a statement's own.
pub const MAX_EXPANDED_NODES: usize = 1_000_000;
pub const MAX_NESTED_VIEWS: usize = 1_000;
/// How deep SQL functions may call one another.
pub const MAX_NESTED_FUNCTIONS: usize = 100;
/// The calls of SQL functions in a statement, counting those in their bodies each time.
pub const MAX_INLINED_CALLS: usize = 100_000;
/// Of the expression that replaces a call, with its arguments in it.
pub const MAX_INLINED_HEIGHT: usize = 5_000;
/// Ordering joins takes time that is cubic in their number, and cannot be interrupted.
pub const MAX_JOINS: usize = 1_000;
pub const MAX_WITH_QUERIES: usize = 1_000;
/// Different ones, in one query.
pub const MAX_AGGREGATES: usize = 5_000;
/// Also of a query's sort keys, its grouping keys and its window functions.
pub const MAX_TARGETS: usize = 1664;
pub const MAX_ARGUMENTS: usize = 100;
pub const MAX_PARAMETERS: usize = u16::MAX as usize;
pub const MAX_GROUPING_SETS: usize = 4096;

// Values

/// Of a value or a row, in memory and as text. It does not follow `--memory`, because a view must
/// give a row the same result when it retracts it, perhaps after a restart.
pub const MAX_VALUE_BYTES: usize = 256 << 20;
/// Of rows and arrays within one another. Every walk over a value recurses.
pub const MAX_VALUE_DEPTH: usize = 100;
/// These two are PostgreSQL's.
pub const MAX_ARRAY_DIMENSIONS: usize = 6;
pub const MAX_ARRAY_ITEMS: usize = (1 << 27) - 1;
pub const MAX_JSON_DEPTH: usize = 500;
/// The operands and steps of a JSON path. Parsing and walking recurse at most once for each.
pub const MAX_JSON_PATH_PARTS: usize = 400;
/// Of a numeric, before the point.
pub const MAX_INTEGER_DIGITS: i64 = 131_072;
/// Of a numeric, after the point.
pub const MAX_SCALE: u32 = 16_383;
/// Of a regular expression, or of a template of `to_char` and its inverses.
pub const MAX_PATTERN_BYTES: usize = 256 << 10;
pub const MAX_REGEX_DEPTH: usize = 60;
pub const MAX_REGEX_REPETITIONS: u32 = 255;
/// Of the automaton, which repetitions multiply.
pub const MAX_COMPILED_REGEX_BYTES: usize = 10 << 20;
/// The same in the locale C.UTF-8, where one class such as `\w` takes tens of kilobytes.
pub const MAX_COMPILED_UNICODE_REGEX_BYTES: usize = 40 << 20;

// Extensions

/// Of one call of `gen_random_bytes`, as in PostgreSQL.
pub const MAX_RANDOM_BYTES: usize = 1024;
/// A hash cannot be interrupted, and each step of the cost doubles its time. This one takes seconds.
pub const MAX_BCRYPT_COST: u32 = 16;
/// The MD5 scheme of `crypt` hashes a password two thousand times.
pub const MAX_MD5_PASSWORD_BYTES: usize = 64 << 10;

// Scans

/// The threads on which one scan reads a large table.
pub const MAX_THREADS_PER_SCAN: usize = 8;

// Partitions

/// Directly beneath one table. A statement that writes the table locks them all.
pub const MAX_PARTITIONS: usize = 10_000;
/// How many tables may lie above a partition.
pub const MAX_PARTITION_DEPTH: usize = 16;
pub const MAX_PARTITION_KEYS: usize = 32;

// Diagnosis

/// The entries of `pg_stat_statements`. The least used make room for new ones.
pub const MAX_COUNTED_STATEMENTS: usize = 5_000;
/// Of a statement's text in `pg_stat_statements`.
pub const MAX_COUNTED_TEXT_BYTES: usize = 4 << 10;
/// Of a statement's text in the log.
pub const MAX_LOGGED_TEXT_BYTES: usize = 16 << 10;
/// Of a plan in JSON, XML or YAML, whose indentation grows with the square of its depth.
pub const MAX_EXPLAINED_DEPTH: usize = 500;

// Retention

/// Of the text of a table's `retention`.
pub const MAX_RETENTION_BYTES: usize = 200;
/// The expired rows that one transaction deletes, not counting those that it cascades to.
pub const MAX_EXPIRED_ROWS_PER_COMMIT: usize = 1_000;

// Sources

/// Of an option's value, or of a secret.
pub const MAX_SOURCE_OPTION_BYTES: usize = 64 << 10;
/// Of one message from an upstream. An update holds a row twice, and a `bytea` is twice as long as
/// text.
pub const MAX_REMOTE_MESSAGE_BYTES: usize = 4 * MAX_VALUE_BYTES;

// Databases

pub const MAX_DATABASES: usize = 10_000;
/// How long dropping or renaming a database waits for its sessions to end.
pub const DATABASE_VACATING_TIME: Duration = Duration::from_secs(5);

// Sessions

/// What a session's prepared statements, portals and savepoints may take together.
pub const MAX_SESSION_BYTES: usize = 256 << 20;
/// For the session, and again for its transaction.
pub const MAX_ADVISORY_LOCKS: usize = 100_000;
/// The name and the value of a setting.
pub const MAX_SETTING_BYTES: usize = 1 << 20;
pub const MAX_CUSTOM_SETTINGS: usize = 1_000;

/// How many domains may be stacked, each over the one before.
pub const MAX_NESTED_DOMAINS: usize = 32;

// Views

/// Round n of a view's recursion may find this many rows divided by n squared. One row a round can
/// then go on for 100,000 rounds, and a recursion that fans out is stopped early.
pub const RECURSION_BUDGET: i64 = 10_000_000_000;
pub const MAX_ROUND_ROWS: i64 = 50_000_000;
/// A row of a recursion counts once more for each this many bytes, so that growing paths end it too.
pub const ROUND_ROW_BYTES: usize = 100;
