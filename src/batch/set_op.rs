//! INTERSECT and EXCEPT: count the right side's rows, then stream the left against the counts.

use super::aggregate::Seen;
use super::keys::{self, Key, KeyMap};
use super::scope::Scope;
use super::{Rows, filter_map};
use crate::error::Result;
use crate::plan::{Plan, SetOpKind};

pub fn open<'q>(
    scope: &Scope<'q>,
    kind: SetOpKind,
    all: bool,
    left: &'q Plan,
    right: &'q Plan,
) -> Result<Rows<'q>> {
    let (mut counts, mut key) = (KeyMap::<u64>::default(), Vec::new());
    let mut memory = scope.reserve();
    for row in scope.open(right)? {
        keys::of_values(&row?, &mut key);
        let count = counts.entry(Key::from_slice(&key)).or_default();
        if *count == 0 {
            memory.hold_bytes(size_of::<(Key, u64)>() + key.len())?;
        }
        *count += 1;
    }
    let mut seen = Seen::new(scope);
    Ok(filter_map(scope.open(left)?, move |row| {
        let _held = &memory;
        if !all && !seen.is_first(&row)? {
            return Ok(None);
        }
        keys::of_values(&row, &mut key);
        let count = counts.get_mut(&key[..]).filter(|count| **count > 0);
        let is_paired = count.map(|count| *count -= 1).is_some();
        Ok((is_paired == (kind == SetOpKind::Intersect)).then_some(row))
    }))
}
