"""Top-level queries: ordinary ones, and ones with exactly one cause of error."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .context import Context, Query, Relation, Scope, listed, named, select_list
from .dice import Dice, Tape
from .expressions import column_or_expression, expression
from .hazards import hazardous
from .queries import one_row, query, subquery, total_order
from .sources import derived, from_where
from .values import Expr, any_type, pin

# Each fails on some values of one integer. It is the outermost select list, which every plan must
# evaluate for exactly the rows of the result.
FAILING_ON_ROWS = [
    "10 / {}",
    "2147483645 + {}",
    "({} * 10000::int8)::int2",
    "ln({}::numeric)",
    "substr('abc', 1, {})",
    "make_date(2024, {}, 30)",
    "({} * 4.0)::numeric(2, 1)",
    "repeat('1', {} % 3)::int4",
    "(SELECT b.id FROM b WHERE b.i = {})",
    "CASE WHEN {0} > 1 THEN 10 / ({0} - 2) END",
]
# Each is refused, or not, for its types and names alone.
DOUBTFUL = [
    "SELECT {0} + {1} FROM {2} LIMIT 0",
    "SELECT {0} = {1} FROM {2} LIMIT 0",
    "SELECT {0} || {1} FROM {2} LIMIT 0",
    "SELECT {0} * {1}, {0} - {1} FROM {2} LIMIT 0",
    "SELECT coalesce({0}, {1}) FROM {2} LIMIT 0",
    "SELECT CASE WHEN true THEN {0} ELSE {1} END FROM {2} LIMIT 0",
    "SELECT {0} IN ({1}, NULL) FROM {2} LIMIT 0",
    "SELECT {0} FROM {2} UNION SELECT {1} FROM {2} LIMIT 0",
    "SELECT {0}::{3} FROM {2} LIMIT 0",
    "SELECT sum({0}) FROM {2} LIMIT 0",
    "SELECT max({0}) FROM {2} LIMIT 0",
    "SELECT round({0}, {1}) FROM {2} LIMIT 0",
    "SELECT length({0}) FROM {2} LIMIT 0",
    "SELECT 1 FROM {2} WHERE {0} LIMIT 0",
    "SELECT {0} FROM {2} GROUP BY {1} LIMIT 0",
    "SELECT {0} FROM {2} WHERE count(*) > 0",
    "SELECT DISTINCT {0} FROM {2} ORDER BY {1} LIMIT 0",
    "SELECT {0}, missing FROM {2}",
    "SELECT (SELECT {0}, {1}) FROM {2}",
]


@dataclass(frozen=True)
class Statement:
    """A query, and what it takes to make it again from an edited tape."""

    query: Query
    tape: Tape
    relations: Sequence[Relation]
    for_view: bool
    scans: int


def statement(source: random.Random | Tape, relations: Sequence[Relation], for_view: bool) -> Statement:
    dice = Dice(source)
    cx = Context(dice, list(relations), query, one_row)
    cx.scans = budget = dice.pick([6, 2, 3, 4, 5])
    form = dice.among(
        (20, ordinary),
        (1, failing),
        (3, hazardous),
        (1, sorted_unseen),
        (1.2 * (not for_view), unnamed),
        (1.5 * (not for_view), doubtful),
    )
    return Statement(form(cx), dice.tape, relations, for_view, budget - cx.scans)


def ordinary(cx: Context) -> Query:
    return query(cx, Scope(), [any_type(cx.dice) for _ in range(1 + cx.dice.below(5))])


def unnamed(cx: Context) -> Query:
    """Leaves the names of the columns to the server."""
    source = from_where(cx, Scope())
    exprs = [expression(cx, Scope(source.columns), any_type(cx.dice)) for _ in range(1 + cx.dice.below(4))]
    return Query(f"SELECT {listed(exprs)} {source.sql}", named(exprs))


def sorted_unseen(cx: Context) -> Query:
    """Orders by a value that it may not show."""
    source = from_where(cx, Scope())
    scope = Scope(source.columns)
    exprs = [pin(expression(cx, scope, any_type(cx.dice))) for _ in range(1 + cx.dice.below(4))]
    order = total_order(cx, [cx.dice.pick(source.columns).sql, *(str(index + 1) for index in range(len(exprs)))])
    limit = cx.dice.pick(["", " LIMIT 7"])
    return Query(f"SELECT {select_list(exprs)} {source.sql} ORDER BY {order}{limit}", named(exprs), ordered=True)


def failing(cx: Context) -> Query:
    # OFFSET 0 keeps a constant from being folded into the failing expression.
    rows = subquery(cx, Scope(), ["int4"])
    source = derived(cx, f"SELECT c0 FROM {rows.sql} OFFSET 0", [Expr("c0", "int4")])
    value = cx.dice.pick(FAILING_ON_ROWS).format(source.columns[0].sql)
    return Query(f"SELECT {value} AS c0 FROM {source.sql}", [], fallible=True)


def doubtful(cx: Context) -> Query:
    table = cx.dice.pick([relation for relation in cx.relations if relation.key])
    scope = Scope([replace(column, sql=f"{table.name}.{column.sql}") for column in table.columns], subqueries=False)
    first, second = (cx.dice.pick(scope.local).sql for _ in range(2))
    target = column_or_expression(cx, scope).type
    return Query(cx.dice.pick(DOUBTFUL).format(first, second, table.name, target), [], fallible=True)
