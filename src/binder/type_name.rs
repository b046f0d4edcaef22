//! From the name of a type to the type and its modifier.

use sqlparser::ast::{self, ExactNumberInfo, TimezoneInfo};

use super::BindContext;
use super::position::{Blame, of_name};
use crate::catalog::{Extension, ResolvedType};
use crate::error::{Error, Result, bail};
use crate::parser::name_parts;
use crate::types::{DataType, IntervalField, RegKind, Typmod};

/// PostgreSQL's types that Freshet lacks. Naming one is reported as unsupported, and not as a
/// mistake.
const LACKING: &str = "aclitem bit box cid circle jsonpath line lseg money \
    path pg_lsn pg_snapshot point polygon refcursor regcollation regconfig \
    regdictionary regoper tid tsquery \
    tsvector txid_snapshot varbit xid xid8 xml";

/// Says which of the users' types a name stands for.
type ResolveType<'a> = &'a mut dyn FnMut(&[String]) -> Option<ResolvedType>;

impl BindContext<'_> {
    pub fn bind_type(&self, written: &ast::DataType) -> Result<(DataType, Typmod)> {
        self.bind_type_by(written, &mut |name| self.resolve_type(name))
    }

    pub(super) fn bind_type_by(
        &self,
        written: &ast::DataType,
        resolve: ResolveType,
    ) -> Result<(DataType, Typmod)> {
        use ast::DataType as Sql;
        let digits = |digits: &Option<u64>| digits.map(saturated).into_iter().collect();
        let (ty, arguments): (_, Vec<i64>) = match written {
            Sql::Bool | Sql::Boolean => (DataType::Bool, Vec::new()),
            Sql::SmallInt(width) | Sql::Int2(width) => (DataType::Int2, digits(width)),
            Sql::Int(width) | Sql::Integer(width) | Sql::Int4(width) => {
                (DataType::Int4, digits(width))
            }
            Sql::BigInt(width) | Sql::Int8(width) => (DataType::Int8, digits(width)),
            Sql::Real | Sql::Float4 => (DataType::Float4, Vec::new()),
            Sql::DoublePrecision | Sql::Float8 => (DataType::Float8, Vec::new()),
            Sql::Float(bits) => (float(bits)?, Vec::new()),
            Sql::Numeric(size) | Sql::Decimal(size) | Sql::Dec(size) => {
                (DataType::Numeric, precision_and_scale(size))
            }
            Sql::Text => (DataType::Text, Vec::new()),
            Sql::Varchar(size) | Sql::CharacterVarying(size) | Sql::CharVarying(size) => {
                (DataType::Varchar, length(size)?.into_iter().collect())
            }
            Sql::Char(size) | Sql::Character(size) => {
                (DataType::Bpchar, vec![length(size)?.unwrap_or(1)])
            }
            Sql::Bytea => (DataType::Bytea, Vec::new()),
            Sql::Date => (DataType::Date, Vec::new()),
            Sql::Time(precision, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                (DataType::Time, digits(precision))
            }
            Sql::Time(precision, _) => (DataType::Timetz, digits(precision)),
            Sql::Timestamp(precision, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                (DataType::Timestamp, digits(precision))
            }
            Sql::Timestamp(precision, _) => (DataType::Timestamptz, digits(precision)),
            Sql::Interval { fields: None, precision } => (DataType::Interval, digits(precision)),
            Sql::Interval { fields: Some(fields), precision } => {
                let (first, last) = interval_fields(fields);
                let typmod = Typmod::interval(first, last, precision.map(saturated))?;
                return Ok((DataType::Interval, typmod));
            }
            Sql::Uuid => (DataType::Uuid, Vec::new()),
            Sql::JSON => (DataType::Json, Vec::new()),
            Sql::JSONB => (DataType::Jsonb, Vec::new()),
            Sql::Regclass => (DataType::Reg(RegKind::Class), Vec::new()),
            Sql::Array(
                ast::ArrayElemTypeDef::SquareBracket(element, _)
                | ast::ArrayElemTypeDef::Qualified(element, _),
            ) => {
                let (element, typmod) = self.bind_type_by(element, resolve)?;
                return Ok((if element.is_array() { element } else { array_of(element)? }, typmod));
            }
            Sql::Custom(name, modifiers) if name.to_string().eq_ignore_ascii_case("nchar") => {
                (DataType::Bpchar, vec![modifiers.first().map_or(Ok(1), modifier)?])
            }
            Sql::Custom(name, modifiers) => {
                let ty = self.named_type(&name_parts(name)?, resolve).blame(of_name(name))?;
                (ty, modifiers.iter().map(modifier).collect::<Result<_>>()?)
            }
            Sql::Bit(_)
            | Sql::BitVarying(_)
            | Sql::VarBit(_)
            | Sql::GeometricType(_)
            | Sql::TsVector
            | Sql::TsQuery
            | Sql::Trigger => return Err(lacking(&written.to_string().to_lowercase())),
            _ => {
                let name = written.to_string().to_lowercase();
                bail!(UndefinedObject, "type \"{name}\" does not exist")
            }
        };
        Ok((ty, Typmod::new(ty, &arguments)?))
    }

    fn named_type(&self, written: &[String], resolve: ResolveType) -> Result<DataType> {
        if let Some(resolved) = resolve(written) {
            return self.resolved_type(&resolved);
        }
        let name = match written {
            [name] => name.as_str(),
            [schema, name] if schema == "pg_catalog" => name,
            [schema, _] if self.catalog.schema_named(schema).is_none() => {
                bail!(InvalidSchemaName, "schema \"{schema}\" does not exist")
            }
            _ => "",
        };
        match catalog_type(name) {
            Some(ty) => Ok(ty),
            // Scripts for RisingWave use this name.
            None if name == "string" => Ok(DataType::Text),
            // `unaccent` takes the name of its dictionary, which dumps cast to this type.
            None if name == "regdictionary"
                && self.catalog.extension(Extension::Unaccent).is_some() =>
            {
                Ok(DataType::Text)
            }
            None if LACKING.split(' ').any(|lacking| lacking == name) => Err(lacking(name)),
            None if self.find_relation(written)?.is_some() => {
                Err(Error::unsupported("the row type of a relation"))
            }
            None => bail!(UndefinedObject, "type \"{}\" does not exist", written.join(".")),
        }
    }
}

