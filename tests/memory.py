"""Check that --memory bounds the server while it works on far more data. `make test-memory` runs this."""

from __future__ import annotations

import argparse
import base64
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psycopg

from .witness import witnessed

MB = 1 << 20
# The data is measured in budgets. Both shrink with --size, but the server takes no less than the least budget.
BUDGET_MB, LEAST_BUDGET_MB = 256, 32
# The join keeps the table's rows a second time, which makes ten budgets. The view's own rows come on top.
TABLE_BUDGETS, COPY_BUDGETS = 5, 4
NOTE_BYTES = 500
ACCOUNTS = 10_000
LOADING_COMMITS = 20
ROWS_PER_WRITE = 2_000
WRITERS, WRITERS_BUDGETS = 50, 3
CURSORS = 50
SUBSCRIBERS, FEEDING_COMMITS = 12, 64

TABLES = f"""
CREATE TABLE accounts (id int PRIMARY KEY, tier int);
CREATE TABLE events (id bigint PRIMARY KEY, account int, amount int, note text);
INSERT INTO accounts SELECT i, i % 7 FROM generate_series(0, {ACCOUNTS - 1}) i;
"""
JOIN = "SELECT e.id, tier, amount, note FROM events e JOIN accounts a ON a.id = account"
RANKS = "SELECT id, row_number() OVER (ORDER BY id) AS place FROM events WHERE account = 0"


def account(event: int) -> int:
    """Account 0 has a quarter of the events: in the end, more than two budgets of them."""
    return event % ACCOUNTS if event % 4 else 0


