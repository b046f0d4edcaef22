//! The operators that compute a query's window functions and set-returning functions.

use crate::binder::expression::Window;
use crate::binder::variables::{Rel, Var, place};
use crate::error::{Result, bail};
use crate::expr::{SetCall, WindowCall};
use crate::plan::Plan;

impl Rel {
    /// Adds one window operator for each group of calls that share a partition and an order. The
    /// first window is computed last, so that without ORDER BY rows come in its order, as they do
    /// in PostgreSQL.
    pub fn with_windows(mut self, mut pending: Vec<(Var, Window, WindowCall)>) -> Self {
        while let Some((_, window, _)) = pending.last() {
            let window = window.clone();
            let (vars, mut calls): (Vec<_>, Vec<_>) = pending
                .extract_if(.., |(_, other, _)| *other == window)
                .map(|(var, _, call)| (var, call))
                .unzip();
            let Window { mut partition, mut order, .. } = window;
            let keys = partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr));
            let exprs = keys.chain(calls.iter_mut().flat_map(WindowCall::exprs_mut));
            exprs.for_each(|expr| place(&self.vars, expr));
            self.plan = Plan::Window { input: self.plan.into(), partition, order, calls };
            self.vars.extend(vars);
        }
        self
    }

    /// Adds the set-returning calls. They advance together, except that a call in the arguments of
    /// another is expanded first.
    pub fn with_sets(mut self, mut pending: Vec<(Vec<Var>, SetCall)>) -> Result<Self> {
        if pending.iter().any(|(_, call)| call.needs_columns()) {
            bail!(
                FeatureNotSupported,
                "function returning record called in context that cannot accept type record"
            );
        }
        while !pending.is_empty() {
            let awaited: Vec<Var> = pending.iter().flat_map(|(vars, _)| vars.clone()).collect();
            let is_ready = |(_, call): &mut (_, SetCall)| {
                !call.args.iter().flat_map(|arg| arg.columns()).any(|var| awaited.contains(&var))
            };
            let (vars, calls): (Vec<Vec<_>>, _) = pending.extract_if(.., is_ready).unzip();
            self = self.expand(calls, false, vars.concat());
        }
        Ok(self)
    }

    pub fn expand(mut self, mut calls: Vec<SetCall>, ordinality: bool, vars: Vec<Var>) -> Self {
        calls.iter_mut().flat_map(|call| &mut call.args).for_each(|arg| place(&self.vars, arg));
        self.vars.extend(vars);
        Self { plan: Plan::Expand { input: self.plan.into(), calls, ordinality }, vars: self.vars }
    }
}
