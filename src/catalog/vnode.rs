//! Vnodes, and their mapping to actors and workers.

use serde::{Deserialize, Serialize};

use super::FragmentId;

/// A stable slice of a relation or a fragment. Rows never change vnode; vnodes change actor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Vnode(pub u16);

impl Vnode {
    /// The only vnode of a singleton or an index.
    pub const FIRST: Self = Self(0);

    /// The vnode of an encoded distribution key. The hash is part of the stored format.
    #[inline]
    pub fn of(key: &[u8], vnode_count: u32) -> Self {
        Self((xxhash_rust::xxh3::xxh3_64(key) % u64::from(vnode_count)) as u16)
    }

    pub fn all(vnode_count: u32) -> impl Iterator<Item = Self> {
        (0..vnode_count).map(|index| Self(index as u16))
    }
}

/// Never used twice: an actor whose vnodes or worker change is a new actor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ActorId(pub u32);

/// One fragment's share of vnodes, on one worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub id: ActorId,
    pub worker: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VnodeMapping {
    pub fragment: FragmentId,
    pub actors: Vec<Actor>,
    /// For each vnode, an index into `actors`.
    pub owners: Vec<u16>,
}

impl VnodeMapping {
    #[inline]
    pub fn owner(&self, vnode: Vnode) -> Actor {
        self.actors[usize::from(self.owners[usize::from(vnode.0)])]
    }

    /// Each actor with its vnodes.
    pub fn shares(&self) -> Vec<(Actor, Vec<Vnode>)> {
        let mut shares: Vec<_> = self.actors.iter().map(|actor| (*actor, Vec::new())).collect();
        for (vnode, owner) in Vnode::all(self.owners.len() as u32).zip(&self.owners) {
            shares[usize::from(*owner)].1.push(vnode);
        }
        shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_one_that_stored_data_was_placed_by() {
        // XXH3 of no bytes is 0x2d06800538d394c2.
        assert_eq!(Vnode::of(b"", 256), Vnode(0xc2));
        assert_eq!(Vnode::of(b"", 32_768), Vnode(0x14c2));
    }
}
