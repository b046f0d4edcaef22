"""How soon a large store answers after kill -9, and how little memory an empty one takes."""

from __future__ import annotations

import base64
import itertools
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from databases import Bench, Database, Failure, Freshet, check_same, new_freshet
from measure import REPEATS, Table

# Random text, which the store cannot compress. Each table is one COPY of about 50 MB.
ROW_BYTES, TABLE_ROWS = 1_000, 50_000
COMMIT_ROWS = 100
LONGEST_FILL_SECONDS = 300
TOTALS = "SELECT id % 1000 AS bucket, count(*) AS events, sum(n) FROM events GROUP BY 1"


def idle_megabytes(bench: Bench) -> float:
    with bench.another_freshet() as freshet:
        freshet.run("SELECT 1")
        freshet.rest()
        return freshet.resident_megabytes()


def stored_bytes(folder: Path) -> int:
    """Without the logs."""
    total = 0
    for file in folder.rglob("*.sst"):
        # A compaction may have just removed it.
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def fill(freshet: Freshet, folder: Path, wanted_bytes: int) -> int:
    """Returns the number of tables that it took."""
    rng = random.Random(1)
    rows = b"".join(b"%d,%b\n" % (id, base64.b64encode(rng.randbytes(ROW_BYTES * 3 // 4))) for id in range(TABLE_ROWS))
    for tables in itertools.count(1):
        freshet.run(f"CREATE TABLE stored_{tables} (id int PRIMARY KEY, payload text)")
        freshet.copy(f"stored_{tables}", rows)
        if stored_bytes(folder) >= wanted_bytes:
            # A compaction under way holds its rows twice.
            freshet.rest()
            if stored_bytes(folder) >= wanted_bytes:
                break
    return tables


def newest_log(folder: Path) -> int:
    return max(int(file.stem) for file in folder.rglob("[0-9]*.log") if "spill" not in file.relative_to(folder).parts)


def kill_with_full_log(freshet: Freshet, folder: Path) -> int:
    """Kills it under a writer, and returns how many rows were acknowledged.

    RocksDB begins a new log when a memtable is full. Until that one is flushed, all of the old log must be replayed.
    """
    client, rows = Database(freshet.name, freshet.url), freshet.number("SELECT count(*) FROM events")

    def write() -> None:
        nonlocal rows
        while True:
            client.run(f"INSERT INTO events SELECT i, i % 97 FROM generate_series({rows + 1}, {rows + COMMIT_ROWS}) i")
            rows += COMMIT_ROWS

    log, deadline = newest_log(folder), time.monotonic() + LONGEST_FILL_SECONDS
    with client.conn, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            while newest_log(folder) == log:
                if writing.done() or time.monotonic() > deadline:
                    raise Failure(f"the log did not fill: {writing.exception() if writing.done() else 'out of time'}")
                time.sleep(0.005)
        finally:
            freshet.process.kill()
    return rows


def check_recovered(freshet: Database, acknowledged: int, tables: int) -> None:
    # The commit that was under way may have been stored.
    if (found := freshet.number("SELECT count(*) FROM events")) not in (acknowledged, acknowledged + COMMIT_ROWS):
        raise Failure(f"Freshet acknowledged {acknowledged} rows and holds {found}")
    check_same("the view", freshet.rows("SELECT * FROM totals"), freshet.rows(TOTALS))
    for table in range(1, tables + 1):
        if freshet.number(f"SELECT length(payload) FROM stored_{table} WHERE id = {TABLE_ROWS - table}") != ROW_BYTES:
            raise Failure(f"stored_{table} has lost a row")


def run(bench: Bench) -> None:
    table = Table("Starting.", "", "median", "worst")
    megabytes = [idle_megabytes(bench) for _ in range(REPEATS)]
    table.row("resident memory when idle and empty, MB", statistics.median(megabytes), max(megabytes))

    folder = bench.folder / "restarted"
    with new_freshet(bench.binary, folder) as freshet:
        tables = fill(freshet, folder, 100_000_000 if bench.small else 5_000_000_000)
        freshet.run("CREATE TABLE events (id bigint PRIMARY KEY, n int)")
        freshet.run(f"CREATE MATERIALIZED VIEW totals AS {TOTALS}")
        acknowledged = kill_with_full_log(freshet, folder)
    stored, files = stored_bytes(folder), len(list(folder.rglob("*.sst")))

    seconds = []
    for run in range(1, REPEATS + 1):
        started = time.perf_counter()
        with new_freshet(bench.binary, folder) as freshet:
            freshet.run("SELECT * FROM totals WHERE bucket = 1")
            seconds.append(time.perf_counter() - started)
            check_recovered(freshet, acknowledged, tables)
            if run < REPEATS:
                acknowledged = kill_with_full_log(freshet, folder)
    table.row("first answer after kill -9, s", statistics.median(seconds), max(seconds))
    print(f"\nThe store held {stored / 1e9:.2f} GB in {files} files, logs not counted.")
