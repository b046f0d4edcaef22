"""The types, their sample values, and the two wrappers that keep a query's answer determined."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .dice import Dice

# Few values, so that they meet in joins and groups. Some are equal and yet print differently.
SAMPLES = {
    "int4": "1 | 0 | 2 | 3 | 4 | -1 | 7",
    "text": "a | b |  | ab | A | a b | é | 10 | 2 | b,a%",
    "bool": "true | false",
    "numeric": "1 | 1.0 | 1.00 | 0 | 2.5 | 2.50 | -0.125 | 3 | 99.99",
    "int8": "1 | 0 | 2 | 3 | -2 | 50",
    "int2": "1 | 0 | 2 | 3 | -3",
    "float8": "1 | 0 | -0 | 2.5 | 0.1 | -1.5 | 3",
    "float4": "1 | 0 | 2.5 | 0.1 | -2",
    "varchar": "a | b | ab | a  ",
    "bpchar": "a | b | ab | a  ",
    "date": "2024-01-31 | 2024-02-29 | 2024-03-10 | 2023-12-31 | 2024-02-01",
    "timestamp": "2024-01-31 00:00 | 2024-02-29 12:30:45.5 | 2024-03-10 02:30 | 1999-12-31 23:59:59",
    "timestamptz": "2024-01-31 00:00+00 | 2024-01-31 02:00+02 | 2024-03-10 07:00+00 | 2024-11-03 05:30+00",
    "time": "00:00 | 12:30:45.5 | 23:59:59",
    "interval": "1 day | 24 hours | 1 mon | 30 days | -90 minutes | 0 | 1 year 2 days 00:00:03.5",
    "jsonb": '{"a": 1} | {"a": {"b": 2}, "b": [1, 2]} | [1, "a", null] | [] | "a" | 1 | null | {"b": null}',
    "_int4": "{1} | {} | {1,2} | {2,1,2} | {3,NULL}",
    "_text": '{a} | {} | {a,b} | {"a b",NULL,""}',
    "bytea": r"\x61 | \x | \x00ff | \x6162",
    "uuid": "00000000-0000-0000-0000-000000000001 | ffffffff-0000-4000-8000-00000000000a",
}
EXTREMES = {
    "int8": "1 | 2 | 9223372036854775807 | -9223372036854775807 | 4294967296",
    "numeric": "1 | 2.500 | NaN | Infinity | -Infinity | 1e38 | 0.00000000000000000001",
    "float8": "1 | 2.5 | NaN | Infinity | -Infinity | 1e38 | 1e-30",
}
WEIGHTS = {"int4": 16, "text": 7, "bool": 3, "numeric": 5, "int8": 4, "float8": 2, "date": 2}
ARRAYS = {"int4": "_int4", "text": "_text"}

# Types whose values compare with each other.
FAMILIES = (
    ("int4", "int8", "int2", "numeric", "float8", "float4"),
    ("text", "varchar", "bpchar"),
    ("date", "timestamp", "timestamptz"),
)

PINNED = {
    "numeric": "trim_scale({})",
    "float8": "({} + 0::float8)",
    "float4": "({} + 0::float4)",
    "interval": "justify_interval({})",
    "bpchar": "({})::char(3)",
}
SMALL_NUMERIC = "round(nullif(({})::numeric % 100, 'NaN'), 3)"
SMALL = {
    "int2": "({} % 100::int2)",
    "int4": "({} % 100)",
    "int8": "({} % 100)",
    "numeric": SMALL_NUMERIC,
    "float8": SMALL_NUMERIC + "::float8",
    "float4": SMALL_NUMERIC + "::float4",
}


@dataclass(frozen=True)
class Expr:
    """An expression that cannot fail, written so that it needs no more parentheses."""

    sql: str
    type: str
    small: bool = False
    """A number known to be finite, below 100, and zero or above 0.001."""
    pinned: bool = False
    stored: bool = False
    """A column of a table."""
    nestable: bool = False
    """Means the same inside a subquery."""


def pin(expr: Expr) -> Expr:
    """Makes equal values print alike, for wherever SQL may keep any one of them."""
    if expr.pinned or expr.type not in PINNED:
        return expr
    return replace(expr, sql=PINNED[expr.type].format(expr.sql), pinned=True, stored=False)


def small(expr: Expr) -> Expr:
    """Bounds a number, so that arithmetic on it cannot overflow."""
    return expr if expr.small else Expr(SMALL[expr.type].format(expr.sql), expr.type, small=True)


def spelled(type_: str) -> str:
    return f"{type_[1:]}[]" if type_.startswith("_") else type_


def any_type(dice: Dice) -> str:
    return dice.among(*((WEIGHTS.get(type_, 0.7), type_) for type_ in SAMPLES))


def comparable(dice: Dice, type_: str) -> str:
    family = next((family for family in FAMILIES if type_ in family), (type_,))
    return dice.pick(family) if dice.chance(0.2) else type_


def literal(dice: Dice, type_: str, nulls: float = 0.07, extreme: bool = False) -> Expr:
    text = dice.pick((EXTREMES if extreme else SAMPLES)[type_].split(" | "))
    if dice.chance(nulls):
        sql = f"NULL::{spelled(type_)}"
    elif type_ == "bool" or (type_ == "int4" and text.isdigit()):
        sql = text
    else:
        sql = f"'{text}'::{spelled(type_)}"
    return Expr(sql, type_, small=not extreme)
