"""Scalar expressions of a wanted type."""

from __future__ import annotations

import re

from .context import Context, Scope, listed, part
from .functions import BY_TYPE, FAILING, OF_ANY_TYPE
from .values import ARRAYS, Expr, any_type, comparable, literal, pin, small, spelled

COMPARISONS = ["=", "=", "<", ">", "<=", ">=", "<>"]
# Each reads the clock, and yet stays in the midst of the sample values.
CLOCK_BOUNDS = ["now() - (now() - '2024-02-15'::timestamptz)", "current_date - (current_date - '2024-02-01'::date)"]
OPERAND = re.compile(r"([$#@])(T|_?[a-z]+[248]?)\b")


@part
def expression(cx: Context, scope: Scope, type_: str, depth: int = 2) -> Expr:
    nests = scope.subqueries and cx.scans > 0
    found = any(column.type == type_ for column in scope.local)
    kind = cx.dice.among(
        (6 if found else 2, "leaf"),
        (3 * (depth > 0), "function"),
        (1 * (depth > 0), "conditional"),
        (6 * (depth > 0 and type_ == "bool"), "predicate"),
        (0.8 * nests, "scalar"),
        (0.8 * (depth > 0 and type_ == "int4"), "guarded"),
        (1.5 * (nests and type_ in ARRAYS.values()), "array"),
    )
    match kind:
        case "leaf":
            return leaf(cx, scope, type_)
        case "function":
            sql = fill(cx, scope, cx.dice.pick(BY_TYPE[type_]), depth - 1)
        case "conditional":
            form = cx.dice.pick(OF_ANY_TYPE).replace("::T", f"::{spelled(type_)}")
            sql = fill(cx, scope, re.sub(r"\bT\b", type_, form), depth - 1)
        case "predicate":
            return predicate(cx, scope, depth - 1)
        case "guarded":
            sql = guarded(cx, scope)
        case "scalar":
            sql = cx.one_row(cx, scope.nested(), type_)
        case _:
            query = cx.query(cx, scope.nested(), [type_[1:]])
            sql = f"ARRAY(SELECT c0 FROM ({query.sql}) {cx.alias()} ORDER BY 1)"
    return Expr(f"({sql})", type_)


def leaf(cx: Context, scope: Scope, type_: str) -> Expr:
    local = [column for column in scope.local if column.type == type_]
    outer = [column for column in scope.outer if column.type == type_]
    columns = cx.dice.among((1, []), (6 * bool(local), local), (2 * bool(outer), outer))
    return cx.dice.pick(columns) if columns else literal(cx.dice, type_)


@part
def guarded(cx: Context, scope: Scope) -> str:
    """An integer that would fail for some rows, under a CASE that keeps those rows from it."""
    dice = cx.dice
    type_, form, fails = dice.pick(FAILING)
    operand = leaf(cx, scope, type_)
    value = form.format(operand.sql)
    if operand.nestable and scope.subqueries and cx.scans > 0 and dice.chance(0.6):
        cx.scans -= 1
        table, alias = dice.pick([relation for relation in cx.relations if relation.key]).name, cx.alias()
        rows = f"FROM {table} {alias} WHERE {alias}.{dice.pick(['id', 'i'])} {dice.pick(COMPARISONS)} {value}"
        value = dice.pick([f"(SELECT min({alias}.i) {rows})", f"(EXISTS (SELECT {rows}))::int4"])
    return f"CASE WHEN NOT {fails.format(operand.sql)} THEN {value} END"


def fill(cx: Context, scope: Scope, form: str, depth: int) -> str:
    """Puts expressions in the place of a form's operands."""

    def operand(found: re.Match[str]) -> str:
        expr = expression(cx, scope, found[2], depth)
        return {"#": small, "@": pin}[found[1]](expr).sql if found[1] != "$" else expr.sql

    return OPERAND.sub(operand, form)


def likely_type(cx: Context, scope: Scope) -> str:
    """A type, mostly one that a column in scope has."""
    type_ = any_type(cx.dice)
    if scope.local and all(column.type != type_ for column in scope.local) and cx.dice.chance(0.85):
        return cx.dice.pick(scope.local).type
    return type_


