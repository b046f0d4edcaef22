"""A disk that is full or fails, and is then mended."""

from __future__ import annotations

import errno
import tempfile
import time
import unittest
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg

from .disk import Call
from .server import Connection, Server, attempt, check_view, eventually, rows, run, value

QUERY = "SELECT k, count(*) AS n FROM t GROUP BY k"


class Outages(unittest.TestCase):
    def setUp(self) -> None:
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.server = self.stack.enter_context(Server(has_faulty_disk=True))
        self.server.start()
        self.disk, self.session = self.server.disk, self.connect()
        run(self.session, "CREATE TABLE t (id serial PRIMARY KEY, k int, padding text)")
        run(self.session, "INSERT INTO t (k) SELECT i % 10 FROM generate_series(1, 1000) i")
        run(self.session, f"CREATE MATERIALIZED VIEW v AS {QUERY}")

    def connect(self) -> Connection:
        connection = self.server.connect()
        self.stack.callback(connection.close)
        return connection

    def assert_fails(self, connection: Connection, sql: str, sqlstate: str, closes: bool = False) -> str:
        error = attempt(connection, sql)
        assert error, f"{sql} should fail"
        self.assertEqual((error.sqlstate, connection.closed), (sqlstate, closes), error)
        return str(error)

    def begin_outage(self, sql: str = "INSERT INTO t (k) VALUES (0)") -> None:
        """The statement's epoch reaches the log, so it is there afterwards."""
        self.disk.fail(errno.EIO, "sync")
        self.assert_fails(self.connect(), sql, "58030", closes=True)

    def end_outage(self) -> None:
        self.disk.mend()
        self.server.await_writes()

    def files_stay_the_same(self) -> bool:
        before = set(self.server.data.glob("*.sst"))
        time.sleep(2)
        return before == set(self.server.data.glob("*.sst"))

    def health(self) -> int:
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.server.monitor_url}healthz"):
                return 200
        except urllib.error.HTTPError as error:
            error.close()
            return error.code

    def test_writes_fail_reads_go_on_and_writes_resume(self) -> None:
        faults: list[tuple[int, Call, str, str]] = [
            (errno.ENOSPC, "write", "/", "53100"),
            (errno.EIO, "drop", "/", "58030"),
            (errno.EIO, "sync", ".log", "58030"),
        ]
        for number, call, path, sqlstate in faults:
            count = value(self.session, "SELECT count(*) FROM t")
            self.disk.fail(number, call, path)
            message = self.assert_fails(self.connect(), "INSERT INTO t (k) VALUES (1)", sqlstate, closes=True)
            self.assertRegex(message, rf"{self.server.data}/\d+\.log")
            time.sleep(0.3)
            for sql in ("INSERT INTO t (k) VALUES (-1)", "CREATE TABLE u ()", "DROP MATERIALIZED VIEW v"):
                self.assert_fails(self.session, sql, sqlstate)
            self.assertEqual(value(self.connect(), "SELECT count(*) FROM t"), count)
            check_view(self.session, "v", QUERY)
            self.assertEqual(self.health(), 503)

            self.end_outage()
            self.assertEqual(self.health(), 200)
            run(self.session, "INSERT INTO t (k) VALUES (2)")
            self.assertIn(value(self.session, "SELECT count(*) FROM t"), (count + 1, count + 2))
            self.assertEqual(rows(self.session, "SELECT FROM t WHERE k = -1"), [])
            check_view(self.session, "v", QUERY)
        stored = rows(self.session, "SELECT * FROM t ORDER BY id")
        self.server.kill()
        self.disk.cut_power()
        self.server.start()
        self.assertEqual(rows(self.connect(), "SELECT * FROM t ORDER BY id"), stored)

    def test_an_old_snapshot_is_read_to_its_end_and_then_harms_nothing(self) -> None:
        self.server.start()
        reader, writer = self.connect(), self.connect()
        run(reader, "BEGIN ISOLATION LEVEL REPEATABLE READ; DECLARE c CURSOR FOR SELECT id FROM t; FETCH 10 FROM c")
        old_files = list(self.server.data.glob("*.sst"))
        self.begin_outage()
        self.end_outage()
        run(writer, "TRUNCATE t; INSERT INTO t (k) VALUES (7)")
        eventually("an old file is merged away", lambda: not all(file.exists() for file in old_files))
        self.assertEqual(len(rows(reader, "FETCH ALL FROM c")), 990)
        self.assertEqual(value(reader, "SELECT sum(n) FROM v"), 1000)
        run(reader, "COMMIT")
        run(writer, "INSERT INTO t (k) VALUES (7)")
        self.server.start()
        self.assertEqual(rows(self.connect(), "SELECT * FROM v"), [(7, 2)])

    def test_a_transaction_cannot_overwrite_a_commit_that_was_in_doubt(self) -> None:
        self.begin_outage("UPDATE t SET k = k + 100 WHERE id = 10")
        run(self.session, "BEGIN; UPDATE t SET k = k + 1 WHERE id = 10")
        self.end_outage()
        self.assert_fails(self.session, "COMMIT", "40001")
        self.assertEqual(value(self.session, "UPDATE t SET k = k + 1 WHERE id = 10 RETURNING k"), 101)
        check_view(self.session, "v", QUERY)

    def test_ddl_that_was_in_doubt_appears_whole(self) -> None:
        self.begin_outage("BEGIN; ALTER SEQUENCE t_id_seq RESTART WITH 5000; ALTER TABLE t RENAME TO u; COMMIT")
        self.assertEqual(value(self.session, "SELECT count(*) FROM t"), 1000)
        self.end_outage()
        self.assertEqual(value(self.session, "INSERT INTO u (k) VALUES (0) RETURNING id"), 5000)

    def test_an_ingestion_whose_record_is_not_synced_is_taken_back(self) -> None:
        self.server.memory = "1GB"
        self.server.start()
        session, sql = self.connect(), "INSERT INTO u SELECT generate_series(1, 45000)"
        run(session, "CREATE TABLE u (k int)")
        # After this flush the ingestion is the next to write to the MANIFEST.
        run(session, f"BACKUP TO '{self.stack.enter_context(tempfile.TemporaryDirectory())}'")
        run(session, "INSERT INTO t (k) VALUES (1)")
        self.disk.fail(errno.EIO, "sync", "MANIFEST")
        self.assert_fails(self.connect(), sql, "58030", closes=True)
        self.end_outage()
        self.assertEqual(rows(session, "SELECT (SELECT count(*) FROM t), count(*) FROM u"), [(1001, 0)])
        run(session, sql)
        self.server.start()
        self.assertEqual(value(self.connect(), "SELECT count(*) FROM u"), 45000)

    def test_a_torn_log_is_recovered_once_logs_can_be_written_again(self) -> None:
        self.server.kill()
        with max(self.server.data.glob("*.log")).open("ab") as log:
            log.write(b"\x01\x02\x03\x04\x08\x00\x01 torn record")
        self.disk.fail(errno.ENOSPC, "write", ".log")
        self.assertFalse(self.server.try_start())
        self.assertIn("No space left", self.server.log())
        self.disk.mend()
        self.server.start()
        self.assertEqual(value(self.connect(), "SELECT sum(n) FROM v"), 1000)

    def test_a_subscription_ends_rather_than_miss_a_change(self) -> None:
        run(self.session, "BEGIN; DECLARE c CURSOR FOR SUBSCRIBE v; FETCH ALL FROM c")
        self.begin_outage()
        self.end_outage()
        self.assert_fails(self.session, "FETCH ALL FROM c", "58030")

    def test_a_background_job_goes_on_and_a_foreground_job_is_removed(self) -> None:
        creator = self.connect()
        run(creator, "SET backfill_rate_limit = 1")
        run(self.session, "SET background_ddl = true; SET backfill_rate_limit = 0")
        run(self.session, f"CREATE MATERIALIZED VIEW behind AS {QUERY}")
        with ThreadPoolExecutor() as pool:
            sql = f"CREATE MATERIALIZED VIEW before AS {QUERY}"
            creation = pool.submit(self.assert_fails, creator, sql, "58030", closes=True)
            run(self.session, "ALTER MATERIALIZED VIEW behind SET backfill_rate_limit TO 500")
            eventually("both jobs run", lambda: len(rows(self.session, "SHOW JOBS")) == 2)
            self.disk.fail(errno.EIO, "sync")
            creation.result()
        self.end_outage()
        run(self.session, "WAIT")
        self.assertEqual(sorted(rows(self.session, "SHOW MATERIALIZED VIEWS")), [("behind",), ("v",)])
        check_view(self.session, "behind", QUERY)

    def test_a_temporary_file_fails_only_its_transaction(self) -> None:
        run(self.session, "CREATE MATERIALIZED VIEW wide AS SELECT id, padding, generate_series(1, 10) FROM t")
        self.disk.fail(errno.ENOSPC, "write", "/spill/")
        # The first spills in its transaction, and the second in its epoch.
        for count in (1000, 200):
            sql = f"UPDATE t SET k = -1, padding = repeat('x', 4000) WHERE id <= {count}"
            self.assertIn("temporary file", self.assert_fails(self.session, sql, "53100"))
            run(self.session, "INSERT INTO t (k) VALUES (1)")
        # This one fails while its sorted files are built.
        self.disk.fail(errno.EIO, "write", "/0.sst")
        self.assert_fails(self.session, sql, "58030")
        self.assertEqual((self.health(), rows(self.session, "SELECT FROM t WHERE k = -1")), (200, []))
        self.disk.mend()
        run(self.session, sql)
        check_view(self.session, "v", QUERY)

    def test_a_chunk_whose_file_fails_is_read_again(self) -> None:
        self.server.memory = "1GB"
        self.server.start()
        session, query = self.connect(), "SELECT id, generate_series(1, 160) AS i FROM t"
        self.disk.fail(errno.ENOSPC, "write", "/spill/")
        run(session, "SET background_ddl = true")
        run(session, f"CREATE MATERIALIZED VIEW wide AS {query}")
        eventually("a chunk fails", lambda: "an epoch was given up" in self.server.log())
        run(session, "INSERT INTO t (k) VALUES (1)")
        self.disk.mend()
        run(session, "WAIT")
        self.assertEqual(rows(session, "SELECT count(*), sum(id) FROM wide"), [(160 * 1001, 160 * 1001 * 501)])
        self.assertNotIn("writes are refused", self.server.log())

    def test_a_failed_read_fails_its_statement_and_no_view(self) -> None:
        run(self.session, "CREATE TABLE u (k int)")
        query = "SELECT id, padding FROM t JOIN u ON u.k = t.id"
        run(self.session, "UPDATE t SET padding = repeat(md5(id::text), 10)")
        run(self.session, f"CREATE MATERIALIZED VIEW joined AS {query}")
        self.server.start()
        session = self.connect()
        run(session, "INSERT INTO u VALUES (-1)")
        # Start-up may begin a compaction, and a read that fails in one does begin an outage.
        eventually("compactions end", self.files_stay_the_same)
        self.disk.fail(errno.EIO, "read", ".sst")
        with self.assertRaisesRegex(psycopg.errors.IoError, r"\d+\.sst"):
            run(session, "SELECT max(padding) FROM t")
        sql = "INSERT INTO u SELECT generate_series(1, 100)"
        self.assert_fails(session, sql, "58030")
        self.disk.mend()
        run(session, sql)
        check_view(session, "joined", query)
