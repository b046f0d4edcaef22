"""Transfers, bulk writes, DDL and backfills, with a record of what the server has acknowledged and refused."""

from __future__ import annotations

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import datetime

import psycopg

from ..witness import VIEWS as WITNESS_VIEWS
from ..witness import Witness
from .server import PATIENCE_SECONDS, Connection, Server, attempt, check_view, rows, run

ACCOUNTS = 400
MOST_VIEWS = 4
# With --memory 32MB, an update of `logged` is a fifth of a log, so logs are recycled. One of `ingested` is in pieces.
BULK_ROWS = {"logged": 100, "ingested": 150}

QUERIES = [
    "SELECT branch, count(*) AS n, sum(balance) AS total FROM accounts GROUP BY branch",
    "SELECT a.branch, sum(t.amount) AS sent FROM transfers t JOIN accounts a ON a.id = t.source GROUP BY a.branch",
    "SELECT a.id, count(t.id) AS n FROM accounts a LEFT JOIN transfers t ON t.target = a.id GROUP BY a.id",
    "SELECT id, balance FROM accounts ORDER BY balance DESC, id LIMIT 10",
    "SELECT branch, min(balance) AS least, max(balance) AS most FROM accounts GROUP BY branch",
    "SELECT id FROM accounts a WHERE NOT EXISTS (SELECT FROM transfers t WHERE t.source = a.id)",
    "SELECT a.id, a.balance FROM accounts a JOIN branches b USING (branch) WHERE a.id % 50 = 0 AND b.total > 0",
]
STANDING_VIEWS = {
    "branches": QUERIES[0],
    "versions": "SELECT version, count(*) AS n FROM ingested GROUP BY version",
}

Step = Callable[[Connection, random.Random], None]


