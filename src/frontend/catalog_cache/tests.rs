use crossbeam_channel::{Sender, unbounded};

use super::*;
use crate::catalog::{
    EntryId, FragmentId, InternalTable, Relation, RelationKind, SchemaId, VnodeMapping,
};
use crate::plan::RelationId;

const BUILT_IN: u32 = 100;
const JOB: u32 = 20_000;
const STATE: u32 = 20_001;
const FRAGMENT: FragmentId = FragmentId(1);

fn put(id: u32, name: &str) -> CatalogChange {
    let kind = match id {
        STATE => RelationKind::Internal(InternalTable {
            is_packed: false,
            job: RelationId(JOB),
            fragment: FRAGMENT,
            vnode_count: 1,
        }),
        _ => RelationKind::System,
    };
    Relation::new(RelationId(id), SchemaId::PUBLIC, name, Vec::new(), kind).into()
}

fn delete(id: u32) -> CatalogChange {
    CatalogChange::Delete(EntryId::Relation(RelationId(id)))
}

fn snapshot(version: u64, entries: &[CatalogChange]) -> Notification {
    let mut catalog = Catalog::default().with(entries);
    catalog.version = version;
    Notification::Snapshot(Arc::new(catalog))
}

struct Subscriber {
    meta: Sender<Notification>,
    replica: Replica,
}

impl Subscriber {
    fn new(entries: &[CatalogChange]) -> Self {
        let (meta, notifications) = unbounded();
        meta.send(snapshot(1, entries)).unwrap();
        Self { meta, replica: Replica::new(notifications, vec![put(BUILT_IN, "pg")]).unwrap() }
    }

    fn announce(&self, version: u64, changes: &[CatalogChange]) {
        self.meta.send(Notification::Changes { version, changes: changes.to_vec() }).unwrap();
    }

    /// Also checks that each relation is found under its name.
    fn names_at(&mut self, version: u64) -> Vec<String> {
        self.replica.advance_to(version);
        let catalog = &self.replica.catalog;
        assert_eq!(catalog.version, version);
        let found = |relation: &Arc<Relation>| {
            catalog.relation_named(relation.schema, &relation.name).unwrap().name.clone()
        };
        catalog.relations().map(found).collect()
    }
}

#[test]
fn a_subscriber_in_mid_backfill_follows_the_internal_tables() {
    let mut cache = Subscriber::new(&[put(JOB, "v"), put(STATE, "groups")]);
    assert_eq!(cache.names_at(1), ["pg", "v", "groups"]);
    cache.announce(2, &[put(STATE, "renamed")]);
    assert_eq!(cache.names_at(2), ["pg", "v", "renamed"]);
    assert!(cache.replica.catalog.relation_named(SchemaId::PUBLIC, "groups").is_none());
    cache.announce(3, &[delete(JOB), delete(STATE)]);
    assert_eq!(cache.names_at(3), ["pg"]);
}

#[test]
fn an_abort_may_come_before_any_add_and_more_than_once() {
    let mut cache = Subscriber::new(&[]);
    let abort = [delete(JOB), delete(STATE), CatalogChange::Delete(EntryId::Mapping(FRAGMENT))];
    cache.announce(2, &abort);
    cache.announce(3, &[put(JOB + 2, "v")]);
    cache.announce(4, &abort);
    assert_eq!(cache.names_at(4), ["pg", "v"]);
}

#[test]
fn a_job_is_the_same_in_any_order_of_its_entries() {
    let mapping = VnodeMapping { fragment: FRAGMENT, actors: Vec::new(), owners: Vec::new() };
    let entries = [put(JOB, "v"), put(STATE, "groups"), mapping.into()];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut cache = Subscriber::new(&[]);
        // The first entry is added a second time.
        for (version, index) in (2..=5).zip(order.into_iter().cycle()) {
            cache.announce(version, &entries[index..=index]);
        }
        assert_eq!(cache.names_at(5), ["pg", "v", "groups"]);
        assert!(cache.replica.catalog.mapping(FRAGMENT).is_some());
        assert_eq!(cache.replica.catalog.dependents(RelationId(JOB)).count(), 1);
    }
}

#[test]
fn a_version_waits_for_its_snapshot() {
    let mut cache = Subscriber::new(&[]);
    cache.announce(2, &[put(JOB, "v")]);
    cache.announce(3, &[delete(JOB)]);
    assert_eq!(cache.names_at(1), ["pg"]);
    assert_eq!(cache.names_at(2), ["pg", "v"]);
    assert_eq!(cache.names_at(3), ["pg"]);
}

#[test]
fn recovery_replaces_what_was_announced_but_never_stored() {
    let mut cache = Subscriber::new(&[]);
    cache.announce(2, &[put(JOB, "lost")]);
    cache.meta.send(snapshot(3, &[put(JOB + 2, "kept")])).unwrap();
    assert_eq!(cache.names_at(3), ["pg", "kept"]);
}
