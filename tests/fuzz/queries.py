"""Whole queries, each with one right answer.

Wherever SQL may pick among equal values, the values are pinned first. Wherever it may pick among
rows, the order names every column, so that only identical rows tie.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .aggregates import aggregate, partition, result_type, running_total, window_of_peers, window_of_rows
from .context import Context, Query, Relation, Scope, direction, listed, named, part, select_list
from .expressions import column_or_expression, expression, fill, predicate
from .functions import SETS
from .sharing import chain, recursion, siblings
from .sources import Source, column_types, derived, from_where, join, scan
from .values import Expr, any_type, pin

Types = Sequence[str]


@part
def query(cx: Context, scope: Scope, types: Types) -> Query:
    nests = cx.scans > 1
    form = cx.dice.among(
        (10, plain),
        (6, grouped),
        (2, distinct),
        (3, limited),
        (1, distinct_on),
        (1.5, grouping_sets),
        (0.7, expanded),
        (2.5 * nests, set_operation),
        (2.5 * nests, windowed),
        (1.5 * nests, with_query),
        (0.7 * nests, joined_using),
        (2.5 * nests, recursive),
        (1.2 * nests, chained),
        (1 * (cx.scans > 2), siblings),
        (1.5, running),
    )
    return form(cx, scope, types)


@part
def one_row(cx: Context, scope: Scope, type_: str) -> str:
    kind = cx.dice.among((6, "aggregate"), (3, "first"), (2, "key"), (0.5, "bare"))
    if kind == "bare":
        cx.scans -= 1
        return f"SELECT {expression(cx, scope, type_).sql} WHERE {predicate(cx, scope, 1).sql}"
    if kind == "key":
        table = cx.dice.pick([relation for relation in cx.relations if relation.key])
        source = scan(cx, table)
        value = expression(cx, scope.with_local(source.columns), type_, 1)
        key = expression(cx, Scope(scope.outer, subqueries=False), "int4", 1)
        return f"SELECT {value.sql} FROM {source.sql} WHERE {source.columns[0].sql} = {key.sql}"
    source = from_where(cx, scope)
    inner = scope.with_local(source.columns)
    if kind == "first":
        value = pin(expression(cx, inner, type_, 1))
        return f"SELECT {value.sql} {source.sql} ORDER BY 1{direction(cx.dice)} LIMIT 1"
    having = f" HAVING count(*) {cx.dice.pick(['> 1', '= 0', '< 3'])}" if cx.dice.chance(0.15) else ""
    return f"SELECT {aggregate(cx, inner, type_).sql} {source.sql}{having}"


@part
def outputs(cx: Context, scope: Scope, types: Types, wanted: Sequence[Expr] = ()) -> list[Expr]:
    """A select list, which shows the wanted expressions as far as the types allow."""
    if scope.local and cx.dice.chance(0.08):
        wanted = [*wanted, *(window_of_peers(cx, scope.flat()) for _ in range(1 + cx.dice.below(2)))]
    left, exprs = list(wanted), []
    for type_ in types:
        found = next((expr for expr in left if expr.type == type_), None)
        if found:
            left.remove(found)
        elif left and type_ == "text":
            found = Expr(f"({left.pop().sql})::text", type_)
        elif left and type_ == "int4" and left[-1].type == "int8":
            found = Expr(f"({left.pop().sql} % 1000)::int4", type_)
        exprs.append(found or expression(cx, scope, type_))
    return exprs


def select(exprs: Sequence[Expr], rest: str, keyword: str = "SELECT") -> Query:
    return Query(f"{keyword} {select_list(exprs)} {rest}", named(exprs))


def plain(cx: Context, scope: Scope, types: Types) -> Query:
    source = from_where(cx, scope)
    return select(outputs(cx, scope.with_local(source.columns), types), source.sql)


def pinned(cx: Context, scope: Scope, types: Types) -> tuple[list[Expr], str]:
    """A select list of pinned values and the rest of its query."""
    if cx.scans > 1 and cx.dice.chance(0.3):
        source = subquery(cx, scope, types)
        return [pin(column) for column in source.columns], f"FROM {source.sql}"
    source = from_where(cx, scope)
    return [pin(expr) for expr in outputs(cx, scope.with_local(source.columns), types)], source.sql


def subquery(cx: Context, scope: Scope, types: Types) -> Source:
    inner = query(cx, scope, types)
    return derived(cx, inner.sql, list(inner.columns))


def total_order(cx: Context, keys: Sequence[str]) -> str:
    return ", ".join(key + direction(cx.dice) for key in cx.dice.shuffled(keys))


def positions(count: int, first: int = 1) -> list[str]:
    return [str(position) for position in range(first, count + 1)]


def distinct(cx: Context, scope: Scope, types: Types) -> Query:
    return select(*pinned(cx, scope, types), keyword="SELECT DISTINCT")


def limit(cx: Context) -> str:
    count, skipped = cx.dice.pick([1, 2, 3, 5, 0, 2]), cx.dice.below(4)
    forms = ["LIMIT {0}", "LIMIT {0}", "LIMIT {0} OFFSET {1}", "OFFSET {1}", "FETCH FIRST {0} ROWS ONLY", "LIMIT ALL"]
    return cx.dice.pick(forms).format(count, skipped)


def limited(cx: Context, scope: Scope, types: Types) -> Query:
    exprs, rest = pinned(cx, scope, types)
    if cx.dice.chance(0.15):
        return select(exprs, f"{rest} ORDER BY 1{direction(cx.dice)} FETCH FIRST 2 ROWS WITH TIES")
    return replace(select(exprs, f"{rest} ORDER BY {total_order(cx, positions(len(types)))} {limit(cx)}"), ordered=True)


def distinct_on(cx: Context, scope: Scope, types: Types) -> Query:
    exprs, rest = pinned(cx, scope, types)
    order = ", ".join(filter(None, [f"1{direction(cx.dice)}", total_order(cx, positions(len(types), 2))]))
    return replace(select(exprs, f"{rest} ORDER BY {order}", "SELECT DISTINCT ON (1)"), ordered=True)


def grouped(cx: Context, scope: Scope, types: Types) -> Query:
    source = from_where(cx, scope)
    inner = scope.with_local(source.columns)
    keys = [column_or_expression(cx, inner.flat()) for _ in range(cx.dice.pick([1, 1, 1, 0, 2, 3]))]
    keys = [key for key in keys if any(column.sql in key.sql for column in source.columns)]
    return groups(cx, inner, types, f"{source.sql} GROUP BY {listed(keys) or '()'}", keys, [])


def grouping_sets(cx: Context, scope: Scope, types: Types) -> Query:
    source = from_where(cx, scope)
    # PostgreSQL 15 confuses keys that are expressions, or two names for one column.
    stored = Scope([column for column in source.columns if column.stored])
    if not stored.local:
        return groups(cx, scope.with_local(source.columns), types, f"{source.sql} GROUP BY ()", [], [])
    keys = [cx.dice.pick(stored.local) for _ in range(2)]
    forms = ["ROLLUP ({0}, {1})", "CUBE ({0}, {1})", "GROUPING SETS (({0}), ({1}), ())", "{0}, ROLLUP ({1})"]
    sets = cx.dice.pick([*forms, "GROUPING SETS (({0}, {1}), ({0}), ({0}))"]).format(*(key.sql for key in keys))
    marks = [Expr(f"grouping({listed(keys)})", "int4")]
    return groups(cx, scope.with_local(source.columns), types, f"{source.sql} GROUP BY {sets}", keys, marks)


def groups(cx: Context, scope: Scope, types: Types, rest: str, keys: list[Expr], marks: list[Expr]) -> Query:
    dice = cx.dice
    results = [dice.pick([result_type(cx, scope), dice.pick(types)]) for _ in range(1 + dice.below(3))]
    calls = [aggregate(cx, scope, type_) for type_ in results]
    after = scope.with_local([*map(pin, keys), *marks, *calls])
    having = f" HAVING {predicate(cx, after, 1).sql}" if dice.chance(0.3) else ""
    return select(outputs(cx, after, types, calls), rest + having)


def expanded(cx: Context, scope: Scope, types: Types) -> Query:
    """Set-returning functions in the select list."""
    source = from_where(cx, scope)
    inner = scope.with_local(source.columns)
    cx.scans -= 1
    calls = [cx.dice.pick(SETS) for _ in range(1 + cx.dice.below(2))]
    sets = [Expr(fill(cx, inner.flat(), form, 1), type_) for type_, form in calls]
    return select(outputs(cx, inner, types, sets), source.sql)


def set_operation(cx: Context, scope: Scope, types: Types) -> Query:
    operator = cx.dice.pick(["UNION ALL", "UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"])
    if operator == "UNION ALL":
        sides = [query(cx, scope, types) for _ in range(2)]
    else:
        sides = [select(*pinned(cx, scope, types)) for _ in range(2)]
    return Query(f"({sides[0].sql}) {operator} ({sides[1].sql})", named([Expr("", type_) for type_ in types]))


def windowed(cx: Context, scope: Scope, types: Types) -> Query:
    """Window functions that tell tied rows apart, and top-n per group."""
    dice = cx.dice
    rows = select(*pinned(cx, scope, column_types(cx)))
    source = derived(cx, rows.sql, list(rows.columns))
    inner = scope.with_local(source.columns)
    window = partition(cx, inner.flat())
    order = total_order(cx, [column.sql for column in source.columns])
    if not dice.chance(0.35):
        calls = [window_of_rows(cx, inner.flat(), f"{window}ORDER BY {order}") for _ in range(1 + dice.below(2))]
        return select(outputs(cx, inner, types, calls), f"FROM {source.sql}")
    name = dice.pick(["row_number", "rank", "dense_rank"])
    order = order if name == "row_number" else order.split(", ")[0]
    ranked = select([*source.columns, Expr(f"{name}() OVER ({window}ORDER BY {order})", "int8")], f"FROM {source.sql}")
    source = derived(cx, ranked.sql, list(ranked.columns))
    test = f"{source.columns[-1].sql} {dice.pick(['= 1', '<= 2', '< 4', '= 2', 'BETWEEN 2 AND 3', '> 1', '< 1'])}"
    return select(outputs(cx, scope.with_local(source.columns), types), f"FROM {source.sql} WHERE {test}")


def with_query(cx: Context, scope: Scope, types: Types) -> Query:
    before = cx.scans
    shared = query(cx, scope, column_types(cx))
    name, cost = f"w{cx.alias()}", max(before - cx.scans, 1)
    cx.scans = before - 1
    cx.relations.append(Relation(name, shared.columns, cost))
    body = cx.dice.pick([plain, grouped, limited, set_operation])(cx, scope, types)
    cx.relations.pop()
    kept = cx.dice.pick(["", "", "MATERIALIZED ", "NOT MATERIALIZED "])
    return replace(body, sql=f"WITH {name} AS {kept}({shared.sql}) {body.sql}")


def recursive(cx: Context, scope: Scope, types: Types) -> Query:
    return reading(cx, scope, types, *recursion(cx, scope))


def chained(cx: Context, scope: Scope, types: Types) -> Query:
    return reading(cx, scope, types, *chain(cx, scope))


def reading(cx: Context, scope: Scope, types: Types, clause: str, relation: Relation) -> Query:
    """A query that has a WITH clause, and reads its relation once or more."""
    source = scan(cx, relation)
    cx.relations.append(relation)
    if cx.scans > 0 and cx.dice.chance(0.3):
        source = join(cx, scope, source)
    inner, rest = scope.with_local(source.columns), f"FROM {source.sql}"
    if cx.dice.chance(0.2):
        key = source.columns[0]
        body = groups(cx, inner, types, f"{rest} GROUP BY {key.sql}", [key], [])
    else:
        body = select(outputs(cx, inner, types, source.columns[: len(relation.columns)]), rest)
    cx.relations.pop()
    return replace(body, sql=f"{clause} {body.sql}")


def running(cx: Context, scope: Scope, types: Types) -> Query:
    source = from_where(cx, scope)
    inner = scope.with_local(source.columns)
    calls = [running_total(cx, inner.flat()) for _ in range(1 + cx.dice.below(2))]
    return select(outputs(cx, inner, types, calls), source.sql)


def joined_using(cx: Context, scope: Scope, types: Types) -> Query:
    dice = cx.dice
    key, ours, theirs = dice.pick(["int4", "text", "date"]), any_type(dice), any_type(dice)
    left, right = subquery(cx, scope, [key, ours]), subquery(cx, scope, [key, theirs])
    kind = dice.pick(["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
    form = dice.pick(["{} {} {}(c0, c2) USING (c0)", "{} NATURAL {} {}(c0, c2)"])
    columns = named([Expr("", type_) for type_ in (key, ours, theirs)])
    source = derived(cx, f"SELECT * FROM {form.format(left.sql, kind, right.sql)}", columns)
    return select(outputs(cx, scope.with_local(source.columns), types), f"FROM {source.sql}")