@part
def column_or_expression(cx: Context, scope: Scope) -> Expr:
    type_ = likely_type(cx, scope)
    columns = [column for column in scope.local if column.type == type_]
    if columns and not cx.dice.chance(0.25):
        return cx.dice.pick(columns)
    return expression(cx, scope, type_, 1)


@part
def link(cx: Context, left: Scope, right: Scope, operator: str) -> str | None:
    """Compares a column of one scope with a column of the other, if their types allow."""
    type_ = likely_type(cx, left)
    for first, second in ((type_, comparable(cx.dice, type_)), ("int4", "int4"), ("text", "text")):
        ours = [column for column in left.local if column.type == first]
        theirs = [column for column in right.local if column.type == second]
        if ours and theirs:
            return f"{cx.dice.pick(ours).sql} {operator} {cx.dice.pick(theirs).sql}"
    return None


@part
def predicate(cx: Context, scope: Scope, depth: int = 2) -> Expr:
    dice = cx.dice
    times = [column for column in scope.local if column.stored and column.type in ("date", "timestamp", "timestamptz")]
    kind = dice.among(
        (1, "true"),
        (8, "compare"),
        (2, "null"),
        (2, "list"),
        (1, "between"),
        (3, "function"),
        (6 * (depth > 0), "logic"),
        (7 * (scope.subqueries and cx.scans > 0), "subquery"),
        (1.5 * bool(times), "clock"),
    )
    if kind == "clock":
        return Expr(f"({dice.pick(times).sql} {dice.pick(COMPARISONS)} {dice.pick(CLOCK_BOUNDS)})", "bool")
    if kind == "true":
        return leaf(cx, scope, "bool")
    if kind == "subquery":
        return Expr(f"({subquery_test(cx, scope)})", "bool")
    if kind == "function":
        return Expr(f"({fill(cx, scope, dice.pick(BY_TYPE['bool']), depth - 1)})", "bool")
    if kind == "logic":
        form = dice.pick(["{} OR {}", "{} AND {}", "{} OR {}", "NOT ({} AND {})", "NOT {} OR {}"])
        return Expr(f"({form.format(*(predicate(cx, scope, depth - 1).sql for _ in range(2)))})", "bool")
    left = column_or_expression(cx, scope)
    negated = dice.pick(["", "NOT "])

    def other() -> Expr:
        return expression(cx, scope, comparable(dice, left.type), depth - 1)

    match kind:
        case "compare":
            test = f"{dice.pick([*COMPARISONS, '<>', '>=', f'IS {negated}DISTINCT FROM'])} {other().sql}"
        case "null":
            test = f"IS {negated}NULL"
        case "list":
            test = f"{negated}IN ({listed([other() for _ in range(1 + dice.below(3))])})"
        case _:
            test = f"{negated}BETWEEN {other().sql} AND {other().sql}"
    return Expr(f"({left.sql} {test})", "bool")


def subquery_test(cx: Context, scope: Scope) -> str:
    dice = cx.dice
    kind = dice.among((4, "exists"), (4, "in"), (3, "quantified"), (1, "row"), (3, "scalar"))
    if kind == "exists":
        return f"{dice.pick(['', 'NOT '])}EXISTS ({cx.query(cx, scope.nested(), ['int4']).sql})"
    left = [column_or_expression(cx, scope) for _ in range(2 if kind == "row" else 1)]
    types = [comparable(dice, expr.type) for expr in left]
    if kind == "scalar":
        return f"{left[0].sql} {dice.pick(COMPARISONS)} ({cx.one_row(cx, scope.nested(), types[0])})"
    operator = dice.pick(["IN", "NOT IN"])
    if kind == "quantified":
        operator = f"{dice.pick(COMPARISONS)} {dice.pick(['ANY', 'ALL'])}"
    return f"({listed(left)}) {operator} ({cx.query(cx, scope.nested(), types).sql})"
