//! The statements that Freshet understands.
//!
//! Queries and writes keep sqlparser's tree. Every other statement has a type of its own, in which
//! names are already folded and truncated, and only expressions, queries and data types are
//! sqlparser's.

use sqlparser::ast;

use super::{AlterTable, CreateIndex, CreateTable, Refusable, RoleName};

/// A name with its qualifiers: `["public", "orders"]`.
pub type Name = Vec<String>;

#[derive(Clone, Debug)]
pub struct Parsed {
    pub statement: Statement,
    /// The statement's text, trimmed and without the semicolon.
    pub text: String,
}

#[derive(Clone, Debug)]
pub enum Statement {
    /// A query, INSERT, UPDATE, DELETE or MERGE.
    Sql(Box<ast::Statement>),
    CreateTable(CreateTable),
    AlterTable(AlterTable),
    Type(Box<super::TypeStatement>),
    CreateView(Box<CreateView>),
    Function(Box<super::FunctionStatement>),
    CreateTableAs(Box<CreateTableAs>),
    CreateIndex(Box<CreateIndex>),
    Extension(super::ExtensionStatement),
    CreateSchema(Refusable<CreateSchema>),
    Truncate(Refusable<Truncate>),
    CreateSequence {
        name: Name,
        if_not_exists: bool,
        options: Vec<SequenceOption>,
    },
    Drop {
        kind: ObjectKind,
        names: Vec<Name>,
        if_exists: bool,
        cascade: bool,
    },
    /// ALTER TABLE is parsed to this variant only for `SET SCHEMA`.
    Alter {
        kind: ObjectKind,
        name: Name,
        if_exists: bool,
        action: AlterAction,
    },
    /// No name is RESET ALL, and no values means DEFAULT or RESET.
    AlterSystem {
        name: Option<String>,
        values: Vec<String>,
    },
    Comment {
        target: CommentTarget,
        text: Option<String>,
    },
    Refresh(Name),
    Access(Box<super::AccessStatement>),
    Source(Box<super::SourceStatement>),
    Secret(super::SecretStatement),
    Database(Box<super::DatabaseStatement>),

    /// `WAIT [MATERIALIZED VIEW name]`.
    Wait(Option<Name>),
    CancelJobs(Vec<u32>),
    Recover,
    /// `BACKUP TO folder`.
    Backup(String),
    Flush,
    Describe(Name),
    Show(Show),

    /// Names are in lower case. `SET TIME ZONE` sets `timezone`, `SET NAMES` `client_encoding`
    /// and `SET SCHEMA` `search_path`. No values means DEFAULT.
    Set {
        name: String,
        values: Vec<String>,
        local: bool,
    },
    /// `None` is ALL.
    Reset(Option<String>),
    Discard(Discard),

    Transaction(Transaction),
    /// No names means ALL.
    SetConstraints {
        names: Vec<Name>,
        is_deferred: bool,
    },
    Lock {
        tables: Vec<Name>,
        mode: LockMode,
        nowait: bool,
    },

    Copy(Box<Copy>),
    Subscribe(Subscribe),
    Prepare {
        name: String,
        parameter_types: Vec<ast::DataType>,
        statement: Box<Parsed>,
    },
    Execute {
        name: String,
        arguments: Vec<ast::Expr>,
    },
    /// `None` is ALL.
    Deallocate(Option<String>),
    Declare(Box<Declare>),
    /// FETCH, or MOVE if `discard`.
    Fetch {
        cursor: String,
        direction: FetchDirection,
        discard: bool,
    },
    /// `None` is ALL.
    Close(Option<String>),
    /// `EXPLAIN ANALYZE VERBOSE` gives the same options as `EXPLAIN (ANALYZE, VERBOSE)`.
    Explain {
        options: Vec<NamedOption>,
        statement: Box<Parsed>,
    },
    /// `EXPLAIN [ANALYZE] {MATERIALIZED VIEW | INDEX} name`.
    ExplainJob {
        options: Vec<NamedOption>,
        kind: ObjectKind,
        name: Name,
    },

    Vacuum(Vec<Name>),
    Analyze(Vec<Name>),
    Checkpoint,
    Listen,
    Unlisten,
}

/// An entry of a list such as `WITH (a = 1, b)` or `(FORMAT csv)`.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedOption {
    pub name: String,
    pub value: Option<String>,
}

