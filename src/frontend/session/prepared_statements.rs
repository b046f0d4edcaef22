//! A session's prepared statements by name. The Parse message and PREPARE share the names.

use std::rc::Rc;
use std::sync::Arc;

use hashbrown::HashMap;

use super::Prepared;
use super::text::QueryText;
use crate::error::{Result, bail, sql_error};
use crate::frontend::context::{Listed, SharedSession};
use crate::types::{Datum, Reg, Timestamp};

/// The unnamed statement has the empty name, and is neither listed nor charged for.
pub struct PreparedStatements {
    shared: Rc<SharedSession>,
    by_name: HashMap<String, (Rc<Prepared>, Option<Listed>)>,
}

impl PreparedStatements {
    pub fn new(shared: Rc<SharedSession>) -> Self {
        Self { shared, by_name: HashMap::new() }
    }

    /// Adds a statement that has just been parsed from `text`.
    pub fn add(
        &mut self,
        name: &str,
        new: Prepared,
        text: &QueryText,
        is_from_sql: bool,
    ) -> Result<()> {
        if self.by_name.contains_key(name) {
            bail!(DuplicatePreparedStatement, "prepared statement \"{name}\" already exists");
        }
        let listed = (!name.is_empty()).then(|| {
            let types = new
                .parameters()
                .iter()
                .map(|ty| Reg { oid: ty.oid(), name: ty.to_string().into() });
            let types = Datum::array(types.map(|ty| Datum::Reg(Arc::new(ty))).collect());
            let now = Datum::Timestamptz(Timestamp::now());
            let row = vec![name.into(), Datum::text(&*new.sql), now, types, is_from_sql.into()];
            self.shared.statements.add(row, text.weigh(&new), &self.shared.allowance)
        });
        let listed = listed.transpose()?;
        self.by_name.insert(name.to_owned(), (Rc::new(new), listed));
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<Rc<Prepared>> {
        self.by_name.get(name).map(|(prepared, _)| prepared.clone()).ok_or_else(|| match name {
            "" => sql_error!(InvalidSqlStatementName, "unnamed prepared statement does not exist"),
            _ => {
                sql_error!(InvalidSqlStatementName, "prepared statement \"{name}\" does not exist")
            }
        })
    }

    pub fn close(&mut self, name: &str) {
        self.by_name.remove(name);
    }

    pub fn close_named(&mut self) {
        self.by_name.retain(|name, _| name.is_empty());
    }
}
