//! Works out what DDL has done to an upstream table, and what the local table must do about it.
//!
//! The catalog shows only the present, and the stream may be far behind. So the local table takes
//! the new columns at once, and [`super::mirror`] fits older transactions to them. Where that would
//! give wrong rows, or where rows may have changed without a trace in the stream, the table is
//! copied again.

use super::Description;
use super::column_type::{LocalType, can_hold, only_widens};
use super::describe::has_same_columns;
use super::options::Config;
use crate::catalog::{
    Catalog, Column, CopyKind, FollowedColumn, JobOptions, Origin, Relation, Shape, ShapeColumn,
};
use crate::error::{Error, Result, sql_error};
use crate::plan::ColumnId;
use crate::remote::Lsn;
use crate::types::quote_identifier;

pub struct Alteration {
    pub shape: Shape,
    /// See [`Description::at`].
    pub at: Lsn,
    /// Whether the stream's rows look different from now on.
    pub changes_columns: bool,
    /// The local columns that stay, with their new upstream numbers.
    pub columns: Vec<FollowedColumn>,
    pub edits: Vec<ColumnEdit>,
    pub copy: Option<CopyKind>,
    /// The options for the copy, if a statement has asked for it.
    pub job_options: Option<JobOptions>,
    pub estimated_rows: u64,
}

pub enum ColumnEdit {
    Drop(ColumnId),
    Rename(ColumnId, String),
    /// The type gets wider, and the stored values stay valid.
    Widen(ColumnId, ShapeColumn),
    /// An integer gets wider, so the stored values can be converted here.
    Promote(ColumnId, ShapeColumn),
    /// Only a copy can give the column its new values.
    Retype(ColumnId, ShapeColumn),
    /// The labels of the column's enum have changed from the first of these to the second.
    Relabel(ColumnId, ShapeColumn, ShapeColumn),
    Add(ShapeColumn),
}

/// Who wants the table brought into line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    /// The source does, and may change columns only under `auto.schema.change`.
    Poll,
    Resync,
}

impl Alteration {
    /// An error is the reason to stop the table.
    pub(super) fn plan(
        catalog: &Catalog,
        table: &Relation,
        origin: &Origin,
        upstream: Option<&Description>,
        config: &Config,
        occasion: Occasion,
    ) -> Result<Self> {
        let old = &origin.shape;
        let Some(upstream) = upstream else {
            let error =
                sql_error!(UndefinedTable, "upstream table {} has been dropped", old.sql_name());
            let name = quote_identifier(&table.name);
            return Err(error.with_hint(format!(
                "Drop it here too, or create it again there and run ALTER TABLE {name} RESYNC."
            )));
        };
        upstream.check()?;
        upstream.check_is_published(config)?;
        let new = &upstream.shape;
        let mut plan = Self {
            shape: new.clone(),
            at: upstream.at,
            changes_columns: !has_same_columns(old, new),
            columns: Vec::new(),
            edits: Vec::new(),
            copy: None,
            job_options: None,
            estimated_rows: upstream.estimated_rows(),
        };
        let may_edit = config.follows_schema || occasion == Occasion::Resync;
        for followed in &origin.columns {
            let column = &table.columns[usize::from(followed.local.0)];
            let is_needed = !origin.has_all_columns || is_read(catalog, table, followed.local);
            let change = plan.follow_column(origin, *followed, column, is_needed);
            if let Some(change) = change.filter(|_| !may_edit) {
                return Err(needs_resync(table, new, column, change));
            }
        }
        plan.check_key(table, origin, upstream)?;
        if origin.has_all_columns && may_edit {
            plan.add_new_columns(old, occasion);
        }
        if has_silent_changes(origin, upstream) {
            plan.require_copy(CopyKind::Verify);
        }
        Ok(plan)
    }

    pub(super) fn require_copy(&mut self, kind: CopyKind) {
        self.copy = self.copy.max(Some(kind));
    }

