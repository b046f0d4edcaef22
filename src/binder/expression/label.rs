//! The name of a result column that has no alias.

use sqlparser::ast::{self, AccessExpr};

use crate::binder::state::Binder;
use crate::parser::identifier;
use crate::types::DataType;

enum Label {
    /// The name of a column or of a function, which shows through casts.
    Strong(String),
    Weak(String),
}

impl Binder<'_> {
    /// The name of the output column for `expr`. It must be called right after the expression is
    /// bound.
    pub fn label(&self, expr: &ast::Expr) -> String {
        match self.figure(expr) {
            Label::Strong(name) | Label::Weak(name) => name,
        }
    }

    /// A user's type is labelled as it is written, which stays the same if the type is renamed.
    fn type_label(&self, written: &ast::DataType) -> String {
        let mut label = String::new();
        let built_in = self.context.bind_type_by(written, &mut |name| {
            label = name.last().cloned().unwrap_or_default();
            None
        });
        // A user's type may have a name that otherwise stands for a built-in one, such as `string`.
        let is_users = |(ty, _): (DataType, _)| ty.user_types().next().is_some();
        if !label.is_empty() && self.context.bind_type(written).is_ok_and(is_users) {
            return label;
        }
        built_in.map_or(label, |(ty, _)| ty.name().trim_start_matches('_').into())
    }

    fn figure(&self, expr: &ast::Expr) -> Label {
        use ast::Expr as Sql;
        let none = || Label::Weak("?column?".into());
        let named =
            |name: Option<&ast::Ident>| name.map_or_else(none, |it| Label::Strong(identifier(it)));
        let last = |name: &ast::ObjectName| named(name.0.last().and_then(|part| part.as_ident()));
        let or_else = |inner: Option<&Sql>, weak: &str| match inner.map(|inner| self.figure(inner))
        {
            Some(strong @ Label::Strong(_)) => strong,
            _ => Label::Weak(weak.into()),
        };
        match expr {
            Sql::Identifier(name) => named(Some(name)),
            Sql::CompoundIdentifier(parts) => named(parts.last()),
            Sql::QualifiedWildcard(name, _) => last(name),
            Sql::Function(function) => last(&function.name),
            Sql::Nested(inner) | Sql::Collate { expr: inner, .. } => self.figure(inner),
            Sql::CompoundFieldAccess { root, access_chain } => {
                let field = access_chain.iter().rev().find_map(|step| match step {
                    AccessExpr::Dot(field) => Some(field),
                    AccessExpr::Subscript(_) => None,
                });
                self.figure(field.unwrap_or(root))
            }
            Sql::Cast { expr, data_type, .. } => or_else(Some(expr), &self.type_label(data_type)),
            Sql::Case { else_result, .. } => or_else(else_result.as_deref(), "case"),
            Sql::Subquery(_) => {
                self.subquery_results.last().map_or_else(none, |it| Label::Strong(it.name.clone()))
            }
            Sql::Exists { negated: false, .. } => Label::Strong("exists".into()),
            Sql::Value(value) if matches!(value.value, ast::Value::NationalStringLiteral(_)) => {
                Label::Weak("bpchar".into())
            }
            Sql::Array(_) => Label::Strong("array".into()),
            Sql::Tuple(_) => Label::Strong("row".into()),
            Sql::AtTimeZone { .. } => Label::Strong("timezone".into()),
            Sql::BinaryOp { op: ast::BinaryOperator::Overlaps, .. } => {
                Label::Strong("overlaps".into())
            }
            _ => none(),
        }
    }
}
