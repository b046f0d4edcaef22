"""The steps of a round, and how each is run and judged."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from .client import Answer, Client, Difference, difference
from .context import Query
from .statements import Statement

# PostgreSQL has no answer: it cannot plan the query, runs out of time, or fails inside.
NO_ANSWER = ("0A000", "57014", "XX000")
# Division by zero, a number out of range, and a text that is no number.
HAZARD_SQLSTATES = ("22012", "22003", "22P02")


@dataclass(frozen=True)
class Write:
    """Runs on both servers."""

    sql: str


@dataclass(frozen=True)
class Control:
    """Runs on Freshet alone, and must succeed."""

    sql: str
    view: str | None = None


@dataclass(frozen=True)
class Ask:
    statement: Statement


@dataclass(frozen=True)
class Create:
    view: str
    statement: Statement
    manner: Literal["foreground", "background", "concurrent"]
    """A concurrent view is created in the foreground of another connection, while the steps go on."""
    rate_limit: int | None = None

    def sql(self) -> str:
        options = "" if self.rate_limit is None else f" WITH (backfill_rate_limit = {self.rate_limit})"
        return f"CREATE MATERIALIZED VIEW {self.view}{options} AS {self.statement.query.sql}"


@dataclass(frozen=True)
class Check:
    view: str


Step = Write | Control | Ask | Create | Check


def printed(step: Step) -> str:
    match step:
        case Write(sql):
            return f"BEGIN; {sql}; COMMIT;" if "; " in sql else f"{sql};"
        case Control(sql):
            return f"{sql};"
        case Ask(statement):
            return f"{statement.query.sql};"
        case Create(manner="background"):
            return f"SET background_ddl = true;\n{step.sql()};\nSET background_ddl = false;"
        case Create(manner=manner):
            return f"{step.sql()};" + " -- on another connection" * (manner == "concurrent")
        case Check(view):
            return f"WAIT MATERIALIZED VIEW {view}; SELECT * FROM {view};"


class Runner:
    """Without PostgreSQL, a view is compared with Freshet's own answer to its query."""

    def __init__(self, freshet: str, postgres: str | None) -> None:
        self.freshet, self.second = Client(freshet), Client(freshet)
        self.postgres = Client(postgres) if postgres else None
        if self.postgres:
            # PostgreSQL overestimates recursions, and then compiles one query for many seconds.
            self.postgres.require("SET jit = off")
        self.views: dict[str, Create] = {}
        self.creating: Create | None = None
        self.unfinished: set[str] = set()
        self.tally: Counter[str] = Counter()

    def reset(self) -> None:
        self.finish_creating()
        self.views.clear()
        self.unfinished.clear()
        for client in filter(None, (self.freshet, self.postgres)):
            client.empty()

    def run(self, step: Step) -> Difference | None:
        match step:
            case Write(sql):
                got = self.freshet.run(sql)
                if self.postgres:
                    return difference(self.postgres.run(sql), got)
                return None if got.sqlstate == "23505" else difference(Answer(), got)
            case Control(sql, view):
                return difference(Answer(), self.freshet.run(sql)) if not view or view in self.views else None
            case Ask(statement):
                return self.compare(statement, statement.query.sql)
            case Create():
                return self.create(step)
            case Check(view):
                return self.check(view)

    def compare(self, statement: Statement, sql: str) -> Difference | None:
        want = (self.postgres or self.freshet).run(statement.query.sql)
        if self.postgres and want.sqlstate in NO_ANSWER:
            self.tally[f"unanswered by PostgreSQL ({want.sqlstate})"] += 1
            return None
        if statement.query.hazard:
            return self.compare_hazard(statement.query, want, self.freshet.run(sql))
        if want.sqlstate and not statement.query.fallible:
            return Difference(f"the query fails with {want.sqlstate}", want.message)
        self.tally["errors" if want.sqlstate else "results with rows" if want.rows else "empty results"] += 1
        return difference(want, self.freshet.run(sql), statement.query.ordered)

    def compare_hazard(self, query: Query, want: Answer, got: Answer) -> Difference | None:
        """Where only one side fails, decides whether its plan was free to evaluate the failing expression."""
        assert query.hazard
        reference = self.postgres or self.freshet
        if bool(want.sqlstate) == bool(got.sqlstate):
            self.tally["errors" if want.sqlstate else "errors that neither plan reaches"] += 1
            return difference(want, got)
        if want.sqlstate:
            first, *others = map(reference.run, query.hazard.defused)
            if any(difference(first, other) for other in others):
                return difference(want, got)
            self.tally["needless errors that Freshet avoids"] += 1
            return difference(first, got)
        if got.sqlstate in HAZARD_SQLSTATES:
            if reference.run(query.hazard.reached).rows:
                self.tally["errors that the reference avoids by stopping early"] += 1
                return None
            if self.freshet.run(query.sql).sqlstate == got.sqlstate:
                self.tally["errors that Freshet's plan of the query raises too"] += 1
                return None
        return difference(want, got)

    def create(self, step: Create) -> Difference | None:
        if self.postgres:
            self.postgres.run(f"CREATE VIEW {step.view} AS {step.statement.query.sql}")
        if step.manner == "concurrent":
            self.finish_creating()
            self.second.send(step.sql())
            self.creating = step
            return None
        self.freshet.require(f"SET background_ddl = {step.manner == 'background'}")
        if step.manner == "background":
            self.unfinished.add(step.view)
        return self.created(step, self.freshet.run(step.sql()))

    def created(self, step: Create, answer: Answer) -> Difference | None:
        if not answer.sqlstate:
            self.views[step.view] = step
        return difference(Answer(), answer)

    def finish_creating(self) -> Difference | None:
        step, self.creating = self.creating, None
        return self.created(step, self.second.receive()) if step else None

    def check(self, view: str) -> Difference | None:
        if self.creating and self.creating.view == view and (found := self.finish_creating()):
            return found
        if view not in self.views:
            return None
        if view in self.unfinished:
            self.unfinished.remove(view)
            if found := difference(Answer(), self.freshet.run(f"WAIT MATERIALIZED VIEW {view}")):
                return found
        return self.compare(self.views[view].statement, f"SELECT * FROM {view}")
