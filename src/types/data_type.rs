//! The types, and what `pg_type` says of each.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{RangeKind, TypeDescription, UserType, quote_identifier};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DataType {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    Varchar,
    Bpchar,
    Name,
    /// The one-byte `"char"` of the system catalogs.
    Char,
    Bytea,
    Date,
    Time,
    Timetz,
    Timestamp,
    Timestamptz,
    Interval,
    Uuid,
    Inet,
    Cidr,
    Macaddr,
    Macaddr8,
    Range(RangeKind),
    Multirange(RangeKind),
    Json,
    Jsonb,
    Oid,
    /// The low 32 bits of a transaction id, held as a `Datum::Oid`.
    Xid,
    /// A whole transaction id, held as a `Datum::Int8`.
    Xid8,
    Reg(RegKind),
    Int2Vector,
    OidVector,
    Record,
    Void,
    /// A literal or a parameter whose context has not yet given it a type.
    Unknown,
    Array(&'static DataType),
    /// An enum, a domain or `citext`.
    User(UserType),
}

/// What the OID of a `regclass` or one of its kin refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegKind {
    Class,
    Type,
    Proc,
    Procedure,
    Namespace,
    Role,
    Oper,
    Operator,
}

/// The families within which overload resolution looks for a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    Array,
    Boolean,
    DateTime,
    Enum,
    Network,
    Numeric,
    Pseudo,
    Range,
    String,
    Timespan,
    User,
    Unknown,
    Internal,
}

impl Category {
    /// `pg_type.typcategory`.
    pub fn code(self) -> char {
        match self {
            Self::Array => 'A',
            Self::Boolean => 'B',
            Self::DateTime => 'D',
            Self::Enum => 'E',
            Self::Network => 'I',
            Self::Numeric => 'N',
            Self::Pseudo => 'P',
            Self::Range => 'R',
            Self::String => 'S',
            Self::Timespan => 'T',
            Self::User => 'U',
            Self::Unknown => 'X',
            Self::Internal => 'Z',
        }
    }
}

struct Facts {
    ty: DataType,
    oid: u32,
    /// 0 if there is no array of this type.
    array_oid: u32,
    /// The element's name is this without the underscore.
    array_name: &'static str,
    sql_name: &'static str,
    length: i16,
    category: Category,
}

/// What all enums share. Their OIDs and names are in their descriptions.
const ENUM_FACTS: Facts = Facts {
    ty: DataType::Unknown,
    oid: 0,
    array_oid: 0,
    array_name: "",
    sql_name: "",
    length: 4,
    category: Category::Enum,
};

const CITEXT_FACTS: Facts = Facts { length: -1, category: Category::String, ..ENUM_FACTS };

macro_rules! types {
    ($($ty:ident $(($kind:path))?:
        $oid:literal $array_oid:literal $name:literal $sql_name:literal $length:literal
        $category:ident,)+
    ) => {
        impl DataType {
            /// Every built-in type that is not an array.
            pub const ALL: &[DataType] = &[$(DataType::$ty $(($kind))?,)+];

            /// OIDs and names of the types that no value has. Tools pick out functions by them.
            pub const VALUELESS: [(u32, &str); 4] =
                [(2275, "cstring"), (2279, "trigger"), (2281, "internal"), (3838, "event_trigger")];

            /// Of the type itself or, for an array or a domain, of the type beneath it.
            fn facts(self) -> &'static Facts {
                match self {
                    $(DataType::$ty $(($kind))? => &Facts {
                        ty: DataType::$ty $(($kind))?,
                        oid: $oid,
                        array_oid: $array_oid,
                        array_name: concat!("_", $name),
                        sql_name: $sql_name,
                        length: $length,
                        category: Category::$category,
                    },)+
                    DataType::Array(element) => element.facts(),
                    DataType::User(_) if self.is_citext() => &CITEXT_FACTS,
                    DataType::User(user) => user.over().map_or(&ENUM_FACTS, |it| it.0.facts()),
                }
            }
        }
    };
}

