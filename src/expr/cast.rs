//! Conversion of a value to another type. [`super::can_cast`] says which casts exist.

use std::sync::Arc;

use smol_str::{SmolStr, ToSmolStr};

use super::{Env, Volatility, room};
use crate::error::{Error, Result, bail, sql_error};
use crate::limits::MAX_VALUE_BYTES;
use crate::types::{
    Array, Category, DataType, Datum, Inet, Interval, Jsonb, Numeric, RangeValue, Reg, RegKind,
    Time, Timestamp, Timetz,
};

pub fn cast(value: Datum, from: DataType, to: DataType, env: &dyn Env) -> Result<Datum> {
    use DataType as To;
    let (from, to) = (from.base(), to.base());
    if from == to || value.is_null() {
        return Ok(value);
    }
    let zone = env.time_zone();
    Ok(match (value, to) {
        (Datum::Text(text), To::Text | To::Varchar) => Datum::Text(text),
        (Datum::Text(text), To::Bpchar) => Datum::Bpchar(text),
        (Datum::Text(text), To::Int4) if from == To::Char => Datum::Int4(char_code(&text).into()),
        (Datum::Text(text), _) => parse_value(&text, to, env)?,
        (Datum::Citext(text), _) => cast(Datum::Text(text), To::Text, to, env)?,
        (value, _) if to.is_citext() => cast(cast(value, from, To::Text, env)?, To::Text, to, env)?,
        (Datum::Bpchar(text), _) => parse_value(text.trim_end_matches(' '), to, env)?,
        (Datum::Bool(truth), To::Text | To::Varchar | To::Bpchar) => {
            parse_value(if truth { "true" } else { "false" }, to, env)?
        }
        (Datum::Inet(inet), To::Text | To::Varchar | To::Bpchar) => {
            parse_value(&format!("{}/{}", inet.host(), inet.prefix), to, env)?
        }
        (value, To::Text | To::Varchar | To::Bpchar | To::Name | To::Json | To::Jsonb) => {
            room::check_size(value.printed_bytes(), env)?;
            parse_value(&value.to_text(zone), to, env)?
        }

        (Datum::Bool(truth), To::Int4) => Datum::Int4(truth.into()),
        (Datum::Int2(integer), _) => from_integer(integer.into(), from, to, env)?,
        (Datum::Int4(integer), _) => from_integer(integer.into(), from, to, env)?,
        (Datum::Int8(integer), _) => from_integer(integer, from, to, env)?,
        (Datum::Oid(oid), _) => from_oid(oid, to, env)?,
        (Datum::Reg(reg), _) => from_oid(reg.oid, to, env)?,
        (Datum::Float4(float), To::Numeric) => Numeric::from_f32(float).into(),
        (Datum::Float4(float), _) => from_float(float.into(), to)?,
        (Datum::Float8(float), _) => from_float(float, to)?,
        (Datum::Numeric(number), _) => from_numeric(&number, to, env)?,
        (Datum::Jsonb(json), _) => from_jsonb(&json, to, env)?,

        (Datum::Date(date), To::Timestamp) => Datum::Timestamp(date.to_timestamp()?),
        (Datum::Date(date), To::Timestamptz) => {
            Datum::Timestamptz(zone.to_utc(date.to_timestamp()?)?)
        }
        (Datum::Timestamp(local), To::Date) => local.date().into(),
        (Datum::Timestamp(local), To::Time) => local.is_finite().then(|| local.time()).into(),
        (Datum::Timestamp(local), To::Timestamptz) => Datum::Timestamptz(zone.to_utc(local)?),
        (Datum::Timestamptz(instant), To::Timetz) => {
            instant.is_finite().then(|| Timetz::at(instant, zone)).transpose()?.into()
        }
        (Datum::Timestamptz(instant), _) => {
            cast(Datum::Timestamp(zone.to_local(instant)?), To::Timestamp, to, env)?
        }
        (Datum::Time(Time(micros)), To::Interval) => Interval::from_micros(micros).into(),
        (Datum::Interval(span), To::Time) => Time(0).add_micros(span.micros).into(),
        (Datum::Time(time), To::Timetz) => Timetz::today(time, zone, present(env))?.into(),
        (Datum::Timetz(zoned), To::Time) => zoned.time.into(),

        (Datum::Inet(inet), To::Cidr) => inet.network().into(),
        (Datum::Inet(inet), To::Inet) => Inet { is_cidr: false, ..inet }.into(),
        (Datum::Mac(mac), To::Macaddr) => mac.narrow()?.into(),
        (Datum::Mac(mac), To::Macaddr8) => mac.widen().into(),
        (Datum::Range(range), To::Multirange(_)) => {
            RangeValue { is_multi: true, ..Arc::unwrap_or_clone(range) }.into()
        }

        (Datum::Array(array), To::Array(element)) => {
            let from = from.element().ok_or_else(|| no_cast(from, to))?;
            let items = array.items.iter().map(|item| cast(item.clone(), from, *element, env));
            Array::new(room::gather(items, env)?, &array.dimensions())?.into()
        }
        _ => return Err(no_cast(from, to)),
    })
}

