//! The tables as a lookup join must see them in a step over uncommitted writes.

use std::sync::Arc;

use crate::error::Result;
use crate::format::Changes;
use crate::spill::Overlay;
use crate::storage::{Batch, Layer, Scratch, Writes};

/// Returns the layers that apply these changes of tables to a snapshot, newest first.
pub(super) fn layers_of(
    blocks: impl Iterator<Item = Result<Arc<Changes>>>,
    scratch: &Scratch,
    check: impl Fn() -> Result<()>,
) -> Result<Vec<Layer>> {
    let (mut overlay, mut writes) = (Overlay::new(scratch.clone()), Writes::default());
    let most_bytes = scratch.memory().slice_weight();
    for block in blocks {
        check()?;
        // A key's old row is retracted before its new one is added, so the last write is right.
        for change in block?.stored() {
            let change = change?;
            writes.push(change.key, (change.count > 0).then_some(change.value));
        }
        if writes.memory_bytes() > most_bytes {
            overlay.add_on_disk(Batch::from(&std::mem::take(&mut writes)))?;
        }
    }
    overlay.add(Batch::from(&writes), most_bytes)?;
    Ok(overlay.layers())
}
