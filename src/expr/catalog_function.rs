//! The functions whose bodies need the catalog. `expr` lies below the catalog, so an entry of the
//! registry names its body by one of these values, and `system` implements them.

#[derive(Clone, Copy, Debug)]
pub enum CatalogFunction {
    MyTempSchema,
    IsOtherTempSchema,
    TableIsVisible,
    TypeIsVisible,
    UserById,
    ObjectComment,
    SharedObjectComment,
    ColumnComment,
    DescribeObject,
    ViewDefinition,
    RuleDefinition,
    PartitionKey,
    PartitionConstraint,
    /// It gives an array of OIDs, which ends with the root.
    PartitionAncestors,
    /// It gives an array with the values of all rows of `pg_partition_tree`, one row after another.
    PartitionTree,
    IndexDefinition,
    IndexColumnHasProperty,
    ConstraintDefinition,
    FunctionArguments,
    FunctionIdentityArguments,
    FunctionArgumentDefault,
    FunctionSqlBody,
    FunctionResult,
    FunctionDefinition,
    FunctionIsVisible,
    SerialSequence,
    SequenceLastValue,
    RelationSize,
    TableSize,
    IndexesSize,
    TotalRelationSize,
    DatabaseSize,
    TablespaceSize,
    CancelBackend,
    TerminateBackend,
    BlockingBackends,
    ReloadSettings,
    ResetStatementStats,
    ServerStartTime,
    HasPrivilege(PrivilegeTarget),
}

/// The kind of object that `has_table_privilege` or a similar function asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrivilegeTarget {
    Table,
    Sequence,
    AnyColumn,
    Column,
    Schema,
    Database,
    Function,
    Type,
    Role,
}
