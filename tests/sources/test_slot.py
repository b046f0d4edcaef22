"""The replication slot and its connection: creating it, losing it, keeping it moving and reconnecting."""

from __future__ import annotations

import socket
import time

from ..faults.server import PATIENCE_SECONDS, eventually, rows, run, value
from . import follower
from .case import SourceCase
from .mocks import serving
from .postgres import Postgres

WALSENDER = "SELECT active_pid FROM pg_replication_slots"


class Creation(SourceCase):
    def test_creating_a_slot_waits_for_open_transactions_and_can_be_cancelled(self) -> None:
        self.create_orders()
        blocker = self.upstream_session()
        run(blocker, "BEGIN; INSERT INTO orders VALUES (0, 'open', 0)")

        session, creating = self.in_background(self.source_statement())
        eventually("a notice comes", lambda: self.notices or creating.done())
        self.assert_notice("^NOTICE: .*transaction")
        self.assertEqual(self.source("state"), "creating")
        session.cancel()
        error = creating.result(PATIENCE_SECONDS)
        self.assertEqual(error and error.sqlstate, "57014")
        self.await_upstream("NOT EXISTS (SELECT FROM pg_replication_slots UNION ALL SELECT FROM pg_publication)")
        self.assert_nothing_left()

        _, creating = self.in_background(self.source_statement())
        self.await_upstream("EXISTS (SELECT FROM pg_replication_slots)")
        # pgoutput fails on a change that is older than the publication.
        self.assertEqual(value(self.admin, "SELECT count(*) FROM pg_publication"), 1)
        self.up("UPDATE orders SET amount = 0 WHERE id = 1")
        self.assertFalse(creating.done())
        run(blocker, "COMMIT")
        self.assertIsNone(creating.result(PATIENCE_SECONDS))
        self.follow("orders")
        self.create_revenue()
        self.up("UPDATE orders SET amount = 0 WHERE id = 2")
        self.assert_same("orders")


class Gaps(SourceCase):
    """In each test the source misses a change, and must stop rather than go on without it."""

    def setUp(self) -> None:
        super().setUp()
        self.follow_orders()
        self.assert_same("orders")
        self.slot = self.source("slot_name")
        self.pause()
        self.up("UPDATE orders SET amount = -1 WHERE id = 1; DELETE FROM orders WHERE id = 2")

    def assert_stops_until_resync(self, reason: str) -> None:
        before = follower.printed(self.here, "SELECT * FROM orders")
        self.up("INSERT INTO orders VALUES (0, 'after', 5)")
        self.do("ALTER SOURCE shop RESUME")
        self.await_state("stopped")
        [(error, hint)] = rows(self.here, "SELECT error, hint FROM freshet_catalog.source_errors")
        self.assertRegex(error, reason)
        self.assertIn("RESYNC", hint)
        self.assert_fails("WAIT FOR SOURCE shop", "55000")
        self.assertEqual(follower.printed(self.here, "SELECT * FROM orders"), before)

        assert_not_rebuilt = self.watch_for_rebuild("revenue")
        subscriber = self.connect()
        run(subscriber, "BEGIN; DECLARE changes CURSOR FOR SUBSCRIBE orders")
        self.assertEqual(len(rows(subscriber, "FETCH 100 FROM changes")), 100)
        self.do("ALTER TABLE orders RESYNC")
        assert_not_rebuilt()
        self.up("INSERT INTO orders VALUES (999, 'last', 0)")
        changes: list[tuple[int, int]] = []
        while (999, 1) not in changes:
            changes += [(id, diff) for _, diff, id, *_ in rows(subscriber, "FETCH ALL FROM changes")]
        self.assertEqual(sorted(changes), [(0, 1), (1, -1), (1, 1), (2, -1), (999, 1)])
        self.assert_same("orders")
        self.assertEqual(value(self.admin, "SELECT count(*) FROM pg_replication_slots WHERE NOT temporary"), 1)

    def test_an_advanced_slot(self) -> None:
        run(self.admin, f"SELECT pg_replication_slot_advance('{self.slot}', pg_current_wal_lsn())")
        self.assert_stops_until_resync("slot")

    def test_a_dropped_slot(self) -> None:
        run(self.admin, f"SELECT pg_drop_replication_slot('{self.slot}')")
        self.assert_stops_until_resync("slot")

    def test_an_invalidated_slot(self) -> None:
        with self.postgres.configured(max_slot_wal_keep_size="1MB"):
            while value(self.admin, "SELECT wal_status FROM pg_replication_slots") != "lost":
                run(self.admin, "SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()")
                run(self.admin, "CHECKPOINT")
        self.assert_stops_until_resync("slot")

    def test_another_cluster_at_the_same_address(self) -> None:
        publication, shared = self.source("publication_name"), self.postgres
        orders = rows(self.upstream, "SELECT * FROM orders")
        self.stack.enter_context(self.upstream_killed())
        self.stack.callback(setattr, self, "postgres", shared)
        self.postgres = self.stack.enter_context(Postgres(shared.port))
        self.postgres.start()
        self.postgres.create_database(self.database)
        self.connect_upstream()
        # Everything but the system identifier looks as it did.
        self.create_orders(0)
        self.upstream.cursor().executemany("INSERT INTO orders VALUES (%s, %s, %s)", orders)
        self.up(
            f"CREATE PUBLICATION {publication} FOR TABLE orders WITH (publish_via_partition_root)",
            f"SELECT pg_create_logical_replication_slot('{self.slot}', 'pgoutput')",
        )
        self.assert_stops_until_resync("system|another")
        self.do("DROP SOURCE shop CASCADE")


