//! An object's owner, and the privileges that are granted on it.

use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};

use super::RoleId;

/// A set of privileges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Privileges(u16);

impl Privileges {
    pub const NONE: Self = Self(0);
    pub const INSERT: Self = Self(1);
    pub const SELECT: Self = Self(1 << 1);
    pub const UPDATE: Self = Self(1 << 2);
    pub const DELETE: Self = Self(1 << 3);
    pub const TRUNCATE: Self = Self(1 << 4);
    pub const REFERENCES: Self = Self(1 << 5);
    pub const TRIGGER: Self = Self(1 << 6);
    pub const USAGE: Self = Self(1 << 7);
    pub const CREATE: Self = Self(1 << 8);
    pub const TEMPORARY: Self = Self(1 << 9);
    pub const CONNECT: Self = Self(1 << 10);
    pub const EXECUTE: Self = Self(1 << 11);

    /// Each with its name and its letter, in the order in which PostgreSQL prints them.
    const EACH: [(Self, &str, char); 12] = [
        (Self::INSERT, "INSERT", 'a'),
        (Self::SELECT, "SELECT", 'r'),
        (Self::UPDATE, "UPDATE", 'w'),
        (Self::DELETE, "DELETE", 'd'),
        (Self::TRUNCATE, "TRUNCATE", 'D'),
        (Self::REFERENCES, "REFERENCES", 'x'),
        (Self::TRIGGER, "TRIGGER", 't'),
        (Self::EXECUTE, "EXECUTE", 'X'),
        (Self::USAGE, "USAGE", 'U'),
        (Self::CREATE, "CREATE", 'C'),
        (Self::TEMPORARY, "TEMPORARY", 'T'),
        (Self::CONNECT, "CONNECT", 'c'),
    ];

    pub fn named(name: &str) -> Option<Self> {
        let name = if name.eq_ignore_ascii_case("temp") { "temporary" } else { name };
        Self::EACH.iter().find(|each| each.1.eq_ignore_ascii_case(name)).map(|each| each.0)
    }

    /// Each member with its name and its letter.
    pub fn members(self) -> impl Iterator<Item = (Self, &'static str, char)> {
        Self::EACH.into_iter().filter(move |each| self.overlaps(each.0))
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn overlaps(self, other: Self) -> bool {
        !(self & other).is_empty()
    }
}

impl BitOr for Privileges {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Privileges {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Privileges {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl FromIterator<Self> for Privileges {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, Self::bitor)
    }
}

/// The kinds of object that differ in their privileges. Views count as tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ObjectClass {
    Table,
    Sequence,
    Function,
    Schema,
    Database,
}

impl ObjectClass {
    pub fn privileges(self) -> Privileges {
        use Privileges as P;
        let rows = P::INSERT | P::SELECT | P::UPDATE | P::DELETE;
        match self {
            Self::Table => rows | P::TRUNCATE | P::REFERENCES | P::TRIGGER,
            Self::Sequence => P::SELECT | P::UPDATE | P::USAGE,
            Self::Function => P::EXECUTE,
            Self::Schema => P::USAGE | P::CREATE,
            Self::Database => P::CREATE | P::TEMPORARY | P::CONNECT,
        }
    }

