//! Functions and operators, from the registry. Their OIDs are places in it, and last one release.

use std::sync::{Arc, LazyLock};

use super::types::{SHARED_FAMILIES, lone_types};
use crate::catalog::{Catalog, Extension, InstalledExtension, RoleId, SchemaId};
use crate::error::Result;
use crate::expr::{FunctionKind, FunctionRef, Param, Volatility, all_functions};
use crate::system::table::{SystemTable, oid, row, table};
use crate::system::{Sources, sql_functions};
use crate::types::{DataType, Datum, Reg, Row};

const FIRST_PROCEDURE_ID: u32 = 7_000;
const FIRST_MEMBER_ID: u32 = 12_000;
const FIRST_OPERATOR_ID: u32 = 13_000;
const INTERNAL_LANGUAGE: u32 = 12;
const DIRECTIONS: [&str; 4] = ["in", "out", "recv", "send"];

pub(super) const TABLES: &[SystemTable] = &[
    table(
        1255,
        "pg_proc",
        "oid oid, proname name, pronamespace oid, proowner oid, prolang oid,
         procost float4, prorows float4, provariadic oid, prosupport regproc = -, prokind char,
         prosecdef bool, proleakproof bool, proisstrict bool, proretset bool,
         provolatile char, proparallel char, pronargs int2, pronargdefaults int2,
         prorettype oid, proargtypes oidvector, proallargtypes oid[],
         proargmodes char[], proargnames text[], proargdefaults text,
         protrftypes oid[] = NULL, prosrc text, probin text = NULL, prosqlbody text,
         proconfig text[], proacl text[]",
        |sources| {
            let names = sources.names();
            let users = sources.catalog.functions().map(|it| sql_functions::row_of(&names, it));
            let built_in = all().iter().map(|procedure| procedure.row(SchemaId::PG_CATALOG));
            let members = members(sources.catalog).map(|(of, procedure)| procedure.row(of.schema));
            built_in.chain(members).map(Ok).chain(users).collect()
        },
    ),
    table(
        2600,
        "pg_aggregate",
        "aggfnoid regproc, aggkind char, aggtransfn regproc = -, aggfinalfn regproc = -,
         aggcombinefn regproc = -, aggsortop oid = 0, aggtranstype oid = 0, agginitval text = NULL,
         aggnumdirectargs int2, aggserialfn regproc = -, aggdeserialfn regproc = -,
         aggmtransfn regproc = -, aggminvtransfn regproc = -, aggmfinalfn regproc = -,
         aggfinalextra bool = f, aggmfinalextra bool = f, aggfinalmodify char = r,
         aggmfinalmodify char = r, aggtransspace int4 = 0, aggmtranstype oid = 0,
         aggmtransspace int4 = 0, aggminitval text = NULL",
        aggregates,
    ),
    table(
        2617,
        "pg_operator",
        "oid oid, oprname name, oprnamespace oid = 11, oprowner oid = 10, oprkind char,
         oprcanmerge bool = f, oprcanhash bool = f, oprleft oid, oprright oid, oprresult oid,
         oprcom oid = 0, oprnegate oid = 0, oprcode regproc = -, oprrest regproc = -,
         oprjoin regproc = -",
        operators,
    ),
    table(
        2612,
        "pg_language",
        "oid oid, lanname name, lanowner oid = 10, lanispl bool = f,
         lanpltrusted bool, lanplcallfoid oid = 0, laninline oid = 0, lanvalidator oid = 0,
         lanacl text[] = NULL",
        |_| {
            let sql = row![oid(sql_functions::SQL_LANGUAGE), "sql", true];
            Ok(vec![row![oid(INTERNAL_LANGUAGE), "internal", false], sql])
        },
    ),
];

pub struct Procedure {
    pub oid: u32,
    pub name: String,
    pub params: Vec<Param>,
    returns: Param,
    /// This is `None` for a type's I/O function. SQL cannot call one, but drivers know a type by
    /// its name.
    function: Option<FunctionRef>,
}

