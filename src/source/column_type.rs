//! The local type of an upstream column.

use crate::catalog::{BaseType, Column};
use crate::config::FIRST_USER_OID;
use crate::types::{Category, DataType, Typmod};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LocalType {
    BuiltIn(DataType, Typmod),
    /// An enum of the same name and labels, or an array of it.
    Enum {
        is_array: bool,
    },
    /// The type of the extension `citext`, or an array of it.
    Citext {
        is_array: bool,
    },
    /// Freshet lacks the type, so the column holds the text of its values.
    Unknown,
}

impl LocalType {
    pub fn of(base: &BaseType) -> Self {
        let element =
            Some(base.oid).filter(|oid| *oid < FIRST_USER_OID).and_then(DataType::from_oid);
        // The names in a `regclass` and its kin mean nothing here.
        let element = element.filter(|ty| !matches!(ty, DataType::Reg(_)));
        let ty = match base.arrays {
            0 | 1 if base.labels.is_some() => return Self::Enum { is_array: base.arrays == 1 },
            0 | 1 if base.name == "citext" => return Self::Citext { is_array: base.arrays == 1 },
            0 => element,
            1 => element.and_then(DataType::array),
            _ => None,
        };
        ty.map_or(Self::Unknown, |ty| Self::BuiltIn(ty, base.typmod))
    }

    /// Like [`Self::of`], for a column that is already followed. Earlier releases lacked some types
    /// and made such columns text, and those go on as columns of an unknown type.
    pub fn beneath(column: &Column, base: &BaseType) -> Self {
        use DataType::{Macaddr, Macaddr8, Text, Timetz, Varchar};
        let was_lacking = |ty: DataType| {
            matches!(ty, Timetz | Macaddr | Macaddr8)
                || matches!(ty.category(), Category::Network | Category::Range)
        };
        match Self::of(base) {
            Self::BuiltIn(ty, _)
                if matches!(column.ty, Text | Varchar)
                    && was_lacking(ty.element().unwrap_or(ty)) =>
            {
                Self::Unknown
            }
            Self::Citext { .. } if matches!(column.ty, Text | Varchar) => Self::Unknown,
            other => other,
        }
    }
}

/// Tells whether a local column takes every value of an upstream type without changing it.
pub fn can_hold(column: &Column, upstream: &BaseType) -> bool {
    let is_any_text =
        matches!(column.ty, DataType::Text | DataType::Varchar) && column.typmod.is_none();
    match LocalType::of(upstream) {
        _ if is_any_text => true,
        LocalType::BuiltIn(ty, typmod) if ty == column.ty => {
            only_widens((ty, typmod), (ty, column.typmod))
        }
        LocalType::BuiltIn(ty, _) => column.typmod.is_none() && is_subset(ty, column.ty),
        LocalType::Enum { is_array } => {
            column.ty.is_array() == is_array && column.ty.enum_within().is_some()
        }
        LocalType::Citext { is_array } => {
            column.ty.is_array() == is_array && column.ty.element().unwrap_or(column.ty).is_citext()
        }
        LocalType::Unknown => false,
    }
}

fn is_subset(narrow: DataType, wide: DataType) -> bool {
    use DataType::*;
    match (narrow, wide) {
        (Array(narrow), Array(wide)) => is_subset(*narrow, *wide),
        (Int2, Int4 | Float4) | (Int2 | Int4, Int8 | Float8) | (Float4, Float8) => true,
        (Cidr, Inet) => true,
        (Int2 | Int4 | Int8, Numeric) | (Date, Timestamp) | (Varchar, Text) | (Text, Varchar) => {
            true
        }
        _ => false,
    }
}

/// Tells whether a change of type leaves every stored value exactly as it is.
pub fn only_widens((from, old): (DataType, Typmod), (to, new): (DataType, Typmod)) -> bool {
    match (from, to) {
        (DataType::Array(from), DataType::Array(to)) => only_widens((*from, old), (*to, new)),
        (DataType::Text | DataType::Varchar, DataType::Text | DataType::Varchar) => {
            new.is_none() || (!old.is_none() && old.0 <= new.0)
        }
        (DataType::Numeric, DataType::Numeric) if !new.is_none() => {
            let (old, new) = (old.precision_and_scale(), new.precision_and_scale());
            old.zip(new).is_some_and(|(old, new)| old.0 <= new.0 && old.1 == new.1)
        }
        _ => from == to && (old == new || new.is_none()),
    }
}
