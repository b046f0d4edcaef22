//! Users' SQL functions as the catalog keeps them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Access, Catalog, Definition, Extension, ObjectClass, Relation, SchemaId, Securable};
use crate::expr::{FunctionOptions, Param, ParameterMode};
use crate::plan::{ColumnId, RelationId};
use crate::types::{DataType, TypeId};

/// Drawn from the same counter as relation ids, and also the function's OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FunctionId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SqlFunction {
    pub id: FunctionId,
    pub schema: SchemaId,
    pub name: String,
    pub access: Access,
    pub comment: Option<String>,
    pub parameters: Vec<Parameter>,
    /// It is `record` if there are several output parameters.
    pub returns: FunctionType,
    pub returns_set: bool,
    pub body: FunctionBody,
    pub options: FunctionOptions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: Option<String>,
    pub mode: ParameterMode,
    pub ty: FunctionType,
    pub default: Option<Definition>,
}

/// The type of a parameter or of a result.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FunctionType {
    Value(DataType),
    /// A type such as `anyelement`, by its OID.
    Polymorphic(u32),
    /// A row of this table or view.
    Row(RelationId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FunctionBody {
    /// A string, whose names are looked up at each call.
    Quoted(String),
    /// RETURN or BEGIN ATOMIC, whose names were resolved when the function was created.
    Standard {
        /// For RETURN, it is `SELECT` and the expression.
        query: Box<Definition>,
        is_return: bool,
        /// The name that the function had then, which may qualify its parameters.
        qualifier: String,
    },
}

impl FunctionType {
    /// The type as overload resolution sees it.
    pub fn param(self, catalog: &Catalog) -> Param {
        match self {
            Self::Value(ty) => Param::Exact(catalog.current(ty)),
            Self::Polymorphic(oid) => {
                Param::POLYMORPHIC.into_iter().find(|it| it.oid() == oid).unwrap_or(Param::Any)
            }
            Self::Row(_) => Param::Exact(DataType::Record),
        }
    }
}

impl SqlFunction {
    pub fn inputs(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.mode.is_input())
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.mode.is_output())
    }

    /// With the schema and the name, they identify the function.
    pub fn input_types(&self) -> Vec<FunctionType> {
        self.inputs().map(|parameter| parameter.ty).collect()
    }

    pub fn is_polymorphic(&self) -> bool {
        self.inputs().any(|parameter| matches!(parameter.ty, FunctionType::Polymorphic(_)))
    }

    /// Whether a call of either version is replaced by the same expression.
    pub fn behaves_as(&self, other: &Self) -> bool {
        (&self.parameters, &self.body) == (&other.parameters, &other.body)
            && self.options.is_strict == other.options.is_strict
            && self.options.search_path() == other.options.search_path()
    }

    /// The defaults, and the body unless it is quoted.
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        let body = match &self.body {
            FunctionBody::Quoted(_) => None,
            FunctionBody::Standard { query, .. } => Some(&**query),
        };
        self.parameters.iter().flat_map(|parameter| &parameter.default).chain(body)
    }

    fn signature(&self) -> impl Iterator<Item = FunctionType> {
        self.parameters.iter().map(|parameter| parameter.ty).chain([self.returns])
    }

    /// The relations that must exist for the function to, each with the columns that it reads.
    pub fn relations(&self) -> impl Iterator<Item = (RelationId, &[ColumnId])> {
        let rows = self.signature().filter_map(|ty| match ty {
            FunctionType::Row(id) => Some((id, &[][..])),
            _ => None,
        });
        let named = self.definitions().flat_map(|definition| &definition.resolved_names);
        rows.chain(named.map(|resolved| (resolved.relation, &resolved.used[..])))
    }

    /// The users' types that must exist for the function to.
    pub fn types(&self) -> impl Iterator<Item = TypeId> {
        let declared = self.signature().filter_map(|ty| match ty {
            FunctionType::Value(ty) => Some(ty.user_type()?.id),
            _ => None,
        });
        declared.chain(self.definitions().flat_map(Definition::types))
    }

    pub fn extensions(&self) -> impl Iterator<Item = Extension> {
        self.definitions().flat_map(Definition::extensions)
    }

    /// The other functions that must exist for this one to.
    pub fn functions(&self) -> impl Iterator<Item = FunctionId> {
        self.definitions().flat_map(Definition::functions)
    }
}

impl<'a> From<&'a SqlFunction> for Securable<'a> {
    fn from(SqlFunction { access, name, .. }: &'a SqlFunction) -> Self {
        Self { access, class: ObjectClass::Function, noun: "function", name }
    }
}

impl Relation {
    /// The functions that its SQL calls.
    pub fn functions(&self) -> BTreeSet<FunctionId> {
        self.definitions().into_iter().flat_map(Definition::functions).collect()
    }

    /// Whether some of its SQL relies on the function's present body.
    pub fn pins(&self, function: FunctionId) -> bool {
        self.definitions().iter().any(|definition| definition.pins(function))
    }
}

impl Catalog {
    /// In order of id.
    pub fn functions(&self) -> impl Iterator<Item = &Arc<SqlFunction>> {
        self.functions.values()
    }

    pub fn function(&self, id: FunctionId) -> Option<&Arc<SqlFunction>> {
        self.functions.get(&id)
    }

    /// The functions of this name in all schemas.
    pub fn functions_named<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = &'a Arc<SqlFunction>> + use<'a> {
        self.function_names.get(name).into_iter().flatten().filter_map(|id| self.function(*id))
    }

    pub fn function_with(
        &self,
        schema: SchemaId,
        name: &str,
        inputs: &[FunctionType],
    ) -> Option<&Arc<SqlFunction>> {
        self.functions_named(name).find(|it| it.schema == schema && it.input_types() == inputs)
    }

    /// The published relations whose SQL calls the function.
    pub fn callers_of(&self, id: FunctionId) -> impl Iterator<Item = &Arc<Relation>> {
        self.relations().filter(move |it| it.is_published && it.functions().contains(&id))
    }

    pub(super) fn insert_function(&mut self, function: Arc<SqlFunction>) {
        self.function_names.entry(function.name.clone()).or_default().insert(function.id);
        self.functions.insert(function.id, function);
    }

    pub(super) fn remove_function(&mut self, id: FunctionId) {
        let Some(function) = self.functions.remove(&id) else { return };
        let others = self.function_names.remove(&function.name).unwrap_or_default().without(&id);
        if !others.is_empty() {
            self.function_names.insert(function.name.clone(), others);
        }
    }
}
