//! Places jobs: gives a planned job's fragments and internal tables their ids, and maps its vnodes
//! to actors and workers. These are pure functions.

use crate::catalog::{
    Access, Actor, ActorId, Catalog, CatalogChange, Column, Fragment, FragmentFlags, FragmentId,
    InternalTable, Job, JobOptions, Parallelism, Relation, RelationKind, SystemState, VnodeMapping,
};
use crate::config::MAX_VNODE_COUNT;
use crate::error::{Result, bail};
use crate::plan::fragment::{Distribution, DraftTable, FragmentPlan, Head, JobGraph, Output};
use crate::plan::{ColumnId, RelationId, StorageKey};
use crate::types::Typmod;

/// An internal table's name includes at most this many bytes of its job's name, so that it fits in
/// an identifier.
const JOB_NAME_BYTES: usize = 24;

pub fn check_options(options: &JobOptions) -> Result<()> {
    let vnodes = options.vnode_count;
    match options.parallelism {
        _ if !(1..=MAX_VNODE_COUNT).contains(&vnodes) => {
            bail!(InvalidParameterValue, "max parallelism must be between 1 and {MAX_VNODE_COUNT}")
        }
        Parallelism::Fixed(actors) if !(1..=vnodes).contains(&actors) => bail!(
            InvalidParameterValue,
            "parallelism {actors} is outside the valid range (1 .. {vnodes}, the job's max parallelism)"
        ),
        Parallelism::Fixed(_) | Parallelism::Adaptive => Ok(()),
    }
}

/// Returns the catalog entries of a job's fragments, vnode mappings, internal tables and relation.
/// The internal tables take their ids from `table_ids`.
pub fn place(
    job: &Job,
    mut relation: Relation,
    graph: JobGraph,
    table_ids: Vec<u32>,
    catalog: &Catalog,
) -> Result<Vec<CatalogChange>> {
    let mut system = catalog.system;
    let mut table_ids = table_ids.into_iter().map(RelationId);
    let mut upstreams = vec![Vec::new(); graph.fragments.len()];
    let mut changes = Vec::new();
    for (number, draft) in graph.fragments.into_iter().enumerate() {
        let id = FragmentId(system.next_fragment_id);
        system.next_fragment_id += 1;
        let vnode_count = vnode_count(draft.distribution, &job.options, catalog)?;
        let tables = draft.tables.into_iter().zip(&mut table_ids);
        let tables: Vec<_> = tables
            .map(|(draft, table)| complete(draft, table, (id, vnode_count), &relation))
            .collect();
        for output in &draft.plan.outputs {
            match (output, &mut relation.kind) {
                (Output::Exchange { to, .. }, _) => upstreams[*to].push(id),
                (Output::Materialize { .. }, RelationKind::MaterializedView(view)) => {
                    view.key = storage_key(output, vnode_count);
                    view.order.clone_from(&graph.order);
                }
                (Output::Materialize { .. }, _) => {}
            }
        }
        upstreams[number].dedup();
        let fragment = Fragment {
            id,
            job: job.id,
            number: number as u32,
            distribution: draft.distribution,
            vnode_count,
            flags: flags(&draft.plan),
            upstream: std::mem::take(&mut upstreams[number]),
            tables: tables.iter().map(|table| table.id).collect(),
            plan: draft.plan,
        };
        let workers = workers_of(job, vnode_count, &system);
        changes.push(remap(id, vnode_count, None, &workers, &mut system).into());
        changes.push(fragment.into());
        changes.extend(tables.into_iter().map(CatalogChange::from));
    }
    changes.extend([relation.into(), system.into()]);
    Ok(changes)
}

/// Returns a new vnode mapping for each of the job's fragments that no longer fits its parallelism
/// or `system.workers`.
pub fn rescale(job: &Job, catalog: &Catalog, system: &mut SystemState) -> Vec<CatalogChange> {
    let remapped = catalog.fragments_of(job.id).filter_map(|fragment| {
        let old = catalog.mapping(fragment.id).map(|old| &**old);
        let workers = workers_of(job, fragment.vnode_count, system);
        let new = remap(fragment.id, fragment.vnode_count, old, &workers, system);
        (old != Some(&new)).then(|| new.into())
    });
    remapped.collect()
}

/// Returns the storage key that [`place`] will give a view, so that jobs on the view can be planned
/// before that.
pub fn planned_key(
    graph: &JobGraph,
    options: &JobOptions,
    catalog: &Catalog,
) -> Option<StorageKey> {
    let last = graph.fragments.last()?;
    let vnode_count = vnode_count(last.distribution, options, catalog).ok()?;
    last.plan.outputs.iter().find_map(|output| storage_key(output, vnode_count))
}

fn storage_key(output: &Output, vnode_count: u32) -> Option<StorageKey> {
    let Output::Materialize { key, is_unique, is_hashed } = output else { return None };
    Some(StorageKey {
        columns: key.iter().map(|(column, order)| (ColumnId(*column as u16), *order)).collect(),
        is_unique: *is_unique,
        hashed_values: is_hashed.then_some(key.len()),
        vnode_count,
    })
}

fn vnode_count(distribution: Distribution, options: &JobOptions, catalog: &Catalog) -> Result<u32> {
    match distribution {
        Distribution::Single => Ok(1),
        Distribution::Hash => Ok(options.vnode_count),
        Distribution::Upstream(id) => match catalog.relation(id) {
            None => bail!(UndefinedTable, "a relation that the view reads does not exist"),
            Some(upstream) => match upstream.storage_key() {
                Some(key) => Ok(key.vnode_count),
                None if catalog.job(id).is_some() => bail!(
                    ObjectNotInPrerequisiteState,
                    "materialized view \"{}\" could not be rebuilt",
                    upstream.name
                ),
                None => bail!(
                    FeatureNotSupported,
                    "a materialized view on the system or internal table \"{}\" is not supported",
                    upstream.name
                ),
            },
        },
    }
}

