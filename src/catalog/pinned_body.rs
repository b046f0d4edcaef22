//! What the names in the bodies of a definition's functions stand for.
//!
//! A quoted body looks its names up at each call. That will not do for a materialized view, an
//! index, a check or a generated column, whose meaning must not change by itself. Their definitions
//! *pin* each body that they reach: they list its resolved names after their own, so that whatever
//! tracks a definition's dependencies tracks these too.
//!
//! No identifier is empty, so an empty first part marks a name as pinned. The second part says in
//! which body the name was written.

use super::{Definition, FunctionId, ResolvedFunction, ResolvedMember, ResolvedName, ResolvedType};

/// One function's body under one search path.
pub struct BodyKey {
    function: FunctionId,
    text: String,
}

impl BodyKey {
    /// `path` is any text that tells search paths apart.
    pub fn new(function: FunctionId, path: &str) -> Self {
        Self { function, text: format!("{} {path}", function.0) }
    }

    fn mark(&self, written: &[String]) -> Vec<String> {
        [&[String::new(), self.text.clone()], written].concat()
    }
}

/// Splits a pinned name into the key of its body and the name as it is written there.
fn split(written: &[String]) -> Option<(&str, &[String])> {
    match written {
        [mark, key, name @ ..] if mark.is_empty() => Some((key, name)),
        _ => None,
    }
}

/// The resolved names of some bodies.
#[derive(Default)]
pub struct PinnedBodies {
    names: Vec<ResolvedName>,
    types: Vec<ResolvedType>,
    members: Vec<ResolvedMember>,
    /// Each body also has an entry with no name, for its own function.
    functions: Vec<ResolvedFunction>,
}

impl PinnedBodies {
    /// `body` has what the names of one body resolved to.
    pub fn add(&mut self, key: &BodyKey, body: Definition) {
        let own = ResolvedFunction::new(Vec::new(), key.function, Vec::new());
        let names = body.resolved_names.into_iter();
        let types = body.resolved_types.into_iter();
        let functions = body.resolved_functions.into_iter().chain([own]);
        let members = body.resolved_members.into_iter();
        self.merge(Self {
            members: members
                .map(|it| ResolvedMember { written: key.mark(&it.written), ..it })
                .collect(),
            names: names.map(|it| ResolvedName { written: key.mark(&it.written), ..it }).collect(),
            types: types.map(|it| ResolvedType { written: key.mark(&it.written), ..it }).collect(),
            functions: functions
                .map(|it| ResolvedFunction::new(key.mark(&it.written), it.id, it.search_path))
                .collect(),
        });
    }

    pub fn merge(&mut self, other: Self) {
        fn add_new<T: PartialEq>(known: &mut Vec<T>, others: Vec<T>) {
            for other in others {
                if !known.contains(&other) {
                    known.push(other);
                }
            }
        }
        add_new(&mut self.names, other.names);
        add_new(&mut self.types, other.types);
        add_new(&mut self.members, other.members);
        add_new(&mut self.functions, other.functions);
    }
}

impl Definition {
    pub fn pins_any_body(&self) -> bool {
        self.resolved_functions.iter().any(|it| split(&it.written).is_some())
    }

    pub fn pins(&self, function: FunctionId) -> bool {
        self.resolved_functions.iter().any(|it| it.id == function && split(&it.written).is_some())
    }

    /// Returns the resolved names of a body that this definition pins, without the body's text.
    pub fn pinned_body(&self, key: &BodyKey) -> Option<Definition> {
        let within = |written: &[String]| {
            split(written).filter(|(body, _)| *body == key.text).map(|(_, name)| name.to_vec())
        };
        let functions = (self.resolved_functions.iter()).filter_map(|it| {
            Some(ResolvedFunction { written: within(&it.written)?, ..it.clone() })
        });
        let names = (self.resolved_names.iter())
            .filter_map(|it| Some(ResolvedName { written: within(&it.written)?, ..it.clone() }));
        let types = (self.resolved_types.iter())
            .filter_map(|it| Some(ResolvedType { written: within(&it.written)?, ..it.clone() }));
        let members = (self.resolved_members.iter())
            .filter_map(|it| Some(ResolvedMember { written: within(&it.written)?, ..it.clone() }));
        let body = Definition {
            resolved_members: members.collect(),
            resolved_names: names.collect(),
            resolved_types: types.collect(),
            resolved_functions: functions.collect(),
            ..Definition::unresolved(String::new(), self.zone.clone())
        };
        (!body.resolved_functions.is_empty()).then_some(body)
    }

    /// Forgets what the names in a function's body stood for.
    pub fn unpin(&mut self, function: FunctionId) {
        let prefix = BodyKey::new(function, "").text;
        self.remove_pins(|key| key.starts_with(&prefix));
    }

    /// Replaces all the pinned bodies.
    pub fn with_bodies(mut self, bodies: PinnedBodies) -> Self {
        self.remove_pins(|_| true);
        self.resolved_names.extend(bodies.names);
        self.resolved_types.extend(bodies.types);
        self.resolved_members.extend(bodies.members);
        self.resolved_functions.extend(bodies.functions);
        self
    }

    fn remove_pins(&mut self, is_removed: impl Fn(&str) -> bool) {
        let stays = |written: &[String]| split(written).is_none_or(|(key, _)| !is_removed(key));
        self.resolved_names.retain(|it| stays(&it.written));
        self.resolved_types.retain(|it| stays(&it.written));
        self.resolved_members.retain(|it| stays(&it.written));
        self.resolved_functions.retain(|it| stays(&it.written));
    }
}
