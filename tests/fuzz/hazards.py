"""Queries with one expression that fails on some rows, in a join's condition or in a subquery.

SQL does not say on which rows such an expression is evaluated, so each query comes with a `Hazard`: further queries,
which cannot fail, and which tell whether an error is allowed and whether it is required.
"""

from __future__ import annotations

from .context import Context, Hazard, Query, Scope, direction
from .expressions import COMPARISONS, predicate
from .functions import FAILING
from .sources import Source, scan

# Where a shape has its failing expression.
HOLE = "<value>"
# What stands in for the failing expression where it would fail. Between them, they make any comparison true and false.
STAND_INS = ["NULL", "-1000", "1000", "0", "1", "2"]


def hazardous(cx: Context) -> Query:
    dice = cx.dice
    tables = [relation for relation in cx.relations if relation.columns[0].stored]
    left, right = (scan(cx, dice.pick(tables)) for _ in range(2))
    own, other = dice.shuffled([right, left])
    type_, form, fails = dice.pick([failing for failing in FAILING if columns_of(own, failing[0])])
    operand = dice.pick(columns_of(own, type_))

    terms = []
    if (partners := columns_of(other, type_)) and dice.chance(0.4):
        # Only the lack of a partner keeps the failing rows away.
        partner = dice.pick(partners)
        terms += [f"{operand} = {partner}", f"NOT {fails.format(partner)}"]
    else:
        terms += [f"{integer(cx, left)} = {integer(cx, right)}"] * (not dice.chance(0.15))
        terms += [f"NOT {fails.format(operand)}"] * dice.chance(0.4)
    if dice.chance(0.5):
        terms.append(predicate(cx, Scope(dice.pick([left, right]).columns, subqueries=False), 0).sql)
    guards = " AND ".join(terms) or "true"

    compared = dice.among((5, integer(cx, other)), (1, "2"))
    written = shape(cx, left, right, guards, f"{dice.pick(COMPARISONS)} {compared}")
    value, is_failing = form.format(operand), fails.format(operand)
    hazard = Hazard(
        reached=f"SELECT FROM {left.sql}, {right.sql} WHERE {guards} AND {is_failing} LIMIT 1",
        defused=[written.replace(HOLE, f"(CASE WHEN {is_failing} THEN {it} ELSE {value} END)") for it in STAND_INS],
    )
    return Query(written.replace(HOLE, value), [], fallible=True, hazard=hazard)


def columns_of(source: Source, type_: str) -> list[str]:
    return [column.sql for column in source.columns if column.type == type_]


def integer(cx: Context, source: Source) -> str:
    return cx.dice.pick(columns_of(source, "int4"))


def shape(cx: Context, left: Source, right: Source, guards: str, test: str) -> str:
    """A query around a hole, which it evaluates for the pairs of rows that pass the guards."""
    dice = cx.dice
    ours, theirs = integer(cx, left), integer(cx, right)
    both, inner = f"SELECT {ours} AS c0, {theirs} AS c1 FROM {left.sql}", f"FROM {right.sql} WHERE {guards}"
    outer, negated = f"SELECT {ours} AS c0", dice.pick(["", "NOT "])
    first = f"(SELECT {HOLE} AS c1 {inner} ORDER BY 1{direction(dice)} LIMIT 1) {cx.alias()}"
    return dice.pick(
        [
            f"{both} JOIN {right.sql} ON {guards} AND {HOLE} {test}",
            f"{both} JOIN {right.sql} ON {guards} WHERE {HOLE} {test}",
            f"{both} {dice.pick(['LEFT', 'RIGHT'])} JOIN {right.sql} ON {guards} AND {HOLE} {test}",
            f"{outer}, sum({HOLE}) AS c1 FROM {left.sql} JOIN {right.sql} ON {guards} GROUP BY 1",
            f"{outer} FROM {left.sql} WHERE {negated}EXISTS (SELECT {inner} AND {HOLE} {test})",
            f"{outer}, EXISTS (SELECT {inner} AND {HOLE} {test}) AS c1 FROM {left.sql}",
            f"{outer}, {ours} {negated}IN (SELECT {HOLE} {inner}) AS c1 FROM {left.sql}",
            f"{outer}, (SELECT count(*) {inner} AND {HOLE} {test}) AS c1 FROM {left.sql}",
            f"{outer}, (SELECT max({HOLE} + {theirs}) {inner}) AS c1 FROM {left.sql}",
            f"{outer}, c1 FROM {left.sql} {dice.pick(['JOIN', 'LEFT JOIN'])} LATERAL {first} ON true",
        ]
    )
