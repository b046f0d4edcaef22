"""What the generating functions share: the dice, the names in scope and the budget."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from .dice import Dice
from .values import Expr

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Relation:
    """A table, a view or a WITH query."""

    name: str
    columns: Sequence[Expr]
    cost: int = 1
    """How many table scans it stands for."""
    key: str | None = None


@dataclass(frozen=True)
class Hazard:
    """How to judge a query whose plan decides whether it fails."""

    reached: str
    """Gives a row if some rows that pass every other condition make the expression fail."""
    defused: Sequence[str]
    """The query with various values in place of the error. If their results differ, no plan can avoid it."""


@dataclass(frozen=True)
class Query:
    sql: str
    columns: Sequence[Expr]
    ordered: bool = False
    """Whether the order of the rows is determined too."""
    fallible: bool = False
    hazard: Hazard | None = None


@dataclass(frozen=True)
class Scope:
    local: Sequence[Expr] = ()
    outer: Sequence[Expr] = ()
    subqueries: bool = True

    def nested(self) -> Scope:
        return Scope(outer=[*(column for column in self.local if column.nestable), *self.outer])

    def with_local(self, columns: Sequence[Expr]) -> Scope:
        return replace(self, local=columns)

    def flat(self) -> Scope:
        return replace(self, subqueries=False)


@dataclass
class Context:
    dice: Dice
    relations: list[Relation]
    query: Callable[[Context, Scope, Sequence[str]], Query]
    """Makes a query with columns of the given types."""
    one_row: Callable[[Context, Scope, str], str]
    """Makes a query of one column and at most one row."""
    scans: int = 6
    """How many more scans the statement may have. This bounds its size and its rows."""
    aliases: list[str] = field(default_factory=list)

    def alias(self) -> str:
        self.aliases.append(f"t{len(self.aliases) + 1}")
        return self.aliases[-1]

    @contextmanager
    def allowance(self, scans: int) -> Iterator[None]:
        """Gives what is made inside its own budget, and charges the statement one scan for it."""
        left, self.scans = self.scans, scans
        yield
        self.scans = left - min(scans, 1)


def part(function: Callable[Concatenate[Context, P], T]) -> Callable[Concatenate[Context, P], T]:
    """Lets the shrinker simplify what the function makes as a unit."""

    @wraps(function)
    def recorded(cx: Context, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with cx.dice.part(function.__name__):
            return function(cx, *args, **kwargs)

    return recorded


def listed(exprs: Sequence[Expr]) -> str:
    return ", ".join(expr.sql for expr in exprs)


def named(exprs: Sequence[Expr]) -> list[Expr]:
    """The columns that a select list of these expressions has."""
    return [Expr(f"c{index}", expr.type, expr.small, expr.pinned) for index, expr in enumerate(exprs)]


def select_list(exprs: Sequence[Expr]) -> str:
    return ", ".join(f"{expr.sql} AS c{index}" for index, expr in enumerate(exprs))


def qualified(alias: str, columns: Sequence[Expr]) -> list[Expr]:
    return [replace(column, sql=f"{alias}.{column.sql}", nestable=True) for column in columns]


def direction(dice: Dice) -> str:
    return dice.pick(["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
