"""How long a writer is held up while a view with much state is rescaled online."""

from __future__ import annotations

import statistics
import time

import shop
from databases import Bench, Failure, check_same
from measure import client
from report import Table

# The first one sets the starting point.
PARALLELISMS = (2, 1, 4, 3, 2)
# The writer is also watched this long before and after, when the caches are cold.
MARGIN_SECONDS = 0.5


def run(bench: Bench) -> None:
    freshet, groups = bench.freshet, 20_000 if bench.small else 2_000_000
    shop.load(groups, freshet)
    # Every order is a group of its own, and every new one joins a group far from the last.
    query = f"SELECT id * 7919 % {groups} AS bucket, sum(amount) FROM orders GROUP BY 1"
    freshet.run(f"SET streaming_parallelism = {PARALLELISMS[0]}")
    freshet.run(f"CREATE MATERIALIZED VIEW v AS {query}")
    freshet.rest()
    inserts = shop.new_orders(groups)

    def watch(statement: str) -> tuple[float, float]:
        """The time until the view is current after the statement, and the writer's longest, in milliseconds."""
        with client(freshet, inserts) as latencies_ms:
            time.sleep(MARGIN_SECONDS)
            took_ms = freshet.seconds_until_current(statement, ["v"]) * 1000
            time.sleep(MARGIN_SECONDS)
        return took_ms, max(latencies_ms)

    def rescale(actors: int) -> tuple[float, float]:
        figures = watch(f"ALTER MATERIALIZED VIEW v SET PARALLELISM = {actors}")
        if freshet.number("SELECT max(parallelism) FROM freshet_catalog.fragments") != actors:
            raise Failure(f"the view does not have {actors} actors")
        return figures

    names = ["no rescaling", *(f"{a} to {b} actors" for a, b in zip(PARALLELISMS, PARALLELISMS[1:], strict=False))]
    rounds = [[watch("SELECT 1"), *map(rescale, PARALLELISMS[1:])] for _ in range(bench.runs)]
    title = f"Rescaling a view of {freshet.number('SELECT count(*) FROM v'):,} groups under one writer, in ms."
    headings = ("until current", "longest write, median", "longest write, worst")
    table = Table(title, "", *headings, compared=headings[:2])
    for name, figures in zip(names, zip(*rounds, strict=True), strict=True):
        took, longest = zip(*figures, strict=True)
        table.row(name, statistics.median(took), statistics.median(longest), max(longest))
    check_same("the view", freshet.checksum("SELECT * FROM v"), freshet.checksum(query))
