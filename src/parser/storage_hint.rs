//! The clauses of ALTER that tune PostgreSQL's heap or its statistics. They change no result, and
//! are accepted so that dumps and migrations run.

use super::statement_parser::StatementParser;
use crate::error::Result;

/// What a hint is about. Only that is kept, so that its name can be checked.
#[derive(Clone, Debug)]
pub enum StorageHint {
    Relation,
    Column(String),
    /// A key of an index, counted from 1.
    KeyNumber(i64),
    /// CLUSTER ON or REPLICA IDENTITY USING INDEX.
    Index(String),
}

impl StatementParser<'_> {
    /// Consumes nothing if it returns `None`.
    pub fn storage_hint(&mut self) -> Result<Option<StorageHint>> {
        let of_relation = [
            // Row security cannot be turned on, so it is always off.
            "disable row level security",
            "no force row level security",
            "replica identity default",
            "replica identity full",
            "replica identity nothing",
            "set access method heap",
            "set tablespace pg_default",
            "set without cluster",
            "set without oids",
        ];
        if self.eat_any(&of_relation) {
            return Ok(Some(StorageHint::Relation));
        }
        if self.eat_any(&["cluster on", "replica identity using index"]) {
            return Ok(Some(StorageHint::Index(self.identifier()?)));
        }
        let start = self.mark();
        if self.eat_any(&["alter column", "alter"]) && !self.follows("constraint") {
            let hint = match self.is_at_number() {
                true => StorageHint::KeyNumber(self.integer()?),
                false => StorageHint::Column(self.identifier()?),
            };
            if self.eat_any(&["set statistics", "set storage", "set compression"]) {
                return self.value().map(|_| Some(hint));
            }
            if self.option_change()?.is_some() {
                return Ok(Some(hint));
            }
        }
        self.rewind(start);
        Ok(None)
    }
}
