//! DROP, and following it through to all that depends on what is dropped.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::DdlContext;
use super::authorize::check_may_drop;
use super::functions::{FunctionRemoval, doom_functions, goes_whole};
use super::names::{check_kind, find_relation, noun, with_article};
use super::partition::keys_losing_rows;
use super::schema::drop_schemas;
use super::types::{DoomedTypes, TypeRemoval};
use crate::catalog::{CatalogChange, Definition, EntryId, Relation, RelationKind};
use crate::error::{Error, Result, SqlState, sql_error};
use crate::parser::{Name, ObjectKind};
use crate::plan::RelationId;

/// What a statement sets out to remove.
#[derive(Default)]
pub struct Removal {
    /// The descriptions of the objects that the statement names, for messages.
    pub subjects: Vec<String>,
    /// These relations are dropped, with their indexes and sequences.
    pub relations: Vec<Arc<Relation>>,
    /// These are dropped only with CASCADE. Each has a description of what it depends on.
    pub dependents: Vec<(Arc<Relation>, String)>,
    pub types: TypeRemoval,
    pub functions: FunctionRemoval,
}

pub type Doomed = BTreeMap<RelationId, Arc<Relation>>;

pub fn drop_objects(
    ddl: &DdlContext,
    kind: ObjectKind,
    names: &[Name],
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    let state = match kind {
        ObjectKind::Schema => return drop_schemas(ddl, names, if_exists, cascade),
        ObjectKind::Index => SqlState::UndefinedObject,
        _ => SqlState::UndefinedTable,
    };
    let missing =
        |name: &str| Error::new(state, format!("{} \"{name}\" does not exist", noun(kind)));
    let mut removal = Removal::default();
    for name in names {
        let Some(relation) = find_relation(ddl, name, if_exists, missing)? else { continue };
        check_may_drop(ddl, &relation)?;
        check_kind(&relation, kind).map_err(|error| {
            let (verb, actual) = (relation.noun().to_uppercase(), with_article(relation.noun()));
            error.with_hint(format!("Use DROP {verb} to remove {actual}."))
        })?;
        if let Some(parent) = relation.parent() {
            let parent = ddl.relation(parent)?;
            check_is_separable(ddl, &relation, &parent)?;
            ddl.lock_exclusively(&parent)?;
        }
        removal.subjects.push(ddl.describe(&relation));
        removal.relations.push(relation);
    }
    remove_relations(ddl, removal, cascade)
}

/// Drops a relation, if it exists, as with CASCADE.
pub fn drop_with_dependents(ddl: &DdlContext, id: RelationId) -> Result<()> {
    let relations = ddl.catalog().relation(id).cloned().into_iter().collect();
    remove_relations(ddl, Removal { relations, ..Removal::default() }, true)
}

/// A constraint's index and an identity column's sequence cannot be dropped on their own.
fn check_is_separable(ddl: &DdlContext, part: &Relation, table: &Relation) -> Result<()> {
    if let Some(whole) = ddl.catalog().partition_parent(part) {
        let (part, whole) = (ddl.describe(part), ddl.describe(whole));
        let error = sql_error!(
            DependentObjectsStillExist,
            "cannot drop {part} because {whole} requires it"
        );
        return Err(error.with_hint(format!("You can drop {whole} instead.")));
    }
    let user = match &part.kind {
        RelationKind::Index(index) => {
            index.constraint.map(|_| format!("constraint {} on", part.name))
        }
        RelationKind::Sequence(sequence) => (sequence.owned_by)
            .and_then(|(_, column)| table.column(column))
            .filter(|column| column.identity.is_some())
            .map(|column| format!("column {} of", column.name)),
        _ => None,
    };
    let Some(user) = user else { return Ok(()) };
    let (part, user) = (ddl.describe(part), format!("{user} {}", ddl.describe(table)));
    let error =
        sql_error!(DependentObjectsStillExist, "cannot drop {part} because {user} requires it");
    Err(error.with_hint(format!("You can drop {user} instead.")))
}

