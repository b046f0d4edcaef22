"""WITH queries that are recursive or are read several times, and rows of sibling subqueries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .aggregates import aggregate
from .context import Context, Query, Relation, Scope, listed, named, part, select_list
from .expressions import COMPARISONS, expression, link, predicate
from .sources import Source, derived, item, lookup, scan
from .values import Expr, pin

# A recursion's columns must have one type modifier in the seed and in the step. These types have none once pinned.
PLAIN_TYPES = ["int4", "text", "numeric", "date", "bool"]


def pinned_rows(cx: Context, scope: Scope) -> tuple[Source, list[Expr]]:
    """A table or a small subquery, and some of its columns, pinned. The first is an integer."""
    if not cx.dice.chance(0.5):
        table = scan(cx, cx.dice.pick([relation for relation in cx.relations if relation.columns[0].stored]))
        others = [column for column in table.columns[1:] if column.type in PLAIN_TYPES]
        return table, [table.columns[0], *map(pin, cx.dice.shuffled(others)[: cx.dice.below(3)])]
    types = ["int4", *(cx.dice.pick(PLAIN_TYPES) for _ in range(cx.dice.below(3)))]
    with cx.allowance(2):
        rows = cx.query(cx, scope, types)
    source = derived(cx, rows.sql, [replace(column, pinned=False) for column in rows.columns])
    return source, [pin(column) for column in source.columns]


@part
def recursion(cx: Context, scope: Scope) -> tuple[str, Relation]:
    """A recursive WITH clause that ends on any data, and the relation that it defines.

    It ends because its values come from a finite set, because it counts its depth, or because it visits no row twice.
    """
    dice, name = cx.dice, f"w{cx.alias()}"
    ending = dice.among((4, "closure"), (3, "depth"), (2, "path"))
    start, seed = pinned_rows(cx, scope)
    if ending != "closure":
        seed.append(Expr("0", "int4") if ending == "depth" else Expr(f"ARRAY[{seed[0].sql}]", "_int4"))
    relation = Relation(name, named(seed), cost=2)
    previous = scan(cx, replace(relation, cost=0))
    node, last = previous.columns[0].sql, previous.columns[-1].sql

    if ending == "path":
        table = scan(cx, dice.pick([relation for relation in cx.relations if relation.key]))
        parent, child = dice.shuffled([column.sql for column in table.columns[:2]])
        source = Source(f"{previous.sql} JOIN {table.sql} ON {parent} = {node}", previous.columns + table.columns)
        step = [Expr(child, "int4"), *next_values(cx, source, previous.columns[1:-1], is_finite=False)]
        step.append(Expr(f"{last} || {child}", "_int4"))
        terms = [f"{child} <> ALL ({last})"]
    elif ending == "depth":
        source = step_source(cx, scope, previous)
        step = [*next_values(cx, source, previous.columns[:-1], is_finite=False), Expr(f"{last} + 1", "int4")]
        terms = [f"{last} < {dice.pick([2, 1, 3])}"]
    else:
        source = step_source(cx, scope, previous)
        step, terms = next_values(cx, source, previous.columns, is_finite=True), ["true"]
    if dice.chance(0.4):
        with cx.allowance(1):
            terms.append(predicate(cx, scope.with_local(source.columns), 1).sql)
    union = "UNION" if ending == "closure" else dice.pick(["UNION ALL", "UNION ALL", "UNION"])
    rounds = f"SELECT {listed(step)} FROM {source.sql} WHERE {' AND '.join(terms)}"
    return f"WITH RECURSIVE {name} AS (SELECT {select_list(seed)} FROM {start.sql} {union} {rounds})", relation


@part
def step_source(cx: Context, scope: Scope, previous: Source) -> Source:
    """The previous round, perhaps joined. SQL does not let it be the nullable side of an outer join."""
    dice = cx.dice
    kind = dice.among((1, ""), (6, "JOIN"), (2, "LEFT JOIN"), (1, "RIGHT JOIN"))
    if not kind:
        return previous
    is_lateral = kind != "RIGHT JOIN" and dice.chance(0.15)
    with cx.allowance(1):
        other = item(cx, scope.with_local(previous.columns if is_lateral else ()))
    condition = link(cx, Scope(previous.columns[:1]), Scope(other.columns), "=") or "true"
    first, second = (other, previous) if kind == "RIGHT JOIN" else (previous, other)
    source = Source(f"{first.sql} {kind} {second.sql} ON {condition}", previous.columns + other.columns)
    return lookup(cx, source, ["JOIN", "LEFT JOIN"]) if dice.chance(0.2) else source


@part
def next_values(cx: Context, source: Source, previous: Sequence[Expr], is_finite: bool) -> list[Expr]:
    """The step's value for each column. A finite one is carried over, is stored, or is an integer below 5."""
    dice, values = cx.dice, []
    for column in previous:
        stored = [other for other in source.columns if other.stored and other.type == column.type]
        computes = column.type == "int4" or not is_finite
        kind = dice.among((2, "carried"), (5 * bool(stored), "stored"), (3 * computes, "computed"))
        if kind == "computed":
            with cx.allowance(dice.among((4, 0), (1, 1))):
                value = expression(cx, Scope(source.columns), column.type, 1)
            values.append(Expr(f"(({value.sql} + 1) % 5)", "int4") if value.type == "int4" else pin(value))
        else:
            values.append(pin(dice.pick(stored) if kind == "stored" else column))
    return values