class Liveness(SourceCase):
    def test_the_slot_moves_while_the_followed_tables_are_idle(self) -> None:
        self.follow_orders()
        self.up("CREATE TABLE unfollowed AS SELECT generate_series(1, 20000)")
        written = value(self.admin, "SELECT pg_current_wal_lsn()")
        self.await_upstream(f"confirmed_flush_lsn >= '{written}' FROM pg_replication_slots")
        # Had it confirmed a position without storing it, the source would now find its slot advanced.
        self.restart_freshet()
        self.up("DELETE FROM orders WHERE id < 10")
        self.assert_same("orders")

    def test_a_throttled_source_keeps_its_connection(self) -> None:
        self.stack.enter_context(self.postgres.configured(wal_sender_timeout="3s"))
        self.up("CREATE TABLE pages (id serial PRIMARY KEY, body text); ALTER TABLE pages ALTER body SET STORAGE PLAIN")
        self.create_source({"source_rate_limit": "500"})
        self.follow("pages")
        self.create_view("sizes", "SELECT count(*), sum(length(body)) FROM pages")
        self.assert_same("pages")
        walsender, started = value(self.admin, WALSENDER), time.monotonic()
        # These 21 MB overfill the socket's buffers, so the upstream's keepalives are stuck behind them.
        insert = "INSERT INTO pages (body) SELECT repeat('x', 7000) FROM generate_series(1, {})"
        self.up(insert.format(2500), *[insert.format(50)] * 10)
        self.do("WAIT FOR SOURCE shop")
        self.assertGreater(time.monotonic() - started, 4, "source_rate_limit had no effect")
        self.assertEqual(value(self.admin, WALSENDER), walsender)
        self.assert_same("pages")

    def test_the_source_reconnects_with_back_off(self) -> None:
        self.follow_orders()
        attempts: list[socket.socket] = []
        with self.upstream_killed(), serving(attempts.append, self.postgres.port):
            self.await_state("reconnecting")
            self.assertTrue(self.source("error"))
            _, waiting = self.in_background("WAIT FOR SOURCE shop")
            time.sleep(1.5)
            early = len(attempts)
            time.sleep(1.5)
            self.assertIn(early, range(1, 30))
            self.assertLessEqual(len(attempts) - early, min(early, 6))
            self.assertFalse(waiting.done())
            self.assertEqual(value(self.here, "SELECT count(*) FROM orders"), 100)
        self.assertIsNone(waiting.result(PATIENCE_SECONDS))
        self.up("DELETE FROM orders WHERE id < 10")
        self.assert_same("orders")
        self.assertIsNone(self.source("error"))

    def test_the_upstream_can_shut_down_while_it_is_followed(self) -> None:
        """A fast shutdown waits until each walsender's client has confirmed all that it was sent."""
        self.follow_orders()
        self.up("DELETE FROM orders WHERE id < 10", "CREATE TABLE unfollowed AS SELECT 1")
        started = time.monotonic()
        self.postgres.start()
        self.assertLess(time.monotonic() - started, 15)
        self.connect_upstream()
        self.up("DELETE FROM orders WHERE id < 20")
        self.assert_same("orders")
