//! A job's routing table: its running fragments, as one graph.
//!
//! The table is derived from the catalog, and is replaced between steps. The workers need nothing
//! else when a job is rescaled.

use std::cmp::Reverse;
use std::sync::Arc;

use super::backfill::UpstreamScan;
use super::meter::Meter;
use super::operators::combiner::{PARTIAL_PORT, combinable};
use super::{Operator, operators};
use crate::catalog::{Catalog, Fragment, FragmentId, Job, JobState, VnodeMapping};
use crate::error::{Error, Result};
use crate::format::{Layout, Projection};
use crate::plan::fragment::{FragmentPlan, Head, Output, Transform};
use crate::plan::{RelationId, as_column};

/// The routes are in the order of their fragments' numbers, so each comes after all that feed it
/// within one piece.
#[derive(Default)]
pub struct Routes(Vec<Route>);

pub struct Route {
    pub fragment: Arc<Fragment>,
    pub mapping: Arc<VnodeMapping>,
    /// One more than the highest number of a worker that has an actor of this fragment.
    pub worker_limit: u32,
    /// The fragment's depth in its job, which is greater than that of every fragment upstream.
    pub stage: u32,
    pub ports: usize,
    is_backfilling: bool,
    pub head: Arc<RunnableHead>,
    pub meter: Arc<Meter>,
}

pub enum RunnableHead {
    Scan(UpstreamScan),
    Operator(Box<dyn Operator>),
}

impl Routes {
    /// Builds a job's routes from the catalog, and reuses the operators of `self`.
    pub fn rebuilt(&self, catalog: &Catalog, job: &Job) -> Result<Self> {
        let fragments: Vec<_> = catalog.fragments_of(job.id).collect();
        let (mut routes, mut inputs) = (Vec::new(), vec![(0, 0); fragments.len()]);
        for (number, fragment) in fragments.into_iter().enumerate() {
            let (stage, ports) = inputs[number];
            for output in &fragment.plan.outputs {
                if let Output::Exchange { to, port, .. } = output {
                    inputs[*to] = (inputs[*to].0.max(stage + 1), inputs[*to].1.max(port + 1));
                }
            }
            let mapping = catalog.mapping(fragment.id);
            let mapping = mapping.ok_or_else(|| Error::internal("a fragment has no actors"))?;
            let old = self.get(fragment.id);
            let head = match old {
                Some(route) => route.head.clone(),
                None => Arc::new(RunnableHead::new(&fragment.plan, catalog)?),
            };
            let is_backfilling = job.state == JobState::Creating;
            let alike = old.filter(|old| old.is_backfilling == is_backfilling);
            routes.push(Route {
                fragment: fragment.clone(),
                mapping: mapping.clone(),
                worker_limit: mapping.actors.iter().map(|it| it.worker + 1).max().unwrap_or(1),
                stage,
                ports: combinable(&fragment.plan.head).map_or(ports.max(1), |_| PARTIAL_PORT + 1),
                is_backfilling,
                meter: alike.map(|old| old.meter.clone()).unwrap_or_default(),
                head,
            });
        }
        Ok(Self(routes))
    }

    pub fn get(&self, fragment: FragmentId) -> Option<&Route> {
        self.0.get(fragment.0.checked_sub(self.0.first()?.fragment.id.0)? as usize)
    }

    pub fn of(&self, fragment: FragmentId) -> &Route {
        self.get(fragment).expect("packets go only to fragments of the same job")
    }

    pub fn iter(&self) -> impl Iterator<Item = &Route> {
        self.0.iter()
    }

    /// The fragments that scan, in the order in which they backfill.
    pub fn scans(&self) -> Vec<(&Route, &UpstreamScan)> {
        let mut scans: Vec<_> = self.iter().filter_map(|it| Some((it, it.scan()?))).collect();
        scans.sort_by_key(|(_, scan)| scan.phase);
        scans
    }

    /// The scans of the tables that joins look up, with those tables. A join's scan comes before
    /// those of all the joins upstream of it.
    pub fn lookups(&self) -> Vec<(&Route, RelationId)> {
        let scans = self.iter().filter_map(|it| Some((it, it.scan()?)));
        let scans = scans.filter(|(_, scan)| scan.is_looked_up);
        let mut scans: Vec<_> = scans.map(|(route, scan)| (route, scan.upstream)).collect();
        scans.sort_by_key(|(route, _)| match route.fragment.plan.outputs[..] {
            [Output::Exchange { to, .. }] => Reverse(to),
            _ => unreachable!("such a scan feeds only its join"),
        });
        scans
    }

    pub fn looks_up(&self, table: RelationId) -> bool {
        self.iter().filter_map(Route::scan).any(|scan| scan.is_looked_up && scan.upstream == table)
    }

    /// Whether the catalog still gives every fragment the same actors.
    pub fn has_mappings_of(&self, catalog: &Catalog) -> bool {
        let mapping = |route: &Route| catalog.mapping(route.fragment.id);
        self.iter().all(|route| mapping(route).is_some_and(|it| Arc::ptr_eq(it, &route.mapping)))
    }
}

impl Route {
    pub fn scan(&self) -> Option<&UpstreamScan> {
        if let RunnableHead::Scan(scan) = &*self.head { Some(scan) } else { None }
    }

    pub fn rereads_state(&self) -> bool {
        matches!(&*self.head, RunnableHead::Operator(operator) if operator.rereads_state())
    }
}

impl RunnableHead {
    fn new(plan: &FragmentPlan, catalog: &Catalog) -> Result<Self> {
        match &plan.head {
            Head::Operator(plan) => Ok(Self::Operator(operators::build(plan))),
            Head::Scan(scan) => {
                let upstream = catalog.relation(scan.relation);
                let upstream = upstream.ok_or_else(|| Error::internal("a scan has no upstream"))?;
                let reordered: Option<Vec<_>> = match plan.transforms.first() {
                    Some(Transform::Project(exprs)) => {
                        exprs.iter().map(|it| scan.columns.get(as_column(it)?).cloned()).collect()
                    }
                    _ => None,
                };
                let columns = reordered.as_ref().unwrap_or(&scan.columns);
                let projection = Projection::new(Layout::of(upstream), columns);
                Ok(Self::Scan(UpstreamScan {
                    upstream: scan.relation,
                    phase: scan.phase,
                    is_looked_up: scan.is_looked_up,
                    projection,
                    filter: match plan.transforms.get(usize::from(reordered.is_some())) {
                        Some(Transform::Filter(predicate)) => Some(predicate.clone()),
                        _ => None,
                    },
                    columns: columns.clone(),
                    applied_transforms: reordered.is_some().into(),
                }))
            }
        }
    }
}
