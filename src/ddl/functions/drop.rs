//! DROP FUNCTION, and the part that functions play in any other DROP.
//!
//! With CASCADE, a function takes along the views, the indexes and the functions that call it. A
//! table or a domain loses only its expressions that do, as it does when a type is dropped.

use std::sync::Arc;

use super::{describe, existing_function, require_ownership};
use crate::catalog::{FunctionId, IndexKey, Relation, SqlFunction};
use crate::ddl::DdlContext;
use crate::ddl::drop::{Doomed, Removal, remove_relations};
use crate::ddl::types::DoomedTypes;
use crate::error::{Result, SqlState};
use crate::parser::FunctionName;

pub fn drop_functions(
    ddl: &DdlContext,
    names: &[FunctionName],
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    let mut removal = Removal::default();
    for name in names {
        let function = match existing_function(ddl, name) {
            Ok(function) => function,
            Err(error) => {
                use SqlState::{InvalidSchemaName, UndefinedFunction, UndefinedObject};
                let is_missing =
                    matches!(error.state, InvalidSchemaName | UndefinedFunction | UndefinedObject);
                ddl.skip_if(if_exists && is_missing, error)?;
                continue;
            }
        };
        // A schema's owner may drop whatever is in it.
        let schema = ddl.catalog().schema(function.schema).map(|schema| schema.access.owner);
        if !schema.is_some_and(|owner| ddl.with_authority(|user| user.acts_as(owner))) {
            require_ownership(ddl, &function)?;
        }
        removal.subjects.push(describe(ddl, &function));
        removal.functions.named.push(function.id);
    }
    remove_relations(ddl, removal, cascade)
}

/// The functions that a statement sets out to remove.
#[derive(Default)]
pub struct FunctionRemoval {
    pub named: Vec<FunctionId>,
    /// These are dropped only with CASCADE. Each has a description of what it depends on.
    pub dependents: Vec<(FunctionId, String)>,
}

/// Adds to `types` the functions that must go with what is doomed so far, and to `cascaded` those of
/// them that the statement does not name. Returns the relations that go with them, each with
/// its function's description.
pub fn doom_functions(
    ddl: &DdlContext,
    removal: &FunctionRemoval,
    (doomed, types): (&Doomed, &mut DoomedTypes),
    cascaded: &mut Vec<(String, String)>,
) -> Vec<(Arc<Relation>, String)> {
    let (catalog, mut callers) = (ddl.catalog(), Vec::new());
    // A replaced function may call a younger one, so one pass in order of id is not enough.
    loop {
        let count = types.functions.len();
        for function in catalog.functions() {
            let is_named = removal.named.contains(&function.id);
            let cause = cause_of(ddl, function, removal, (doomed, types));
            if types.functions.contains_key(&function.id) || !is_named && cause.is_none() {
                continue;
            }
            let description = describe(ddl, function);
            cascaded.extend(cause.filter(|_| !is_named).map(|on| (description.clone(), on)));
            types.functions.insert(function.id, description.clone());
            let whole = catalog.callers_of(function.id).filter(|it| goes_whole(it, types));
            callers.extend(whole.map(|caller| (caller.clone(), description.clone())));
        }
        if types.functions.len() == count {
            return callers;
        }
    }
}

/// Whether a dependent is dropped, and not only trimmed. A table is if its partition key is lost.
pub fn goes_whole(dependent: &Relation, types: &DoomedTypes) -> bool {
    let is_lost = |value: &IndexKey| matches!(value, IndexKey::Expression(it) if it.functions().any(|id| types.functions.contains_key(&id)));
    dependent.as_table().is_none() || dependent.partitioning.key_values().iter().any(is_lost)
}

/// Describes something doomed without which the function cannot exist.
fn cause_of(
    ddl: &DdlContext,
    function: &SqlFunction,
    removal: &FunctionRemoval,
    (doomed, types): (&Doomed, &DoomedTypes),
) -> Option<String> {
    let listed = removal.dependents.iter().find(|(id, _)| *id == function.id);
    let relation = || function.relations().find_map(|(id, _)| doomed.get(&id));
    (listed.map(|(_, on)| on.clone()))
        .or_else(|| relation().map(|relation| ddl.describe(relation)))
        .or_else(|| function.types().find_map(|id| types.types.get(&id).cloned()))
        .or_else(|| function.functions().find_map(|id| types.functions.get(&id).cloned()))
        .or_else(|| {
            let needed = function.extensions().find(|it| types.extensions.contains(it))?;
            Some(format!("extension {}", needed.name()))
        })
}
