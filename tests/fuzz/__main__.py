"""Compares Freshet's answers to random queries, or its views of them, with PostgreSQL's.

It works in the schema `fuzz` of both databases, and empties that first. Every second round of views also has the
checks of tests/witness.py beside it, in Freshet's schema `witness`.
"""

from __future__ import annotations

import argparse
import random
import sys
import time
from contextlib import nullcontext

from ..witness import Inconsistent, witnessed
from .client import Difference
from .rounds import QUERIES_PER_ROUND, VIEWS_PER_ROUND, queries_round, views_round
from .script import Ask, Check, Create, Runner, Step, printed
from .shrink import Shrinker

MODES = {"queries": (queries_round, QUERIES_PER_ROUND), "views": (views_round, VIEWS_PER_ROUND)}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--freshet", required=True, metavar="URL")
    parser.add_argument("--postgres", metavar="URL", help="without it, views are compared with Freshet's own queries")
    parser.add_argument("--seed", type=int, default=1, help="of the first round; each further round takes the next")
    parser.add_argument("--count", type=int, default=1000, help="queries or views, rounded up to whole rounds")
    parser.add_argument("--max-failures", type=int, default=5, metavar="N")
    parser.add_argument("--shrink-seconds", type=float, default=30, metavar="S", help="for each failure")
    options = parser.parse_args()
    if options.mode == "queries" and not options.postgres:
        parser.error("queries needs --postgres")
    return options


def play(runner: Runner, steps: list[Step]) -> list[tuple[list[Step], Difference]]:
    """The differences of one round, each with the steps up to it. A view counts once."""
    runner.reset()
    failures = []
    for index, step in enumerate(steps):
        started = time.monotonic()
        found = runner.run(step)
        if (seconds := time.monotonic() - started) > 5:
            print(f"-- Slow, {seconds:.0f} s: {printed(step)}", flush=True)
        if not found:
            continue
        failures.append((steps[: index + 1], found))
        if isinstance(step, Check):
            runner.views.pop(step.view, None)
        elif not isinstance(step, Ask | Create):
            break
    return failures


def report(runner: Runner, seed: int, steps: list[Step], found: Difference, seconds: float) -> None:
    tally = runner.tally.copy()
    shrinker = Shrinker(runner, steps, found, time.monotonic() + seconds)
    shrinker.shrink()
    runner.tally = tally
    print(f"-- Seed {seed}: {shrinker.found.kind}: {shrinker.found.detail}")
    needed = [step for step in shrinker.steps[:-1] if not isinstance(step, Ask | Check)] + shrinker.steps[-1:]
    print(*map(printed, needed), "", sep="\n", flush=True)


def main() -> int:
    options = arguments()
    plan, per_round = MODES[options.mode]
    runner = Runner(options.freshet, options.postgres)
    failed = rounds = 0
    while rounds * per_round < options.count and failed < options.max_failures:
        seed = options.seed + rounds
        rounds += 1
        # The other rounds run alone, because the witness's commits would wake a job that had missed a wake-up.
        has_witness = options.mode == "views" and seed % 2 == 1
        try:
            with witnessed(options.freshet) if has_witness else nullcontext():
                failures = play(runner, plan(random.Random(seed), per_round))
            for steps, found in failures[: options.max_failures - failed]:
                failed += 1
                report(runner, seed, steps, found, options.shrink_seconds)
        except (ConnectionError, RuntimeError, Inconsistent) as error:
            print(f"-- Seed {seed}: {error}")
            return 1
    runner.reset()
    print(f"{rounds * per_round} {options.mode}, seeds {options.seed} to {options.seed + rounds - 1}: {failed} failed")
    print("Comparisons:", ", ".join(f"{count} {kind}" for kind, count in sorted(runner.tally.items())))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
