"""Makes a failing script smaller while it still fails in the same way."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from .client import Difference
from .script import Ask, Check, Control, Create, Runner, Step
from .statements import Statement, statement


@dataclass
class Shrinker:
    runner: Runner
    steps: list[Step]
    """The last one shows the difference."""
    found: Difference
    deadline: float

    def shrink(self) -> None:
        last = self.steps[-1]
        if isinstance(last, Ask):
            self.simplify(last.statement, lambda made: self.attempt([*self.steps[:-1], Ask(made)], replay=False))
            self.attempt([step for step in self.steps[:-1] if not isinstance(step, Ask)] + self.steps[-1:])
        elif isinstance(last, Check | Create):
            self.isolate(last.view)
        self.drop_steps()
        creates = [step for step in self.steps if isinstance(step, Create)]
        if creates:
            self.simplify(creates[-1].statement, lambda made: self.attempt(self.redefined(creates[-1].view, made)))
            self.drop_steps()

    def attempt(self, steps: list[Step], replay: bool = True) -> bool:
        """Keeps the steps if they show the same difference."""
        if time.monotonic() > self.deadline:
            return False
        if replay:
            self.runner.reset()
            for step in steps[:-1]:
                self.runner.run(step)
        found = self.runner.run(steps[-1])
        if not found or found.kind != self.found.kind:
            return False
        self.steps, self.found = steps, found
        return True

    def isolate(self, view: str) -> None:
        """Leaves out the views that this one does not read, and the earlier checks."""
        needed = {view}
        for step in reversed(self.steps):
            if isinstance(step, Create) and step.view in needed:
                needed |= {word for word in step.statement.query.sql.replace("(", " ").split() if word[0] == "v"}
        of_views = Create | Check | Control
        self.attempt([step for step in self.steps if not isinstance(step, of_views) or step.view in (None, *needed)])
        self.attempt([step for step in self.steps[:-1] if step != Check(view)] + self.steps[-1:])

    def redefined(self, view: str, made: Statement) -> list[Step]:
        return [
            replace(step, statement=made) if isinstance(step, Create) and step.view == view else step
            for step in self.steps
        ]

    def drop_steps(self) -> None:
        length = len(self.steps) // 2
        while length:
            end = len(self.steps) - 1
            while end > 0:
                start = max(end - length, 0)
                self.attempt(self.steps[:start] + self.steps[end:])
                end = start
            length //= 2

    def simplify(self, best: Statement, accepts: Callable[[Statement], bool]) -> None:
        tried = {best.query.sql}
        while time.monotonic() < self.deadline:
            for tape in best.tape.simpler():
                made = statement(tape, best.relations, best.for_view)
                if made.query.sql in tried or len(made.query.sql) >= len(best.query.sql):
                    continue
                tried.add(made.query.sql)
                if accepts(made):
                    best = made
                    break
            else:
                return