    /// Plans for one local column. Returns what has happened to it, if that needs permission.
    fn follow_column(
        &mut self,
        origin: &Origin,
        followed: FollowedColumn,
        column: &Column,
        is_needed: bool,
    ) -> Option<&'static str> {
        let (id, old) = (followed.local, origin.shape.column(followed.number)?);
        let is_same_table = origin.shape.oid == self.shape.oid;
        let same = self.shape.column(old.number).filter(|_| is_same_table);
        // Another column may have taken over the name, and views then go on reading that. If nothing
        // needs the old column, the new one is added at the end, where the upstream has it.
        let is_unfollowed = |it: &&ShapeColumn| {
            !is_same_table
                || (is_needed && origin.columns.iter().all(|own| own.number != it.number))
        };
        let successor = self.shape.column_named(&old.name).filter(is_unfollowed);
        let is_replaced = same.is_none();
        let new = same.or(successor).filter(|new| new.generated == old.generated).cloned();
        let Some(new) = new else {
            self.edits.push(ColumnEdit::Drop(id));
            self.require_copy(CopyKind::Repair);
            return Some("was dropped");
        };
        self.columns.push(FollowedColumn { number: new.number, ..followed });
        let mut change = is_replaced.then_some("was dropped and added again");
        if new.name != old.name {
            self.edits.push(ColumnEdit::Rename(id, new.name.clone()));
            change = Some("was renamed");
        }
        if change.is_some() {
            self.require_copy(CopyKind::Repair);
        }
        self.follow_type(id, column, old, new, origin.has_all_columns).or(change)
    }

    fn follow_type(
        &mut self,
        id: ColumnId,
        column: &Column,
        old: &ShapeColumn,
        new: ShapeColumn,
        is_mirrored: bool,
    ) -> Option<&'static str> {
        let [from, to] = [&old.base, &new.base].map(|base| LocalType::beneath(column, base));
        match to {
            LocalType::Enum { .. } if from == to && old.base.oid == new.base.oid => {
                let (before, after) = (old.base.labels.iter().flatten(), new.base.labels.as_ref()?);
                // The stored rows, and older transactions in the stream, have the old label.
                if !before.into_iter().all(|label| after.contains(label)) {
                    self.require_copy(CopyKind::Repair);
                }
                if old.base.labels != new.base.labels {
                    self.edits.push(ColumnEdit::Relabel(id, old.clone(), new));
                }
                None
            }
            LocalType::BuiltIn(..) | LocalType::Citext { .. } | LocalType::Unknown
                if from == to =>
            {
                None
            }
            _ if !is_mirrored && can_hold(column, &new.base) => None,
            LocalType::BuiltIn(ty, typmod)
                if only_widens((column.ty, column.typmod), (ty, typmod)) =>
            {
                self.edits.push(ColumnEdit::Widen(id, new));
                Some("was widened")
            }
            LocalType::BuiltIn(ty, _)
                if ty.is_integer()
                    && column.ty.is_integer()
                    && ty.length() > column.ty.length() =>
            {
                self.edits.push(ColumnEdit::Promote(id, new));
                // The upstream has rewritten the table, and may have done so with USING.
                self.require_copy(CopyKind::Verify);
                Some("was widened")
            }
            _ => {
                self.edits.push(ColumnEdit::Retype(id, new));
                self.require_copy(CopyKind::Repair);
                Some("has another type")
            }
        }
    }

    fn check_key(&self, table: &Relation, origin: &Origin, upstream: &Description) -> Result<()> {
        let name_of = |id: &ColumnId| {
            let followed = self.columns.iter().find(|it| it.local == *id)?;
            Some(&self.shape.column(followed.number)?.name)
        };
        let is_ours = |key: &[String]| {
            key.len() == origin.key.len()
                && origin.key.iter().all(|id| name_of(id).is_some_and(|name| key.contains(name)))
        };
        if upstream.usable_keys().any(is_ours) {
            return Ok(());
        }
        let (upstream, name) = (self.shape.sql_name(), quote_identifier(&table.name));
        let error = sql_error!(
            ObjectNotInPrerequisiteState,
            "the replica identity of upstream table {upstream} has changed"
        );
        Err(error.with_hint(format!(
            "Drop {name} and create it again, or restore the identity and run \
             ALTER TABLE {name} RESYNC."
        )))
    }

    fn add_new_columns(&mut self, old: &Shape, occasion: Occasion) {
        let is_new = |column: &&ShapeColumn| {
            self.columns.iter().all(|followed| followed.number != column.number)
                && (occasion == Occasion::Resync
                    || old.column(column.number).is_none_or(|it| it.generated != column.generated))
        };
        let added: Vec<_> = self.shape.columns.iter().filter(is_new).cloned().collect();
        // The stream names columns, and a number that is skipped may have had the name of a later
        // one.
        let numbers = (old.last_number..self.shape.last_number).map(|number| number + 1);
        if !added.is_empty() && !added.iter().map(|column| column.number).eq(numbers) {
            self.require_copy(CopyKind::Repair);
        }
        // Only a copy computes a generated column for the rows that are already here.
        if added.iter().any(|column| column.generated.is_some()) {
            self.require_copy(CopyKind::Verify);
        }
        self.edits.extend(added.into_iter().map(ColumnEdit::Add));
    }
}

/// Tells whether a view or an index, such as the key's, reads the column.
fn is_read(catalog: &Catalog, table: &Relation, column: ColumnId) -> bool {
    let mut reads = catalog.dependents(table.id).flat_map(|dependent| dependent.dependencies());
    table.origin().is_some_and(|origin| origin.key.contains(&column))
        || reads.any(|(relation, columns)| relation == table.id && columns.contains(&column))
}

/// Tells whether the upstream's rows may have changed in a way that the stream does not show.
fn has_silent_changes(origin: &Origin, upstream: &Description) -> bool {
    let (old, new) = (&origin.shape, &upstream.shape);
    if old.membership != new.membership {
        return true;
    }
    if new.is_partitioned {
        // A partition that was dropped, detached, truncated or attached with rows sends nothing.
        let is_kept = |(oid, file): (&u32, &String)| new.files.get(oid) == Some(file);
        let is_known = |oid: &u32| old.files.contains_key(oid) || upstream.is_empty_partition(*oid);
        return !old.files.iter().all(is_kept) || !new.files.keys().all(is_known);
    }
    // TRUNCATE and VACUUM FULL make a new file too, but alter no column as they do so.
    let is_altered = |column: &ShapeColumn| {
        old.column(column.number).is_none_or(|old| old.version != column.version)
    };
    old.files != new.files && new.columns.iter().any(is_altered)
}

fn needs_resync(table: &Relation, shape: &Shape, column: &Column, change: &str) -> Error {
    let (name, upstream, column) = (quote_identifier(&table.name), shape.sql_name(), &column.name);
    sql_error!(
        ObjectNotInPrerequisiteState,
        "column \"{column}\" of upstream table {upstream} {change}"
    )
    .with_hint(format!(
        "Run ALTER TABLE {name} RESYNC to take over the change. With auto.schema.change the \
         source does so by itself."
    ))
}
