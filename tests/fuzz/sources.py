"""FROM and WHERE clauses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .context import Context, Relation, Scope, direction, listed, named, part, qualified, select_list
from .expressions import COMPARISONS, expression, fill, link, predicate
from .functions import SETS
from .values import Expr, any_type, pin

LOOKUP_KINDS = [*["LEFT JOIN", "JOIN"] * 6, "FULL JOIN", "RIGHT JOIN"]


@dataclass(frozen=True)
class Source:
    sql: str
    columns: list[Expr]


def column_types(cx: Context) -> list[str]:
    return ["int4", *(any_type(cx.dice) for _ in range(cx.dice.below(4)))]


def scan(cx: Context, relation: Relation) -> Source:
    alias = cx.alias()
    cx.scans -= relation.cost
    return Source(f"{relation.name} {alias}", qualified(alias, relation.columns))


def derived(cx: Context, sql: str, columns: list[Expr]) -> Source:
    alias = cx.alias()
    return Source(f"({sql}) {alias}", qualified(alias, columns))


@part
def item(cx: Context, scope: Scope) -> Source:
    """One item of a FROM clause. It is lateral if the scope has local columns."""
    dice, inner = cx.dice, scope.nested()
    lateral = "LATERAL " if scope.local else ""
    kind = dice.among((8, "relation"), ((12 if lateral else 3) * (cx.scans > 0), "query"), (0.6, "values"), (1, "set"))
    if kind == "relation":
        affordable = [relation for relation in cx.relations if relation.cost <= max(cx.scans, 1)]
        latest = affordable[-1].name.startswith("w") and dice.chance(0.5)
        return scan(cx, affordable[-1] if latest else dice.pick(affordable))
    if kind == "query":
        query = cx.query(cx, inner, column_types(cx))
        source = derived(cx, query.sql, list(query.columns))
        return replace(source, sql=lateral + source.sql)
    alias = cx.alias()
    cx.scans -= 1
    if kind == "values":
        types = column_types(cx)
        rows = [[expression(cx, inner, type_, 1) for type_ in types] for _ in range(1 + dice.below(3))]
        columns = named([Expr("", type_) for type_ in types])
        sql = f"{lateral}(VALUES {', '.join(f'({listed(row)})' for row in rows)})"
    else:
        type_, form = dice.pick(SETS)
        numbered = dice.chance(0.3)
        columns = named([Expr("", type_), Expr("", "int8")][: 1 + numbered])
        sql = fill(cx, Scope(inner.outer, subqueries=False), form, 1) + " WITH ORDINALITY" * numbered
    return Source(f"{sql} {alias}({listed(columns)})", qualified(alias, columns))


@part
def join(cx: Context, scope: Scope, left: Source) -> Source:
    dice = cx.dice
    kind = dice.among((5, "JOIN"), (5, "LEFT JOIN"), (2, "RIGHT JOIN"), (2, "FULL JOIN"), (1, "CROSS JOIN"))
    lateral = kind in ("JOIN", "LEFT JOIN", "CROSS JOIN") and dice.chance(0.25)
    right = item(cx, scope.with_local(left.columns if lateral else ()))
    if not lateral and cx.scans > 0 and dice.chance(0.15):
        right = join(cx, scope, right)
        right = replace(right, sql=f"({right.sql})")
    columns = left.columns + right.columns
    if kind == "CROSS JOIN":
        return Source(f"{left.sql} {kind} {right.sql}", columns)
    # PostgreSQL runs a full join only on an equality.
    operator = "=" if kind == "FULL JOIN" else dice.pick(["="] * 12 + [*COMPARISONS, "IS NOT DISTINCT FROM"])
    terms = []
    if kind == "FULL JOIN" or dice.chance(0.4 if lateral else 0.9):
        terms += [link(cx, Scope(left.columns), Scope(right.columns), operator)]
    if dice.chance(0.2):
        terms = [*terms[: kind == "FULL JOIN" or dice.chance(0.3)], loose_link(cx, *dice.shuffled([left, right]))]
        terms = terms if kind != "FULL JOIN" or terms[0] else []
    if (kind != "FULL JOIN" or any(terms)) and dice.chance(0.3):
        terms += [predicate(cx, scope.with_local(columns), 1).sql]
    return Source(f"{left.sql} {kind} {right.sql} ON {' AND '.join(filter(None, terms)) or 'true'}", columns)


@part
def loose_link(cx: Context, left: Source, right: Source) -> str | None:
    """A join's condition that is no plain equality: an OR, a search of an array, or a band."""
    dice = cx.dice
    ours, theirs = ([column for column in side.columns if column.type == "int4"] for side in (left, right))
    kind = dice.among((3, "or"), (2 * bool(ours and theirs), "any"), (3 * bool(ours and theirs), "band"))
    if kind == "or":
        links = [link(cx, Scope(left.columns), Scope(right.columns), "=") for _ in range(2 + dice.below(2))]
        return f"({' OR '.join(filter(None, links))})" if any(links) else None
    value, first, second = dice.pick(ours).sql, dice.pick(theirs).sql, dice.pick(theirs).sql
    if kind == "any":
        arrays = [column.sql for column in right.columns if column.type == "_int4"]
        return f"{value} = ANY ({dice.pick([*arrays, *arrays, f'ARRAY[{first}, {second}, 1]'])})"
    forms = ["{0} BETWEEN {1} - 1 AND {1} + 2", "{0} >= {1} AND {0} < {2}", "{0} > {1} AND {0} <= {1} + 2"]
    return dice.pick([*forms, "{0} - 1 <= {2} AND {1} < {0} + 2"]).format(value, first, second)


