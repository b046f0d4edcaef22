//! The names of enums and domains, and the literals of enums: looked up in the catalog for a
//! statement, and already resolved for a stored definition.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use sqlparser::ast;

use super::BindContext;
use super::position::At;
use super::state::Binder;
use super::type_name::{array_of, catalog_type};
use crate::catalog::{NamedType, ResolvedLiteral, ResolvedType};
use crate::error::{Result, sql_error};
use crate::parser::position;
use crate::types::{DataType, Datum, TypeId, Typmod};

/// What one text has said of users' types.
#[derive(Default)]
pub struct TypeMentions {
    pub types: Vec<ResolvedType>,
    /// The literals lack their ordinals until [`Self::numbered_literals`] gives them.
    literals: Vec<(ResolvedLiteral, At)>,
}

impl TypeMentions {
    /// `node` is the syntax that was bound.
    pub fn numbered_literals(&self, node: &impl ast::Visit) -> Vec<ResolvedLiteral> {
        let strings = strings_in(node);
        let numbered = self.literals.iter().map(|(literal, at)| {
            let is_it = |(text, span): &(String, sqlparser::tokenizer::Span)| {
                *text == literal.written && position(span.start) == *at
            };
            ResolvedLiteral { ordinal: strings.iter().position(is_it), ..literal.clone() }
        });
        numbered.collect()
    }
}

/// The string literals in a piece of syntax, in the order that [`ResolvedLiteral::ordinal`] counts.
pub fn strings_in(node: &impl ast::Visit) -> Vec<(String, sqlparser::tokenizer::Span)> {
    let mut strings = Vec::new();
    let ControlFlow::<Infallible>::Continue(()) = ast::visit_expressions(node, |expr| {
        if let ast::Expr::Value(literal) = expr {
            strings.extend(literal.value.clone().into_string().map(|text| (text, literal.span)));
        }
        ControlFlow::Continue(())
    });
    strings
}

impl BindContext<'_> {
    /// Finds an enum or a domain.
    pub fn find_type(&self, written: &[String]) -> Option<&Arc<NamedType>> {
        match written {
            [name] => self.search_path.iter().find_map(|it| self.catalog.type_named(*it, name)),
            [database, _, _] if *database != self.catalog.database().name => None,
            [schema, name] | [_, schema, name] => {
                self.catalog.type_named(self.find_schema(schema)?.id, name)
            }
            _ => None,
        }
    }

    /// Like [`Self::find_type`], but also knows `_mood` as the array of `mood`. A built-in type
    /// hides a user's type of its name, except in a stored definition that is older than it.
    pub(super) fn resolve_type(&self, written: &[String]) -> Option<ResolvedType> {
        if matches!(written, [name] if catalog_type(name).is_some()) {
            return None;
        }
        let resolved = |id, is_array| ResolvedType { written: written.to_vec(), id, is_array };
        if let Some(found) = self.find_type(written) {
            return Some(resolved(found.id(), false));
        }
        let (last, qualifiers) = written.split_last()?;
        let element = [qualifiers, &[last.strip_prefix('_')?.to_owned()]].concat();
        Some(resolved(self.find_type(&element)?.id(), true))
    }

    pub(super) fn resolved_type(&self, resolved: &ResolvedType) -> Result<DataType> {
        let TypeId(oid) = resolved.id;
        let missing = || sql_error!(UndefinedObject, "type with OID {oid} does not exist");
        let ty = self.catalog.data_type(oid).ok_or_else(missing)?;
        if resolved.is_array { array_of(ty) } else { Ok(ty) }
    }
}

impl Binder<'_> {
    pub fn bind_type(&mut self, written: &ast::DataType) -> Result<(DataType, Typmod)> {
        let path = self.body_path();
        let (context, names) = (self.context.searching(path.as_deref()), &mut self.names);
        context.bind_type_by(written, &mut |name| {
            let resolved = match names.resolved() {
                Some(known) => known.resolved_types.iter().find(|it| it.written == name).cloned(),
                None => context.resolve_type(name),
            }?;
            if names.stored.is_empty() && !names.mentions.types.contains(&resolved) {
                names.mentions.types.push(resolved.clone());
            }
            Some(resolved)
        })
    }

    /// Reads a literal of a type that has the enum `of_enum` within it.
    pub(super) fn read_labels(
        &mut self,
        text: &str,
        (ty, of_enum): (DataType, TypeId),
        at: At,
    ) -> Result<Datum> {
        let Some(stored) = self.names.resolved() else {
            let value = Datum::parse(text, ty, &self.zone)?;
            let literal = ResolvedLiteral {
                written: text.into(),
                of_enum,
                value: value.clone(),
                ordinal: None,
            };
            self.names.mentions.literals.push((literal, at));
            return Ok(value);
        };
        let resolved = stored.resolved_literals.iter().find(|it| {
            let is_array = matches!(it.value, Datum::Array(_));
            it.of_enum == of_enum && it.written == text && is_array == ty.is_array()
        });
        match resolved {
            Some(resolved) => Ok(ty.relabel(&resolved.value)),
            None => Datum::parse(text, ty, &self.zone),
        }
    }
}
