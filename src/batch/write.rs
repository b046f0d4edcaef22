//! INSERT, UPDATE, DELETE and FOR UPDATE. The source checks constraints and takes locks.

use std::ptr;

use super::scope::Scope;
use super::{Rows, filter_map};
use crate::error::{Error, Result, sql_error};
use crate::plan::{LockWait, OnConflict, Plan, RelationId, Write, WriteAction, WriteTarget};
use crate::types::{Datum, Row};

pub fn open<'q>(scope: Scope<'q>, write: &'q Write) -> Result<Rows<'q>> {
    let (source, target) = (scope.statement.source, &write.target);
    // Without RETURNING, the rows are only counted.
    let root = &scope.statement.query.root;
    let gives_values = !matches!(root, Plan::Write(root) if ptr::eq(&**root, write));
    Ok(filter_map(scope.open(&write.input)?, move |mut input| match &write.action {
        WriteAction::Insert { on_conflict: None } => {
            target.generate(&mut input, &scope)?;
            scope.check_row(&input)?;
            source.insert(target, &input, &scope)?;
            Ok(Some(input))
        }
        WriteAction::Insert { on_conflict: Some(on_conflict) } => {
            target.generate(&mut input, &scope)?;
            upsert(&scope, target, on_conflict, input)
        }
        WriteAction::Update { row } => {
            let (locator, old) = stored_row(target, &input)?;
            let mut new = scope.eval_all(row, &input)?;
            target.generate(&mut new, &scope)?;
            scope.check_row(&new)?;
            Ok(once(write, source.update(target, locator, old, &new, &scope)?)?.then(|| {
                if !gives_values {
                    return Row::new();
                }
                new.extend(input);
                new
            }))
        }
        WriteAction::Delete => {
            let (locator, old) = stored_row(target, &input)?;
            let is_deleted = once(write, source.delete(target, locator, old, &scope)?)?;
            Ok(is_deleted.then(|| if gives_values { [old, &input].concat() } else { Row::new() }))
        }
        WriteAction::DeleteStored => {
            let [Datum::Bytea(locator), Datum::Bytea(value), ..] = &input[..] else {
                return Err(Error::internal("the input of a deletion lacks the stored row"));
            };
            Ok(source.delete_stored(target, (locator, value), &scope)?.then(Row::new))
        }
    }))
}

/// Fails if a MERGE reaches a row a second time. `is_changed` is also false after a conflict with a
/// concurrent writer, but the statement is then run again, and this error is discarded.
fn once(write: &Write, is_changed: bool) -> Result<bool> {
    if write.is_merge && !is_changed {
        let error =
            sql_error!(CardinalityViolation, "MERGE command cannot affect row a second time");
        return Err(
            error.with_hint("Ensure that not more than one source row matches any one target row.")
        );
    }
    Ok(is_changed)
}

fn upsert(
    scope: &Scope,
    target: &WriteTarget,
    on_conflict: &OnConflict,
    proposed: Row,
) -> Result<Option<Row>> {
    let source = scope.statement.source;
    scope.check_row(&proposed)?;
    let Some(conflict) = source.find_conflict(target, &on_conflict.arbiters, &proposed, scope)?
    else {
        source.insert(target, &proposed, scope)?;
        return Ok(Some(proposed));
    };
    let Some(update) = &on_conflict.update else { return Ok(None) };
    if conflict.written_by_this_statement {
        let error = sql_error!(
            CardinalityViolation,
            "ON CONFLICT DO UPDATE command cannot affect row a second time"
        );
        return Err(error.with_hint(
            "Ensure that no rows proposed for insertion within the same command have duplicate \
             constrained values.",
        ));
    }
    let both = [&conflict.row[..], &proposed].concat();
    if !scope.holds(update.filter.as_ref(), &both)? {
        return Ok(None);
    }
    let mut new = scope.eval_all(&update.row, &both)?;
    target.generate(&mut new, scope)?;
    scope.check_row(&new)?;
    if let Some(tree) = &target.partitions
        && tree.root.route(&new, scope)?.table != tree.root.route(&proposed, scope)?.table
    {
        let error = sql_error!(FeatureNotSupported, "invalid ON UPDATE specification");
        return Err(error.with_detail("The updated row would belong to another partition."));
    }
    Ok(source.update(target, &conflict.locator, &conflict.row, &new, scope)?.then_some(new))
}

/// Returns the locator and the table row at the start of an input row.
fn stored_row<'a>(target: &WriteTarget, input: &'a [Datum]) -> Result<(&'a [u8], &'a [Datum])> {
    let locator = input.first().and_then(Datum::as_bytes);
    locator
        .zip(input.get(1..=target.types.len()))
        .ok_or_else(|| Error::internal("the input of a write lacks the stored row"))
}

pub fn lock<'q>(
    scope: &Scope<'q>,
    input: &'q Plan,
    locators: &'q [(RelationId, usize)],
    wait: LockWait,
) -> Result<Rows<'q>> {
    let source = scope.statement.source;
    Ok(filter_map(scope.open(input)?, move |row| {
        for (table, column) in locators {
            if let Some(locator) = row[*column].as_bytes()
                && !source.lock(*table, locator, wait)?
            {
                return Ok(None);
            }
        }
        Ok(Some(row))
    }))
}
