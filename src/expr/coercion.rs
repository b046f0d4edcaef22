//! Which casts exist, and which type a construct settles on. [`super::cast`] converts the values.

use super::Param;
use super::resolve::{Candidate, Mismatch, choose_operator, operator_error};
use crate::error::{Result, bail, sql_error};
use crate::types::DataType::{self, *};
use crate::types::RegKind;

/// Where a cast is wanted. Each context also admits the casts of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CastContext {
    Implicit,
    Assignment,
    Explicit,
}

/// In each of these lists, a cast to a later type is implicit, and a cast to an earlier one is
/// allowed only in an assignment.
const NUMBERS: &[DataType] = &[Int2, Int4, Int8, Numeric, Float4, Float8];
const MOMENTS: &[DataType] = &[Date, Timestamp, Timestamptz];
const LADDERS: &[&[DataType]] =
    &[NUMBERS, MOMENTS, &[Time, Interval], &[Time, Timetz], &[Cidr, Inet]];

pub fn can_cast(from: DataType, to: DataType, context: CastContext) -> bool {
    least_context(from, to).is_some_and(|least| least <= context)
}

fn least_context(from: DataType, to: DataType) -> Option<CastContext> {
    use CastContext::*;
    let (from, to) = (from.base(), to.base());
    if from == to || from == Unknown {
        return Some(Implicit);
    }
    for ladder in LADDERS {
        if let (Some(from), Some(to)) = (rung(ladder, from), rung(ladder, to)) {
            return Some(if from < to { Implicit } else { Assignment });
        }
    }
    Some(match (from, to) {
        (_, Text | Varchar) if from.is_citext() => Implicit,
        (_, Bpchar | Name) if from.is_citext() => Assignment,
        _ if from.is_citext() => Explicit,
        _ if to.is_citext() => Assignment,

        (Int2 | Int4 | Int8, Oid | Reg(_))
        | (Oid, Reg(_))
        | (Reg(_), Oid)
        | (Reg(RegKind::Proc | RegKind::Procedure), Reg(RegKind::Proc | RegKind::Procedure))
        | (Text | Varchar, Reg(RegKind::Class))
        | (Text | Varchar | Bpchar, Text | Varchar | Bpchar | Name)
        | (Macaddr | Macaddr8, Macaddr | Macaddr8)
        | (Name | Char, Text) => Implicit,

        (Oid | Reg(_), Int4 | Int8)
        | (Text | Varchar | Bpchar, Char)
        | (Timestamp | Timestamptz, Time)
        | (Timestamptz, Timetz)
        | (Json, Jsonb)
        | (Jsonb, Json)
        | (_, Text | Varchar | Bpchar | Name) => Assignment,

        (Int4, Bool | Char)
        | (Xid8, Xid)
        | (Bool | Char, Int4)
        | (Jsonb, Bool | Int2 | Int4 | Int8 | Numeric | Float4 | Float8)
        | (Text | Varchar | Bpchar | Name, _) => Explicit,

        (Range(from), Multirange(to)) if from == to => Explicit,
        (_, Array(element)) => return least_context(from.element()?, *element),
        _ => return None,
    })
}

fn rung(ladder: &[DataType], ty: DataType) -> Option<usize> {
    ladder.iter().position(|&rung| rung == ty)
}

/// The type of a UNION, CASE, COALESCE, VALUES, ARRAY or GREATEST.
pub fn common_type(construct: &str, types: &[DataType]) -> Result<DataType> {
    let common = select_common_type(types).map_err(|(first, second)| {
        sql_error!(DatatypeMismatch, "{construct} types {first} and {second} cannot be matched")
    })?;
    if let Some(ty) = types.iter().find(|&&ty| !can_cast(ty, common, CastContext::Implicit)) {
        bail!(CannotCoerce, "{construct} could not convert type {ty} to {common}");
    }
    Ok(common)
}

