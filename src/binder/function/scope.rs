//! What the names in a function's body mean.

use std::rc::Rc;

use super::Purpose;
use crate::binder::BindContext;
use crate::binder::expression::member;
use crate::binder::state::Binder;
use crate::binder::variables::Var;
use crate::catalog::{Definition, SchemaId, SqlFunction};
use crate::error::{Result, sql_error};
use crate::expr::{Expr, ExprKind};
use crate::types::DataType;

pub struct BodyScope {
    /// The function's name, which may qualify a parameter.
    pub(super) qualifier: String,
    pub(super) parameters: Vec<(Option<String>, Var)>,
    /// What the body's names have been resolved to, unless they are looked up now.
    pub resolved: Option<Definition>,
    /// It is `None` for a body that neither sets a path nor is quoted.
    pub(super) path: Option<BodyPath>,
    /// The definitions around the call that pin bodies, innermost last.
    pub(super) pinning: Vec<Rc<Definition>>,
}

#[derive(Clone)]
pub(super) struct BodyPath {
    /// It stays the same when the schemas are renamed, or when the function moves.
    pub label: String,
    pub schemas: Rc<[SchemaId]>,
}

impl BindContext<'_> {
    /// The path of a SET clause.
    fn path_of(&self, names: &[String]) -> BodyPath {
        let mut schemas: Vec<_> =
            names.iter().filter_map(|name| Some(self.find_schema(name)?.id)).collect();
        if !schemas.contains(&SchemaId::PG_CATALOG) {
            schemas.insert(0, SchemaId::PG_CATALOG);
        }
        BodyPath { label: format!("{names:?}"), schemas: schemas.into() }
    }
}

impl Binder<'_> {
    /// The search path of the body that is being bound, if it has its own.
    pub fn body_path(&self) -> Option<Rc<[SchemaId]>> {
        Some(self.names.body()?.path.as_ref()?.schemas.clone())
    }

    /// The search path of a function's body. `callers` is that of the text that holds the call.
    pub(super) fn path_for(&self, function: &SqlFunction, callers: &[SchemaId]) -> BodyPath {
        if let Some(names) = function.options.search_path() {
            return self.context.path_of(names);
        }
        if let Some(inherited) = self.names.body().and_then(|body| body.path.clone()) {
            return inherited;
        }
        // A dump restores its definitions with an empty path, though their bodies need one.
        let is_stored = self.inlining.purpose != Purpose::Run || self.names.resolved().is_some();
        let public = self.context.catalog.schema_named("public").map(|schema| schema.id);
        let fallback = [function.schema].into_iter().chain(public).filter(|_| is_stored);
        let label = callers.iter().map(|schema| format!("{},", schema.0)).collect();
        BodyPath { label, schemas: callers.iter().copied().chain(fallback).collect() }
    }

    /// Resolves `parameter` or `function.parameter`, either of which a field's name may follow.
    pub fn named_argument(&self, name: &[String]) -> Option<Expr> {
        let body = self.names.body()?;
        let read = |name: &[String]| {
            let (first, fields) = name.split_first()?;
            let (_, var) = body.parameters.iter().find(|it| it.0.as_ref() == Some(first))?;
            fields.iter().try_fold(self.read(*var), |record, field| {
                let members = self.members(&record)?;
                let index = members.iter().position(|it| it.name == *field)?;
                Some(member(&record, index, members[index].ty))
            })
        };
        let qualified = name.split_first().filter(|(first, _)| **first == body.qualifier);
        qualified.and_then(|(_, rest)| read(rest)).or_else(|| read(name))
    }

    /// Resolves `$number`. Returns `None` outside a function's body.
    pub fn numbered_argument(&self, number: usize) -> Option<Result<Expr>> {
        let parameter = self.names.body()?.parameters.get(number.wrapping_sub(1));
        let missing = || sql_error!(UndefinedParameter, "there is no parameter ${number}");
        Some(parameter.map(|(_, var)| self.read(*var)).ok_or_else(missing))
    }

    /// Under SECURITY DEFINER, `current_user` is the function's owner.
    pub fn definer_name(&self) -> Result<Option<Expr>> {
        let owner = self.inlining.definer.and_then(|role| self.context.catalog.role(role));
        let Some(owner) = owner else { return Ok(None) };
        // The call is never reached, but it tells views and indexes that the name may change.
        let name = Expr::literal(owner.name.as_str().into(), DataType::Name);
        let choices = vec![name, Expr::call("current_user", Vec::new())?];
        Ok(Some(Expr { kind: ExprKind::Coalesce(choices), ty: DataType::Name }))
    }
}
