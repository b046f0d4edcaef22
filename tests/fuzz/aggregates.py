"""Calls of aggregates and window functions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .context import Context, Scope, direction, listed, part
from .expressions import column_or_expression, expression, fill, likely_type, predicate
from .functions import FOLDS, WITHOUT_EXTREMES
from .values import ARRAYS, Expr, pin, small

BOUNDS = ["UNBOUNDED PRECEDING", "{} PRECEDING", "CURRENT ROW", "{} FOLLOWING", "UNBOUNDED FOLLOWING"]
DISTANCES = {"int4": "2", "int8": "1", "numeric": "1.5", "date": "'30 days'", "timestamp": "'1 mon'"}


def result_type(cx: Context, scope: Scope) -> str:
    return cx.dice.pick(["int8", "numeric", "int8", likely_type(cx, scope), likely_type(cx, scope)])


@part
def aggregate(cx: Context, scope: Scope, type_: str) -> Expr:
    sql = call(cx, scope, type_)
    if not any(column.sql in sql for column in scope.local):
        # A call that reads outer columns alone would belong to the outer query.
        sql = call(cx, replace(scope, outer=()), type_)
    return Expr(sql, type_, nestable=any(column.sql in sql for column in scope.local))


@part
def call(cx: Context, scope: Scope, type_: str) -> str:
    dice = cx.dice
    kept = filter_clause(cx, scope)
    kind = dice.among(
        (1, "first"),
        (12 * (type_ in FOLDS), "fold"),
        (6 * (type_ not in WITHOUT_EXTREMES), "extreme"),
        (3 * (type_ in ("int8", "numeric")), "distinct"),
        (6 * (type_ in ("text", "jsonb", *ARRAYS.values())), "collect"),
        (2.5 * (type_ != "varchar"), "ordered set"),
    )
    if kind == "fold":
        return fill(cx, scope, dice.pick(FOLDS[type_]), 1) + kept
    if kind == "distinct":
        forms = ["count(DISTINCT $int4)", "sum(DISTINCT $int4)", "count(DISTINCT $numeric)", "count(DISTINCT $text)"]
        forms = forms if type_ == "int8" else ["sum(DISTINCT @numeric)", "avg(DISTINCT $int4)"]
        return fill(cx, scope, dice.pick(forms), 1) + kept
    if kind == "collect":
        return collected(cx, scope.flat(), type_) + kept
    value = pin(expression(cx, scope.flat(), type_, 1)).sql
    if kind == "ordered set":
        functions = ["mode()", "percentile_disc(0.5)", "percentile_disc(0.9)", "percentile_disc(0)"]
        if type_ == "float8":
            functions, value = ["percentile_cont(0.25)", "percentile_cont(0.5)"], pin(small(Expr(value, type_))).sql
        return f"{dice.pick(functions)} WITHIN GROUP (ORDER BY {value}{direction(dice)}){kept}"
    if kind == "extreme" or type_ in ARRAYS.values():
        return f"{dice.pick(['min', 'max'])}({value}){kept}"
    return f"((array_agg({value} ORDER BY {value}{direction(dice)}){kept})[1])"


def filter_clause(cx: Context, scope: Scope) -> str:
    return f" FILTER (WHERE {predicate(cx, scope, 1).sql})" if cx.dice.chance(0.2) else ""


def collected(cx: Context, scope: Scope, type_: str) -> str:
    """An aggregate that lists its inputs. Its order ends with the input, so ties do not show."""
    dice = cx.dice
    value = pin(column_or_expression(cx, scope) if type_ == "jsonb" else expression(cx, scope, type_.lstrip("_"), 1))
    if value.type == "float4" or value.type == "float8":
        value = Expr(f"{value.sql}::text", "text")
    shown = f"trim_scale({value.sql})" if value.type == "numeric" else value.sql
    distinct = dice.pick(["", "", "DISTINCT "])
    first = f"{column_or_expression(cx, scope).sql}{direction(dice)}, " if not distinct and dice.chance(0.5) else ""
    name, more = {"text": ("string_agg", ", ','"), "jsonb": ("jsonb_agg", "")}.get(type_, ("array_agg", ""))
    return f"{name}({distinct}{shown}{more} ORDER BY {first}{shown}{direction(dice)})"


@part
def frame(cx: Context, units: Sequence[str], distance: str | None) -> str:
    """A frame in one of the units. RANGE has offsets only where a distance is given."""
    dice = cx.dice
    if not dice.chance(0.7):
        return ""
    unit = dice.pick(units)
    usable = [0, 2, 4] if unit == "RANGE" and not distance else [0, 1, 2, 3, 4]
    start = dice.pick(usable[:-1])
    end = dice.pick([bound for bound in usable[1:] if bound >= start])
    first, last = (BOUNDS[bound].format(distance if unit == "RANGE" else dice.below(4)) for bound in (start, end))
    excluded = dice.among((8, ""), (1, " EXCLUDE CURRENT ROW"), (1, " EXCLUDE GROUP"), (1, " EXCLUDE TIES"))
    return f" {unit} BETWEEN {first} AND {last}{excluded}"


@part
def fold_over(cx: Context, scope: Scope, window: str) -> Expr:
    type_ = result_type(cx, scope)
    if type_ not in WITHOUT_EXTREMES and (type_ not in FOLDS or cx.dice.chance(0.3)):
        form = f"{cx.dice.pick(['min', 'max'])}(@{type_})"
    else:
        type_ = type_ if type_ in FOLDS else "int8"
        form = cx.dice.pick(FOLDS[type_])
    # FILTER may not hold an aggregate of its own query.
    kept = filter_clause(cx, scope.with_local([column for column in scope.local if "(" not in column.sql]))
    return Expr(f"{fill(cx, scope, form, 1)}{kept} OVER ({window})", type_)


@part
def partition(cx: Context, scope: Scope) -> str:
    keys = [column_or_expression(cx, scope) for _ in range(cx.dice.pick([0, 1, 1, 2]))]
    return f"PARTITION BY {listed(keys)} " if keys else ""


@part
def window_of_peers(cx: Context, scope: Scope) -> Expr:
    """A window function that gives the same whatever the order among tied rows."""
    dice, window = cx.dice, partition(cx, scope)
    if not dice.chance(0.8):
        return fold_over(cx, scope, window)
    key = column_or_expression(cx, scope)
    window += f"ORDER BY {key.sql}{direction(dice)}"
    if dice.chance(0.6):
        return fold_over(cx, scope, window + frame(cx, ["RANGE", "GROUPS"], DISTANCES.get(key.type)))
    name = dice.pick(["rank", "dense_rank", "percent_rank", "cume_dist"])
    return Expr(f"{name}() OVER ({window})", "int8" if name in ("rank", "dense_rank") else "float8")


@part
def running_total(cx: Context, scope: Scope) -> Expr:
    """An aggregate or a rank over a column's order: up to the current row's peers, or within a distance of it."""
    dice = cx.dice
    key = dice.pick([column for column in scope.local if column.type in DISTANCES] or scope.local)
    window = f"{partition(cx, scope)}ORDER BY {key.sql}{direction(dice)}"
    kind = dice.among((4, "total"), (3 * (key.type in DISTANCES), "range"), (2, "rank"))
    if kind == "rank":
        return Expr(f"{dice.pick(['rank', 'dense_rank'])}() OVER ({window})", "int8")
    return fold_over(cx, scope, window + (frame(cx, ["RANGE"], DISTANCES[key.type]) if kind == "range" else ""))


@part
def window_of_rows(cx: Context, scope: Scope, window: str) -> Expr:
    """A window function over an order in which only identical rows tie."""
    dice = cx.dice
    kind = dice.pick(["number", "shift", "value", "fold", "tile"])
    if kind == "number":
        return Expr(f"row_number() OVER ({window})", "int8")
    if kind == "tile":
        return Expr(f"ntile({1 + dice.below(4)}) OVER ({window})", "int4")
    if kind == "fold":
        return fold_over(cx, scope, window + frame(cx, ["ROWS"], None))
    value = column_or_expression(cx, scope)
    if kind == "shift":
        more = fill(cx, scope, dice.pick(["", ", 2", ", #int4", f", 1, ${value.type}"]), 0)
        return Expr(f"{dice.pick(['lag', 'lead'])}({value.sql}{more}) OVER ({window})", value.type)
    function = dice.pick(["first_value({})", "last_value({})", "nth_value({}, 2)"]).format(value.sql)
    return Expr(f"{function} OVER ({window}{frame(cx, ['ROWS', 'RANGE', 'GROUPS'], None)})", value.type)