class Bank:
    """In its records True is acknowledged, False is refused, and None is unknown."""

    def __init__(self, server: Server, dice: random.Random, allowed_errors: frozenset[str] = frozenset()) -> None:
        self.server, self.dice, self.allowed_errors = server, dice, allowed_errors
        self.numbers = itertools.count(1)
        self.tally: Counter[str] = Counter()
        self.opening = dict.fromkeys(range(ACCOUNTS), 0)
        self.transfers: dict[int, bool | None] = {}
        self.possible_versions = {table: {0} for table in BULK_ROWS}
        self.views: dict[str, bool | None] = {}
        self.queries = dict(STANDING_VIEWS)
        self.rows_done: dict[int, int] = {}
        self.finished_jobs: dict[int, datetime] = {}
        self.witness = Witness(server.connect, pause_seconds=0.01, allowed_errors=allowed_errors, may_disconnect=True)
        with server.connect() as connection:
            run(connection, "CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance bigint)")
            run(connection, f"INSERT INTO accounts SELECT i, i % 20, 0 FROM generate_series(0, {ACCOUNTS - 1}) i")
            columns = "id bigint PRIMARY KEY, source int, target int, amount int, n bigserial UNIQUE"
            run(connection, f"CREATE TABLE transfers ({columns})")
            for table, count in BULK_ROWS.items():
                run(connection, f"CREATE TABLE {table} (id int PRIMARY KEY, version bigint, padding text)")
                filling = f"SELECT i, 0, repeat(md5(i::text), 128) FROM generate_series(1, {count}) i"
                run(connection, f"INSERT INTO {table} {filling}")
            for view, query in STANDING_VIEWS.items():
                run(connection, f"CREATE MATERIALIZED VIEW {view} AS {query}")
            self.check_no_rebuild(connection)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        stop = threading.Event()
        steps: list[Step] = [self.transfer, self.transfer, self.transfer, self.write_bulk, self.change_views]
        pool = ThreadPoolExecutor(len(steps))
        clients = [pool.submit(self.repeat, step, random.Random(self.dice.random()), stop) for step in steps]
        try:
            with self.witness.watching():
                yield
        finally:
            stop.set()
            pool.shutdown(wait=False)
        assert not wait(clients, PATIENCE_SECONDS).not_done, "a client is never answered"
        for client in clients:
            client.result()

    def repeat(self, step: Step, dice: random.Random, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                connection = self.server.connect()
            except psycopg.OperationalError:
                return
            with connection:
                while not stop.is_set() and not connection.closed:
                    step(connection, dice)

    def outcome(self, connection: Connection, kind: str, sql: str) -> bool | None:
        error = attempt(connection, sql)
        if not error:
            self.tally[kind] += 1
            return True
        assert error.sqlstate is None or error.sqlstate in self.allowed_errors, f"{sql}: {error.sqlstate} {error}"
        self.tally["unknown" if connection.closed else "refused"] += 1
        time.sleep(0.01)
        return None if connection.closed else False

    def transfer(self, connection: Connection, dice: random.Random) -> None:
        number, amount = next(self.numbers), dice.randint(-99, 99)
        source, target = sorted(dice.sample(range(dice.choice([5, ACCOUNTS])), 2))
        self.transfers[number] = self.outcome(
            connection,
            "transfers",
            f"BEGIN; UPDATE accounts SET balance = balance - ({amount}) WHERE id = {source};"
            f"UPDATE accounts SET balance = balance + ({amount}) WHERE id = {target};"
            f"INSERT INTO transfers VALUES ({number}, {source}, {target}, {amount}); COMMIT",
        )

    def write_bulk(self, connection: Connection, dice: random.Random) -> None:
        table, version = "ingested" if dice.random() < 0.1 else "logged", next(self.numbers)
        landed = self.outcome(connection, f"{table} writes", f"UPDATE {table} SET version = {version}")
        if landed:
            self.possible_versions[table] = {version}
        elif landed is None:
            self.possible_versions[table].add(version)

    def change_views(self, connection: Connection, dice: random.Random) -> None:
        """A name that begins with `t` is of a view and its table, which one transaction creates or drops."""
        time.sleep(dice.uniform(0, 0.1))
        present = [view for view, exists in self.views.items() if exists]
        view = dice.choice(present) if present else ""
        if view and dice.random() < 0.25:
            changes = ["RECOVER", f"ALTER SYSTEM SET workers = {dice.randint(1, 3)}"]
            changes.append(f"ALTER MATERIALIZED VIEW {view} SET PARALLELISM = {dice.randint(1, 4)}")
            self.outcome(connection, "job commands", dice.choice(changes))
        elif len(present) >= MOST_VIEWS:
            sql = f"DROP TABLE {view}_rows CASCADE" if view[0] == "t" else f"DROP MATERIALIZED VIEW {view}"
            dropped = self.outcome(connection, "drops", sql)
            self.views[view] = None if dropped is None else not dropped
        elif dice.random() < 0.2:
            view = f"t{next(self.numbers)}"
            self.queries[view] = f"SELECT sum(balance) AS total FROM accounts JOIN {view}_rows USING (id)"
            self.views[view] = self.outcome(
                connection,
                "views",
                f"SET backfill_rate_limit = -1; BEGIN; CREATE TABLE {view}_rows AS SELECT id FROM accounts LIMIT 50;"
                f"CREATE MATERIALIZED VIEW {view} AS {self.queries[view]}; COMMIT",
            )
        else:
            view, rate = f"v{next(self.numbers)}", dice.choice([-1, 500, 2000])
            self.queries[view] = dice.choice(QUERIES)
            if not attempt(connection, f"SET background_ddl = {rate > 0}; SET backfill_rate_limit = {rate}"):
                sql = f"CREATE MATERIALIZED VIEW {view} AS {self.queries[view]}"
                self.views[view] = self.outcome(connection, "views", sql)

    def check(self) -> None:
        """Compares the server with the records, and starts them afresh."""
        with self.server.connect() as connection:
            self.check_transfers(connection)
            for table, count in BULK_ROWS.items():
                found = rows(connection, f"SELECT version, count(*) FROM {table} GROUP BY version")
                assert [n for _, n in found] == [count], f"a write to {table} has landed in part: {found}"
                assert found[0][0] in self.possible_versions[table], f"an acknowledged write to {table} is lost"
                self.possible_versions[table] = {found[0][0]}
            self.witness.check_durable(connection)
            self.check_no_rebuild(connection)
            self.check_views(connection)
            if len(self.transfers) > 300:
                run(connection, self.dice.choice(["TRUNCATE transfers", "DELETE FROM transfers"]))
                self.opening, self.transfers = dict(rows(connection, "SELECT id, balance FROM accounts")), {}

    def check_transfers(self, connection: Connection) -> None:
        balances, stored = dict(self.opening), set()
        for number, source, target, amount in rows(connection, "SELECT id, source, target, amount FROM transfers"):
            stored.add(number)
            balances[source] -= amount
            balances[target] += amount
        lost = [number for number, landed in self.transfers.items() if landed and number not in stored]
        assert not lost, f"acknowledged transfers are lost: {lost}"
        extra = [number for number in stored if self.transfers.get(number, False) is False]
        assert not extra, f"refused or deleted transfers are there: {extra}"
        assert dict(rows(connection, "SELECT id, balance FROM accounts")) == balances, "a transfer has landed in part"
        self.transfers = dict.fromkeys(stored, True)

    def check_no_rebuild(self, connection: Connection) -> None:
        """A rebuilt view has the right rows, so a rebuild would hide the loss of a checkpoint or of a change log."""
        warnings = [line for line in self.server.log().splitlines() if "is rebuilt" in line]
        assert not warnings, f"a view was rebuilt: {warnings[0]}"
        jobs = rows(connection, "SELECT id, name, state, started_at FROM freshet_catalog.jobs")
        for job, name, state, started_at in jobs:
            if job in self.finished_jobs:
                is_same = (state, started_at) == ("finished", self.finished_jobs[job])
                assert is_same, f"{name} was rebuilt or has failed: its job began at {started_at}, and is {state}"
            elif state == "finished":
                self.finished_jobs[job] = started_at

    def check_views(self, connection: Connection) -> None:
        status = dict(rows(connection, "SELECT name, status FROM rw_materialized_views"))
        tables = {name for (name,) in rows(connection, "SELECT tablename FROM pg_tables WHERE tablename ~ '_rows$'")}
        for view, exists in self.views.items():
            assert exists in (None, view in status), f"{view} should {'' if exists else 'not '}exist"
        self.views = {view: True for view in self.views if view in status}
        assert set(status) == {*self.views, *STANDING_VIEWS, *WITNESS_VIEWS}, f"the views are {status}"
        assert tables == {f"{view}_rows" for view in self.views if view[0] == "t"}, "DDL has landed in part"
        for view in (view for view in status if status[view] == "Created" and view not in WITNESS_VIEWS):
            check_view(connection, view, self.queries[view])
            self.tally["views compared"] += 1
        for job, *_, progress in rows(connection, "SHOW JOBS"):
            done = int(progress.rsplit("(", 1)[1].split("/")[0])
            assert done >= self.rows_done.get(job, 0), f"job {job} has gone back to {progress}"
            self.rows_done[job] = done
            self.tally["backfills resumed"] += 1

    def finish(self) -> None:
        """Whatever has happened, every job must be able to end."""
        with self.server.connect() as connection:
            run(connection, f"SET statement_timeout = '{PATIENCE_SECONDS}s'")
            run(connection, "WAIT")
        self.check()