@part
def as_of(cx: Context, left: Source) -> Source:
    """Joins the nearest row of a table on one side of a value. That adds no rows."""
    dice = cx.dice
    table = scan(cx, replace(dice.pick([it for it in cx.relations if it.columns[0].stored]), cost=0))
    pairs = [(it, other) for it in table.columns for other in left.columns if it.type == other.type]
    if not pairs:
        return left
    (time, limit), operator = dice.pick(pairs), dice.pick(["<=", "<", ">=", ">"])
    terms = [link(cx, Scope(table.columns), Scope(left.columns), "="), f"{time.sql} {operator} {limit.sql}"]
    shown = [pin(time), pin(dice.pick(table.columns))]
    order = f"{time.sql}{' DESC' * (operator[0] == '<') if not dice.chance(0.1) else direction(dice)}, 2"
    where = " AND ".join(filter(None, terms[dice.chance(0.3) :]))
    sql = f"SELECT {select_list(shown)} FROM {table.sql} WHERE {where} ORDER BY {order} LIMIT 1"
    right = derived(cx, sql, named(shown))
    kind = dice.pick(["LEFT JOIN", "JOIN"])
    return Source(f"{left.sql} {kind} LATERAL {right.sql} ON true", left.columns + right.columns)


@part
def lookup(cx: Context, left: Source, kinds: Sequence[str] = LOOKUP_KINDS) -> Source:
    """Joins a table by its key. That adds no rows, so it costs none of the budget."""
    table = cx.dice.pick([relation for relation in cx.relations if relation.key])
    right = scan(cx, replace(table, cost=0))
    key = next(column for column in right.columns if column.sql.endswith(f".{table.key}"))
    condition = link(cx, Scope([column for column in left.columns if column.type == "int4"]), Scope([key]), "=")
    if not condition:
        return left
    return Source(f"{left.sql} {cx.dice.pick(kinds)} {right.sql} ON {condition}", left.columns + right.columns)


@part
def from_where(cx: Context, scope: Scope) -> Source:
    """`FROM … WHERE …`. Under an outer query it is mostly correlated."""
    dice, terms = cx.dice, []
    source = item(cx, scope)
    for _ in range(dice.among((10, 0), (5, 1), (2, 2), (1, 4))):
        if cx.scans > 0:
            source = join(cx, scope, source)
    for _ in range(dice.among((40, 0), (2, 2), (1, 5), (0.3, 12))):
        source = lookup(cx, source)
    if dice.chance(0.05):
        source = as_of(cx, source)
    if cx.scans > 0 and dice.chance(0.1):
        other = item(cx, scope.with_local(source.columns if dice.chance(0.3) else ()))
        terms += [link(cx, Scope(source.columns), Scope(other.columns), "=")]
        source = Source(f"{source.sql}, {other.sql}", source.columns + other.columns)
    if scope.outer and dice.chance(0.7):
        terms += [link(cx, Scope(source.columns), Scope(scope.outer), dice.pick(["=", "=", "=", *COMPARISONS]))]
    if dice.chance(0.2 if terms else 0.4):
        terms += [predicate(cx, scope.with_local(source.columns)).sql]
    where = f" WHERE {' AND '.join(filter(None, terms))}" if any(terms) else ""
    return Source(f"FROM {source.sql}{where}", source.columns)
