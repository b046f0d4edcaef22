"""Running a source: pausing, changing, dropping, restoring and watching it."""

from __future__ import annotations

import json
import re
import time
import urllib.request
from datetime import timedelta
from typing import Any

from ..faults.server import Server, eventually, rows, run, value
from . import follower
from .case import SourceCase


class Control(SourceCase):
    def setUp(self) -> None:
        super().setUp()
        self.follow_orders()

    def test_a_pause_outlasts_a_restart(self) -> None:
        self.pause()
        self.up("DELETE FROM orders WHERE id <= 10")
        self.restart_freshet()
        time.sleep(0.5)
        self.assertEqual(self.source("state"), "paused")
        self.assertEqual(value(self.here, "SELECT count(*) FROM orders"), 100)
        self.assert_fails("WAIT FOR SOURCE shop", "55000")
        self.do("ALTER SOURCE shop RESUME")
        self.assert_same("orders")

    def test_set_changes_an_option_for_good(self) -> None:
        self.assert_fails("ALTER SOURCE shop SET (nonsense = 'x')")
        run(self.admin, f"ALTER ROLE {self.database} PASSWORD 'rotated'")
        self.do("ALTER SOURCE shop SET (password = 'rotated', auto.schema.change = 'true',)")
        self.restart_freshet()
        self.assertRegex(rows(self.here, "SHOW CREATE SOURCE shop")[0][-1], r"auto\.schema\.change\W+true")
        self.up("ALTER TABLE orders ADD note text DEFAULT 'n'")
        self.assert_same("orders")

    def test_a_table_stays_readable_during_a_resync(self) -> None:
        assert_not_rebuilt = self.watch_for_rebuild("revenue")
        self.do("SET background_ddl = true", "SET backfill_rate_limit = 0", "ALTER SOURCE shop RESYNC")
        self.assertEqual(self.table_state("orders"), "resyncing")
        self.assertEqual(value(self.here, "SELECT sum(count) FROM revenue"), 100)
        self.up("DELETE FROM orders WHERE id <= 10")
        self.restart_freshet()
        self.release_copy("orders")
        assert_not_rebuilt()
        self.assert_same("orders")

    def test_dropping_a_table_and_then_the_source(self) -> None:
        self.assert_fails(self.source_statement(), "42710")
        self.assert_fails("DROP SOURCE shop", "2BP01")
        self.do("DROP TABLE orders CASCADE")
        eventually("the table leaves the publication", lambda: not self.published())
        self.do("DROP SOURCE shop", "DROP SOURCE IF EXISTS shop")
        self.assert_fails("DROP SOURCE shop", "42704")
        self.assert_nothing_left()

    def test_cascade_drops_tables_and_views(self) -> None:
        self.do("DROP SOURCE shop CASCADE")
        self.assertEqual(self.relations(), set())
        self.assert_nothing_left()

    def test_dropping_without_the_upstream_says_what_is_left(self) -> None:
        slot, publication = self.source("slot_name"), self.source("publication_name")
        with self.upstream_killed():
            self.do("DROP SOURCE shop CASCADE")
        self.assert_notice(f"^WARNING: .*pg_drop_replication_slot\\('{slot}'\\)")
        self.assert_notice(f"DROP PUBLICATION .*{publication}")
        self.assertEqual((self.relations(), rows(self.here, "SHOW SOURCES")), (set(), []))

    def test_a_restored_backup_leaves_the_slot_to_the_live_server(self) -> None:
        restored = self.stack.enter_context(Server())
        self.do(f"BACKUP TO '{restored.data}'")
        self.up("DELETE FROM orders WHERE id <= 10")
        # The second start must remember that this was a backup.
        restored.start()
        restored.start()
        # The slot is now free for the taking.
        self.pause()
        with follower.connect(restored) as session:
            self.assertEqual(value(session, "SELECT state FROM freshet_catalog.sources"), "paused")
            self.assertEqual(value(session, "SELECT sum(count) FROM revenue"), 100)
            run(session, "DROP SOURCE shop CASCADE")
        self.do("ALTER SOURCE shop RESUME")
        self.up("DELETE FROM orders WHERE id <= 20")
        self.assert_same("orders")


