//! Where in a statement an expression stands, and what it may hold there.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    Select,
    From,
    FromFunction,
    JoinOn,
    Where,
    GroupBy,
    Having,
    Window,
    Filter,
    /// ORDER BY or DISTINCT ON.
    OrderBy,
    Limit,
    Offset,
    Values,
    /// The only row of an INSERT, which is read as a select list.
    InsertedRow,
    Set,
    When,
    Returning,
    Default,
    Generated,
    Check,
    IndexKey,
    IndexPredicate,
    Execute,
}

impl Clause {
    /// The clause's name in error messages such as "aggregate functions are not allowed in WHERE".
    pub fn name(self) -> &'static str {
        match self {
            Self::Select => "SELECT",
            Self::From => "FROM clause of their own query level",
            Self::FromFunction => "functions in FROM",
            Self::JoinOn => "JOIN conditions",
            Self::Where => "WHERE",
            Self::GroupBy => "GROUP BY",
            Self::Having => "HAVING",
            Self::Window => "window definitions",
            Self::Filter => "FILTER",
            Self::OrderBy => "ORDER BY",
            Self::Limit => "LIMIT",
            Self::Offset => "OFFSET",
            Self::Values | Self::InsertedRow => "VALUES",
            Self::Set => "UPDATE",
            Self::When => "MERGE WHEN conditions",
            Self::Returning => "RETURNING",
            Self::Default => "DEFAULT expressions",
            Self::Generated => "column generation expressions",
            Self::Check => "check constraints",
            Self::IndexKey => "index expressions",
            Self::IndexPredicate => "index predicates",
            Self::Execute => "EXECUTE parameters",
        }
    }

    pub fn allows_aggregates(self) -> bool {
        self.allows_windows() || matches!(self, Self::Having | Self::Window)
    }

    pub fn allows_windows(self) -> bool {
        matches!(self, Self::Select | Self::OrderBy)
    }

    pub fn allows_sets(self) -> bool {
        self.allows_windows()
            || matches!(self, Self::GroupBy | Self::FromFunction | Self::InsertedRow)
    }

    pub fn allows_subqueries(self) -> bool {
        use Clause::*;
        !matches!(self, Default | Generated | Check | IndexKey | IndexPredicate | Execute)
    }
}
