//! The types that users define: enums, domains, and `citext`, which its extension defines.
//!
//! A [`DataType`] is `Copy`, and is all that it takes to read a value. So a user's type is a
//! reference to an immutable [`TypeDescription`], which is interned for the life of the process.
//! ALTER TYPE makes a new *version* of the description. All versions of a type are equal, because
//! they have the same OID, and the catalog keeps its columns pointing at the newest.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, LazyLock, OnceLock};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{DataType, Datum, EnumValue, TimeZone, Typmod};
use crate::error::{Result, bail};
use crate::sync::Mutex;

/// Drawn from the same counter as relation ids, and also the type's OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TypeId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TypeDescription {
    pub id: TypeId,
    pub array_oid: u32,
    pub name: String,
    /// Counts the changes that stored values had to follow: renamed labels and new constraints. A
    /// transaction that knows only an earlier revision must not store values of the type.
    pub revision: u32,
    pub shape: TypeShape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TypeShape {
    /// The values are in their order.
    Enum(Vec<Arc<EnumValue>>),
    /// A domain's values are those of its base. Its constraints are in the catalog.
    Domain { base: DataType, typmod: Typmod },
    /// Text that compares as its lower case does.
    Citext,
}

/// One version of an enum or a domain.
#[derive(Clone, Copy)]
pub struct UserType(&'static Interned);

struct Interned {
    description: TypeDescription,
    array_name: String,
    /// The places of an enum's values, sorted by label.
    by_label: Vec<u32>,
    /// What [`DataType::Array`] refers to.
    as_element: OnceLock<DataType>,
}

impl TypeDescription {
    /// A domain has no values of its own.
    pub fn values(&self) -> &[Arc<EnumValue>] {
        if let TypeShape::Enum(values) = &self.shape { values } else { &[] }
    }

    /// The type and the modifier that a domain is directly over.
    pub fn over(&self) -> Option<(DataType, Typmod)> {
        if let TypeShape::Domain { base, typmod } = self.shape {
            Some((base, typmod))
        } else {
            None
        }
    }

    /// Finds a value in [`Self::values`] by its position.
    pub fn place_of(&self, value: &EnumValue) -> Option<usize> {
        self.values().binary_search_by(|known| known.position.compare(&value.position)).ok()
    }
}

impl UserType {
    pub fn intern(description: TypeDescription) -> Self {
        static ALL: LazyLock<Mutex<BTreeMap<u128, UserType>>> = LazyLock::new(Mutex::default);
        // Unlike `==`, the JSON tells apart domains over different versions of one type.
        let hash = xxh3_128(&serde_json::to_vec(&description).expect("a type is plain data"));
        *ALL.lock().entry(hash).or_insert_with(|| {
            let values = description.values();
            let mut by_label: Vec<_> = (0..values.len() as u32).collect();
            by_label.sort_by_key(|place| &values[*place as usize].label);
            let (array_name, as_element) = (format!("_{}", description.name), OnceLock::new());
            Self(Box::leak(Box::new(Interned { description, array_name, by_label, as_element })))
        })
    }

    pub fn is_same_version(self, other: Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }

    pub fn value_labelled(&self, label: &str) -> Option<&Arc<EnumValue>> {
        let value_at = |place: &u32| &self.values()[*place as usize];
        let found = self.0.by_label.binary_search_by(|it| value_at(it).label.as_str().cmp(label));
        found.ok().map(|index| value_at(&self.0.by_label[index]))
    }

    pub(super) fn array(self) -> DataType {
        DataType::Array(self.0.as_element.get_or_init(|| DataType::User(self)))
    }

    pub(super) fn name_in_catalog(self, is_array: bool) -> &'static str {
        if is_array { &self.0.array_name } else { &self.0.description.name }
    }

    /// Reads a value from text. It does not test the constraints of a domain.
    pub(super) fn parse(self, text: &str, zone: &TimeZone) -> Result<Datum> {
        if let Some((base, typmod)) = self.over() {
            return typmod.apply(Datum::parse(text, base, zone)?, false);
        }
        if matches!(self.shape, TypeShape::Citext) {
            return Ok(Datum::Citext(text.into()));
        }
        match self.value_labelled(text) {
            Some(value) => Ok(Datum::Enum(value.clone())),
            None => {
                let ty = DataType::User(self);
                bail!(InvalidTextRepresentation, "invalid input value for enum {ty}: \"{text}\"")
            }
        }
    }
}

impl Deref for UserType {
    type Target = TypeDescription;

    fn deref(&self) -> &TypeDescription {
        &self.0.description
    }
}

impl PartialEq for UserType {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for UserType {}

impl Hash for UserType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Debug for UserType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl DataType {
    /// The user's type that this is, or is an array of.
    #[inline]
    pub fn user_type(self) -> Option<UserType> {
        match self {
            Self::User(user) | Self::Array(&Self::User(user)) => Some(user),
            _ => None,
        }
    }

    /// All the users' types that this one is made of, outermost first.
    pub fn user_types(self) -> impl Iterator<Item = UserType> {
        std::iter::successors(self.user_type(), |user| user.over()?.0.user_type())
    }

    /// The enum beneath any domains and arrays.
    pub fn enum_within(self) -> Option<UserType> {
        self.user_types().find(|user| matches!(user.shape, TypeShape::Enum(_)))
    }

    pub fn is_enum(self) -> bool {
        matches!(self, Self::User(user) if matches!(user.shape, TypeShape::Enum(_)))
    }

    pub fn is_citext(self) -> bool {
        matches!(self, Self::User(user) if matches!(user.shape, TypeShape::Citext))
    }

    /// Whether this is a domain or an array of one.
    pub fn has_domain(self) -> bool {
        self.user_type().is_some_and(|user| user.over().is_some())
    }

    /// The type beneath a domain, and beneath any domains that it is over. Any other type is its
    /// own base.
    #[inline]
    pub fn base(self) -> Self {
        let mut ty = self;
        while let Self::User(user) = ty
            && let Some((base, _)) = user.over()
        {
            ty = base;
        }
        ty
    }

    /// Like [`Self::base`], but also removes the domains from an array's items.
    pub fn without_domains(self) -> Self {
        match self.base() {
            array @ Self::Array(element) => element.base().array().unwrap_or(array),
            other => other,
        }
    }

    /// The modifier that the domains within this type give its values.
    pub fn domain_typmod(self) -> Typmod {
        let mut typmods = self.user_types().filter_map(|user| Some(user.over()?.1));
        typmods.find(|typmod| !typmod.is_none()).unwrap_or_default()
    }

    /// Rises whenever [`TypeDescription::revision`] does in any type within this one.
    pub fn revision(self) -> u64 {
        self.user_types().map(|user| u64::from(user.revision)).sum()
    }
}