    /// What holds for an object on which nothing was ever granted or revoked.
    pub fn initial_grants(self, owner: RoleId) -> Vec<Grant> {
        let own = Grant::new(owner, owner, self.privileges());
        let connect = Privileges::CONNECT | Privileges::TEMPORARY;
        match self {
            Self::Database => vec![Grant::new(RoleId::PUBLIC, owner, connect), own],
            Self::Function => vec![Grant::new(RoleId::PUBLIC, owner, Privileges::EXECUTE), own],
            _ => vec![own],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub grantee: RoleId,
    pub grantor: RoleId,
    pub privileges: Privileges,
    /// Those that the grantee may pass on.
    pub grantable: Privileges,
}

impl Grant {
    pub fn new(grantee: RoleId, grantor: RoleId, privileges: Privileges) -> Self {
        Self { grantee, grantor, privileges, grantable: Privileges::NONE }
    }

    /// A list has one entry for each grantee and grantor.
    pub fn add_to(self, grants: &mut Vec<Self>) {
        match grants.iter_mut().find(|held| held.has_parties_of(self)) {
            Some(held) => {
                held.privileges = held.privileges | self.privileges;
                held.grantable = held.grantable | self.grantable;
            }
            None if self.privileges.is_empty() => {}
            None => grants.push(self),
        }
    }

    /// A privilege takes its grant option with it.
    pub fn remove_from(self, grants: &mut Vec<Self>) {
        for held in grants.iter_mut().filter(|held| held.has_parties_of(self)) {
            held.privileges = held.privileges - self.privileges;
            held.grantable = held.grantable - self.privileges - self.grantable;
        }
        grants.retain(|held| !held.privileges.is_empty());
    }

    fn has_parties_of(&self, other: Self) -> bool {
        (self.grantee, self.grantor) == (other.grantee, other.grantor)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub owner: RoleId,
    /// None stands for [`ObjectClass::initial_grants`].
    pub grants: Option<Vec<Grant>>,
}

impl Access {
    /// Root's, with some privileges for everyone.
    pub fn open_to_all(class: ObjectClass, privileges: Privileges) -> Self {
        let mut access = Self::default();
        Grant::new(RoleId::PUBLIC, access.owner, privileges).add_to(access.grants_mut(class));
        access
    }

    pub fn grants_mut(&mut self, class: ObjectClass) -> &mut Vec<Grant> {
        self.grants.get_or_insert_with(|| class.initial_grants(self.owner))
    }

    /// The roles that it names, some more than once.
    pub fn roles(&self) -> impl Iterator<Item = RoleId> {
        let parties = self.grants.iter().flatten().flat_map(|grant| [grant.grantee, grant.grantor]);
        parties.chain([self.owner]).filter(|role| *role != RoleId::PUBLIC)
    }

    /// The new owner takes the old one's place in every grant.
    pub fn set_owner(&mut self, owner: RoleId) {
        let old = std::mem::replace(&mut self.owner, owner);
        let Some(grants) = &mut self.grants else { return };
        let replace = |role| if role == old { owner } else { role };
        for grant in std::mem::take(grants) {
            let (grantee, grantor) = (replace(grant.grantee), replace(grant.grantor));
            Grant { grantee, grantor, ..grant }.add_to(grants);
        }
    }

    /// Removes what no chain of grant options leads to from the owner. False if there was none.
    pub fn remove_orphans(&mut self) -> bool {
        let Some(grants) = &mut self.grants else { return false };
        let mut founded: Vec<Grant> = Vec::new();
        // Each round follows the chains one step further.
        loop {
            let limit = |grant: &Grant| {
                if grant.grantor == self.owner {
                    return *grant;
                }
                let received = founded.iter().filter(|held| held.grantee == grant.grantor);
                let options: Privileges = received.map(|held| held.grantable).collect();
                let (privileges, grantable) =
                    (grant.privileges & options, grant.grantable & options);
                Grant { privileges, grantable, ..*grant }
            };
            let next: Vec<_> =
                grants.iter().map(limit).filter(|grant| !grant.privileges.is_empty()).collect();
            if next == founded {
                return std::mem::replace(grants, next) != founded;
            }
            founded = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grants_that_only_support_each_other_are_orphans() {
        let passing = |grantee, grantor| Grant {
            grantable: Privileges::SELECT,
            ..Grant::new(RoleId(grantee), RoleId(grantor), Privileges::SELECT)
        };
        let grants = vec![passing(3, 2), passing(2, 3), passing(2, 1), passing(4, 1)];
        let mut access = Access { owner: RoleId(1), grants: Some(grants) };
        assert!(!access.remove_orphans());
        passing(2, 1).remove_from(access.grants_mut(ObjectClass::Table));
        assert!(access.remove_orphans());
        assert_eq!(access.grants, Some(vec![passing(4, 1)]));
    }
}
