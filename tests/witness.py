"""Checks two promises about views from the side, while another test puts the server to work.

1. A write that was acknowledged on one connection is seen at once on another, in a view on views.
2. A table and its views are of the same moment, within a statement and within a REPEATABLE READ transaction.

The witness has a table of its own in the schema `witness`. Each write stores a number that is higher than all before
it in one of its writer's rows. So a writer's maximum names its last write, and every write changes the table's sum.
"""

from __future__ import annotations

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import psycopg

Connection = psycopg.Connection[tuple[Any, ...]]
# A check gets two connections: one to read on, and one to write on.
Check = Callable[[Connection, Connection], None]

# Each of the three threads writes rows of its own, so that no write waits for a lock.
WRITERS, ROWS_PER_WRITER = 3, 8
PATIENCE_SECONDS = 120
# `latest` closes a diamond, and is read after every write. `total` is read seldom, so it may have to catch up.
VIEWS = {
    "sums": "SELECT writer, sum(number) AS total FROM witness.writes GROUP BY writer",
    "maxima": "SELECT writer, max(number) AS last FROM witness.writes GROUP BY writer",
    "latest": "SELECT writer, total, last FROM witness.sums JOIN witness.maxima USING (writer)",
    "total": "SELECT sum(number) AS total FROM witness.writes",
}
# At any one moment, these all give the same number.
TOTALS = [
    "SELECT sum(number) FROM witness.writes",
    "SELECT sum(total) FROM witness.sums",
    "SELECT sum(total) FROM witness.latest",
    "SELECT total FROM witness.total",
]


class Inconsistent(AssertionError):
    """The server has broken a promise, or has failed a statement of the witness."""


class Witness:
    def __init__(
        self,
        connect: Callable[[], Connection],
        pause_seconds: float,
        allowed_errors: frozenset[str] = frozenset(),
        may_disconnect: bool = False,
    ) -> None:
        """Creates the schema. `connect` gives connections in autocommit mode, and `allowed_errors` are SQLSTATEs."""
        self.connect, self.pause_seconds = connect, pause_seconds
        self.allowed_errors, self.may_disconnect = allowed_errors, may_disconnect
        self.numbers = itertools.count(1)
        self.acknowledged = [0] * WRITERS
        self.dice = random.Random(1)
        self.tally: Counter[str] = Counter()
        with connect() as connection:
            connection.execute("DROP SCHEMA IF EXISTS witness CASCADE")
            connection.execute("CREATE SCHEMA witness")
            connection.execute("CREATE TABLE witness.writes (id int PRIMARY KEY, writer int, number bigint)")
            ids = f"generate_series(0, {WRITERS * ROWS_PER_WRITER - 1})"
            connection.execute(f"INSERT INTO witness.writes SELECT id, id / {ROWS_PER_WRITER}, 0 FROM {ids} id")
            for view, query in VIEWS.items():
                connection.execute(f"CREATE MATERIALIZED VIEW witness.{view} AS {query}")

    @contextmanager
    def watching(self) -> Iterator[list[Future[None]]]:
        """Runs the checks until the block ends, each at least once, and then raises the first failure."""
        stop = threading.Event()
        checks: list[Check] = [partial(self.check_fresh, writer) for writer in range(WRITERS - 1)]
        checks.append(partial(self.check_agreement, WRITERS - 1))
        pool = ThreadPoolExecutor(len(checks))
        observers = [pool.submit(self.repeat, check, stop) for check in checks]
        try:
            yield observers
        finally:
            stop.set()
            pool.shutdown(wait=False)
        if wait(observers, PATIENCE_SECONDS).not_done:
            raise Inconsistent("the witness is never answered")
        for observer in observers:
            observer.result()

    def repeat(self, check: Check, stop: threading.Event) -> None:
        """After an error that is allowed, it goes on with new connections."""
        while True:
            try:
                with closing(self.connect()) as reading, closing(self.connect()) as writing:
                    check(reading, writing)
                    while not stop.wait(self.dice.uniform(0, 2 * self.pause_seconds)):
                        check(reading, writing)
            except psycopg.Error as error:
                is_allowed = error.sqlstate in self.allowed_errors if error.sqlstate else self.may_disconnect
                if not is_allowed:
                    raise Inconsistent(f"a statement of the witness failed: {error.sqlstate} {error}") from error
            if stop.wait(0.02):
                return

    def write(self, writer: int, connection: Connection) -> int:
        number = next(self.numbers)
        row = writer * ROWS_PER_WRITER + self.dice.randrange(ROWS_PER_WRITER)
        connection.execute(f"UPDATE witness.writes SET number = {number} WHERE id = {row}")
        self.acknowledged[writer] = number
        return number

    def check_fresh(self, writer: int, reading: Connection, writing: Connection) -> None:
        number = self.write(writer, writing)
        seen = first_row(reading, f"SELECT last FROM witness.latest WHERE writer = {writer}")
        if seen != (number,):
            raise Inconsistent(f"write {number} was acknowledged, but a view on views then showed {seen}")
        self.tally["fresh reads"] += 1

    def check_agreement(self, writer: int, reading: Connection, writing: Connection) -> None:
        """The order of the reads varies, and a commit falls between each two reads of the transaction."""
        queries = self.dice.sample(TOTALS, len(TOTALS))
        self.write(writer, writing)
        check_totals(reading, queries)

        reading.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        totals = []
        for query in [*queries, queries[0]]:
            totals.append(first_row(reading, query))
            self.write(writer, writing)
            time.sleep(self.dice.uniform(0, self.pause_seconds))
        reading.execute("COMMIT")
        if len(set(totals)) != 1:
            raise Inconsistent(f"a REPEATABLE READ transaction saw several moments: {totals} from {queries}")
        self.tally["snapshots compared"] += 1

    def check_durable(self, connection: Connection) -> None:
        """For after a restart, while the witness is not watching. A write that was in doubt may be there too."""
        for writer, number in enumerate(self.acknowledged):
            seen = first_row(connection, f"SELECT last FROM witness.latest WHERE writer = {writer}")
            if not seen or seen[0] < number:
                raise Inconsistent(f"the acknowledged write {number} is lost: a view on views shows {seen}")
        check_totals(connection, TOTALS)


def first_row(connection: Connection, sql: str) -> tuple[Any, ...]:
    try:
        return connection.execute(sql).fetchone() or ()
    except psycopg.errors.SerializationFailure as error:
        # A test may allow 40001 for writes, but a read never gets it.
        raise Inconsistent(f"{sql}: {error}") from error


def check_totals(connection: Connection, queries: list[str]) -> None:
    totals = first_row(connection, "SELECT " + ", ".join(f"({query})" for query in queries))
    if len(set(totals)) != 1:
        raise Inconsistent(f"one statement saw several moments: {totals} from {queries}")


@contextmanager
def witnessed(url: str, pause_seconds: float = 0.01) -> Iterator[None]:
    """Watches a server that must give no error, and then drops the witness's schema."""

    def connect() -> Connection:
        return psycopg.connect(url, autocommit=True)

    with Witness(connect, pause_seconds).watching():
        yield
    with connect() as connection:
        connection.execute("DROP SCHEMA witness CASCADE")
