//! The calls in a text, and which of them a stored definition has resolved to users' functions.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{self, Visit, Visitor};

use crate::binder::position::{self, At};
use crate::catalog::ResolvedFunction;

/// The users' functions that one text has called, each with the places of its calls.
#[derive(Default)]
pub struct Calls(Vec<(ResolvedFunction, Vec<At>)>);

impl Calls {
    pub(super) fn record(&mut self, resolved: ResolvedFunction, at: At) {
        match self.0.iter_mut().find(|(known, _)| *known == resolved) {
            Some((_, places)) => places.push(at),
            None => self.0.push((resolved, vec![at])),
        }
    }

    /// `node` is the syntax that was bound.
    pub fn numbered(self, node: &impl Visit) -> Vec<ResolvedFunction> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let ordinals: HashMap<At, usize> =
            calls_in(node).iter().map(position::of_name).zip(0..).collect();
        let number = |(resolved, places): (ResolvedFunction, Vec<At>)| ResolvedFunction {
            ordinals: places.iter().filter_map(|at| ordinals.get(at).copied()).collect(),
            ..resolved
        };
        self.0.into_iter().map(number).collect()
    }
}

/// The names of all that is called, in the order that [`ResolvedFunction::ordinals`] counts.
pub fn calls_in(node: &impl Visit) -> Vec<ast::ObjectName> {
    struct Finder(Vec<ast::ObjectName>);

    impl Visitor for Finder {
        type Break = Infallible;

        fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Infallible> {
            if let ast::Expr::Function(call) = expr {
                self.0.push(call.name.clone());
            }
            ControlFlow::Continue(())
        }

        fn pre_visit_table_factor(&mut self, factor: &ast::TableFactor) -> ControlFlow<Infallible> {
            if let ast::TableFactor::Table { name, args: Some(_), .. }
            | ast::TableFactor::Function { name, .. } = factor
            {
                self.0.push(name.clone());
            }
            ControlFlow::Continue(())
        }
    }

    let mut finder = Finder(Vec::new());
    let ControlFlow::Continue(()) = node.visit(&mut finder);
    finder.0
}
