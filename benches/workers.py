"""How much sooner two workers finish a backfill than one."""

from __future__ import annotations

from functools import partial

import shop
from databases import Bench, check_same
from measure import medians
from report import Table


def run(bench: Bench) -> None:
    freshet, orders = bench.freshet, shop.size(bench)
    shop.load(orders, *bench.both)
    bench.settle()
    answers = {query: bench.postgres.rows(query) for query in shop.VIEWS.values()}

    def create_seconds(query: str, workers: int) -> float:
        freshet.run(f"ALTER SYSTEM SET workers = {workers}")
        freshet.rest()
        seconds = freshet.create_view("v", query)
        check_same(query, freshet.rows("SELECT * FROM v"), answers[query])
        freshet.run("DROP MATERIALIZED VIEW v")
        return seconds

    title, counts = f"Workers: seconds to create a view over {orders:,} orders.", ("1 worker", "2 workers")
    table = Table(title, "", *counts, "speed", compared=counts)
    rows = []
    for name, query in shop.VIEWS.items():
        one, two = medians((1, 2), partial(create_seconds, query), bench.runs)
        table.row(name, one, two, one / two)
        rows.append((one, two))
    one, two = map(sum, zip(*rows, strict=True))
    table.row("all three", one, two, one / two)