pub fn remove_relations(ddl: &DdlContext, removal: Removal, cascade: bool) -> Result<()> {
    let mut doomed = Doomed::new();
    let mut pending = VecDeque::new();
    for relation in removal.relations {
        doom(ddl, relation, &mut doomed, &mut pending);
    }
    let mut cascaded = Vec::new();
    for (dependent, on) in removal.dependents {
        cascaded.push((ddl.describe(&dependent), on));
        doom(ddl, dependent, &mut doomed, &mut pending);
    }
    let mut types = DoomedTypes::find(ddl, &removal.types, &mut cascaded);
    pending.extend(types.dependents(ddl));
    // A table that depends on a relation only loses a default or a constraint.
    let mut trimmed = BTreeSet::new();
    loop {
        if pending.is_empty() {
            let so_far = (&doomed, &mut types);
            pending.extend(doom_functions(ddl, &removal.functions, so_far, &mut cascaded));
        }
        let Some((dependent, on)) = pending.pop_front() else { break };
        if doomed.contains_key(&dependent.id) {
            continue;
        }
        let description = ddl.describe(&dependent);
        if goes_whole(&dependent, &types) {
            cascaded.push((description, on));
            doom(ddl, dependent, &mut doomed, &mut pending);
        } else if trimmed.insert(dependent.id) {
            let mut keys = dependent.foreign_keys().iter();
            let part = match keys.find(|key| doomed.contains_key(&key.index)) {
                Some(key) => format!("constraint {} on", key.name),
                None => "a default value or a check of".into(),
            };
            cascaded.push((format!("{part} {description}"), on));
        }
    }
    let lost_keys = keys_losing_rows(ddl, &doomed);
    cascaded.extend(lost_keys.iter().map(|(table, key, partition)| {
        (format!("constraint {} on {}", key.name, ddl.describe(table)), ddl.describe(partition))
    }));
    cascaded.extend(types.losses(ddl, &doomed));
    report_cascade(ddl, &removal.subjects, &cascaded, cascade)?;

    // The meta coprocessor removes a job's internal tables with the job.
    let is_internal = |relation: &Relation| matches!(relation.kind, RelationKind::Internal(_));
    for relation in doomed.values().filter(|relation| !is_internal(relation)) {
        ddl.lock_exclusively(relation)?;
        ddl.stage(CatalogChange::Delete(EntryId::Relation(relation.id)));
    }
    for (table, key, _) in lost_keys {
        ddl.lock_exclusively(&table)?;
        ddl.edit_table(table.id, |table| table.foreign_keys.retain(|other| *other != key))?;
    }
    trimmed.into_iter().try_for_each(|table| trim_table(ddl, table, &doomed))?;
    types.remove(ddl, &doomed)
}

/// Adds a relation with its indexes, sequences and partitions to `doomed`, and queues their other
/// dependents.
fn doom(
    ddl: &DdlContext,
    relation: Arc<Relation>,
    doomed: &mut Doomed,
    pending: &mut VecDeque<(Arc<Relation>, String)>,
) {
    if doomed.insert(relation.id, relation.clone()).is_some() {
        return;
    }
    for dependent in ddl.catalog().dependents(relation.id).filter(|it| it.is_published) {
        if [dependent.parent(), dependent.partitioning.parent].contains(&Some(relation.id)) {
            doom(ddl, dependent.clone(), doomed, pending);
        } else {
            pending.push_back((dependent.clone(), ddl.describe(&relation)));
        }
    }
}

/// Removes the defaults and constraints that mention something doomed.
fn trim_table(ddl: &DdlContext, table: RelationId, doomed: &Doomed) -> Result<()> {
    let is_broken = |definition: &Definition| {
        definition.resolved_names.iter().any(|resolved| doomed.contains_key(&resolved.relation))
    };
    ddl.lock_exclusively(&*ddl.relation(table)?)?;
    ddl.edit(table, |relation| {
        for column in &mut relation.columns {
            column.default.take_if(|default| is_broken(default));
        }
        if let RelationKind::Table(table) = &mut relation.kind {
            table.checks.retain(|check| !is_broken(&check.condition));
            table.foreign_keys.retain(|key| !doomed.contains_key(&key.index));
        }
    })
}

/// Reports the dependents as an error without CASCADE, and as a notice with it. `cascaded` pairs
/// each dependent with what it depends on.
fn report_cascade(
    ddl: &DdlContext,
    subjects: &[String],
    cascaded: &[(String, String)],
    cascade: bool,
) -> Result<()> {
    let lines = |line: fn(&(String, String)) -> String| {
        cascaded.iter().map(line).collect::<Vec<_>>().join("\n")
    };
    if !cascade && !cascaded.is_empty() {
        let message = match subjects {
            [subject] => format!("cannot drop {subject} because other objects depend on it"),
            _ => "cannot drop desired object(s) because other objects depend on them".into(),
        };
        return Err(Error::new(SqlState::DependentObjectsStillExist, message)
            .with_detail(lines(|(dependent, on)| format!("{dependent} depends on {on}")))
            .with_hint("Use DROP ... CASCADE to drop the dependent objects too."));
    }
    let all = lines(|(dependent, _)| format!("drop cascades to {dependent}"));
    match cascaded.len() {
        0 => {}
        1 => ddl.notice(Error::new(SqlState::SuccessfulCompletion, all)),
        count => ddl.notice(
            sql_error!(SuccessfulCompletion, "drop cascades to {count} other objects")
                .with_detail(all),
        ),
    }
    Ok(())
}
