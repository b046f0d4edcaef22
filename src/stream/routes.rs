//! The routing table: the running fragments of all jobs, as one graph.
//!
//! It is derived from the catalog and replaced between epochs. That is all there is to creating,
//! dropping or rescaling a job, as far as the workers can tell.

use std::sync::Arc;

use foldhash::HashMap;

use super::backfill::Scan;
use super::meter::Meter;
use super::operators::combiner::{PARTIAL_PORT, combinable};
use super::{Operator, operators};
use crate::catalog::{Catalog, Fragment, FragmentId, JobState, VnodeMapping};
use crate::error::{Error, Result};
use crate::expr::ZoneEnv;
use crate::plan::RelationId;
use crate::plan::fragment::{Head, Output};
use crate::storage::{Layout, Projection};

#[derive(Default)]
pub struct Routes {
    routes: HashMap<FragmentId, Route>,
    scans: HashMap<RelationId, Vec<FragmentId>>,
}

pub struct Route {
    pub fragment: Arc<Fragment>,
    pub mapping: Arc<VnodeMapping>,
    /// No actor is on this worker or a later one.
    pub worker_limit: u32,
    /// Greater than that of everything upstream, other jobs included.
    pub stage: u32,
    pub ports: usize,
    pub is_backfilling: bool,
    pub head: Arc<RunnableHead>,
    pub env: ZoneEnv,
    pub meter: Arc<Meter>,
}

pub enum RunnableHead {
    Scan(Scan),
    Operator(Box<dyn Operator>),
}

impl Routes {
    /// Routes every running job for which `is_sound` holds, reusing the operators of `self`.
    pub fn rebuilt(
        &self,
        catalog: &Catalog,
        is_sound: impl Fn(RelationId) -> bool,
    ) -> Result<Self> {
        let mut next = Self::default();
        let mut view_stages = HashMap::default();
        let mut inputs = HashMap::<FragmentId, (u32, usize)>::default();
        // A fragment is numbered after all that it reads, so this order is topological.
        for fragment in catalog.fragments() {
            let job = catalog.job(fragment.job).filter(|job| job.is_running() && is_sound(job.id));
            let (Some(job), Some(mapping)) = (job, catalog.mapping(fragment.id)) else { continue };
            let (mut stage, ports) = inputs.remove(&fragment.id).unwrap_or_default();
            if let Head::Scan(scan) = &fragment.plan.head {
                stage = view_stages.get(&scan.relation).map_or(0, |stage| stage + 1);
                next.scans.entry(scan.relation).or_default().push(fragment.id);
            }
            for output in &fragment.plan.outputs {
                match output {
                    Output::Exchange { to, port, .. } => {
                        let input = inputs.entry(fragment.sibling(*to)).or_default();
                        *input = (input.0.max(stage + 1), input.1.max(port + 1));
                    }
                    Output::Materialize { .. } => drop(view_stages.insert(job.id, stage)),
                }
            }
            let head = match self.routes.get(&fragment.id) {
                Some(route) => route.head.clone(),
                None => Arc::new(RunnableHead::new(&fragment.plan.head, catalog)?),
            };
            let is_backfilling = job.state == JobState::Creating;
            let alike = self.get(fragment.id).filter(|old| old.is_backfilling == is_backfilling);
            let route = Route {
                fragment: fragment.clone(),
                mapping: mapping.clone(),
                worker_limit: mapping
                    .actors
                    .iter()
                    .map(|actor| actor.worker + 1)
                    .max()
                    .unwrap_or(1),
                stage,
                ports: combinable(&fragment.plan.head).map_or(ports, |_| PARTIAL_PORT + 1),
                is_backfilling,
                meter: alike.map(|old| old.meter.clone()).unwrap_or_default(),
                head,
                env: ZoneEnv(fragment.plan.zone.clone()),
            };
            next.routes.insert(fragment.id, route);
        }
        Ok(next)
    }

    pub fn get(&self, fragment: FragmentId) -> Option<&Route> {
        self.routes.get(&fragment)
    }

    /// Packets are only ever addressed to fragments of the same table.
    pub(super) fn of(&self, fragment: FragmentId) -> &Route {
        &self.routes[&fragment]
    }

    pub fn scans_of(&self, relation: RelationId) -> impl Iterator<Item = &Route> {
        self.scans.get(&relation).into_iter().flatten().map(|fragment| self.of(*fragment))
    }

    pub fn of_job(&self, job: RelationId) -> impl Iterator<Item = &Route> {
        self.routes.values().filter(move |route| route.fragment.job == job)
    }

    pub fn is_scanned(&self, relation: RelationId) -> bool {
        self.scans.contains_key(&relation)
    }
}

impl Route {
    pub fn scan(&self) -> Option<&Scan> {
        if let RunnableHead::Scan(scan) = &*self.head { Some(scan) } else { None }
    }

    pub fn rereads_state(&self) -> bool {
        matches!(&*self.head, RunnableHead::Operator(operator) if operator.rereads_state())
    }
}

impl RunnableHead {
    fn new(head: &Head, catalog: &Catalog) -> Result<Self> {
        match head {
            Head::Operator(plan) => Ok(Self::Operator(operators::build(plan))),
            Head::Scan(scan) => {
                let upstream = catalog.relation(scan.relation);
                let upstream = upstream.ok_or_else(|| Error::internal("a scan has no upstream"))?;
                let projection = Projection::new(Layout::of(upstream), &scan.columns);
                Ok(Self::Scan(Scan { upstream: scan.relation, projection }))
            }
        }
    }
}