/// The instant whose offset a `timetz` takes from a zone, having no date of its own.
pub(super) fn present(env: &dyn Env) -> Timestamp {
    env.session().map_or_else(|_| Timestamp::now(), |session| session.transaction_time())
}

pub(super) fn volatility(from: DataType, to: DataType) -> Volatility {
    let (from, to) = (from.element().unwrap_or(from).base(), to.element().unwrap_or(to).base());
    let (from, to) = (from.bound_type(), to.bound_type());
    match (from, to) {
        _ if from == to => Volatility::Immutable,
        (_, DataType::Reg(_)) => Volatility::Stable,
        (DataType::Timestamptz | DataType::Record, _) | (_, DataType::Timestamptz) => {
            Volatility::Zoned
        }
        // A time without an offset takes the one that its zone has today.
        (_, DataType::Timetz) => Volatility::Stable,
        _ => Volatility::Immutable,
    }
}

pub(super) fn can_fail(from: DataType, to: DataType) -> bool {
    use DataType::*;
    let (from, to) = (from.base(), to.base());
    let is_total = matches!(
        (from, to),
        (Int2, Int4)
            | (Int2 | Int4, Int8 | Oid)
            | (Int2 | Int4 | Int8, Numeric | Float4 | Float8)
            | (Float4 | Float8, Numeric | Float8)
            | (Reg(_), Oid)
            | (Timestamp, Date)
            | (Timetz, Time)
            | (Inet | Cidr, Inet | Cidr)
            | (Range(_), Multirange(_))
    );
    !(is_total || from == to || to.category() == Category::String)
}

fn no_cast(from: DataType, to: DataType) -> Error {
    sql_error!(CannotCoerce, "cannot cast type {from} to {to}")
}

pub(super) fn out_of_range(ty: DataType) -> Error {
    sql_error!(NumericValueOutOfRange, "{ty} out of range")
}

/// A type's input function, including those that must look a name up.
pub fn parse_value(text: &str, to: DataType, env: &dyn Env) -> Result<Datum> {
    const FEW_ITEMS: usize = 1000;
    const TEXT_ARRAY: DataType = DataType::Array(&DataType::Text);
    match to {
        DataType::Reg(kind) => reg_by_name(kind, text, env),
        DataType::User(user) if let Some((base, typmod)) = user.over() => {
            typmod.apply(parse_value(text, base, env)?, false)
        }
        DataType::Array(DataType::Reg(_)) => {
            cast(parse_value(text, TEXT_ARRAY, env)?, TEXT_ARRAY, to, env)
        }
        DataType::Array(_) | DataType::Jsonb => {
            let commas = memchr::memchr_iter(b',', text.as_bytes()).count();
            if commas > FEW_ITEMS {
                env.make_room(MAX_VALUE_BYTES.min(text.len() + commas * size_of::<Datum>()))?;
            }
            Datum::parse(text, to, env.time_zone())
        }
        _ => Datum::parse(text, to, env.time_zone()),
    }
}

fn reg_by_name(kind: RegKind, name: &str, env: &dyn Env) -> Result<Datum> {
    let oid = match name.parse() {
        Ok(oid) => oid,
        Err(_) if name == "-" => 0,
        Err(_) => env.session()?.reg_oid(kind, name)?,
    };
    reg_by_oid(kind, oid, env)
}

pub(super) fn reg_by_oid(kind: RegKind, oid: u32, env: &dyn Env) -> Result<Datum> {
    let name = match DataType::from_oid(oid) {
        // A hyphen would be the name of an operator.
        _ if oid == 0 && matches!(kind, RegKind::Oper | RegKind::Operator) => {
            SmolStr::new_static("0")
        }
        _ if oid == 0 => SmolStr::new_static("-"),
        Some(ty) if kind == RegKind::Type => ty.to_smolstr(),
        _ => env.session()?.reg_name(kind, oid).map_or_else(|| oid.to_smolstr(), SmolStr::from),
    };
    Ok(Datum::Reg(Arc::new(Reg { oid, name })))
}

/// An integer as a value of one of the three integer types.
#[inline]
pub(super) fn fit_integer(integer: i64, ty: DataType) -> Result<Datum> {
    let fitted = match ty {
        DataType::Int2 => integer.try_into().ok().map(Datum::Int2),
        DataType::Int4 => integer.try_into().ok().map(Datum::Int4),
        _ => Some(Datum::Int8(integer)),
    };
    fitted.ok_or_else(|| out_of_range(ty))
}

