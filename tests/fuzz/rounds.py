"""Plans one round: new tables, and the queries or views over them."""

from __future__ import annotations

import random

from .context import Relation
from .dice import Dice
from .script import Ask, Check, Control, Create, Step, Write
from .statements import statement
from .tables import TABLES, setup, write

QUERIES_PER_ROUND = 100
VIEWS_PER_ROUND = 20
COMMITS_PER_ROUND = 16


def queries_round(source: random.Random, count: int) -> list[Step]:
    relations = [table.relation() for table in TABLES]
    steps: list[Step] = [Write(sql) for sql in setup(Dice(source))]
    return steps + [Ask(statement(source, relations, for_view=False)) for _ in range(count)]


def views_round(source: random.Random, count: int) -> list[Step]:
    plan = ViewsRound(source)
    filling = setup(plan.dice)
    plan.steps += map(Write, filling[: len(TABLES)])
    early = count // 5
    for _ in range(early):
        plan.create()
    plan.steps += map(Write, filling[len(TABLES) :])
    # The last commits come after every view exists.
    events = [plan.create] * (count - early) + [plan.commit] * (COMMITS_PER_ROUND // 2) + [plan.control] * 3
    late = [plan.commit] * (COMMITS_PER_ROUND // 2) + [plan.control]
    for batch in (events, late):
        for event in plan.dice.shuffled(batch):
            event()
        plan.finish(list(plan.pending))
    return plan.steps


class ViewsRound:
    def __init__(self, source: random.Random) -> None:
        self.source, self.dice = source, Dice(source)
        self.steps: list[Step] = []
        self.relations = [table.relation() for table in TABLES]
        self.ready: list[str] = []
        self.pending: list[Create] = []

    def create(self) -> None:
        dice = self.dice
        made = statement(self.source, list(self.relations), for_view=True)
        name = f"v{len(self.ready) + len(self.pending)}"
        # A failing row aborts a foreground job.
        manner = "background" if made.query.fallible else dice.pick(["foreground", "background", "concurrent"])
        if manner == "foreground":
            step = Create(name, made, "foreground")
        elif manner == "background":
            step = Create(name, made, "background", dice.pick([None, 10, 40, 200]))
        else:
            self.finish([step for step in self.pending if step.manner == "concurrent"])
            step = Create(name, made, "concurrent", dice.pick([None, 1000]))
        self.steps.append(step)
        self.pending.append(step)
        if manner == "foreground":
            self.finish([step])
        elif dice.chance(0.5):
            self.steps.append(Write(write(dice)))

    def finish(self, views: list[Create]) -> None:
        for step in views:
            if step.manner == "background":
                lift = f"ALTER MATERIALIZED VIEW {step.view} SET backfill_rate_limit TO DEFAULT"
                self.steps.append(Control(lift, step.view))
        for step in views:
            self.steps.append(Check(step.view))
            self.pending.remove(step)
            self.ready.append(step.view)
            made = step.statement
            if not made.query.fallible and made.scans <= 2 and self.dice.chance(0.4):
                self.relations.append(Relation(step.view, made.query.columns, max(made.scans, 1)))

    def commit(self) -> None:
        self.steps.append(Write(write(self.dice)))
        self.steps += map(Check, self.ready)
        # Slow jobs may hold only so many of the places that the other views queue for.
        self.finish(self.pending[:-2])

    def control(self) -> None:
        dice = self.dice
        views = self.ready + [step.view for step in self.pending if step.manner == "background"]
        kind = dice.among((1, "recover"), (1, "workers"), (4 * bool(views), "rescale"), (1, "default"))
        if kind == "rescale":
            for view in dice.shuffled(views)[:4]:
                parallelism = dice.pick(["1", "2", "3", "7", "ADAPTIVE"])
                self.steps.append(Control(f"ALTER MATERIALIZED VIEW {view} SET PARALLELISM = {parallelism}", view))
        elif kind == "default":
            self.steps.append(Control(f"SET streaming_parallelism = {dice.pick(['ADAPTIVE', '1', '5'])}"))
        else:
            # Recovery aborts foreground jobs.
            self.finish([step for step in self.pending if step.manner == "concurrent"])
            workers = f"ALTER SYSTEM SET workers = {1 + dice.below(4)}"
            self.steps.append(Control("RECOVER" if kind == "recover" else workers))