/// Finds a type by its name in `pg_type`.
pub fn catalog_type(name: &str) -> Option<DataType> {
    DataType::from_name(name).filter(|ty| ty.name() == name)
}

pub fn array_of(element: DataType) -> Result<DataType> {
    match element.array() {
        Some(array) => Ok(array),
        None => bail!(UndefinedObject, "could not find array type for data type {element}"),
    }
}

fn lacking(name: &str) -> Error {
    Error::unsupported(format_args!("the type {name}"))
}

fn saturated(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn modifier(written: &ast::TypeModifier) -> Result<i64> {
    let text = written.to_string();
    match text.trim_matches('\'').parse() {
        Ok(number) => Ok(number),
        Err(_) => {
            bail!(InvalidTextRepresentation, "invalid input syntax for type integer: \"{text}\"")
        }
    }
}

fn length(size: &Option<ast::CharacterLength>) -> Result<Option<i64>> {
    match size {
        None => Ok(None),
        Some(ast::CharacterLength::IntegerLength { length, unit: None }) => {
            Ok(Some(saturated(*length)))
        }
        Some(other) => bail!(SyntaxError, "syntax error at or near \"{other}\""),
    }
}

fn precision_and_scale(size: &ExactNumberInfo) -> Vec<i64> {
    match *size {
        ExactNumberInfo::None => Vec::new(),
        ExactNumberInfo::Precision(precision) => vec![saturated(precision)],
        ExactNumberInfo::PrecisionAndScale(precision, scale) => vec![saturated(precision), scale],
    }
}

fn float(bits: &ExactNumberInfo) -> Result<DataType> {
    match precision_and_scale(bits)[..] {
        [1..=24] => Ok(DataType::Float4),
        [] | [25..=53] => Ok(DataType::Float8),
        [0] => bail!(InvalidParameterValue, "precision for type float must be at least 1 bit"),
        [_] => bail!(InvalidParameterValue, "precision for type float must be less than 54 bits"),
        _ => bail!(SyntaxError, "syntax error at or near \",\""),
    }
}

fn interval_fields(fields: &ast::IntervalFields) -> (IntervalField, IntervalField) {
    use IntervalField::*;
    use ast::IntervalFields as Sql;
    match fields {
        Sql::Year => (Year, Year),
        Sql::Month => (Month, Month),
        Sql::Day => (Day, Day),
        Sql::Hour => (Hour, Hour),
        Sql::Minute => (Minute, Minute),
        Sql::Second => (Second, Second),
        Sql::YearToMonth => (Year, Month),
        Sql::DayToHour => (Day, Hour),
        Sql::DayToMinute => (Day, Minute),
        Sql::DayToSecond => (Day, Second),
        Sql::HourToMinute => (Hour, Minute),
        Sql::HourToSecond => (Hour, Second),
        Sql::MinuteToSecond => (Minute, Second),
    }
}