@part
def chain(cx: Context, scope: Scope) -> tuple[str, Relation]:
    """A WITH clause in which each query reads earlier ones twice, and the last relation that it defines."""
    dice = cx.dice
    start, exprs = pinned_rows(cx, scope)
    relations = [Relation(f"w{cx.alias()}", named(exprs), cost=0)]
    queries = [f"SELECT {select_list(exprs)} FROM {start.sql}"]
    for _ in range(dice.pick([1, 2, 3, 5])):
        queries.append(reread(cx, scan(cx, relations[-1]), scan(cx, dice.pick(relations[::-1]))))
        relations.append(replace(relations[0], name=f"w{cx.alias()}"))
    kept = [dice.among((6, ""), (1, "MATERIALIZED "), (1, "NOT MATERIALIZED ")) for _ in queries]
    entries = (f"{it.name} AS {keep}({sql})" for it, keep, sql in zip(relations, kept, queries, strict=True))
    return f"WITH {', '.join(entries)}", replace(relations[-1], cost=2)


@part
def reread(cx: Context, first: Source, second: Source) -> str:
    """Combines two relations of the same columns into another, with no more rows than both have."""
    dice = cx.dice
    ours, theirs, operator = first.columns[0].sql, second.columns[0].sql, dice.pick([">=", *COMPARISONS])
    rows, alias = f"SELECT {select_list(first.columns)} FROM {first.sql}", cx.alias()
    others = f"FROM {second.sql} WHERE {predicate(cx, Scope(second.columns, subqueries=False), 0).sql}"
    recounted = select_list([Expr(f"coalesce({alias}.n, 0)", "int4"), *first.columns[1:]])
    counts = f"(SELECT {theirs}, count(*)::int4 AS n FROM {second.sql} GROUP BY 1) {alias}"
    return dice.pick(
        [
            f"{rows} WHERE {ours} {operator} (SELECT {dice.pick(['min', 'avg', 'max'])}({theirs}) FROM {second.sql})",
            f"{rows} WHERE {dice.pick(['', 'NOT '])}EXISTS (SELECT {others} AND {theirs} {operator} {ours} % 5 + 1)",
            f"{rows} {dice.pick(['UNION', 'UNION ALL', 'EXCEPT ALL', 'INTERSECT'])} SELECT * {others}",
            f"SELECT {recounted} FROM {first.sql} LEFT JOIN {counts} ON {alias}.c0 = {ours}",
        ]
    )


def siblings(cx: Context, scope: Scope, types: Sequence[str]) -> Query:
    """Many subqueries of one outer row, each of which computes with that row's columns."""
    dice = cx.dice
    with cx.allowance(1):
        source = item(cx, scope.with_local(()))
    outer, joins = scope.with_local(source.columns).nested(), []
    values: list[list[str]] = [[] for _ in types]
    for index in range(dice.pick([3, 6, 9, 14])):
        type_ = types[index % len(types)]
        value, join = sibling(cx, outer, type_)
        values[index % len(types)].append(value)
        joins.append(join)
    exprs = [
        Expr(f"coalesce({', '.join(found)})", type_) if found else expression(cx, outer.flat(), type_, 0)
        for type_, found in zip(types, values, strict=True)
    ]
    return Query(f"SELECT {select_list(exprs)} FROM {source.sql}{''.join(joins)}", named(exprs))


@part
def sibling(cx: Context, outer: Scope, type_: str) -> tuple[str, str]:
    """A value from a correlated subquery, and the lateral join that it needs, if any."""
    dice, flat = cx.dice, outer.flat()
    table = scan(cx, replace(dice.pick([relation for relation in cx.relations if relation.key]), cost=0))
    inner = flat.with_local(table.columns)
    computed = expression(cx, Scope(outer.outer, subqueries=False), "int4", 1)
    terms = [
        link(cx, inner, Scope(outer.outer), "="),
        f"{table.columns[1].sql} {dice.pick(COMPARISONS)} {computed.sql}",
    ]
    rows = f"FROM {table.sql} WHERE {' AND '.join(filter(None, terms[dice.below(2) :]))}"
    kind = dice.pick(["scalar", "exists", "lateral"])
    if kind == "exists":
        return f"CASE WHEN EXISTS (SELECT {rows}) THEN {expression(cx, flat, type_, 0).sql} END", ""
    subquery = f"(SELECT {aggregate(cx, inner, type_).sql} AS c0 {rows})"
    if kind == "scalar":
        return subquery, ""
    alias = cx.alias()
    return f"{alias}.c0", f" LEFT JOIN LATERAL {subquery} {alias} ON true"