types! {
    Bool: 16 1000 "bool" "boolean" 1 Boolean,
    Int2: 21 1005 "int2" "smallint" 2 Numeric,
    Int4: 23 1007 "int4" "integer" 4 Numeric,
    Int8: 20 1016 "int8" "bigint" 8 Numeric,
    Float4: 700 1021 "float4" "real" 4 Numeric,
    Float8: 701 1022 "float8" "double precision" 8 Numeric,
    Numeric: 1700 1231 "numeric" "numeric" -1 Numeric,
    Text: 25 1009 "text" "text" -1 String,
    Varchar: 1043 1015 "varchar" "character varying" -1 String,
    Bpchar: 1042 1014 "bpchar" "character" -1 String,
    Name: 19 1003 "name" "name" 64 String,
    Char: 18 1002 "char" "\"char\"" 1 Internal,
    Bytea: 17 1001 "bytea" "bytea" -1 User,
    Date: 1082 1182 "date" "date" 4 DateTime,
    Time: 1083 1183 "time" "time without time zone" 8 DateTime,
    Timetz: 1266 1270 "timetz" "time with time zone" 12 DateTime,
    Timestamp: 1114 1115 "timestamp" "timestamp without time zone" 8 DateTime,
    Timestamptz: 1184 1185 "timestamptz" "timestamp with time zone" 8 DateTime,
    Interval: 1186 1187 "interval" "interval" 16 Timespan,
    Uuid: 2950 2951 "uuid" "uuid" 16 User,
    Inet: 869 1041 "inet" "inet" -1 Network,
    Cidr: 650 651 "cidr" "cidr" -1 Network,
    Macaddr: 829 1040 "macaddr" "macaddr" 6 User,
    Macaddr8: 774 775 "macaddr8" "macaddr8" 8 User,
    Range(RangeKind::Int4): 3904 3905 "int4range" "int4range" -1 Range,
    Range(RangeKind::Int8): 3926 3927 "int8range" "int8range" -1 Range,
    Range(RangeKind::Numeric): 3906 3907 "numrange" "numrange" -1 Range,
    Range(RangeKind::Timestamp): 3908 3909 "tsrange" "tsrange" -1 Range,
    Range(RangeKind::Timestamptz): 3910 3911 "tstzrange" "tstzrange" -1 Range,
    Range(RangeKind::Date): 3912 3913 "daterange" "daterange" -1 Range,
    Multirange(RangeKind::Int4): 4451 6150 "int4multirange" "int4multirange" -1 Range,
    Multirange(RangeKind::Int8): 4536 6157 "int8multirange" "int8multirange" -1 Range,
    Multirange(RangeKind::Numeric): 4532 6151 "nummultirange" "nummultirange" -1 Range,
    Multirange(RangeKind::Timestamp): 4533 6152 "tsmultirange" "tsmultirange" -1 Range,
    Multirange(RangeKind::Timestamptz): 4534 6153 "tstzmultirange" "tstzmultirange" -1 Range,
    Multirange(RangeKind::Date): 4535 6155 "datemultirange" "datemultirange" -1 Range,
    Json: 114 199 "json" "json" -1 User,
    Jsonb: 3802 3807 "jsonb" "jsonb" -1 User,
    Oid: 26 1028 "oid" "oid" 4 Numeric,
    Xid: 28 1011 "xid" "xid" 4 User,
    Xid8: 5069 271 "xid8" "xid8" 8 User,
    Reg(RegKind::Class): 2205 2210 "regclass" "regclass" 4 Numeric,
    Reg(RegKind::Type): 2206 2211 "regtype" "regtype" 4 Numeric,
    Reg(RegKind::Proc): 24 1008 "regproc" "regproc" 4 Numeric,
    Reg(RegKind::Procedure): 2202 2207 "regprocedure" "regprocedure" 4 Numeric,
    Reg(RegKind::Namespace): 4089 4090 "regnamespace" "regnamespace" 4 Numeric,
    Reg(RegKind::Role): 4096 4097 "regrole" "regrole" 4 Numeric,
    Reg(RegKind::Oper): 2203 2208 "regoper" "regoper" 4 Numeric,
    Reg(RegKind::Operator): 2204 2209 "regoperator" "regoperator" 4 Numeric,
    Int2Vector: 22 1006 "int2vector" "int2vector" -1 Array,
    OidVector: 30 1013 "oidvector" "oidvector" -1 Array,
    Record: 2249 2287 "record" "record" -1 Pseudo,
    Void: 2278 0 "void" "void" 4 Pseudo,
    Unknown: 705 0 "unknown" "unknown" -2 Unknown,
}