/// Chooses the common type, which is text if all are unknown. The error holds two types of
/// different categories.
pub(super) fn select_common_type(types: &[DataType]) -> Result<DataType, (DataType, DataType)> {
    // A domain is kept only if every input has it.
    if let [first @ User(_), rest @ ..] = types
        && rest.iter().all(|ty| ty == first)
    {
        return Ok(*first);
    }
    let is_implicit = |from, to| can_cast(from, to, CastContext::Implicit);
    let mut known = types.iter().map(|ty| ty.base()).filter(|&ty| ty != Unknown);
    let first = known.next().unwrap_or(Text);
    known.try_fold(first, |best, next| {
        if best.category() != next.category() {
            return Err((best, next));
        }
        let is_wider = is_implicit(best, next) && !is_implicit(next, best);
        Ok(if is_wider && !best.is_preferred() { next } else { best })
    })
}

/// PostgreSQL has a comparison operator for every two types of a group.
const COMPARISON_GROUPS: &[&[DataType]] = &[
    &[Int2, Int4, Int8],
    &[Float4, Float8],
    &[Name, Text],
    MOMENTS,
    &[Numeric],
    &[Bool],
    &[Bpchar],
    &[Char],
    &[Bytea],
    &[Time],
    &[Interval],
    &[Timetz],
    &[Uuid],
    &[Inet],
    &[Macaddr],
    &[Macaddr8],
    &[Jsonb],
    &[Oid],
    &[Xid],
    &[Xid8],
    &[OidVector],
    &[Record],
];

/// The types to which the two sides of a comparison are cast. Integers of different widths,
/// text, varchar and name, and inet and cidr compare as they are, so a key column is not hidden
/// under a cast.
pub fn comparison_types(op: &str, left: DataType, right: DataType) -> Result<(DataType, DataType)> {
    let refuse = |mismatch| operator_error(mismatch, op, &[left, right]);
    let (left, right) = (left.base(), right.base());
    if left == Xid && matches!(right, Int2 | Int4) {
        return Ok((Xid, Xid));
    }
    // Against any other string, `citext` is cast to text, and case counts.
    if let Some(citext) = [left, right].into_iter().find(|ty| ty.is_citext())
        && (left == right || left == Unknown || right == Unknown)
    {
        return Ok((citext, citext));
    }
    let stands_alone = |ty: DataType| ty.is_enum() || matches!(ty, Range(_) | Multirange(_));
    if stands_alone(left) || stands_alone(right) {
        return match (left, right) {
            (Unknown, ty) | (ty, Unknown) => Ok((ty, ty)),
            _ if left == right => Ok((left, right)),
            _ => Err(refuse(Mismatch::NoCandidate)),
        };
    }
    if left.element().is_some() || right.element().is_some() {
        let array = match (left, right) {
            (Unknown, array) | (array, Unknown) => array,
            _ if left == right => left,
            _ => return Err(refuse(Mismatch::NoCandidate)),
        };
        return match array.element().filter(|element| !element.is_comparable()) {
            Some(element) => bail!(
                UndefinedFunction,
                "could not identify a comparison function for type {element}"
            ),
            None => Ok((array, array)),
        };
    }

    let candidates = COMPARISON_GROUPS.iter().flat_map(|&group| {
        let pairs = group.iter().flat_map(move |&a| group.iter().map(move |&b| (a, b)));
        pairs.map(move |(a, b)| Candidate {
            overload: (group, a, b),
            params: vec![Param::Exact(a), Param::Exact(b)],
        })
    });
    let (group, a, b) = choose_operator(candidates.collect(), &[left, right]).map_err(refuse)?;
    let keep_varchar = |given, chosen| if given == Varchar { Varchar } else { chosen };
    Ok(match a {
        Int2 | Int4 | Int8 => (a, b),
        Inet => [left, right].map(|given| if given == Cidr { Cidr } else { Inet }).into(),
        Name | Text => (keep_varchar(left, a), keep_varchar(right, b)),
        _ if rung(group, a) < rung(group, b) => (b, b),
        _ => (a, a),
    })
}
