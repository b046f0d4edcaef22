"""The two servers, and the ways in which the sections talk to them."""

from __future__ import annotations

import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

Row = tuple[bytes | None, ...]

COPY_CHUNK_BYTES = 1 << 20
REST_SECONDS = 3


class Failure(Exception):
    """A statement failed, or a result is wrong."""


class Database:
    """One connection. Results stay in the server's own text, so that equal means equal to the last digit."""

    def __init__(self, name: str, url: str) -> None:
        self.name, self.url = name, url
        self.conn = psycopg.connect(url, autocommit=True, prepare_threshold=None)

    def run(self, sql: str) -> PGresult:
        result = self.conn.pgconn.exec_(sql.encode())
        if result.status == ExecStatus.FATAL_ERROR:
            raise Failure(f"{self.name}: {result.error_message.decode().strip()}\nin: {sql[:200]}")
        return result

    def seconds(self, sql: str) -> float:
        started = time.perf_counter()
        self.run(sql)
        return time.perf_counter() - started

    def rest(self) -> None:
        """Lets Freshet's compactions end."""
        if self.name == "Freshet":
            time.sleep(REST_SECONDS)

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

    def pgbench(self, script: str, clients: int, seconds: int, protocol: str, **variables: int) -> tuple[float, int]:
        """Transactions a second, and how many there were."""
        command = ["pgbench", "--no-vacuum", "--file=-", f"--client={clients}", f"--time={seconds}"]
        command += [f"--protocol={protocol}", *(f"--define={name}={value}" for name, value in variables.items())]
        done = subprocess.run([*command, self.url], input=script, capture_output=True, text=True)
        figures = re.search(r"actually processed: (\d+).*tps = ([\d.]+)", done.stdout, re.S)
        if done.returncode or not figures:
            raise Failure(f"pgbench on {self.name}: {done.stderr.strip()}")
        return float(figures[2]), int(figures[1])


@dataclass
class Bench:
    """What a section is given: two empty databases, a scratch folder and the sizes asked for."""

    freshet: Database
    postgres: Database
    folder: Path
    datagen: Path
    small: bool
    scale: float

    @property
    def both(self) -> tuple[Database, Database]:
        return self.freshet, self.postgres

    def settle(self) -> None:
        """Gives PostgreSQL its statistics, and keeps both servers' deferred work out of the measurements."""
        self.postgres.run("VACUUM ANALYZE")
        self.postgres.run("CHECKPOINT")
        self.freshet.rest()

    def generate(self, kind: str, size: float) -> dict[str, bytes]:
        """Each table's CSV."""
        subprocess.run([self.datagen, kind, str(size), self.folder], check=True)
        return {path.stem: path.read_bytes() for path in sorted(self.folder.glob("*.csv"))}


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
def new_freshet(binary: Path, folder: Path) -> Iterator[Database]:
    command = [str(binary), "serve", "--listen", "127.0.0.1:0", "--data-dir", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"-p (\d+)", server.stdout.readline() if server.stdout else "")
            if not port:
                raise Failure("Freshet did not start")
            database = Database("Freshet", f"postgresql://root@127.0.0.1:{port[1]}/dev")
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