class Watching(SourceCase):
    def fetch(self, path: str) -> str:
        with urllib.request.urlopen(f"{self.freshet.monitor_url.rstrip('/')}/{path}") as response:
            return str(response.read().decode())

    def metrics(self) -> dict[str, float]:
        lines = re.findall(r'^freshet_source_(\w+)\{name="shop"\} (\S+)$', self.fetch("metrics"), re.MULTILINE)
        return {name: float(number) for name, number in lines}

    def status(self, *fields: str) -> list[Any]:
        [source] = json.loads(self.fetch("status.json"))["sources"]
        return [source[field] for field in fields]

    def test_a_healthy_source(self) -> None:
        self.follow_orders()
        changes = self.metrics()["changes_total"]
        before = value(self.admin, "SELECT pg_current_wal_lsn()")
        self.up("DELETE FROM orders WHERE id <= 7")
        self.assert_same("orders")

        self.assertEqual([row[0] for row in rows(self.here, "SHOW SOURCES")], ["shop"])
        columns = "SELECT connector, state, slot_name, publication_name, error, warning FROM freshet_catalog.sources"
        [names] = rows(self.admin, "SELECT slot_name, pubname FROM pg_replication_slots, pg_publication")
        self.assertEqual(rows(self.here, columns), [("postgres-cdc", "streaming", *names, None, None)])
        self.assertRegex(names[0], r"^freshet_shop_\w+$")
        position = f"'{self.source('position')}'::pg_lsn"
        self.assertTrue(value(self.admin, f"SELECT {position} > '{before}' AND {position} <= pg_current_wal_lsn()"))
        self.assertLess(self.source("lag"), timedelta(seconds=10))
        self.assertGreaterEqual(self.source("retained_wal_bytes"), 0)
        table = (value(self.here, "SELECT 'orders'::regclass::oid"), "public", "orders", "shop", "public.orders")
        self.assertEqual(rows(self.here, "TABLE freshet_catalog.source_tables"), [(*table, "following", None)])

        metrics = self.metrics()
        self.assertLess(metrics.pop("lag_seconds"), 10)
        self.assertGreaterEqual(metrics.pop("retained_wal_bytes"), 0)
        self.assertEqual(metrics, {"up": 1, "changes_total": changes + 7, "has_error": 0, "stopped_tables": 0})
        fields = ("name", "state", "changes", "error", "hint", "warning", "tables", "stopped_tables")
        self.assertEqual(self.status(*fields), ["shop", "streaming", changes + 7, None, None, None, 1, 0])
        self.assertEqual(self.freshet.faults(self.log_start), "")
        self.assertIn('the source has been created source="shop"', self.log())

    def test_a_stopped_table_and_a_lost_upstream(self) -> None:
        self.follow_orders()
        self.up("DROP TABLE orders")
        self.assert_stopped("orders")
        self.assertIn("orders", self.source("error"))
        self.assertIn("orders", self.freshet.faults(self.log_start))
        self.assertEqual([self.metrics()[name] for name in ("up", "has_error", "stopped_tables")], [1, 1, 1])
        self.assertEqual(self.status("error", "stopped_tables"), [self.source("error"), 1])
        with self.upstream_killed():
            self.await_state("reconnecting")
            self.assertEqual((self.metrics()["up"], self.status("state")), (0, ["reconnecting"]))

    def test_lag_grows_behind_a_backlog(self) -> None:
        self.follow_orders({"source_rate_limit": "10"})
        self.up(*(f"UPDATE orders SET amount = 0 WHERE id % 20 = {n}" for n in range(20)))
        eventually("the lag shows", lambda: (self.source("lag") or timedelta()) > timedelta(seconds=1))
        self.do("ALTER SOURCE shop SET (source_rate_limit = 100000)")
        self.assert_same("orders")
        self.assertLess(self.source("lag"), timedelta(seconds=1))

    def test_a_paused_source_warns_before_its_slot_fills_the_disk(self) -> None:
        self.stack.enter_context(self.postgres.configured(max_slot_wal_keep_size="64MB"))
        self.follow_orders()
        self.pause()
        self.up("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 34 << 20))")
        eventually("the source warns", lambda: self.source("warning"))
        self.assertGreater(self.source("retained_wal_bytes"), 32 << 20)
        self.assertIn("WAL", self.log())
        self.assertIn("WAL", self.status("warning")[0])
        self.do("ALTER SOURCE shop RESUME")
        self.assert_same("orders")
