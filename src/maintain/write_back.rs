//! How a step reads its job's state, and how its writes join those that await a checkpoint.
//!
//! A *warm* step is a small one that has the job's hot state. It reads the deferred writes there,
//! and adds its own to them. Any other step first encodes the deferred writes into a layer.
//!
//! A layer may thus hold an old value of a key whose new one is deferred. The checkpoint that takes
//! the new value must drop that layer too, or the old value would hide the store's. It drops layers
//! by identity, so it would miss one that had been merged meanwhile. A warm step therefore merges
//! only the [`HotState::warm_layers`], which hold no such key.

use super::scheduler::Size;
use crate::error::Result;
use crate::storage::{Deferred, HotState, Layer, StoreSnapshot, stack};

/// A step that is not warm must first encode the job's deferred writes. Above this size, that takes
/// too long for a small step.
const MAX_ENCODED_IN_SMALL_BYTES: usize = 16 << 20;

pub(super) struct StepState<'a> {
    before: &'a StoreSnapshot,
    /// The snapshot that the operators read. It is `before`, with its deferred writes encoded
    /// unless the step is warm.
    base: StoreSnapshot,
    kept: &'a mut Option<HotState>,
    mode: StepMode,
}

enum StepMode {
    Warm,
    /// A small step that begins a new hot state.
    Cold(HotState),
    Large,
}

/// How the job's next version differs from the one that the step began from.
pub(super) struct Revision {
    added: Vec<Layer>,
    /// The old layers that have been merged into `added`.
    replaced: Vec<Layer>,
    /// All of the new version's deferred writes, old and new.
    deferred: Deferred,
}

impl Revision {
    pub fn apply_to(self, old: &StoreSnapshot) -> StoreSnapshot {
        old.after_step(&self.added, &self.replaced, self.deferred)
    }
}

impl<'a> StepState<'a> {
    /// Returns None if a small step would have too much to encode.
    pub fn new(
        before: &'a StoreSnapshot,
        kept: &'a mut Option<HotState>,
        size: Size,
    ) -> Option<Self> {
        let (mode, base) = match size {
            Size::Small if kept.is_some() => (StepMode::Warm, before.clone()),
            Size::Small if before.deferred().memory_bytes() > MAX_ENCODED_IN_SMALL_BYTES => {
                return None;
            }
            Size::Small => (StepMode::Cold(HotState::default()), before.encoded()),
            Size::Large => (StepMode::Large, before.encoded()),
        };
        Some(Self { before, base, kept, mode })
    }

    pub fn for_pass(&mut self) -> (StoreSnapshot, Option<&mut HotState>) {
        let hot = match &mut self.mode {
            StepMode::Warm => self.kept.as_mut(),
            StepMode::Cold(state) => Some(state),
            StepMode::Large => None,
        };
        (self.base.clone(), hot)
    }

