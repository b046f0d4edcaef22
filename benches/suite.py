"""What TPC-H and Nexmark share: reading their queries, and checking them as views."""

from __future__ import annotations

import csv
import re
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from databases import Bench, Database, Failure, check_same
from report import Cell, Table

SQL = Path(__file__).parent / "sql"


def read_queries(file: str) -> dict[str, str]:
    """Each query follows a line such as `-- q1: what it asks`."""
    found = re.findall(r"^-- (q\d+):.*?\n(.*?);$", (SQL / file).read_text(), re.M | re.S)
    return dict(found)


def insert(table: str, csv_lines: list[bytes]) -> str:
    """An INSERT of the rows, or an empty statement if there are none."""

    def literal(value: str) -> str:
        return "'" + value.replace("'", "''") + "'" if value else "NULL"

    rows = (f"({', '.join(map(literal, row))})" for row in csv.reader(line.decode() for line in csv_lines))
    return f"INSERT INTO {table} VALUES {', '.join(rows)};" if csv_lines else ""


def check_views(
    bench: Bench, title: str, queries: dict[str, str], stream: Iterable[str], for_postgres: Callable[[str], str] = str
) -> None:
    """Keeps each query as a view, and compares it with PostgreSQL's answer before and after a stream of commits."""
    problems: dict[str, str] = {}
    speeds: list[float] = []

    def compare(name: str) -> int | str:
        """The number of rows."""
        if name in problems:
            return "failed"
        try:
            rows = bench.freshet.rows(f"SELECT * FROM {name}")
            check_same("the view", rows, bench.postgres.rows(for_postgres(queries[name])))
        except Failure as failure:
            problems[name] = str(failure)
            return "failed"
        return len(rows)

    def create(name: str) -> tuple[Cell, Cell, Cell]:
        """The seconds of Freshet's backfill and of PostgreSQL's one-off CREATE, and Freshet's speed."""
        try:
            ours = bench.freshet.create_view(name, queries[name])
            bench.freshet.wait_until_idle()
            theirs = bench.postgres.create_view(name, for_postgres(queries[name]))
        except Failure as failure:
            problems[name] = str(failure)
            return "failed", "", ""
        bench.postgres.run(f"DROP MATERIALIZED VIEW {name}")
        speeds.append(theirs / ours)
        return ours, theirs, speeds[-1]

    def follow(database: Database) -> tuple[float, float]:
        """The seconds until the views have caught up with all commits, and those of the longest commit."""
        started = time.perf_counter()
        longest = max(map(database.seconds, commits))
        try:
            database.catch_up(name for name in queries if name not in problems)
        except Failure as failure:
            problems["catching up"] = str(failure)
        return time.perf_counter() - started, longest

    commits = list(stream)
    bench.settle()
    backfilled = {name: (*create(name), compare(name)) for name in queries}
    # The servers do not take turns, since Freshet's views would catch up off the clock during PostgreSQL's.
    freshet, postgres = map(follow, bench.both)
    bench.settle()
    headings = ("backfill, s", "PostgreSQL, s", "speed", "rows after backfill", "rows after the stream")
    table = Table(title, "view", *headings, compared=headings[:1])
    for name, figures in backfilled.items():
        table.row(name, *figures, compare(name))
    if speeds:
        table.row("geometric mean", "", "", statistics.geometric_mean(speeds), "", "")
    title = f"A stream of {len(commits)} commits, under all views in Freshet and under none in PostgreSQL."
    table = Table(title, "", "Freshet", "PostgreSQL", compared=["Freshet"])
    table.row("until all views are current, s", freshet[0], postgres[0])
    table.row("the longest commit, s", freshet[1], postgres[1])
    raise_problems(problems)


def raise_problems(problems: dict[str, str]) -> None:
    if problems:
        raise Failure("".join(f"\n{name}: {problem}" for name, problem in problems.items()))
