"""Durable one-row INSERTs under the shop's three views, beside PostgreSQL under none."""

from __future__ import annotations

import statistics

import shop
from databases import Bench
from measure import mean_p99_worst
from report import Table

CLIENTS = (1, 8, 64)


def run(bench: Bench) -> None:
    orders = shop.size(bench)
    shop.load(orders, *bench.both)
    shop.create_views(bench.freshet)
    bench.settle()
    clients = shop.Clients(orders, 1 if bench.small else 3)

    title = f"Durable INSERTs beside {orders:,} orders, until the three views are current. PostgreSQL has no views."
    latencies = ("mean, ms", "p99, ms", "worst, ms", "PostgreSQL's worst, ms")
    table = Table(title, "", "Freshet", "PostgreSQL", "speed", *latencies, compared=["Freshet"], width=24)
    for count in CLIENTS:
        ours, theirs = [], []
        for _ in range(bench.runs):
            ours.append(clients.insert(bench.freshet, count, shop.VIEWS))
            # Freshet's checkpoints and compactions must not slow PostgreSQL's turn.
            bench.freshet.wait_until_idle()
            theirs.append(clients.insert(bench.postgres, count))
        freshet, postgres = (statistics.median(outcome.rate for outcome in side) for side in (ours, theirs))
        our_ms, their_ms = ([ms for outcome in side for ms in outcome.latencies_ms] for side in (ours, theirs))
        name = f"{count} client{'s' * (count > 1)}, commits/s"
        table.row(name, freshet, postgres, freshet / postgres, *mean_p99_worst(our_ms), max(their_ms))
    # The two have taken different orders by now.
    shop.check_views(bench.freshet, against=bench.freshet)
    for database in bench.both:
        clients.check_nothing_lost(database)
