"""Power cuts at chosen moments. Each test also runs without the sync that it is about, to show that it would notice."""

from __future__ import annotations

import random
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from . import rounds
from .server import Server, attempt, check_view, eventually, rows, run, value

# A job that has changes is checkpointed within 10 seconds, and then the log of its table can be trimmed.
SECONDS_UNTIL_TRIMMED = 14


def ingest_after_an_unsynced_epoch(skipped_sync: str) -> list[tuple[int, int]]:
    with Server(has_faulty_disk=True) as server, ThreadPoolExecutor() as pool:
        server.environment["FRESHET_FAIL_SKIP"] = skipped_sync
        server.start()
        with server.connect() as session:
            run(
                session, "CREATE TABLE earlier (id int PRIMARY KEY); CREATE TABLE later (id int PRIMARY KEY, body text)"
            )
        with server.connect() as first, server.connect() as second:
            server.arm("hold epoch-syncing")
            held = pool.submit(attempt, first, "INSERT INTO earlier VALUES (1)")
            try:
                eventually("the first epoch waits for its sync", server.has_reached_fail_point)
                server.arm("crash epoch-written")
                attempt(second, "INSERT INTO later SELECT i, repeat('x', 4000) FROM generate_series(1, 600) i")
            finally:
                server.kill()
                held.result()
        server.disk.cut_power()
        server.start()
        with server.connect() as session:
            return rows(session, "SELECT (SELECT count(*) FROM earlier), (SELECT count(*) FROM later)")


def is_rebuilt_after_a_trim(skipped_sync: str) -> bool:
    """Cuts the power once a change log has been trimmed. The view must have the right rows in any case."""
    query = "SELECT id % 10 AS digit, sum(length(body)) AS bytes FROM t GROUP BY 1"
    with Server(has_faulty_disk=True) as server:
        server.start()
        with server.connect() as session:
            run(session, "CREATE TABLE t (id serial PRIMARY KEY, body text)")
            run(session, f"CREATE MATERIALIZED VIEW v AS {query}")
        server.environment["FRESHET_FAIL_SKIP"] = skipped_sync
        server.start()
        with server.connect() as session:
            deadline, written = time.monotonic() + SECONDS_UNTIL_TRIMMED, 0
            # With --memory 32MB, a log is trimmed once 128 kB of it can go. Each commit also syncs the trims before it.
            while time.monotonic() < deadline:
                run(session, "INSERT INTO t (body) SELECT repeat(md5(i::text), 100) FROM generate_series(1, 10) i")
                written += 32_000
                assert value(session, "SELECT sum(bytes) FROM v") == written
                time.sleep(0.1)
        server.kill()
        server.disk.cut_power()
        server.start()
        with server.connect() as session:
            assert value(session, "SELECT sum(bytes) FROM v") == written
            run(session, "WAIT")
            check_view(session, "v", query)
        return "is rebuilt" in server.log()


class PowerCuts(unittest.TestCase):
    def test_the_random_cuts_notice_a_log_that_is_not_synced(self) -> None:
        with Server(has_faulty_disk=True) as server:
            server.environment["FRESHET_FAIL_SKIP"] = "log-sync"
            with self.assertRaisesRegex(AssertionError, "lost|should exist|should not exist"):
                rounds.play(server, "power", rounds=30, seed=1)

    def test_an_ingested_epoch_is_never_kept_without_the_one_before(self) -> None:
        self.assertEqual(ingest_after_an_unsynced_epoch(skipped_sync="none"), [(1, 600)])
        # Both epochs write the record of the last epoch, so the ingestion must also flush the earlier one.
        self.assertEqual(ingest_after_an_unsynced_epoch(skipped_sync="ingest-sync"), [(1, 600)])

    def test_a_change_log_is_trimmed_only_behind_a_synced_checkpoint(self) -> None:
        with ThreadPoolExecutor() as pool:
            with_sync, without_sync = pool.map(is_rebuilt_after_a_trim, ["none", "checkpoint-sync"])
        self.assertFalse(with_sync, "the view was rebuilt")
        self.assertTrue(without_sync, "the missing sync went unnoticed")

    def test_a_new_folder_keeps_its_first_commit(self) -> None:
        with Server(has_faulty_disk=True) as server:
            server.start()
            with server.connect() as session:
                run(session, "CREATE TABLE t AS SELECT 1 AS n")
            server.kill()
            server.disk.cut_power()
            server.start()
            with server.connect() as session:
                self.assertEqual(value(session, "SELECT n FROM t"), 1)

    def test_a_recycled_log_gives_nothing_of_its_earlier_life(self) -> None:
        dice = random.Random(1)
        with Server(has_faulty_disk=True) as server:
            server.start()
            with server.connect() as session:
                run(session, "CREATE TABLE t AS SELECT 0 AS n, repeat('x', 4000) FROM generate_series(1, 40)")
            for _ in range(4):
                with server.connect() as session:
                    first_names: dict[int, str] = {}
                    while True:
                        acknowledged = rows(session, "UPDATE t SET n = n + 1 RETURNING n")[0][0]
                        newest = max(server.data.glob("*.log"))
                        if first_names.setdefault(newest.stat().st_ino, newest.name) != newest.name:
                            break
                    # Each of these epochs is written over older records, and the last is not synced.
                    for _ in range(dice.randrange(5)):
                        acknowledged = rows(session, "UPDATE t SET n = n + 1 RETURNING n")[0][0]
                    server.arm("crash epoch-written")
                    attempt(session, "UPDATE t SET n = n + 1, repeat = repeat('y', 4000)")
                server.kill()
                server.disk.cut_power(dice)
                server.start()
                with server.connect() as session:
                    self.assertIn(value(session, "SELECT DISTINCT n FROM t"), (acknowledged, acknowledged + 1))
