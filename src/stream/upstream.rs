//! The changes that reach a scan in one epoch, still in their stored form.

use super::{Payload, materialize};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::storage::{Overflow, keys};

/// `count` more copies of the rows in a stored value.
#[derive(Clone, Copy)]
pub struct StoredChange<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub count: i64,
}

pub struct Upstream<'a> {
    pub inbox: &'a [Payload],
    pub is_ours: &'a dyn Fn(Vnode) -> bool,
    pub overflow: &'a Overflow,
}

impl Upstream<'_> {
    pub fn for_each(&self, mut take: impl FnMut(StoredChange<'_>) -> Result<()>) -> Result<()> {
        for payload in self.inbox {
            if let Payload::TableChanges(rows) = payload {
                for row in rows.iter().filter(|row| (self.is_ours)(keys::vnode(&row.key))) {
                    for (value, count) in [(&row.old, -1), (&row.new, 1)] {
                        let Some(value) = value else { continue };
                        take(StoredChange { key: &row.key, value, count })?;
                    }
                }
            } else if let Payload::ViewChanges(parcels) = payload {
                for parcel in parcels.iter().filter(|parcel| (self.is_ours)(parcel.vnode)) {
                    parcel.for_each(self.overflow, |(record, count)| {
                        let (key, value) = materialize::split(record);
                        take(StoredChange { key, value, count })
                    })?;
                }
            }
        }
        Ok(())
    }
}
