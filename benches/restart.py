"""How soon a large store answers after kill -9, and how little memory an empty one takes."""

from __future__ import annotations

import base64
import itertools
import random
import statistics
from contextlib import suppress
from pathlib import Path

from crash import Writers, print_restarts, restart
from databases import Bench, Database, Failure, Freshet, check_same, new_freshet
from report import Table

# Random text, which the store cannot compress. Each table is one COPY of about 50 MB.
ROW_BYTES, TABLE_ROWS = 1_000, 50_000
COMMIT_ROWS = 100
TOTALS = "SELECT id % 1000 AS bucket, count(*) AS events, sum(n) FROM events GROUP BY 1"


def idle_megabytes(bench: Bench) -> float:
    with bench.another_freshet() as freshet:
        freshet.run("SELECT 1")
        freshet.rest()
        return freshet.resident_megabytes()


def stored_bytes(folder: Path) -> int:
    """The SST files of the table store and of the view store, without the WALs."""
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


def newest_wal(folder: Path) -> int:
    """The number of the table store's WAL. The view store and the spills number their own files separately."""
    logs = (file.relative_to(folder) for file in folder.rglob("[0-9]*.log"))
    return max(int(file.stem) for file in logs if not {"views", "spill"} & set(file.parts))


def insert_events(commit: int) -> str:
    first = commit * COMMIT_ROWS
    return f"INSERT INTO events SELECT i, i % 97 FROM generate_series({first}, {first + COMMIT_ROWS - 1}) i"


def kill_with_full_wal(freshet: Freshet, folder: Path, writers: Writers) -> None:
    """RocksDB begins a new WAL when a memtable is full. Until that is flushed, all of the old WAL must be replayed."""
    wal = newest_wal(folder)
    writers.kill_when(freshet, lambda: newest_wal(folder) != wal)


def check_recovered(freshet: Database, writers: Writers, tables: int) -> None:
    writers.check_stored(freshet, f"SELECT id / {COMMIT_ROWS} FROM events GROUP BY 1 HAVING count(*) = {COMMIT_ROWS}")
    check_same("the view", freshet.rows("SELECT * FROM totals"), freshet.rows(TOTALS))
    for table in range(1, tables + 1):
        if freshet.number(f"SELECT length(payload) FROM stored_{table} WHERE id = {TABLE_ROWS - table}") != ROW_BYTES:
            raise Failure(f"stored_{table} has lost a row")


def run(bench: Bench) -> None:
    megabytes = [idle_megabytes(bench) for _ in range(bench.runs)]
    table = Table("An idle, empty server.", "", "median", "worst", compared=["median"])
    table.row("resident memory, MB", statistics.median(megabytes), max(megabytes))

    folder, writers = bench.folder / "restarted", Writers(insert_events)
    with new_freshet(bench.binary, folder) as freshet:
        tables = fill(freshet, folder, 100_000_000 if bench.small else 5_000_000_000)
        freshet.run("CREATE TABLE events (id bigint PRIMARY KEY, n int)")
        freshet.create_view("totals", TOTALS)
        kill_with_full_wal(freshet, folder, writers)
    stored, files = stored_bytes(folder), len(list(folder.rglob("*.sst")))

    times = []
    for run in range(1, bench.runs + 1):
        with restart(bench.binary, folder, ["totals"]) as (freshet, seconds):
            times.append(seconds)
            check_recovered(freshet, writers, tables)
            if run < bench.runs:
                kill_with_full_wal(freshet, folder, writers)
    print_restarts("a large store", times)
    print(f"\nThe store held {stored / 1e9:.2f} GB in {files} files, WALs not counted.")