class Workload:
    """The steps, and a model of what the view must hold after each."""

    def __init__(self, conn: psycopg.Connection, size: float) -> None:
        self.conn = conn
        self.rows_per_budget = int(size * BUDGET_MB * MB) // NOTE_BYTES + 1
        # Notes are cut from random text, so that the store cannot compress them.
        self.text = base64.b64encode(random.Random(1).randbytes(3 * MB))
        self.events = self.updated = 0
        self.has_ranks = False
        self.tiers = [id % 7 for id in range(ACCOUNTS)]

    def note_start(self, event: int) -> int:
        return event * 104_729 % (len(self.text) - NOTE_BYTES)

    def line(self, event: int) -> bytes:
        start = self.note_start(event)
        return b"%d,%d,%d,%b\n" % (event, account(event), event % 1000, self.text[start : start + NOTE_BYTES])

    def copy(self, rows: int) -> None:
        ids = range(self.events, self.events + rows)
        with self.conn.cursor().copy("COPY events FROM STDIN (FORMAT csv)") as copy:
            for start in range(0, rows, ROWS_PER_WRITE):
                copy.write(b"".join(map(self.line, ids[start : start + ROWS_PER_WRITE])))
        self.events += rows

    def load(self) -> None:
        self.conn.execute(TABLES)
        for _ in range(LOADING_COMMITS):
            self.copy(TABLE_BUDGETS * self.rows_per_budget // LOADING_COMMITS + 1)

    def backfill(self) -> None:
        self.conn.execute(f"CREATE MATERIALIZED VIEW joined AS {JOIN}")

    def update(self) -> None:
        self.conn.execute("UPDATE events SET amount = amount + 1")
        self.updated = self.events

    def copy_under_view(self) -> None:
        self.copy(COPY_BUDGETS * self.rows_per_budget)

    def fan_out(self) -> None:
        self.conn.execute("UPDATE accounts SET tier = 100 WHERE id = 0")
        self.tiers[0] = 100

    def rank(self) -> None:
        self.conn.execute(f"CREATE MATERIALIZED VIEW ranked AS {RANKS}")
        self.has_ranks = True

    def export_in_order(self) -> None:
        with self.conn.cursor().copy("COPY (SELECT id, note FROM events ORDER BY -id) TO STDOUT") as copy:
            expected = self.events
            for line in copy:
                expected -= 1
                start = self.note_start(expected)
                if line != b"%d\t%b\n" % (expected, self.text[start : start + NOTE_BYTES]):
                    sys.exit("An export has a wrong row.")
        if expected:
            sys.exit("An export lacks rows.")

    def join_and_group(self) -> None:
        pairs = "SELECT a.id, max(b.note) FROM events a JOIN events b USING (id, note) GROUP BY a.id, a.note"
        if self.conn.execute(f"SELECT count(max) FROM ({pairs}) pairs").fetchone() != (self.events,):
            sys.exit("A join of the table with itself has the wrong rows.")

    def fail_rows(self) -> None:
        try:
            self.conn.execute(
                "CREATE MATERIALIZED VIEW failing AS SELECT ('x' || note)::int FROM events WHERE account = 0"
            )
        except psycopg.errors.InvalidTextRepresentation:
            return
        sys.exit("A view of failing rows was created.")

    def load_in_parallel(self, writers: int) -> None:
        self.conn.execute("CREATE TABLE notes (id serial PRIMARY KEY, note text)")
        rows = WRITERS_BUDGETS * self.rows_per_budget // writers

        def write(_: int) -> None:
            with psycopg.connect(self.conn.info.dsn) as conn:
                conn.execute(
                    f"INSERT INTO notes (note) SELECT repeat('n', {NOTE_BYTES}) FROM generate_series(1, {rows})"
                )

        with ThreadPoolExecutor(writers) as pool:
            list(pool.map(write, range(writers)))
        if self.conn.execute("SELECT count(*) FROM notes").fetchone() != (rows * writers,):
            sys.exit("The writers' rows are not all there.")

    def leave_cursors(self) -> None:
        """Each begins among other memtables. Every second one has read enough to have a thread."""
        self.conn.execute("CREATE TABLE filler (note text)")
        rows = self.rows_per_budget // 16
        with psycopg.connect(self.conn.info.dsn) as reader:
            for number in range(CURSORS):
                reader.execute(f"DECLARE c{number} CURSOR FOR SELECT id FROM events")
                reader.execute(f"MOVE {1 + number % 2 * 3000} IN c{number}")
                for _ in range(8):
                    self.conn.execute(f"INSERT INTO filler SELECT note FROM events LIMIT {rows // 8}")
            for number in (0, 1):
                if reader.execute(f"MOVE ALL IN c{number}").rowcount != self.events - 1 - number * 3000:
                    sys.exit("A cursor has lost its place.")

    def leave_subscribers(self) -> None:
        """Each has its own view, and falls behind by three eighths of a budget. Then one of them catches up."""
        self.conn.execute("CREATE TABLE feed (id int PRIMARY KEY, version int, note text)")
        rows_per_commit = self.rows_per_budget // 4 // FEEDING_COMMITS + 1
        with ExitStack() as stack:
            for number in range(SUBSCRIBERS):
                query = f"SELECT id, version, note, {number} AS subscriber FROM feed"
                self.conn.execute(f"CREATE MATERIALIZED VIEW feed{number} AS {query}")
                subscriber = stack.enter_context(psycopg.connect(self.conn.info.dsn))
                subscriber.execute(f"DECLARE changes CURSOR FOR SUBSCRIBE feed{number}")
            for commit in range(FEEDING_COMMITS):
                first, last = commit * rows_per_commit, (commit + 1) * rows_per_commit - 1
                note = f"rpad(id::text, {NOTE_BYTES}, 'n')"
                self.conn.execute(f"INSERT INTO feed SELECT id, 0, {note} FROM generate_series({first}, {last}) id")
                self.conn.execute(f"UPDATE feed SET version = 1 WHERE id BETWEEN {first} AND {last} AND id % 4 = 0")
            self.conn.execute("DELETE FROM feed WHERE id % 100 = 1")
            self.conn.execute("INSERT INTO feed VALUES (-1, 0, 'last')")
            expected = Counter(
                (id, int(id % 4 == 0), str(id).ljust(NOTE_BYTES, "n"))
                for id in range(FEEDING_COMMITS * rows_per_commit)
                if id % 100 != 1
            )
            expected[-1, 0, "last"] = 1
            for number in range(SUBSCRIBERS):
                if self.conn.execute(f"SELECT count(*) FROM feed{number}").fetchone() != (len(expected),):
                    sys.exit("A view with a subscriber has the wrong rows.")

            subscriber.execute("SET statement_timeout = '120s'")
            copy: Counter[tuple[int, int, str]] = Counter()
            # FETCH ALL ends with a whole epoch, so no change comes after the batch that has the last row.
            while not copy[-1, 0, "last"]:
                for _, diff, id, version, note, _ in subscriber.execute("FETCH ALL FROM changes"):
                    copy[id, version, note] += diff
            if copy != expected:
                sys.exit("A subscriber's changes do not add up to its view.")

    def problem(self, has_view: bool) -> str | None:
        """Compares the view, or the table before there is one, with the model."""
        ids = range(self.events)
        sums = {
            "count(*)": self.events,
            "sum(length(note))": self.events * NOTE_BYTES,
            "sum(id * ascii(note))": sum(id * self.text[self.note_start(id)] for id in ids),
            "sum(id * amount)": sum(id * (id % 1000 + (id < self.updated)) for id in ids),
        }
        if has_view:
            sums["sum(id * tier)"] = sum(id * self.tiers[account(id)] for id in ids)
        if self.has_ranks:
            sums["(SELECT count(*) FROM ranked WHERE place = id / 4 + 1)"] = len(ids[::4])
        found = self.conn.execute(f"SELECT {', '.join(sums)} FROM {'joined' if has_view else 'events'}").fetchone()
        return None if found == tuple(sums.values()) else f"WRONG: expected {sums}, found {found}"


def take_peak_mb(pid: int) -> float:
    """The most that the process has had resident since the last call."""
    peak_kb = int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return peak_kb / 1024


def run_steps(work: Workload, pid: int, budget_mb: int) -> bool:
    limit_mb = 1.5 * budget_mb + 100
    writers = WRITERS * budget_mb // BUDGET_MB
    unit_mb = work.rows_per_budget * NOTE_BYTES / MB
    steps: dict[str, Callable[[], None]] = {
        f"load {TABLE_BUDGETS * unit_mb:,.0f} MB": work.load,
        "backfill a join that keeps as much": work.backfill,
        "export it in order": work.export_in_order,
        "join it with itself and group it, in a query": work.join_and_group,
        "update every row in one statement": work.update,
        f"COPY {COPY_BUDGETS * unit_mb:,.0f} MB in one commit": work.copy_under_view,
        "update a row that a quarter of all rows join": work.fan_out,
        "number those rows in one partition": work.rank,
        "make each of them raise its own error": work.fail_rows,
        f"load {WRITERS_BUDGETS * unit_mb:,.0f} MB in {writers} transactions at once": lambda: work.load_in_parallel(
            writers
        ),
        f"write on under {CURSORS} open cursors": work.leave_cursors,
        f"write on under {SUBSCRIBERS} idle subscribers": work.leave_subscribers,
    }
    print(f"With --memory {budget_mb}MB, the peak must stay under {limit_mb:.0f} MB.", flush=True)
    passed = True
    for name, step in steps.items():
        started = time.monotonic()
        step()
        seconds = time.monotonic() - started
        problem = work.problem(has_view=step != work.load)
        peak_mb = take_peak_mb(pid)
        problem = problem or ("TOO MUCH MEMORY" if peak_mb >= limit_mb else None)
        print(f"{name:46}{seconds:7.1f} s{peak_mb:7.0f} MB  {problem or 'ok'}", flush=True)
        passed = passed and not problem
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.memory", description=__doc__)
    parser.add_argument("binary", type=Path, help="the server to test")
    parser.add_argument("--size", type=float, default=1, help=f"scales the data and the budget of {BUDGET_MB} MB")
    options = parser.parse_args()
    budget_mb = max(LEAST_BUDGET_MB, round(BUDGET_MB * options.size))

    with tempfile.TemporaryDirectory(prefix="freshet-memory-") as folder:
        flags = ["--listen", "127.0.0.1:0", "--data-dir", f"{folder}/data", "--memory", f"{budget_mb}MB"]
        command, quiet = [options.binary, "serve", *flags], {"FRESHET_LOG": "warn"} | os.environ
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=quiet) as server:
            try:
                port = re.search(r"-p (\d+)", server.stdout.readline() if server.stdout else "")
                if not port:
                    sys.exit("Freshet did not start.")
                url = f"postgresql://root@127.0.0.1:{port[1]}/dev"
                with psycopg.connect(url, autocommit=True) as conn, witnessed(url, pause_seconds=0.1):
                    return 0 if run_steps(Workload(conn, options.size), server.pid, budget_mb) else 1
            finally:
                server.kill()


if __name__ == "__main__":
    sys.exit(main())
