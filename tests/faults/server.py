"""A `freshet serve` process on a free loopback port, with a folder that outlives it."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg

from .disk import Disk

Connection = psycopg.Connection[tuple[Any, ...]]
# Far beyond what anything should take, so that only a hang meets it.
PATIENCE_SECONDS = 120


class Server:
    def __init__(self, binary: str | None = None, memory: str = "32MB", has_faulty_disk: bool = False) -> None:
        self.binary = binary or os.environ.get("FRESHET_BINARY", "target/debug/freshet")
        self.memory = memory
        self.temporary = tempfile.TemporaryDirectory(prefix="freshet-faults-")
        self.folder = Path(self.temporary.name).resolve()
        self.data = self.folder / "data"
        self.disk = Disk(self.data, self.folder / "image")
        self.environment = {"FRESHET_FAIL_FILE": str(self.folder / "fail")}
        if has_faulty_disk:
            self.environment |= self.disk.environment()
        self.process: subprocess.Popen[str] | None = None
        self.port = 0
        self.monitor_url = ""

    def __enter__(self) -> Server:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.kill()
        if failure:
            print(f"The end of the server's log:\n{self.log()[-3000:]}", file=sys.stderr)
        self.temporary.cleanup()

    def launch(self, *flags: str) -> subprocess.Popen[str]:
        self.kill()
        places = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data-dir", str(self.data)]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [self.binary, "serve", *places, "--memory", self.memory, *flags],
                env=os.environ | self.environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        return self.process

    def try_start(self, *flags: str) -> bool:
        """Kills the process if it still runs, and tells whether another gets ready."""
        output = self.launch(*flags).stdout
        assert output
        port = re.search(r"-p (\d+)", output.readline())
        if port:
            self.port, self.monitor_url = int(port[1]), output.readline().split()[-1]
        return port is not None

    def start(self, *flags: str) -> None:
        assert self.try_start(*flags), f"the server did not start: {self.log()[-1000:]}"

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def connect(self) -> Connection:
        url = f"postgresql://root@127.0.0.1:{self.port}/dev?sslmode=disable&gssencmode=disable"
        return psycopg.connect(url, autocommit=True, prepare_threshold=None)

    def arm(self, order: str) -> None:
        """For a binary with fail points, which src/server/fail_points.rs lists."""
        (self.folder / "fail.next").write_text(order)
        (self.folder / "fail.next").rename(self.folder / "fail")

    def has_reached_fail_point(self) -> bool:
        return not (self.folder / "fail").exists()

    def await_writes(self) -> None:
        """Returns once a write is acknowledged."""

        def writes() -> bool:
            with self.connect() as connection:
                return attempt(connection, "COMMENT ON SCHEMA public IS 'written'") is None

        eventually("writes resume", writes)

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def faults(self, start: int = 0) -> str:
        """The warnings and errors from that place in the log on, except those about views that lag or fail."""
        lines = self.log()[start:].splitlines(keepends=True)
        return "".join(line for line in lines if " INFO " not in line and "maintain::watch" not in line)


def rows(connection: Connection, sql: str) -> list[tuple[Any, ...]]:
    return connection.execute(sql.encode()).fetchall()


def value(connection: Connection, sql: str) -> Any:
    [(only,)] = rows(connection, sql)
    return only


def run(connection: Connection, sql: str) -> None:
    connection.execute(sql.encode())


def attempt(connection: Connection, sql: str) -> psycopg.Error | None:
    """After an error the outcome is unknown if the connection is closed, and otherwise nothing has landed."""
    try:
        run(connection, sql)
    except psycopg.Error as error:
        try:
            run(connection, "ROLLBACK")
        except psycopg.Error:
            connection.close()
        return error
    return None


def check_view(connection: Connection, view: str, query: str) -> None:
    run(connection, "BEGIN ISOLATION LEVEL REPEATABLE READ")
    kept, computed = (sorted(map(repr, rows(connection, sql))) for sql in (f"SELECT * FROM {view}", query))
    run(connection, "COMMIT")
    assert kept == computed, f"{view} differs from {query}: {list(set(kept) ^ set(computed))[:6]}"


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
