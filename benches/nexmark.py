"""The Nexmark queries as views: half of the events are backfilled, and the rest arrive as a stream."""

from __future__ import annotations

import re
from collections.abc import Iterator

from databases import Bench
from suite import SQL, check_views, insert, read_queries

COMMITS = 100
WINDOW = re.compile(r"(?:TUMBLE|HOP)\((\w+), (\w+), (interval '[^']+')(?:, (interval '[^']+'))?\)")


def spell_out_windows(sql: str) -> str:
    """PostgreSQL has neither TUMBLE nor HOP, so it gets what they mean."""

    def subquery(call: re.Match[str]) -> str:
        table, column, slide, size = call[1], call[2], call[3], call[4] or call[3]
        latest = f"date_bin({slide}, {column}, timestamp '1970-01-01')"
        starts = f"generate_series({latest} - {size} + {slide}, {latest}, {slide}) window_start"
        return f"(SELECT {table}.*, window_start, window_start + {size} AS window_end FROM {table}, {starts})"

    return WINDOW.sub(subquery, sql)


def stream(tables: dict[str, list[bytes]]) -> Iterator[str]:
    """The events in order. Nexmark only appends, so a last commit takes some of them back."""
    for commit in range(COMMITS):
        yield "".join(
            insert(table, lines[len(lines) * commit // COMMITS : len(lines) * (commit + 1) // COMMITS])
            for table, lines in tables.items()
        )
    yield "DELETE FROM bid WHERE price % 50 = 0; DELETE FROM auction WHERE id % 50 = 1"


def run(bench: Bench) -> None:
    events = 5_000 if bench.small else 100_000
    tables = {table: csv.splitlines(keepends=True) for table, csv in bench.generate("nexmark", events).items()}
    for database in bench.both:
        database.run((SQL / "nexmark_tables.sql").read_text())
        for table, lines in tables.items():
            database.copy(table, b"".join(lines[: len(lines) // 2]))
    later = stream({table: lines[len(lines) // 2 :] for table, lines in tables.items()})
    queries = bench.chosen(read_queries("nexmark_queries.sql"))
    check_views(bench, f"Nexmark over {events:,} events.", queries, later, spell_out_windows)