fn flags(plan: &FragmentPlan) -> FragmentFlags {
    FragmentFlags {
        scans: matches!(plan.head, Head::Scan(_)),
        materializes: plan
            .outputs
            .iter()
            .any(|output| matches!(output, Output::Materialize { .. })),
        reads_clock: matches!(&plan.head, Head::Operator(operator) if operator.reads_clock()),
    }
}

fn complete(
    draft: DraftTable,
    id: RelationId,
    (fragment, vnode_count): (FragmentId, u32),
    owner: &Relation,
) -> Relation {
    let owner_name = &owner.name[..owner.name.floor_char_boundary(JOB_NAME_BYTES)];
    let name = format!("__internal_{owner_name}_{}_{id}", draft.role);
    let columns = draft.columns.into_iter().map(|(name, ty)| Column::new(name, ty, Typmod::NONE));
    let internal =
        InternalTable { job: owner.id, fragment, vnode_count, is_packed: draft.is_packed };
    let kind = RelationKind::Internal(internal);
    let table = Relation::new(id, owner.schema, name, columns.collect(), kind);
    let access = Access { owner: owner.access.owner, grants: None };
    Relation { access, is_published: owner.is_published, ..table }
}

/// Returns the worker of each of a fragment's actors.
fn workers_of(job: &Job, vnode_count: u32, system: &SystemState) -> Vec<u32> {
    let actors = match job.options.parallelism {
        Parallelism::Adaptive => system.workers,
        Parallelism::Fixed(actors) => actors,
    };
    let actors = actors.min(vnode_count);
    // Jobs that do not use every worker should not all pick the first.
    let first = if actors < system.workers { job.id.0 % system.workers } else { 0 };
    (0..actors).map(|actor| (first + actor) % system.workers).collect()
}

/// Divides the vnodes evenly among the actors, and moves as few as possible: an actor keeps the
/// vnodes that it has, up to its quota. Any remainder goes to the first actors, which are the last
/// to be removed by scaling in.
fn remap(
    fragment: FragmentId,
    vnode_count: u32,
    old: Option<&VnodeMapping>,
    workers: &[u32],
    system: &mut SystemState,
) -> VnodeMapping {
    let (vnodes, actors) = (vnode_count as usize, workers.len());
    let mut room: Vec<_> =
        (0..actors).map(|a| vnodes / actors + usize::from(a < vnodes % actors)).collect();
    let mut is_changed = vec![false; actors];
    let mut owners = vec![None; vnodes];
    for (owner, old_owner) in owners.iter_mut().zip(old.iter().flat_map(|old| &old.owners)) {
        match room.get_mut(usize::from(*old_owner)) {
            Some(0) => is_changed[usize::from(*old_owner)] = true,
            Some(room) => (*owner, *room) = (Some(*old_owner), *room - 1),
            None => {}
        }
    }
    let mut vacancies =
        (0..).zip(&room).flat_map(|(actor, room)| std::iter::repeat_n(actor, *room));
    let owners =
        owners.into_iter().filter_map(|owner| owner.or_else(|| vacancies.next())).collect();

    let actor = |(index, &worker): (usize, &u32)| {
        let same = old.and_then(|old| old.actors.get(index)).filter(|old| old.worker == worker);
        same.copied().filter(|_| !is_changed[index] && room[index] == 0).unwrap_or_else(|| {
            system.next_actor_id += 1;
            Actor { id: ActorId(system.next_actor_id - 1), worker }
        })
    };
    VnodeMapping { fragment, actors: workers.iter().enumerate().map(actor).collect(), owners }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_new_mapping_is_even_and_moves_as_few_vnodes_as_it_can(
            vnodes in 1..300u32,
            counts in proptest::collection::vec(1..20u32, 2..6),
        ) {
            let mut system = SystemState::default();
            let mut old: Option<VnodeMapping> = None;
            for count in counts {
                let workers: Vec<_> = (0..count.min(vnodes)).collect();
                let new = remap(FragmentId(1), vnodes, old.as_ref(), &workers, &mut system);
                let sizes = |mapping: &VnodeMapping| {
                    let mut sizes: Vec<_> = mapping.shares().iter().map(|(_, share)| share.len()).collect();
                    sizes.sort_unstable_by(|a, b| b.cmp(a));
                    sizes
                };
                let new_sizes = sizes(&new);
                prop_assert_eq!(new.owners.len(), vnodes as usize);
                prop_assert!(new_sizes[0] - new_sizes[new_sizes.len() - 1] <= 1);
                if let Some(old) = &old {
                    let kept = old.owners.iter().zip(&new.owners).filter(|(a, b)| a == b).count();
                    let most: usize = sizes(old).iter().zip(&new_sizes).map(|(a, b)| *a.min(b)).sum();
                    prop_assert_eq!(kept, most);
                    for share in new.shares() {
                        let has_old_id = old.actors.iter().any(|actor| actor.id == share.0.id);
                        prop_assert_eq!(has_old_id, old.shares().iter().any(|old| old.1 == share.1 && old.0.worker == share.0.worker));
                    }
                }
                old = Some(new);
            }
        }
    }
}
