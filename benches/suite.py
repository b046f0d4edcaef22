"""What TPC-H and Nexmark share: reading their queries, and checking them as views."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from databases import Bench, Failure, check_same
from measure import Table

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

    def create(name: str) -> float | str:
        try:
            return bench.freshet.seconds(f"CREATE MATERIALIZED VIEW {name} AS {queries[name]}")
        except Failure as failure:
            problems[name] = str(failure)
            return "failed"

    bench.settle()
    backfilled = {name: (create(name), compare(name)) for name in queries}
    commits = [[database.seconds(commit) for database in bench.both] for commit in stream]
    bench.settle()
    table = Table(title, "view", "backfill, s", "rows after backfill", "rows after the stream")
    for name, figures in backfilled.items():
        table.row(name, *figures, compare(name))
    freshet, postgres = map(sum, zip(*commits, strict=True))
    print(
        f"\n{len(commits)} commits took {freshet:.1f} s under all views, and {postgres:.1f} s in PostgreSQL under none."
    )
    raise_problems(problems)


def raise_problems(problems: dict[str, str]) -> None:
    if problems:
        raise Failure("".join(f"\n{name}: {problem}" for name, problem in problems.items()))
