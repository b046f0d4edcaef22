//! Splits a window into *tiers*, each of which one method can keep current.
//!
//! `lag(x) OVER w, sum(x) OVER w` becomes a window for `lag`, which reads a row's neighbors,
//! beneath one for `sum`, which stores running totals. If any call needs its whole partition, a
//! change rereads that anyway, so the window stays whole.
//!
//! The calls of one window must agree on the order of rows that tie. If that matters to several
//! tiers, they are all given further sort keys that leave no ties.

use std::collections::BTreeSet;

use super::open_frames::{self, OpenFrame};
use crate::error::Result;
use crate::expr::{Course, Expr, SortKey, Stride, Upkeep, WindowCall};
use crate::plan::exprs::{has_one_form, window_call};
use crate::plan::{Facts, Plan, as_column};
use crate::types::{SortOrder, TimeZone};

/// How a view keeps a call current. Tiers are stacked in this order, so that a tier in which one
/// change alters many results comes late.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// It rereads a fixed number of rows around a change.
    NearbyRows,
    /// It rereads the rows whose sort key is within a fixed distance of a change.
    NearbyKeys,
    /// It resumes a fold at the change.
    Running(Course),
}

/// The parts of a [`Plan::Window`].
pub struct Window {
    pub input: Plan,
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub calls: Vec<WindowCall>,
}

pub enum Tiered {
    /// One operator computes all the calls. Without a method it rereads whole partitions.
    Single(Window, Option<Method>),
    /// A plan with the same columns, whose windows are simpler.
    Stacked(Plan),
}

impl Window {
    pub fn tiered(self, facts: &dyn Facts, zone: &TimeZone) -> Result<Tiered> {
        let keys = self.input.unique_keys(facts);
        let sorted = self.partition.iter().chain(self.order.iter().map(|key| &key.expr));
        let sorted: BTreeSet<_> = sorted.filter_map(as_column).collect();
        let has_ties = !keys.iter().any(|key| key.is_subset(&sorted));
        let methods = self.calls.iter().map(|call| self.method(call, has_ties, zone));
        let Some(methods) = methods.collect::<Option<Vec<_>>>() else {
            return self.without_open_frames(has_ties, zone);
        };
        if methods.iter().all(|method| *method == methods[0]) {
            return Ok(Tiered::Single(self, methods.first().copied()));
        }
        let heeding = self.calls.iter().zip(&methods).filter(|(call, method)| match method {
            Method::Running(course) => course.stride == Stride::Row,
            Method::NearbyRows | Method::NearbyKeys => call.heeds_order_of_ties(),
        });
        let mut heeding: BTreeSet<_> = heeding.map(|(_, method)| *method).collect();
        if !has_ties || heeding.len() < 2 {
            heeding.clear();
        }
        // A RANGE frame with an offset allows no further sort key.
        if heeding.contains(&Method::NearbyKeys) {
            return Ok(Tiered::Single(self, None));
        }
        self.stack(&methods, &heeding, keys.first()).map(Tiered::Stacked)
    }

    /// Rewrites the calls that have no method, if each of them is an [`OpenFrame`].
    fn without_open_frames(self, has_ties: bool, zone: &TimeZone) -> Result<Tiered> {
        let has_method = |call: &WindowCall| self.method(call, has_ties, zone).is_some();
        let open = self.calls.iter().map(|call| match has_method(call) {
            true => Some(None),
            false => OpenFrame::of(call, has_ties).filter(|it| has_method(&it.bounded())).map(Some),
        });
        match open.collect::<Option<Vec<_>>>() {
            Some(open) => open_frames::split(&self, &open).map(Tiered::Stacked),
            None => Ok(Tiered::Single(self, None)),
        }
    }

    fn method(&self, call: &WindowCall, has_ties: bool, zone: &TimeZone) -> Option<Method> {
        if call.row_reach().is_some() {
            return Some(Method::NearbyRows);
        }
        if let [key] = &self.order[..]
            && call.key_reach(key.expr.ty, zone).is_some()
        {
            return Some(Method::NearbyKeys);
        }
        let course = call.course()?;
        let stride = match course.stride {
            Stride::Peers if !has_ties => Stride::Row,
            // Other aggregates of a whole partition change with each of its rows.
            Stride::Partition if !matches!(call.upkeep(), Some(Upkeep::Extreme(_))) => return None,
            // The order decides which of two equal extremes is shown.
            Stride::Partition if !self.order.is_empty() && !has_one_form(call.ty) => return None,
            stride => stride,
        };
        Some(Method::Running(Course { stride, ..course }))
    }

    /// `untied` are the tiers whose order must leave no ties.
    fn stack(
        self,
        methods: &[Method],
        untied: &BTreeSet<Method>,
        unique_key: Option<&BTreeSet<usize>>,
    ) -> Result<Plan> {
        let Self { input: mut plan, partition, order, calls } = self;
        let mut output = plan.column_exprs();
        let tiebreak = match unique_key {
            _ if untied.is_empty() => Vec::new(),
            Some(key) => key.iter().map(|&at| output[at].clone()).collect(),
            None => {
                // Equal rows are told apart by numbering them.
                let calls = vec![window_call("row_number", Vec::new())?];
                let (input, partition) = (Box::new(plan), output.clone());
                plan = Plan::Window { input, partition, order: Vec::new(), calls };
                plan.column_exprs()
            }
        };
        let mut results = Vec::new();
        for method in BTreeSet::from_iter(methods) {
            let places: Vec<_> = (0..calls.len()).filter(|&at| methods[at] == *method).collect();
            let columns = places.iter().zip(plan.width()..);
            results.extend(columns.map(|(&at, column)| (at, Expr::column(column, calls[at].ty))));
            let further = tiebreak.iter().filter(|_| untied.contains(method)).cloned();
            let further = further.map(|expr| SortKey { expr, order: SortOrder::default() });
            plan = Plan::Window {
                input: Box::new(plan),
                partition: partition.clone(),
                order: order.iter().cloned().chain(further).collect(),
                calls: places.iter().map(|&at| calls[at].clone()).collect(),
            };
        }
        results.sort_by_key(|(at, _)| *at);
        output.extend(results.into_iter().map(|(_, column)| column));
        Ok(plan.project(output))
    }
}