/// `SET (...)` or `RESET (...)` in an ALTER statement.
#[derive(Clone, Debug)]
pub enum OptionChange {
    Set(Vec<NamedOption>),
    Reset(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct CreateView {
    pub name: Name,
    pub materialized: bool,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub columns: Vec<String>,
    pub options: Vec<NamedOption>,
    pub query: ast::Query,
    /// The text from which `query` was parsed. The catalog stores this text.
    pub query_text: String,
}

/// CREATE TABLE AS, or the equivalent `SELECT ... INTO`.
#[derive(Clone, Debug)]
pub struct CreateTableAs {
    pub name: Name,
    pub is_dropped_at_commit: bool,
    pub if_not_exists: bool,
    pub columns: Vec<String>,
    pub options: Vec<NamedOption>,
    pub query: ast::Query,
    pub with_data: bool,
}

#[derive(Clone, Debug)]
pub struct CreateSchema {
    /// Without a name, the schema is named after its owner.
    pub name: Option<Name>,
    pub owner: RoleName,
    pub if_not_exists: bool,
}

#[derive(Clone, Debug)]
pub struct Truncate {
    /// Each table, and whether ONLY comes before it.
    pub tables: Vec<(Name, bool)>,
    pub restarts_identity: bool,
    pub cascade: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
    MaterializedView,
    Index,
    Sequence,
    Schema,
}

#[derive(Clone, Debug)]
pub enum AlterAction {
    Rename(String),
    RenameColumn {
        from: String,
        to: String,
    },
    SetSchema(String),
    OwnerTo(RoleName),
    SwapWith(Name),
    /// It makes an index a partition of another.
    AttachPartition(Name),
    Options(OptionChange),
    Hint(super::StorageHint),
    /// `None` lifts the limit.
    SetRateLimit(Option<u64>),
    /// `None` is DEFAULT.
    SetMaxLag(Option<String>),
    /// `None` is adaptive.
    SetParallelism {
        actors: Option<u64>,
        deferred: bool,
    },
    Sequence(Vec<SequenceOption>),
}

/// `None` stands for NO MINVALUE, NO MAXVALUE, a bare RESTART, and OWNED BY NONE.
#[derive(Clone, Debug)]
pub enum SequenceOption {
    As(ast::DataType),
    Increment(i64),
    MinValue(Option<i64>),
    MaxValue(Option<i64>),
    Start(i64),
    Restart(Option<i64>),
    Cache(i64),
    Cycle(bool),
    /// The last part of the name is the column.
    OwnedBy(Option<Name>),
}

#[derive(Clone, Debug)]
pub enum CommentTarget {
    Object(ObjectKind, Name),
    Column { relation: Name, column: String },
    Constraint { table: Name, name: String },
    DomainConstraint { domain: Name, name: String },
}

#[derive(Clone, Debug)]
pub enum Show {
    /// In lower case.
    Setting(String),
    All,
    Jobs,
    /// Each list may name a schema: `SHOW TABLES FROM s`.
    Tables(Option<String>),
    Views(Option<String>),
    MaterializedViews(Option<String>),
    InternalTables(Option<String>),
    Create(ObjectKind, Name),
    Sources,
    Secrets,
    CreateSource(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    All,
    Plans,
    Sequences,
    Temporary,
}

#[derive(Clone, Debug)]
pub enum Transaction {
    Begin(TransactionModes),
    /// START TRANSACTION, which differs from BEGIN only in its command tag.
    Start(TransactionModes),
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    /// `SET TRANSACTION`.
    SetModes(TransactionModes),
    /// `SET SESSION CHARACTERISTICS AS TRANSACTION`.
    SetDefaultModes(TransactionModes),
}

/// DEFERRABLE is accepted and dropped: it matters only to SERIALIZABLE.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransactionModes {
    pub isolation: Option<IsolationLevel>,
    pub read_only: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IsolationLevel {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

/// The modes are ordered from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockMode {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    ShareRowExclusive,
    Exclusive,
    AccessExclusive,
}

/// COPY to or from the client. Files and programs are refused.
#[derive(Clone, Debug)]
pub struct Copy {
    pub direction: CopyDirection,
    pub options: CopyOptions,
}

/// No columns means all of them.
#[derive(Clone, Debug)]
pub enum CopyDirection {
    From {
        table: Name,
        columns: Vec<String>,
        filter: Option<Box<ast::Expr>>,
    },
    TableTo {
        table: Name,
        columns: Vec<String>,
    },
    /// A query, or a write with RETURNING.
    QueryTo(Box<ast::Statement>),
    SubscriptionTo(Subscribe),
}

/// The options of COPY. The parser refuses a repeated option, but not options that conflict.
#[derive(Clone, Debug, Default)]
pub struct CopyOptions {
    pub format: CopyFormat,
    pub delimiter: Option<String>,
    pub null: Option<String>,
    pub header: CopyHeader,
    pub quote: Option<String>,
    pub escape: Option<String>,
    pub force_quote: Option<ColumnChoice>,
    pub force_not_null: Vec<String>,
    pub force_null: Vec<String>,
    pub encoding: Option<String>,
    pub date_order: Option<DateOrder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopyFormat {
    #[default]
    Text,
    Csv,
    Binary,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopyHeader {
    #[default]
    Unstated,
    Absent,
    Present,
    Match,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnChoice {
    All,
    Named(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Declare {
    pub name: String,
    pub binary: bool,
    pub scroll: bool,
    pub hold: bool,
    pub source: CursorSource,
}

#[derive(Clone, Debug)]
pub enum CursorSource {
    Query(Box<ast::Query>),
    Subscription(Subscribe),
}

#[derive(Clone, Debug)]
pub struct Subscribe {
    pub relation: Name,
    /// Whether the present rows come before the changes.
    pub snapshot: bool,
}

/// NEXT is `Forward(1)`, PRIOR `Forward(-1)`, FIRST `Absolute(1)` and LAST `Absolute(-1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchDirection {
    Forward(i64),
    ForwardAll,
    BackwardAll,
    Absolute(i64),
    Relative(i64),
}
