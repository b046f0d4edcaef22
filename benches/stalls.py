"""How long a writer, and a reader of another view, wait while the server does something costly.

Each case gets a new server with a small shop. One client inserts orders and another reads `by_customer`, so that every
read has fresh commits to wait for. Both are paced, so that their own load does not hide the cause of a wait.
"""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import runaway
import shop
from databases import Bench, Failure, Freshet, OverLimit, check_same
from measure import client
from report import Table, over
from suite import raise_problems

STATEMENTS_PER_SECOND = 200
# The clients go on for this long after the statement. That is when runaway work, checkpoints and compactions happen.
WATCH_SECONDS = 3
# The expression hashes about 10 MB for each row.
COSTLY_KEY = "md5(repeat(body, 300000))"
LEDGER_TOTALS = "SELECT account, count(*), sum(amount) FROM ledger GROUP BY account"


@dataclass
class Disturbance:
    statement: str
    # The views that must be current before the statement's clock stops. None does not wait for any.
    views: list[str] | None = None
    # The statement that ends the work, if it does not end by itself.
    ending: str = ""
    # Pairs of queries that must give the same rows afterwards.
    checks: list[tuple[str, str]] = field(default_factory=list)


def nothing(bench: Bench, freshet: Freshet) -> Disturbance:
    return Disturbance("SELECT 1")


def runaway_view(kind: str, bench: Bench, freshet: Freshet) -> Disturbance:
    return Disturbance(runaway.prepare(freshet, kind), ending=runaway.DROP)


def costly_index(table: str, index_first: bool, bench: Bench, freshet: Freshet) -> Disturbance:
    fill = f"INSERT INTO notes SELECT i, md5(i::text) FROM generate_series(1, {20 if bench.small else 200}) i"
    index = f"CREATE INDEX ON notes ({COSTLY_KEY})"
    freshet.run(f"CREATE {table} notes (id int PRIMARY KEY, body text)")
    freshet.run(index if index_first else fill)
    lookup = f"SELECT id FROM notes WHERE {COSTLY_KEY} = {COSTLY_KEY.replace('body', 'md5(7::text)')}"
    return Disturbance(fill if index_first else index, [runaway.OTHER_VIEW], checks=[(lookup, "SELECT 7")])


def large_write(statement: str, amount_after: int, bench: Bench, freshet: Freshet) -> Disturbance:
    rows = 10_000 if bench.small else 1_000_000
    freshet.run("CREATE TABLE ledger (id int PRIMARY KEY, account int, amount int)")
    freshet.run(f"INSERT INTO ledger SELECT i, i % 10007, 1 FROM generate_series(1, {rows}) i")
    freshet.create_view("totals", LEDGER_TOTALS)
    total = ("SELECT coalesce(sum(amount), 0) FROM ledger", f"SELECT {rows * amount_after}")
    checks = [("SELECT * FROM totals", LEDGER_TOTALS), total]
    return Disturbance(statement, ["totals", runaway.OTHER_VIEW], checks=checks)


Case = Callable[[Bench, Freshet], Disturbance]
CASES: dict[str, Case] = {
    "nothing": nothing,
    **{kind: partial(runaway_view, kind) for kind in runaway.KINDS},
    "building a costly index": partial(costly_index, "TABLE", False),
    "the same on a temporary table": partial(costly_index, "TEMPORARY TABLE", False),
    "an INSERT under a costly index": partial(costly_index, "TABLE", True),
    "a large UPDATE": partial(large_write, "UPDATE ledger SET amount = amount + 1", 2),
    "a large DELETE": partial(large_write, "DELETE FROM ledger", 0),
    "a large TRUNCATE": partial(large_write, "TRUNCATE ledger", 0),
}


def watch(bench: Bench, case: Case) -> tuple[float, list[float], list[float]]:
    """The statement's seconds, and the milliseconds of each write and of each read."""
    customers = itertools.cycle(range(1, runaway.ORDERS // shop.ORDERS_PER_CUSTOMER + 1))
    lookups = (f"SELECT * FROM {runaway.OTHER_VIEW} WHERE customer_id = {customer}" for customer in customers)
    with bench.another_freshet() as freshet:
        runaway.open_shop(freshet)
        work = case(bench, freshet)
        freshet.rest()
        with (
            freshet.killed_after(WATCH_SECONDS + bench.limit_seconds),
            client(freshet, shop.new_orders(runaway.ORDERS), STATEMENTS_PER_SECOND) as writes_ms,
            client(freshet, lookups, STATEMENTS_PER_SECOND) as reads_ms,
        ):
            if work.views is None:
                seconds = freshet.seconds(work.statement)
            else:
                seconds = freshet.seconds_until_current(work.statement, work.views)
            time.sleep(WATCH_SECONDS)
            if work.ending:
                freshet.run(work.ending)
        runaway.check_shop(freshet, len(writes_ms))
        for got, want in work.checks:
            check_same(got, freshet.rows(got), freshet.rows(want))
    return seconds, writes_ms, reads_ms


def run(bench: Bench) -> None:
    headings = ("statement, s", "mean write, ms", "worst write, ms", "mean read, ms", "worst read, ms")
    title = "The waits of a writer, and of a reader of another view, beside costly work."
    table = Table(title, "beside", *headings, compared=headings[::2], width=32)
    problems = {}
    for name, case in CASES.items():
        try:
            seconds, writes, reads = zip(*(watch(bench, case) for _ in range(bench.runs)), strict=True)
        except OverLimit:
            table.row(name, over(bench.limit_seconds), "", "killed", "", "killed")
        except Failure as failure:
            problems[name] = str(failure)
            table.row(name, "failed", "", "", "", "")
        else:
            waits = (list(itertools.chain(*runs)) for runs in (writes, reads))
            table.row(name, statistics.median(seconds), *(of(ms) for ms in waits for of in (statistics.fmean, max)))
    raise_problems(problems)
