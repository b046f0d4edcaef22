//! `BACKUP TO 'folder'`.

use super::Statement;
use super::statement_parser::StatementParser;
use crate::error::Result;

impl StatementParser<'_> {
    pub fn backup_statement(&mut self) -> Result<Option<Statement>> {
        if !self.eat("backup") {
            return Ok(None);
        }
        self.expect("to")?;
        Ok(Some(Statement::Backup(self.string()?)))
    }
}