/// The converters come first: four for each family of types, in the order of their numbers.
pub fn all() -> &'static [Procedure] {
    static ALL: LazyLock<Vec<Procedure>> = LazyLock::new(|| {
        let (text, bytes) = (Param::Exact(DataType::Text), Param::Exact(DataType::Bytea));
        let types = lone_types().map(|ty| (converter_stem(ty), Param::Exact(ty)));
        let converters = types
            .chain(SHARED_FAMILIES.map(|(name, ty)| (format!("{name}_"), ty)))
            .chain([("citext".into(), text)])
            .flat_map(|(stem, ty)| {
                let signatures =
                    DIRECTIONS.into_iter().zip([(text, ty), (ty, text), (bytes, ty), (ty, bytes)]);
                signatures
                    .map(move |(way, (from, to))| (format!("{stem}{way}"), vec![from], to, None))
            });
        let functions = listed_functions().filter(|function| !function.is_operator());
        let functions =
            functions.map(|it| (it.name.into(), it.params.to_vec(), it.returns, Some(it)));
        let numbered = (FIRST_PROCEDURE_ID..).zip(converters.chain(functions));
        let procedure = |(oid, (name, params, returns, function))| Procedure {
            oid,
            name,
            params,
            returns,
            function,
        };
        numbered.map(procedure).collect()
    });
    &ALL
}

/// The overloads for `citext` are left out, because its OID is not the same in every catalog.
fn listed_functions() -> impl Iterator<Item = FunctionRef> {
    all_functions().filter(|function| !function.params.contains(&Param::Citext))
}

pub fn find(oid: u32) -> Option<&'static Procedure> {
    match oid.checked_sub(FIRST_MEMBER_ID) {
        Some(place) => Some(&all_members().get(place as usize)?.1),
        None => all().get(oid.checked_sub(FIRST_PROCEDURE_ID)? as usize),
    }
}

fn all_members() -> &'static [(Extension, Procedure)] {
    static ALL: LazyLock<Vec<(Extension, Procedure)>> = LazyLock::new(|| {
        let functions = Extension::ALL.into_iter().flat_map(|extension| {
            extension.functions().filter(|it| !it.is_operator()).map(move |it| (extension, it))
        });
        let member = |(oid, (extension, it)): (u32, (Extension, FunctionRef))| {
            let (name, params) = (it.name.into(), it.params.to_vec());
            (extension, Procedure { oid, name, params, returns: it.returns, function: Some(it) })
        };
        (FIRST_MEMBER_ID..).zip(functions).map(member).collect()
    });
    &ALL
}

/// The functions of the extensions that have been created.
pub fn members(
    catalog: &Catalog,
) -> impl Iterator<Item = (&InstalledExtension, &'static Procedure)> {
    all_members().iter().filter_map(|(of, procedure)| Some((&**catalog.extension(*of)?, procedure)))
}

/// PostgreSQL has `int4in` but `date_in`.
fn converter_stem(ty: DataType) -> String {
    use DataType::*;
    match ty {
        Numeric | Date | Time | Timestamp | Timestamptz | Interval | Uuid | Json | Jsonb
        | Timetz | Inet | Cidr | Macaddr | Macaddr8 | Record | Void => format!("{}_", ty.name()),
        _ => ty.name().into(),
    }
}

/// Returns a type's I/O functions: from and to text, and from and to binary.
pub(super) fn converters(ty: DataType) -> [Datum; 4] {
    let place = super::types::family(ty.base());
    std::array::from_fn(|direction| all()[place * DIRECTIONS.len() + direction].regproc())
}

impl Procedure {
    pub fn param_oids(&self) -> Vec<u32> {
        self.converter_params()
            .unwrap_or_else(|| self.params.iter().map(|param| param.oid()).collect())
    }

