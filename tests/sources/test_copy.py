"""A table's first copy: how it meets the stream, and how it behaves as a job."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..faults.server import PATIENCE_SECONDS, eventually, rows, run, value
from .case import LARGE_TEXT, SourceCase, follow_statement


class Boundary(SourceCase):
    @contextmanager
    def committed_but_invisible(self, sql: str) -> Iterator[None]:
        """The commit is in the WAL and is decoded, but no snapshot sees it while it waits for an absent standby."""
        writer = self.upstream_session()
        run(writer, "SET synchronous_commit = on")
        with self.postgres.configured(synchronous_commit="local", synchronous_standby_names="absent"):
            # Commits wait only once the checkpointer has read the new settings.
            run(self.admin, "CHECKPOINT")
            writing = self.start(writer, sql)
            self.await_upstream("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')")
            written = value(self.admin, "SELECT pg_current_wal_flush_lsn()")
            self.await_upstream(f"bool_or(sent_lsn >= '{written}') FROM pg_stat_replication")
            yield
            # This is time enough for a careless copy to finish.
            time.sleep(1)
            self.assertFalse(writing.done())
        self.assertIsNone(writing.result(PATIENCE_SECONDS))

    def test_a_commit_that_is_decoded_before_the_copy_but_visible_after(self) -> None:
        self.create_orders()
        self.up("CREATE TABLE bag AS SELECT 1 AS n; ALTER TABLE bag REPLICA IDENTITY FULL")
        self.create_source()
        write = "UPDATE orders SET amount = 0; DELETE FROM orders WHERE id > 90; INSERT INTO bag VALUES (1)"
        with self.committed_but_invisible(write):
            self.assertEqual(value(self.upstream, "SELECT count(*) FROM orders"), 100)
            self.follow_slowly("orders", -1)
            self.follow_slowly("bag", -1)
        self.assert_same("orders", "bag")

    def test_a_commit_that_is_decoded_during_the_copy_but_visible_after(self) -> None:
        self.create_orders(3000)
        self.create_source()
        self.follow_slowly("orders", 500)
        self.hold_copy("orders")
        write = "UPDATE orders SET amount = 0 WHERE id % 7 = 0; DELETE FROM orders WHERE id % 7 = 1"
        with self.committed_but_invisible(write):
            self.release_copy("orders")
        self.assert_same("orders")

    def test_a_transaction_that_wrote_before_the_table_was_published(self) -> None:
        self.create_orders()
        self.create_source()
        writer = self.upstream_session()
        run(writer, "BEGIN; UPDATE orders SET amount = 0 WHERE id < 50")
        self.follow_slowly("orders", -1)
        time.sleep(0.5)
        run(writer, "UPDATE orders SET amount = 1 WHERE id > 90; COMMIT")
        self.assert_same("orders")

    def test_keys_that_the_upstream_orders_differently(self) -> None:
        name = "(ARRAY['a', 'B', 'é', 'Z', '_c', 'D'])[i % 6 + 1] || i"
        self.up(
            'CREATE TABLE people (name text COLLATE "en-x-icu" PRIMARY KEY, n int, bio text)',
            f"""INSERT INTO people SELECT {name}, i, CASE WHEN i % 50 = 0 THEN {LARGE_TEXT} END
                FROM generate_series(1, 3000) i""",
        )
        self.assertTrue(value(self.upstream, 'SELECT min(name) <> min(name COLLATE "C") FROM people'))
        self.create_source()
        self.follow_slowly("people", 1000)
        self.hold_copy("people", after_rows=600)
        # Rows cross the copy's position in both directions, some with a TOAST value that the stream leaves out.
        self.up(
            "UPDATE people SET n = -n WHERE n % 4 = 0; DELETE FROM people WHERE n % 11 = 0",
            "UPDATE people SET name = '_' || name WHERE n % 3 = 0",
            "UPDATE people SET name = 'zz' || name WHERE n % 5 = 0",
            f"INSERT INTO people SELECT {name}, i FROM generate_series(4000, 4100) i",
        )
        self.restart_freshet()
        self.release_copy("people")
        self.do("WAIT")
        self.create_view("initials", "SELECT left(name, 1), sum(n), max(md5(bio)) FROM people GROUP BY 1")
        self.assert_same("people")

    def test_row_security_never_thins_a_copy(self) -> None:
        self.create_orders()
        self.up(
            "ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
            "CREATE POLICY few ON orders USING (id <= 10)",
        )
        self.assertEqual(value(self.upstream, "SELECT count(*) FROM orders"), 10)
        self.create_source()
        self.assert_remedy(follow_statement("orders"), "row.*security.*BYPASSRLS")
        self.assertEqual(self.relations(), set())
        run(self.admin, f"ALTER ROLE {self.database} BYPASSRLS")
        self.connect_upstream()
        self.follow("orders")
        self.assertEqual(value(self.here, "SELECT count(*) FROM orders"), 100)
        self.assert_same("orders")

    def test_the_upstreams_settings_change_no_value_and_end_no_copy(self) -> None:
        insert = """INSERT INTO {} SELECT i, '2024-02-03', '2024-02-03 04:05:06+00', '-1 day -02:00', 1 / 3.0::float8,
                                          '\\x5c00ff', 'é🙂' FROM generate_series({}) i"""
        columns = "day date, at timestamptz, span interval, third float8, bytes bytea, note text"
        self.up(
            f"CREATE TABLE keyed (id int PRIMARY KEY, {columns})",
            "CREATE TABLE bag (LIKE keyed); ALTER TABLE bag REPLICA IDENTITY FULL",
        )
        self.up(insert.format("keyed", "1, 600"), insert.format("bag", "1, 600"))
        for setting in (
            "DateStyle = 'SQL, DMY'",
            "IntervalStyle = sql_standard",
            "TimeZone = 'Asia/Kolkata'",
            "extra_float_digits = -10",
            "bytea_output = escape",
            "client_encoding = LATIN1",
            "search_path = nowhere",
            "statement_timeout = 100",
            "lock_timeout = 1",
            "idle_in_transaction_session_timeout = 100",
            # A client can turn this one off only after its login, which on a busy machine takes a moment.
            "idle_session_timeout = 700",
        ):
            run(self.admin, f"ALTER ROLE {self.database} SET {setting}")
        log_start = len(self.postgres.log())
        self.create_source()
        self.follow_slowly("keyed", 400)
        self.follow_slowly("bag", 400)
        self.up("BEGIN; LOCK keyed; SELECT pg_sleep(0.6); COMMIT")
        self.do("WAIT FOR SOURCE shop")
        self.up(insert.format("keyed", "601, 610"), insert.format("bag", "601, 610"), "DELETE FROM bag WHERE id < 5")
        self.assert_same("keyed", "bag")
        self.assertNotRegex(self.postgres.log()[log_start:], "due to .* timeout")


class Job(SourceCase):
    def setUp(self) -> None:
        super().setUp()
        self.create_orders(3000)
        self.up("ANALYZE orders")
        self.create_source()

    def test_a_copy_shows_its_progress_and_can_be_throttled(self) -> None:
        self.follow_slowly("orders", 500)
        self.hold_copy("orders")
        [(id, statement, progress)] = rows(self.here, "SHOW JOBS")
        self.assertEqual(int(id), value(self.here, "SELECT 'orders'::regclass::oid"))
        self.assertIn("orders", statement)
        self.assertRegex(progress, r"^\d\d?\.\d\d% \([1-9]\d*/3000\)$")
        self.assert_fails("SELECT * FROM orders", "55000")

        self.do("SET background_ddl = true")
        self.create_revenue()
        self.assertEqual((self.job("orders", "state"), self.job("revenue", "state")), ("paused", "queued"))
        self.assert_fails("SELECT * FROM revenue", "55000")
        # A chunk that was under way may still land.
        time.sleep(0.5)
        done = self.job("orders", "rows_done")
        time.sleep(1)
        self.assertEqual(self.job("orders", "rows_done"), done)

        self.release_copy("orders")
        self.assert_same("orders")
        self.assertEqual((self.job("orders", "state"), self.table_state("orders")), ("finished", "following"))
        self.assertEqual(rows(self.here, "SHOW JOBS"), [])

    def test_cancelling_a_copy_drops_the_table_and_its_queued_view(self) -> None:
        self.follow_slowly("orders", 0)
        self.do("SET background_ddl = true")
        self.create_revenue()
        self.do(f"CANCEL JOBS {self.job('orders', 'id')}")
        self.assertEqual(self.relations(), set())
        eventually("the table leaves the publication", lambda: not self.published())
        self.follow("orders")
        self.create_revenue()
        self.assert_same("orders")

    def test_a_foreground_copy_ends_when_its_statement_is_cancelled(self) -> None:
        session = self.connect()
        run(session, "SET backfill_rate_limit = 100")
        creating = self.start(session, follow_statement("orders"))
        eventually("the job is listed", lambda: rows(self.here, "SHOW JOBS"))
        self.assertFalse(creating.done())
        session.cancel()
        error = creating.result(PATIENCE_SECONDS)
        self.assertEqual(error and error.sqlstate, "57014")
        self.assertEqual((self.relations(), rows(self.here, "SHOW JOBS")), (set(), []))

    def test_a_copy_resumes_after_either_side_is_killed(self) -> None:
        session = self.connect()
        run(session, "SET backfill_rate_limit = 1000")
        self.start(session, follow_statement("orders"))
        eventually("the job is listed", lambda: rows(self.here, "SHOW JOBS"))
        done = self.hold_copy("orders", after_rows=500)
        # These rows are copied already. A change that bypasses the stream shows whether they are read again.
        publication = self.source("publication_name")
        self.freshet.kill()
        self.up(
            f"ALTER PUBLICATION {publication} SET (publish = 'insert')",
            "UPDATE orders SET region = 'reread' WHERE id <= 500",
            f"ALTER PUBLICATION {publication} SET (publish = 'insert, update, delete, truncate')",
        )
        with self.upstream_killed():
            self.restart_freshet()
            self.assertGreaterEqual(self.job("orders", "rows_done"), done)
            self.assert_fails("SELECT * FROM orders", "55000")
        self.release_copy("orders")
        self.do("WAIT FOR SOURCE shop")
        self.assertEqual(value(self.here, "SELECT count(*) FROM orders WHERE region = 'reread'"), 0)
        self.up("UPDATE orders SET region = 'streamed' WHERE id <= 500")
        self.assert_same("orders")

    def test_a_keyless_copy_starts_over_without_duplicates(self) -> None:
        self.up("CREATE TABLE bag AS SELECT amount % 10 AS n FROM orders; ALTER TABLE bag REPLICA IDENTITY FULL")
        self.follow_slowly("bag", 1000)
        self.hold_copy("bag")
        self.up("DELETE FROM bag WHERE n = 1; INSERT INTO bag VALUES (2)")
        self.restart_freshet()
        self.release_copy("bag")
        self.up("UPDATE bag SET n = 4 WHERE n = 3")
        self.assert_same("bag")
        self.await_upstream("count(*) = 1 FROM pg_replication_slots")

    def test_at_most_four_tables_are_copied_at_once(self) -> None:
        tables = [f"t{number}" for number in range(6)]
        for table in tables:
            self.up(f"CREATE TABLE {table} (LIKE orders INCLUDING ALL); INSERT INTO {table} TABLE orders LIMIT 500")
            self.follow_slowly(table, 20)
        eventually("four copies run", lambda: [self.job(it, "state") for it in tables].count("backfilling") >= 4)
        self.assertEqual(sorted(self.job(it, "state") for it in tables), ["backfilling"] * 4 + ["queued"] * 2)
        for table in tables:
            self.release_copy(table)
        self.assert_same(*tables)
