//! The index of all built-in functions, which the binder, both executors and `pg_proc` share.

use std::fmt;
use std::ops::Deref;
use std::sync::LazyLock;

use hashbrown::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::functions::{self, json};
use super::{Extension, Function, aggregate, window};

static BY_NAME: LazyLock<HashMap<&str, Vec<FunctionRef>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for function in all_functions() {
        by_name.entry(function.name).or_default().push(function);
    }
    by_name
});

/// An entry of the registry. It is stored as its name and the OIDs of its parameters.
#[derive(Clone, Copy)]
pub struct FunctionRef(&'static Function);

pub fn all_functions() -> impl Iterator<Item = FunctionRef> {
    let families = [functions::FAMILIES, json::FAMILIES, aggregate::FAMILIES, window::FAMILIES];
    families.into_iter().flatten().flat_map(|family| family.iter()).map(FunctionRef)
}

impl Extension {
    /// Its functions and operators, which [`all_functions`] leaves out.
    pub fn functions(self) -> impl Iterator<Item = FunctionRef> {
        functions::extensions::families_of(self).iter().copied().flatten().map(FunctionRef)
    }
}

pub fn function_exists(name: &str) -> bool {
    !overloads(name).is_empty()
}

/// See [`Function::named_params`].
pub fn named_params(name: &str) -> &'static [(&'static str, &'static str)] {
    let mut all = overloads(name).iter().map(|function| function.named_params);
    all.find(|named| !named.is_empty()).unwrap_or_default()
}

pub(super) fn overloads(name: &str) -> &'static [FunctionRef] {
    BY_NAME.get(name).map_or(&[], Vec::as_slice)
}

impl FunctionRef {
    fn param_oids(self) -> Vec<u32> {
        self.params.iter().map(|param| param.oid()).collect()
    }
}

impl Deref for FunctionRef {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        self.0
    }
}

impl PartialEq for FunctionRef {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for FunctionRef {}

impl fmt::Debug for FunctionRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}({})", self.name, super::display::joined(self.params, ", "))
    }
}

impl Serialize for FunctionRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.name, self.param_oids()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FunctionRef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (name, oids) = <(String, Vec<u32>)>::deserialize(deserializer)?;
        let of_extensions = Extension::ALL.into_iter().flat_map(Extension::functions);
        let mut all = overloads(&name).iter().copied().chain(of_extensions);
        let found = all.find(|function| function.name == name && function.param_oids() == oids);
        found.ok_or_else(|| de::Error::custom(format!("no function {name}{oids:?}")))
    }
}
