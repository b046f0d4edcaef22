"""The base of the test classes. All tests share two servers, and each has its own upstream role and database."""

from __future__ import annotations

import atexit
import itertools
import sys
import unittest
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import psycopg

from ..faults.server import Connection, Server, attempt, eventually, rows, run, value
from . import follower
from .postgres import Postgres

NUMBERS = itertools.count(1)
# The query returns 6,400 characters that do not compress, so PostgreSQL stores them out of line.
LARGE_TEXT = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 200))"


@cache
def shared_postgres() -> Postgres:
    postgres = Postgres()
    atexit.register(postgres.__exit__)
    postgres.start()
    return postgres


@cache
def shared_freshet() -> Server:
    freshet = Server(memory="64MB")
    atexit.register(freshet.__exit__, None)
    freshet.start()
    return freshet


class SourceCase(unittest.TestCase):
    """`up` runs SQL upstream as the database's owner, and `do` runs it on Freshet as root."""

    def setUp(self) -> None:
        self.postgres, self.freshet = shared_postgres(), shared_freshet()
        self.database = f"shop{next(NUMBERS)}"
        self.postgres.create_database(self.database)
        self.notices: list[str] = []
        self.views: dict[str, str] = {}
        self.log_start = len(self.freshet.log())
        self.addCleanup(self.clear_upstream)
        self.addCleanup(self.clear_freshet)
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.connect_upstream()
        self.here = self.connect()

    def clear_freshet(self) -> None:
        """A Freshet that has panicked or cannot be emptied fails this test, and the next one gets another."""
        freshet = shared_freshet()
        try:
            with follower.connect(freshet) as session:
                for kind, ending in (("source", "CASCADE"), ("secret", "")):
                    for (name,) in rows(session, f"SELECT name FROM freshet_catalog.{kind}s"):
                        run(session, f"DROP {kind} {name} {ending}")
                run(session, "DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC")
            self.assertNotIn("panicked", freshet.log())
        except BaseException:
            print(f"The end of the server's log:\n{freshet.log()[-3000:]}", file=sys.stderr)
            freshet.kill()
            shared_freshet.cache_clear()
            raise

    def clear_upstream(self) -> None:
        with shared_postgres().connect() as admin:
            drop = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
            eventually("the slots are dropped", lambda: not attempt(admin, drop))
            run(admin, f"DROP DATABASE {self.database} WITH (FORCE)")

    def connect(self) -> Connection:
        """Opens a session on Freshet whose notices go to `notices`."""
        session = follower.connect(self.freshet)
        session.add_notice_handler(lambda it: self.notices.append(f"{it.severity}: {told(it)}"))
        self.stack.callback(session.close)
        return session

    def upstream_session(self, user: str | None = None) -> Connection:
        session = self.postgres.connect(self.database, user)
        self.stack.callback(session.close)
        return session

    def connect_upstream(self) -> None:
        self.upstream, self.admin = self.upstream_session(), self.upstream_session("postgres")

    def use_freshet(self, freshet: Server) -> None:
        """Replaces the shared server for this test."""
        self.freshet, self.log_start = self.stack.enter_context(freshet), 0
        self.restart_freshet()

    def restart_freshet(self) -> None:
        """Ends the running process, if there is one, with kill -9."""
        self.freshet.start()
        self.here = self.connect()

    @contextmanager
    def upstream_killed(self) -> Iterator[None]:
        self.postgres.kill()
        try:
            yield
        finally:
            self.postgres.start()
            self.connect_upstream()

    def in_background(self, sql: str) -> tuple[Connection, Future[psycopg.Error | None]]:
        """Starts a statement in a new session on Freshet, and returns the session and the statement's error."""
        session = self.connect()
        return session, self.start(session, sql)

    def start(self, session: Connection, sql: str) -> Future[psycopg.Error | None]:
        """Runs a statement on another thread. If it still runs at the end of the test, it is cancelled."""
        outcome = self.stack.enter_context(ThreadPoolExecutor(1)).submit(attempt, session, sql)
        self.stack.callback(lambda: None if outcome.done() else session.cancel())
        return outcome

    def up(self, *statements: str) -> None:
        """Each argument is one transaction."""
        for sql in statements:
            run(self.upstream, sql)

    def do(self, *statements: str) -> None:
        for sql in statements:
            run(self.here, sql)

    def source_statement(self, options: dict[str, str] | None = None) -> str:
        return follower.create_source(self.postgres.source_options(self.database) | (options or {}))

    def create_source(self, options: dict[str, str] | None = None) -> None:
        self.do(self.source_statement(options))

    def create_orders(self, count: int = 100) -> None:
        """Creates the upstream table that most tests follow."""
        self.up(
            "CREATE TABLE orders (id int PRIMARY KEY, region varchar(10), amount int)",
            f"INSERT INTO orders SELECT i, 'r' || i % 5, i FROM generate_series(1, {count}) i",
        )

    def follow_orders(self, options: dict[str, str] | None = None) -> None:
        """Sets up the usual scene: `orders` is followed, beneath the view `revenue`."""
        self.create_orders()
        self.create_source(options)
        self.follow("orders")
        self.create_revenue()

    def create_revenue(self) -> None:
        self.create_view("revenue", "SELECT region, count(*), sum(amount) FROM orders GROUP BY region")

    def follow(self, *tables: str) -> None:
        self.do(*map(follow_statement, tables))

    def follow_slowly(self, table: str, rows_per_second: int) -> None:
        """Starts the table's first copy in the background."""
        session = self.connect()
        run(session, f"SET background_ddl = true; SET backfill_rate_limit = {rows_per_second}")
        run(session, follow_statement(table))

    def hold_copy(self, table: str, after_rows: int = 1) -> int:
        """Pauses a first copy part of the way, and returns the rows that it has done."""
        eventually("the copy makes progress", lambda: (self.job(table, "rows_done") or 0) >= after_rows)
        self.do(f"ALTER TABLE {table} SET backfill_rate_limit = 0")
        self.assertEqual(self.table_state(table), "copying")
        return int(self.job(table, "rows_done"))

    def release_copy(self, table: str) -> None:
        self.do(f"ALTER TABLE {table} SET backfill_rate_limit = DEFAULT")

    def create_view(self, name: str, query: str) -> None:
        """Creates a materialized view here, which `assert_same` compares with the query's result upstream."""
        self.do(f"CREATE MATERIALIZED VIEW {name} AS {query}")
        self.views[name] = query

    def job(self, relation: str, column: str) -> Any:
        return value(self.here, f"SELECT {column} FROM freshet_catalog.jobs WHERE id = '{relation}'::regclass::oid")

    def source(self, column: str) -> Any:
        return value(self.here, f"SELECT {column} FROM freshet_catalog.sources WHERE name = 'shop'")

    def table_state(self, table: str) -> str:
        return str(value(self.here, f"SELECT state FROM freshet_catalog.source_tables WHERE name = '{table}'"))

    def await_state(self, state: str) -> None:
        eventually(f"the source is {state}", lambda: self.source("state") == state)

    def await_upstream(self, condition: str) -> None:
        eventually(condition, lambda: value(self.admin, f"SELECT {condition}"))

    def pause(self) -> None:
        """Returns once the upstream has noticed that the slot is free."""
        self.do("ALTER SOURCE shop PAUSE")
        self.await_upstream("NOT EXISTS (SELECT FROM pg_replication_slots WHERE active)")

    def published(self) -> list[str]:
        return [name for (name,) in rows(self.admin, "SELECT tablename FROM pg_publication_tables ORDER BY 1")]

    def relations(self) -> set[str]:
        """The tables and views that Freshet has in the schema `public`."""
        place = "relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v', 'm')"
        return {name for (name,) in rows(self.here, f"SELECT relname FROM pg_class WHERE {place}")}

    def log(self) -> str:
        """What Freshet has logged during this test."""
        return self.freshet.log()[self.log_start :]

    def assert_same(self, *relations: str) -> None:
        """Waits for the source, and compares these relations and all of `views` with the upstream's."""
        self.do("WAIT FOR SOURCE shop", "WAIT")
        for relation in (*relations, *self.views):
            try:
                follower.check_same(self.here, self.upstream, relation, self.views.get(relation))
            except psycopg.Error as error:
                self.fail(f"{error}\n{rows(self.here, 'SELECT * FROM freshet_catalog.source_errors')}")

    def assert_fails(self, sql: str, sqlstate: str | None = None, session: Connection | None = None) -> psycopg.Error:
        error = attempt(session or self.here, sql)
        assert error, f"{sql} should fail"
        if sqlstate:
            self.assertEqual(error.sqlstate, sqlstate, error)
        else:
            # A lost connection, an internal error or the session's timeout is not a refusal.
            self.assertNotIn(error.sqlstate, (None, "XX000", "57014"), error)
        return error

    def assert_remedy(self, sql: str, pattern: str) -> None:
        """The statement must fail with a hint, and the error or its hint must match the pattern."""
        error = self.assert_fails(sql)
        self.assertTrue(error.diag.message_hint, f"no hint comes with: {error}")
        self.assertRegex(told(error.diag), f"(?is){pattern}")

    def assert_notice(self, pattern: str) -> None:
        self.assertRegex("\n".join(self.notices), f"(?im){pattern}")

    def assert_stopped(self, table: str) -> None:
        """The table must have stopped by itself, with a hint, while its source goes on."""
        self.do("WAIT FOR SOURCE shop")
        self.assertEqual(self.table_state(table), "stopped")
        self.assert_notice(f"^WARNING: .*{table}")
        self.assert_fails(f"SELECT * FROM {table}", "55000")
        reason = f"SELECT error, hint FROM freshet_catalog.source_errors WHERE table_name LIKE '%{table}'"
        [(error, hint)] = rows(self.here, reason)
        self.assertTrue(error and hint, (error, hint))
        self.await_state("streaming")

    def assert_nothing_left(self) -> None:
        self.assertEqual(rows(self.here, "SELECT name FROM freshet_catalog.sources"), [])
        self.assertEqual(rows(self.admin, "SELECT slot_name FROM pg_replication_slots"), [])
        self.assertEqual(rows(self.admin, "SELECT pubname FROM pg_publication"), [])

    def watch_for_rebuild(self, view: str) -> Callable[[], None]:
        """Returns a check that the view is still the one that was filled before this call."""
        before = self.job(view, "(id, state, started_at, ended_at)::text")
        # A rebuild keeps this limit, so it could not end unnoticed.
        self.do(f"ALTER MATERIALIZED VIEW {view} SET backfill_rate_limit TO 0")

        def check() -> None:
            self.do("WAIT FOR SOURCE shop")
            self.assertEqual(rows(self.here, "SHOW JOBS"), [])
            self.assertEqual(self.job(view, "(id, state, started_at, ended_at)::text"), before)

        return check


def follow_statement(table: str) -> str:
    return f"CREATE TABLE {table} (*) FROM shop TABLE 'public.{table}'"


def told(report: psycopg.errors.Diagnostic) -> str:
    """The message, detail and hint of an error or a notice, on one line."""
    return " ".join(filter(None, (report.message_primary, report.message_detail, report.message_hint)))