impl DataType {
    pub fn oid(self) -> u32 {
        let (own, array) = match self.user_type() {
            Some(user) => (user.id.0, user.array_oid),
            None => (self.facts().oid, self.facts().array_oid),
        };
        if self.is_array() { array } else { own }
    }

    /// Finds a built-in type. The catalog finds the others.
    pub fn from_oid(oid: u32) -> Option<Self> {
        Self::ALL.iter().find_map(|ty| match ty.facts() {
            facts if facts.oid == oid => Some(*ty),
            facts if facts.array_oid == oid => ty.array(),
            _ => None,
        })
    }

    /// Takes the names of `pg_type` and those of SQL. As in `pg_type`, `char` is the one-byte type.
    pub fn from_name(name: &str) -> Option<Self> {
        if let Some(element) = name.strip_suffix("[]") {
            return Self::from_name(element.trim_end_matches("[]"))?.array();
        }
        match name {
            "int" => Some(Self::Int4),
            "float" => Some(Self::Float8),
            "decimal" | "dec" => Some(Self::Numeric),
            "char varying" => Some(Self::Varchar),
            _ => Self::ALL.iter().find_map(|ty| match ty.facts() {
                facts if ty.name() == name || facts.sql_name == name => Some(*ty),
                facts if facts.array_name == name => ty.array(),
                _ => None,
            }),
        }
    }

    /// `pg_type.typname`. `Display` gives the name that SQL uses.
    pub fn name(self) -> &'static str {
        match self.user_type() {
            Some(user) => user.name_in_catalog(self.is_array()),
            None => &self.facts().array_name[usize::from(!self.is_array())..],
        }
    }

    /// `pg_type.typlen`.
    pub fn length(self) -> i16 {
        if self.base().is_array() { -1 } else { self.facts().length }
    }

    /// The array of this type. Arrays, `void` and `unknown` have none.
    pub fn array(self) -> Option<Self> {
        if let Self::User(user) = self {
            return Some(user.array());
        }
        let facts = self.facts();
        (!self.is_array() && facts.array_oid != 0).then_some(Self::Array(&facts.ty))
    }

    /// The type of the items of an array, of a vector, or of a domain over either.
    pub fn element(self) -> Option<Self> {
        match self.base() {
            Self::Array(element) => Some(*element),
            Self::Int2Vector => Some(Self::Int2),
            Self::OidVector => Some(Self::Oid),
            _ => None,
        }
    }

    pub fn category(self) -> Category {
        if self.base().is_array() { Category::Array } else { self.facts().category }
    }

    /// Whether overload resolution favors this type over the rest of its category.
    pub fn is_preferred(self) -> bool {
        matches!(
            self,
            Self::Bool
                | Self::Float8
                | Self::Oid
                | Self::Text
                | Self::Timestamptz
                | Self::Interval
                | Self::Inet
        )
    }

    /// Whether SQL may sort and group values of this type.
    pub fn is_comparable(self) -> bool {
        !matches!(self.facts().ty, Self::Json | Self::Void)
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::Array(_))
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8)
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.user_type() {
            Some(user) => formatter.write_str(&quote_identifier(&user.name))?,
            None => formatter.write_str(self.facts().sql_name)?,
        }
        formatter.write_str(if self.is_array() { "[]" } else { "" })
    }
}

/// A built-in type is stored as its OID. A user's type is stored whole, so that a catalog entry can
/// be decoded without any other.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredType {
    BuiltIn(u32),
    User { description: TypeDescription, is_array: bool },
}

impl Serialize for DataType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = self.user_type().map_or(StoredType::BuiltIn(self.oid()), |user| {
            StoredType::User { description: (*user).clone(), is_array: self.is_array() }
        });
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for DataType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match StoredType::deserialize(deserializer)? {
            StoredType::BuiltIn(oid) => Self::from_oid(oid)
                .ok_or_else(|| serde::de::Error::custom(format!("unknown type {oid}"))),
            StoredType::User { description, is_array } => {
                let user = UserType::intern(description);
                Ok(if is_array { user.array() } else { Self::User(user) })
            }
        }
    }
}
