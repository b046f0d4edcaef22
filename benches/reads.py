"""Reads of a view by key, while eight clients write to the table beneath it."""

from __future__ import annotations

import statistics
from concurrent.futures import ThreadPoolExecutor

import shop
from databases import Bench
from measure import mean_p99_worst
from report import Table

READERS, WRITERS = 8, 8


def run(bench: Bench) -> None:
    freshet, orders = bench.freshet, shop.size(bench)
    shop.load(orders, freshet)
    shop.create_views(freshet)
    freshet.rest()
    clients = shop.Clients(orders, 1 if bench.small else 4)

    reads, writes = [], []
    with ThreadPoolExecutor(1) as pool:
        for _ in range(bench.runs):
            writing = pool.submit(clients.insert, freshet, WRITERS, shop.VIEWS)
            reads.append(clients.read(freshet, READERS))
            writes.append(writing.result())

    title = f"{READERS} clients read a view by key while {WRITERS} insert orders under the three views."
    table = Table(title, "", "Freshet", compared=["Freshet"])
    for name, outcomes in (("read", reads), ("commit", writes)):
        table.row(f"{name}s/s", statistics.median(outcome.rate for outcome in outcomes))
        latencies_ms = [ms for outcome in outcomes for ms in outcome.latencies_ms]
        for kind, ms in zip(("mean", "p99", "worst"), mean_p99_worst(latencies_ms), strict=True):
            table.row(f"{kind} {name}, ms", ms)
    shop.check_views(freshet, against=freshet)
    clients.check_nothing_lost(freshet)