fn from_integer(integer: i64, from: DataType, to: DataType, env: &dyn Env) -> Result<Datum> {
    Ok(match to {
        DataType::Int2 | DataType::Int4 | DataType::Int8 => fit_integer(integer, to)?,
        DataType::Float4 => Datum::Float4(integer as f32),
        DataType::Float8 => Datum::Float8(integer as f64),
        DataType::Numeric => Numeric::new(integer.into(), 0).into(),
        DataType::Bool => Datum::Bool(integer != 0),
        DataType::Xid => Datum::Oid(integer as u32),
        DataType::Char => char_of(integer.try_into().map_err(|_| out_of_range(to))?),
        // The narrower integers are reinterpreted, so -1 is the last OID.
        DataType::Oid | DataType::Reg(_) => {
            if from == DataType::Int8 && u32::try_from(integer).is_err() {
                bail!(NumericValueOutOfRange, "OID out of range");
            }
            from_oid(integer as u32, to, env)?
        }
        _ => return Err(no_cast(from, to)),
    })
}

fn from_oid(oid: u32, to: DataType, env: &dyn Env) -> Result<Datum> {
    match to {
        DataType::Int4 => Ok(Datum::Int4(oid.cast_signed())),
        DataType::Int8 => Ok(Datum::Int8(oid.into())),
        DataType::Oid => Ok(Datum::Oid(oid)),
        DataType::Reg(kind) => reg_by_oid(kind, oid, env),
        _ => Err(no_cast(DataType::Oid, to)),
    }
}

fn from_float(float: f64, to: DataType) -> Result<Datum> {
    match to {
        DataType::Int2 | DataType::Int4 | DataType::Int8 => {
            let rounded = float.round_ties_even();
            let fits = (i64::MIN as f64..i64::MAX as f64).contains(&rounded);
            if fits { fit_integer(rounded as i64, to) } else { Err(out_of_range(to)) }
        }
        DataType::Float4 => narrow_float(float),
        DataType::Float8 => Ok(Datum::Float8(float)),
        DataType::Numeric => Ok(Numeric::from_f64(float).into()),
        _ => Err(no_cast(DataType::Float8, to)),
    }
}

pub(super) fn narrow_float(wide: f64) -> Result<Datum> {
    let narrow = wide as f32;
    check_float(narrow.into(), wide.is_infinite(), wide == 0.0)?;
    Ok(Datum::Float4(narrow))
}

/// Refuses a result that is infinite, or zero, only because the true one is out of range.
#[inline]
pub(super) fn check_float(result: f64, may_be_infinite: bool, may_be_zero: bool) -> Result<f64> {
    if result.is_infinite() && !may_be_infinite {
        bail!(NumericValueOutOfRange, "value out of range: overflow");
    }
    if result == 0.0 && !may_be_zero {
        bail!(NumericValueOutOfRange, "value out of range: underflow");
    }
    Ok(result)
}

fn from_numeric(number: &Numeric, to: DataType, env: &dyn Env) -> Result<Datum> {
    match to {
        DataType::Int2 | DataType::Int4 | DataType::Int8 => fit_integer(number.to_integer(to)?, to),
        DataType::Numeric => Ok(number.clone().into()),
        DataType::Float8 if number.to_f64().is_normal() => Ok(number.to_f64().into()),
        DataType::Float4 | DataType::Float8 => parse_value(&number.to_string(), to, env),
        _ => Err(no_cast(DataType::Numeric, to)),
    }
}

fn from_jsonb(json: &Jsonb, to: DataType, env: &dyn Env) -> Result<Datum> {
    let kind = match json {
        Jsonb::Bool(truth) if to == DataType::Bool => return Ok(Datum::Bool(*truth)),
        Jsonb::Number(number) if to != DataType::Bool => return from_numeric(number, to, env),
        Jsonb::Null => "null",
        Jsonb::Bool(_) => "boolean",
        Jsonb::Number(_) => "numeric",
        Jsonb::String(_) => "string",
        Jsonb::Array(_) => "array",
        Jsonb::Object(_) => "object",
    };
    bail!(InvalidParameterValue, "cannot cast jsonb {kind} to type {to}")
}

/// A `"char"` is held in its text form: empty for zero, and octal beyond ASCII.
fn char_of(code: i8) -> Datum {
    match code {
        0 => Datum::text(""),
        1.. => char::from(code.cast_unsigned()).to_string().into(),
        _ => format!("\\{code:o}").into(),
    }
}

fn char_code(text: &str) -> i8 {
    let octal = text.strip_prefix('\\').and_then(|digits| u8::from_str_radix(digits, 8).ok());
    octal.or(text.bytes().next()).unwrap_or(0).cast_signed()
}
