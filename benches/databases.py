"""The two servers, and the ways in which the sections talk to them."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult

Row = tuple[bytes | None, ...]

COPY_CHUNK_BYTES = 1 << 20
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "freshet"
DATAGEN_SOURCE = Path(__file__).parent / "datagen" / "src" / "main.rs"
# A server is at rest once it has used at most one clock tick in this time.
QUIET_SECONDS = 0.15
LONGEST_REST_SECONDS = 30
# Freshet puts compactions and checkpoints off for up to this long after a large commit.
DEFERRAL_SECONDS = 2
QUERY_CANCELED = b"57014"


class Failure(Exception):
    """A statement failed, or a result is wrong."""


class OverLimit(Failure):
    """A measurement was given up at the time limit."""


class Database:
    """One connection. Results stay in the server's own text, so that equal means equal to the last digit."""

    def __init__(self, name: str, url: str) -> None:
        self.name, self.url = name, url
        self.conn = psycopg.connect(url, autocommit=True, prepare_threshold=None)

    def run(self, sql: str) -> PGresult:
        result = self.conn.pgconn.exec_(sql.encode())
        if result.status == ExecStatus.FATAL_ERROR:
            kind = OverLimit if result.error_field(DiagnosticField.SQLSTATE) == QUERY_CANCELED else Failure
            raise kind(f"{self.name}: {result.error_message.decode().strip()}\nin: {sql[:200]}")
        return result

    def seconds(self, sql: str) -> float:
        started = time.perf_counter()
        self.run(sql)
        return time.perf_counter() - started

    def catch_up(self, views: Iterable[str]) -> None:
        """Returns once the views are current. PostgreSQL has no work left after a commit, so this does nothing."""

    def seconds_until_current(self, sql: str, views: Iterable[str]) -> float:
        """Times the statement together with the work that it leaves for the views."""
        started = time.perf_counter()
        self.run(sql)
        self.catch_up(views)
        return time.perf_counter() - started

    def create_view(self, name: str, query: str) -> float:
        """Returns the seconds until the new view has been read."""
        return self.seconds_until_current(f"CREATE MATERIALIZED VIEW {name} AS {query}", [name])

    @contextmanager
    def statement_timeout(self, seconds: float) -> Iterator[None]:
        """A statement of the block that takes longer raises OverLimit."""
        self.run(f"SET statement_timeout = {max(1, round(seconds * 1000))}")
        try:
            yield
        finally:
            self.run("RESET statement_timeout")

    def rows(self, sql: str) -> list[Row]:
        result = self.run(sql)
        return [tuple(result.get_value(r, c) for c in range(result.nfields)) for r in range(result.ntuples)]

    def number(self, sql: str) -> int:
        return int(self.rows(sql)[0][0] or 0)

    def checksum(self, query: str) -> list[Row]:
        """Stands for a result too large to fetch, whose first two columns are exact numbers."""
        sums = "sum(a), sum(b), sum(a % 1009 * b::numeric)"
        return self.rows(f"SELECT count(*), count(b), {sums} FROM ({query}) q (a, b)")

    def copy(self, table: str, csv: bytes) -> float:
        """Loads the rows, and returns the seconds that it took."""
        started = time.perf_counter()
        with self.conn.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            for start in range(0, len(csv), COPY_CHUNK_BYTES):
                copy.write(csv[start : start + COPY_CHUNK_BYTES])
        return time.perf_counter() - started


class Freshet(Database):
    """A connection, and the server's process, which is watched through Linux's /proc."""

    def __init__(self, url: str, process: subprocess.Popen[str]) -> None:
        super().__init__("Freshet", url)
        self.process = process

    def catch_up(self, views: Iterable[str]) -> None:
        """Views follow commits in the background, so every clock ends with this: FLUSH, and a read of each view."""
        self.run("FLUSH")
        if reads := "; ".join(f"SELECT * FROM {view} LIMIT 1" for view in views):
            self.run(reads)

    @contextmanager
    def killed_after(self, seconds: float) -> Iterator[None]:
        """Kills the server and raises OverLimit if the block takes longer. A hung server ignores cancel requests."""
        expired = threading.Event()

        def kill() -> None:
            expired.set()
            self.process.kill()

        timer = threading.Timer(seconds, kill)
        timer.start()
        try:
            yield
        except (Failure, psycopg.Error):
            if not expired.is_set():
                raise
        finally:
            timer.cancel()
        if expired.is_set():
            raise OverLimit(f"Freshet was killed after {seconds:g} s")

    def cpu_ticks(self) -> int:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) + int(fields[12])

    def resident_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) / 1024

    def rest(self) -> None:
        """Lets work in the background end. It watches the whole process, and so covers both RocksDB stores."""
        self.run("FLUSH")
        time.sleep(DEFERRAL_SECONDS)
        self.wait_until_idle()

    def wait_until_idle(self) -> None:
        deadline = time.monotonic() + LONGEST_REST_SECONDS
        while time.monotonic() < deadline:
            before = self.cpu_ticks()
            time.sleep(QUIET_SECONDS)
            if self.cpu_ticks() - before <= 1:
                return


