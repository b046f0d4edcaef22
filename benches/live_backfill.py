"""How much of its idle speed each shop view's whole backfill keeps beside a writer, and what that writer waits."""

from __future__ import annotations

import statistics
from contextlib import nullcontext
from dataclasses import dataclass, field

import shop
from databases import Bench, OverLimit
from measure import client, mean_p99_worst
from report import Cell, Table, figure, over

IDLE = "idle"
# Each writer's commits a second. None is as many as it can.
WRITERS = {"20 writes a second": 20, "one constant writer": None}


@dataclass
class Runs:
    """The backfills of one view beside one kind of writer."""

    seconds: list[float] = field(default_factory=list)
    latencies_ms: list[float] = field(default_factory=list)
    over_limit: bool = False

    def cells(self, idle: Runs, limit: float) -> list[Cell]:
        writes: list[Cell] = [""] * 4
        if self.latencies_ms:
            writes = [len(self.latencies_ms), *mean_p99_worst(self.latencies_ms)]
        idle_seconds = None if idle.over_limit else statistics.median(idle.seconds)
        if self.over_limit:
            return [over(limit), over(limit), f"< {figure(idle_seconds / limit)}" if idle_seconds else "", *writes]
        seconds = statistics.median(self.seconds)
        return [seconds, max(self.seconds), idle_seconds / seconds if idle_seconds else "", *writes]


def run(bench: Bench) -> None:
    freshet, orders = bench.freshet, shop.size(bench)
    shop.load(orders, freshet)
    inserts, acknowledged = shop.new_orders(orders), orders
    freshet.run("SET background_ddl = true")

    def backfill(view: str, beside: str, runs: Runs) -> None:
        nonlocal acknowledged
        create = f"CREATE MATERIALIZED VIEW {view} AS {shop.VIEWS[view]}"
        freshet.rest()
        no_writes: list[float] = []
        with nullcontext(no_writes) if beside == IDLE else client(freshet, inserts, WRITERS[beside]) as latencies_ms:
            try:
                with freshet.statement_timeout(bench.limit_seconds):
                    runs.seconds.append(freshet.seconds(create) + freshet.seconds_until_current("WAIT", [view]))
            except OverLimit:
                runs.over_limit = True
        runs.latencies_ms += latencies_ms
        acknowledged += len(latencies_ms)
        if not runs.over_limit:
            shop.check_views(freshet, against=freshet, views=[view])
        freshet.run(f"DROP MATERIALIZED VIEW {view}")

    title = f"A whole background backfill over {orders:,} orders, until the view is current, and its writer's commits."
    headings = ("median, s", "worst, s", "share of idle speed", "commits", "mean, ms", "p99, ms", "worst, ms")
    table = Table(title, "", *headings, compared=("median, s", "p99, ms", "worst, ms"), width=34)
    for view in shop.VIEWS:
        cases = {beside: Runs() for beside in (IDLE, *WRITERS)}
        for _ in range(bench.runs):
            for beside, runs in cases.items():
                if not runs.over_limit:
                    backfill(view, beside, runs)
        for beside, runs in cases.items():
            table.row(f"{view}, {beside}", *runs.cells(cases[IDLE], bench.limit_seconds))
    shop.check_orders(freshet, acknowledged)
