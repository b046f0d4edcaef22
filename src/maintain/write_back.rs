//! How a step reads its job's state, and how its writes join those that await a checkpoint.
//!
//! A *warm* step is a small one that has the job's hot state. It reads the deferred writes there,
//! and adds its own to them. Any other step first encodes the deferred writes into a layer.
//!
//! A layer may thus hold an old value of a key whose new one is deferred. The checkpoint that takes
//! the new value must drop that layer too, or the old value would hide the store's. It drops layers
//! by identity, so a warm step never merges one that it and the warm steps before it did not make.

use super::hot_states::Hot;
use super::scheduler::Size;
use crate::error::Result;
use crate::storage::{Deferred, HotState, Layer, StoreSnapshot, stack};

pub(super) struct StepState<'a> {
    before: &'a StoreSnapshot,
    /// What the operators read: `before`, with its deferred writes encoded unless the step is warm.
    base: StoreSnapshot,
    kept: &'a mut Option<Hot>,
    mode: Mode,
}

enum Mode {
    Warm,
    /// A small step that begins a new hot state.
    Cold(HotState),
    Large,
}

pub(super) struct StepWrites {
    /// The layers to put on the job's.
    pub layers: Vec<Layer>,
    /// Those of the job's that they include.
    pub replaced: Vec<Layer>,
    /// All that is deferred after the step.
    pub deferred: Deferred,
    /// What was deferred before the step, if `layers` now include it.
    pub encoded: Option<Deferred>,
}

impl<'a> StepState<'a> {
    pub fn new(before: &'a StoreSnapshot, kept: &'a mut Option<Hot>, size: Size) -> Self {
        let (mode, base) = match size {
            Size::Small if kept.is_some() => (Mode::Warm, before.clone()),
            Size::Small => (Mode::Cold(HotState::default()), before.encoded()),
            Size::Large => (Mode::Large, before.encoded()),
        };
        Self { before, base, kept, mode }
    }

    pub fn for_pass(&mut self) -> (StoreSnapshot, Option<&mut HotState>) {
        let hot = match &mut self.mode {
            Mode::Warm => self.kept.as_mut().map(|hot| &mut hot.state),
            Mode::Cold(state) => Some(state),
            Mode::Large => None,
        };
        (self.base.clone(), hot)
    }

    /// Takes the layers that the pass has written. Also gives the new version's hot state.
    pub fn finish(self, written: Vec<Layer>) -> Result<(StepWrites, Option<Hot>)> {
        let (mut old, mut deferred) = (self.before.layers(), self.base.deferred());
        let encoded_layer = self.base.layers().into_iter().filter(|layer| !old.contains(layer));
        let new = written.iter().cloned().chain(encoded_layer).collect();
        let is_warm = matches!(self.mode, Mode::Warm);
        let mut state = match (self.mode, self.kept.take()) {
            (Mode::Cold(state), _) => Some(state),
            (Mode::Warm, Some(Hot { state, plain_layers })) => {
                old.truncate(plain_layers);
                Some(state)
            }
            (_, kept) => kept.and_then(|hot| hot.state.without(&written)),
        };
        deferred.push(state.as_mut().map(HotState::take_writes).unwrap_or_default());
        let (layers, replaced) = stack(new, &old)?;
        let plain_layers = if is_warm { old.len() - replaced.len() + layers.len() } else { 0 };
        let encoded = (!is_warm).then(|| self.before.deferred());
        let hot = state.map(|state| Hot { state, plain_layers });
        Ok((StepWrites { layers, replaced, deferred, encoded }, hot))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::storage::{Batch, Bytes, Run, StateValue, Store, WrittenBack, keys};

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

    #[derive(Clone, Debug)]
    enum Action {
        Step { is_small: bool, writes: BTreeMap<u8, Option<u8>> },
        Evict,
        BeginOrEndCheckpoint,
    }

    fn action() -> impl Strategy<Value = Action> {
        let step = (proptest::bool::weighted(0.8), btree_map(0..KEYS, any::<Option<u8>>(), 0..3));
        prop_oneof![
            6 => step.prop_map(|(is_small, writes)| Action::Step { is_small, writes }),
            1 => Just(Action::Evict),
            3 => Just(Action::BeginOrEndCheckpoint),
        ]
    }

    /// Checks what the step reads, and gives the next version.
    fn step(
        (version, kept): (&StoreSnapshot, &mut Option<Hot>),
        size: Size,
        writes: &BTreeMap<u8, Option<u8>>,
        model: &BTreeMap<u8, Option<u8>>,
    ) -> StoreSnapshot {
        let mut state = StepState::new(version, kept, size);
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
        let (writes, hot) = state.finish(vec![Run::sorted(Batch::of(&encoded)).into()]).unwrap();
        *kept = hot;
        version.after_step(&writes.layers, &writes.replaced, writes.deferred)
    }

    fn write(store: &Store, version: &StoreSnapshot) -> WrittenBack {
        let (mut written, mut run) = (WrittenBack::default(), Run::default());
        run.extend(Layer::writes(&written.add(version), &keys::everything())).unwrap();
        let mut batch = Batch::default();
        batch.add_run(&run);
        store.write(batch).unwrap();
        written
    }

    #[test]
    fn a_step_reads_the_last_write_however_steps_evictions_and_checkpoints_interleave() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        proptest!(|(actions in vec(action(), 0..40))| {
            let deletions: Vec<_> = (0..KEYS).map(|key| (Bytes::from_slice(&[key]), None)).collect();
            store.write(Batch::of(&deletions)).unwrap();
            let mut model: BTreeMap<_, _> = (0..KEYS).map(|key| (key, None)).collect();
            let (mut version, mut kept, mut checkpoint) = (store.snapshot(), None, None);
            for action in actions {
                match action {
                    Action::Step { is_small, writes } => {
                        let size = if is_small { Size::Small } else { Size::Large };
                        version = step((&version, &mut kept), size, &writes, &model);
                        model.extend(writes);
                    }
                    Action::Evict => kept = None,
                    Action::BeginOrEndCheckpoint => match checkpoint.take() {
                        None => checkpoint = Some(write(&store, &version)),
                        Some(written) => version.rebase(&store.snapshot(), &written),
                    },
                }
                let encoded = version.encoded();
                for (key, value) in &model {
                    prop_assert_eq!(encoded.get(&[*key]).unwrap().map(|it| it[0]), *value);
                }
            }
            version.rebase(&store.snapshot(), &write(&store, &version));
            prop_assert_eq!(version.memory_bytes(), 0);
        });
    }
}