@dataclass
class Bench:
    """What a section is given: two empty databases, a scratch folder and the sizes asked for."""

    freshet: Freshet
    postgres: Database
    folder: Path
    binary: Path
    datagen: Path
    small: bool
    scale: float | None
    queries: list[str] | None
    runs: int
    limit_seconds: float
    # Whether to run Flink and PostgreSQL's REFRESH.
    peers: bool
    # The results that `check_builds_agree` has seen. Both builds' runs of a section share them.
    results: dict[str, list[Row]]

    @property
    def both(self) -> tuple[Database, Database]:
        return self.freshet, self.postgres

    def settle(self) -> None:
        """Gives PostgreSQL its statistics, and rests."""
        self.postgres.run("VACUUM ANALYZE")
        self.rest()

    def rest(self) -> None:
        """Keeps each server's deferred work off both clocks."""
        self.postgres.run("CHECKPOINT")
        self.freshet.rest()

    def generate(self, kind: str, size: float) -> dict[str, bytes]:
        """Each table's CSV, which is kept in the cache for the next time."""
        version = hashlib.sha256(DATAGEN_SOURCE.read_bytes()).hexdigest()[:8]
        folder = CACHE / "bench-data" / f"{kind}-{size}-{version}"
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                unfinished = Path(scratch) / kind
                unfinished.mkdir()
                subprocess.run([self.datagen, kind, str(size), unfinished], check=True)
                unfinished.rename(folder)
        return {path.stem: path.read_bytes() for path in sorted(folder.glob("*.csv"))}

    def chosen(self, queries: dict[str, str]) -> dict[str, str]:
        """Those that --queries names."""
        if unknown := [name for name in self.queries or () if name not in queries]:
            raise Failure(f"there is no query {unknown[0]}; choose from {', '.join(queries)}")
        return {name: queries[name] for name in self.queries or queries}

    def check_builds_agree(self, what: str, rows: list[Row]) -> None:
        """Compares a result with the first one of that name, which is the baseline's."""
        check_same(what, rows, self.results.setdefault(what, rows))

    @contextmanager
    def another_freshet(self) -> Iterator[Freshet]:
        with scratch_folder() as folder, new_freshet(self.binary, folder / "data") as freshet:
            yield freshet


def check_same(what: str, got: list[Row], want: list[Row]) -> None:
    """Raises unless the rows are the same, in any order."""
    missing, extra = Counter(want) - Counter(got), Counter(got) - Counter(want)
    if missing or extra:
        raise Failure(f"{what} is wrong: missing {list(missing)[:2]}, extra {list(extra)[:2]}")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="freshet-bench-") as folder:
        yield Path(folder)


@contextmanager
def new_freshet(binary: Path, folder: Path, *flags: str) -> Iterator[Freshet]:
    command = [str(binary), "serve", "--listen", "127.0.0.1:0", "--data-dir", str(folder), *flags]
    quiet = {"FRESHET_LOG": "warn"} | os.environ
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=quiet) as server:
        try:
            port = re.search(r"-p (\d+)", server.stdout.readline() if server.stdout else "")
            if not port:
                raise Failure("Freshet did not start")
            database = Freshet(f"postgresql://root@127.0.0.1:{port[1]}/dev", server)
            with database.conn:
                yield database
        finally:
            server.kill()


@contextmanager
def new_postgres_database(url: str) -> Iterator[Database]:
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE freshet_bench")
        try:
            database = Database("PostgreSQL", make_conninfo(url, dbname="freshet_bench"))
            with database.conn:
                yield database
        finally:
            admin.execute("DROP DATABASE freshet_bench WITH (FORCE)")
