"""How soon a server with 1,000 views answers after kill -9, when writers were changing all of them."""

from __future__ import annotations

import time

import many_views
import shop
from crash import Writers, print_restarts, restart
from databases import Bench, Freshet, check_same, new_freshet

# The rows that were loaded have lower ids, and each commit's row has this one plus the commit's number.
FIRST_ID = 1_000_000


def run(bench: Bench) -> None:
    count, writing_seconds = (50, 1) if bench.small else (1_000, 5)
    folder, tables = bench.folder / "restarted", many_views.other_tables(count)

    def insert(commit: int) -> str:
        return (
            f"INSERT INTO {tables[commit % len(tables)]} VALUES ({FIRST_ID + commit}, {commit}, 'new', {commit % 500})"
        )

    def kill(freshet: Freshet) -> None:
        deadline = time.monotonic() + writing_seconds
        writers.kill_when(freshet, lambda: time.monotonic() > deadline)

    writers = Writers(insert)
    with new_freshet(bench.binary, folder) as freshet:
        shop.load(many_views.FED_ORDERS, freshet)
        views = many_views.add_bystanders(freshet, count)
        kill(freshet)

    times = []
    for run in range(1, bench.runs + 1):
        with restart(bench.binary, folder, list(views)) as (freshet, seconds):
            times.append(seconds)
            writers.check_stored(freshet, " UNION ALL ".join(f"SELECT id - {FIRST_ID} FROM {name}" for name in tables))
            for name, query in views.items():
                check_same(name, freshet.rows(f"SELECT * FROM {name}"), freshet.rows(query))
            if run < bench.runs:
                kill(freshet)
    print_restarts(f"{count:,} views", times)