    /// Returns the revision that adds the pass's `written` layers, and the new version's hot state.
    pub fn finish(self, written: Vec<Layer>) -> Result<(Revision, Option<HotState>)> {
        let (mut old, mut deferred) = (self.before.layers(), self.base.deferred());
        let encoded_layer = self.base.layers().into_iter().filter(|layer| !old.contains(layer));
        let new = written.iter().cloned().chain(encoded_layer).collect();
        let is_warm = matches!(self.mode, StepMode::Warm);
        let mut hot = match (self.mode, self.kept.take()) {
            (StepMode::Warm, kept) => kept.inspect(|hot| old.truncate(hot.warm_layers)),
            (StepMode::Cold(hot), _) => Some(hot),
            (StepMode::Large, kept) => kept.and_then(|hot| hot.without(&written)),
        };
        let (added, replaced) = stack(new, &old)?;
        if let Some(hot) = &mut hot {
            deferred.push(hot.take_writes());
            hot.warm_layers = if is_warm { old.len() - replaced.len() + added.len() } else { 0 };
        }
        Ok((Revision { added, replaced, deferred }, hot))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::format::{Bytes, StateValue, keys};
    use crate::storage::{Batch, Run, Store, WrittenBack};

    const KEYS: u8 = 6;
    /// Stands for the view's rows, which every step writes encoded.
    const ROW_KEY: &[u8] = &[KEYS];

    struct Byte(u8);

    impl StateValue for Byte {
        fn encode(&self, out: &mut Vec<u8>) {
            out.push(self.0);
        }

        fn memory_bytes(&self) -> usize {
            1
        }
    }

    type Model = BTreeMap<u8, Option<u8>>;

    #[derive(Clone, Debug)]
    enum Action {
        /// Computes a step, or publishes the one that has been computed.
        Step { is_small: bool, writes: Model },
        /// Drops the hot state, and with it a step that has been computed.
        Abandon,
        /// Keeps the newest version for a round of the next checkpoint.
        Pin,
        /// Writes a checkpoint, or rebases on the one that has been written.
        Checkpoint,
    }

    fn action() -> impl Strategy<Value = Action> {
        let step = (proptest::bool::weighted(0.8), btree_map(0..KEYS, any::<Option<u8>>(), 0..3));
        prop_oneof![
            12 => step.prop_map(|(is_small, writes)| Action::Step { is_small, writes }),
            1 => Just(Action::Abandon),
            1 => Just(Action::Pin),
            4 => Just(Action::Checkpoint),
        ]
    }

    /// Computes a step, and checks the values that it reads against the model.
    fn compute(
        (version, model): (&StoreSnapshot, &Model),
        kept: &mut Option<HotState>,
        size: Size,
        writes: &Model,
    ) -> Revision {
        let mut state = StepState::new(version, kept, size).unwrap();
        let (base, mut hot) = state.for_pass();
        for (key, expected) in model {
            let known = hot.as_ref().and_then(|hot| hot.get::<Byte>(&[*key]));
            let stored = || base.get(&[*key]).unwrap().map(|value| value[0]);
            assert_eq!(known.map_or_else(stored, |value| value.map(|it| it.0)), *expected);
        }
        let byte = |byte: u8| Bytes::from_slice(&[byte]);
        let mut encoded = vec![(ROW_KEY.into(), Some(byte(0)))];
        for (key, value) in writes {
            match &mut hot {
                Some(hot) => hot.write(byte(*key), value.map(Byte)),
                None => encoded.push((byte(*key), value.map(byte))),
            }
        }
        let (revision, hot) = state.finish(vec![Run::sorted(Batch::of(&encoded)).into()]).unwrap();
        *kept = hot;
        revision
    }

    /// Checks that each round leaves its version in the store.
    fn checkpoint(store: &Store, rounds: &[(StoreSnapshot, Model)]) -> WrittenBack {
        let mut written = WrittenBack::default();
        for (version, model) in rounds {
            let (mut run, mut batch) = (Run::default(), Batch::default());
            run.extend(Layer::writes(&written.add(version), &keys::everything())).unwrap();
            batch.add_run(&run);
            store.write(batch).unwrap();
            assert_eq!(read(&store.snapshot()), *model);
        }
        written
    }

    fn read(store: &StoreSnapshot) -> Model {
        (0..KEYS).map(|key| (key, store.get(&[key]).unwrap().map(|value| value[0]))).collect()
    }

    #[test]
    fn a_version_has_the_last_writes_however_steps_and_checkpoints_interleave() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        proptest!(|(actions in vec(action(), 0..80))| {
            let (mut version, mut model) = (store.snapshot(), read(&store.snapshot()));
            let (mut kept, mut computed, mut written, mut rounds) = (None, None, None, Vec::new());
            for action in actions {
                match action {
                    Action::Step { is_small, writes } => match computed.take() {
                        None => {
                            let size = if is_small { Size::Small } else { Size::Large };
                            let revision = compute((&version, &model), &mut kept, size, &writes);
                            computed = Some((revision, writes));
                        }
                        Some((revision, writes)) => {
                            version = revision.apply_to(&version);
                            model.extend(writes);
                        }
                    },
                    Action::Abandon => (kept, computed) = (None, None),
                    Action::Pin => rounds.push((version.clone(), model.clone())),
                    Action::Checkpoint => match written.take() {
                        None => {
                            rounds.push((version.clone(), model.clone()));
                            written = Some(checkpoint(&store, &std::mem::take(&mut rounds)));
                        }
                        Some(written) => {
                            let versions = rounds.iter().map(|(it, _)| it).chain([&version]);
                            versions.for_each(|it| it.rebase(&store.snapshot(), &written));
                        }
                    },
                }
                prop_assert_eq!(&read(&version.encoded()), &model);
            }
            let written = checkpoint(&store, &[(version.clone(), model)]);
            version.rebase(&store.snapshot(), &written);
            prop_assert_eq!(version.memory_bytes(), 0);
        });
    }
}
