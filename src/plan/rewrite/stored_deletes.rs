//! Lets a plain DELETE take each row as it is stored. Its scan then decodes only the columns that
//! its filter reads, and the writer need not encode the row again for the change log.

use super::prune::{add_columns, renumber, sorted};
use crate::plan::{ColumnId, Plan, WriteAction};
use crate::types::DataType;

/// The columns of [`WriteAction::DeleteStored`]'s input.
const LEADING: [ColumnId; 2] = [ColumnId::LOCATOR, ColumnId::STORED_VALUE];

/// `root` must be a whole statement's plan. If that is a write, nothing reads the rows that it gives.
pub fn rewrite(root: &mut Plan) {
    let Plan::Write(write) = root else { return };
    if write.action != WriteAction::Delete {
        return;
    }
    let (predicate, input) = match &mut write.input {
        Plan::Filter { input, predicate } => (Some(predicate), &mut **input),
        input => (None, input),
    };
    let Plan::Scan(scan) = input else { return };
    let mut read = Vec::new();
    if let Some(predicate) = predicate {
        add_columns(predicate, &mut read);
        read = sorted(read);
        renumber(predicate, &read);
        predicate.map_columns(&|column| column + LEADING.len());
    }
    let filtered = read.into_iter().map(|column| scan.columns[column]);
    scan.columns = LEADING.map(|id| (id, DataType::Bytea)).into_iter().chain(filtered).collect();
    write.action = WriteAction::DeleteStored;
}