    /// Returns the parameters that PostgreSQL gives a function that reads a value of a type. They
    /// have types that no value has here, and drivers find such a function by them.
    fn converter_params(&self) -> Option<Vec<u32>> {
        use DataType::*;
        const CSTRING: u32 = 2275;
        const INTERNAL: u32 = 2281;
        find(self.oid).filter(|built_in| built_in.function.is_none())?;
        let input = match DIRECTIONS[(self.oid - FIRST_PROCEDURE_ID) as usize % DIRECTIONS.len()] {
            "in" => CSTRING,
            "recv" => INTERNAL,
            _ => return None,
        };
        // The others are the type's own OID and its modifier.
        let count = match self.returns {
            Param::AnyEnum => 2,
            Param::Exact(
                Numeric | Varchar | Bpchar | Time | Timetz | Timestamp | Timestamptz | Interval
                | Record,
            ) => 3,
            Param::Exact(_) => 1,
            _ => 3,
        };
        Some([input, Oid.oid(), Int4.oid()][..count].to_vec())
    }

    pub fn arguments(&self) -> String {
        let mut params: Vec<_> =
            self.param_oids().into_iter().filter_map(super::types::name_of).collect();
        if let Some(last) = params.last_mut().filter(|_| self.is_variadic()) {
            last.insert_str(0, "VARIADIC ");
        }
        params.join(", ")
    }

    pub fn result(&self) -> String {
        let prefix = if self.kind() == FunctionKind::Set { "SETOF " } else { "" };
        format!("{prefix}{}", self.returns)
    }

    fn kind(&self) -> FunctionKind {
        self.function.map_or(FunctionKind::Scalar, |function| function.kind())
    }

    fn is_variadic(&self) -> bool {
        self.function.is_some_and(|function| function.is_variadic)
    }

    fn regproc(&self) -> Datum {
        Datum::Reg(Arc::new(Reg { oid: self.oid, name: self.name.as_str().into() }))
    }

    fn row(&self, schema: SchemaId) -> Row {
        let (params, returns_set) = (self.param_oids(), self.kind() == FunctionKind::Set);
        row![
            oid(self.oid),
            self.name.as_str(),
            oid(schema.0),
            oid(RoleId::ROOT.0),
            oid(INTERNAL_LANGUAGE),
            1.0_f32,
            if returns_set { 1000.0_f32 } else { 0.0 },
            oid(params.last().filter(|_| self.is_variadic()).map_or(0, |last| *last)),
            match self.kind() {
                FunctionKind::Scalar | FunctionKind::Set => "f",
                FunctionKind::Aggregate | FunctionKind::OrderedSetAggregate => "a",
                FunctionKind::Window => "w",
            },
            false,
            false,
            self.function.is_none_or(|function| function.is_strict),
            returns_set,
            match self.function.map(|function| function.volatility) {
                None | Some(Volatility::Immutable) => "i",
                Some(Volatility::Zoned | Volatility::Clock | Volatility::Stable) => "s",
                Some(Volatility::Volatile) => "v",
            },
            "s",
            params.len() as i16,
            self.function.map_or(0, |function| function.optional_count as i16),
            oid(self.returns.oid()),
            Datum::vector(params.into_iter().map(oid).collect()),
            Datum::Null,
            Datum::Null,
            Datum::Null,
            Datum::Null,
            self.name.as_str(),
            Datum::Null,
            Datum::Null,
            Datum::Null,
        ]
    }
}

fn aggregates(_: &Sources) -> Result<Vec<Row>> {
    let rows = all().iter().filter_map(|procedure| match procedure.kind() {
        FunctionKind::Aggregate => Some(row![procedure.regproc(), "n", 0_i16]),
        FunctionKind::OrderedSetAggregate => {
            let direct =
                procedure.params.len().saturating_sub(1).max(procedure.is_variadic().into());
            Some(row![procedure.regproc(), "o", direct as i16])
        }
        _ => None,
    });
    Ok(rows.collect())
}

pub fn all_operators() -> impl Iterator<Item = (u32, FunctionRef)> {
    (FIRST_OPERATOR_ID..).zip(listed_functions().filter(|function| function.is_operator()))
}

fn operators(_: &Sources) -> Result<Vec<Row>> {
    let rows = all_operators().filter_map(|(id, operator)| {
        let (kind, left, right) = match operator.params {
            [right] => ("l", 0, right.oid()),
            [left, right] => ("b", left.oid(), right.oid()),
            _ => return None,
        };
        Some(row![oid(id), operator.name, kind, oid(left), oid(right), oid(operator.returns.oid())])
    });
    Ok(rows.collect())
}
