"""A disk that is full or fails, and is then mended."""

from __future__ import annotations

import errno
import secrets
import shlex
import shutil
import subprocess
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
STEP_GIVEN_UP = "a step was given up, and is tried again"
CHECKPOINT_FAILED = "a checkpoint has failed, and views go on in memory"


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

    def write_until_checkpoints_have_failed(self, times: int) -> None:
        def have_failed() -> bool:
            run(self.session, "INSERT INTO t (k) VALUES (1)")
            return self.server.log().count(CHECKPOINT_FAILED) >= times

        eventually("a checkpoint fails", have_failed)

    def files_stay_the_same(self) -> bool:
        before = set(self.server.data.rglob("*.sst"))
        time.sleep(2)
        return before == set(self.server.data.rglob("*.sst"))

    def health(self) -> int:
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.server.monitor_url}healthz"):
                return 200
        except urllib.error.HTTPError as error:
            error.close()
            return error.code

    def test_a_step_that_began_early_is_discarded_with_its_epoch(self) -> None:
        before = sorted(rows(self.session, "SELECT * FROM v"))
        self.begin_outage("INSERT INTO t (k) SELECT i % 7 FROM generate_series(1, 3000) i")
        self.assertEqual(sorted(rows(self.session, "SELECT * FROM v")), before)
        self.end_outage()
        check_view(self.session, "v", QUERY)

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
            # A backfill writes only to the view store, so it takes a commit to begin the outage.
            self.begin_outage()
            creation.result()
        self.end_outage()
        run(self.session, "WAIT")
        self.assertEqual(sorted(rows(self.session, "SHOW MATERIALIZED VIEWS")), [("behind",), ("v",)])
        check_view(self.session, "behind", QUERY)

    def test_a_temporary_file_fails_only_its_transaction(self) -> None:
        sql = "UPDATE t SET k = -1, padding = repeat('x', 4000)"
        self.disk.fail(errno.ENOSPC, "write", "/spill/")
        self.assertIn("temporary file", self.assert_fails(self.session, sql, "53100"))
        run(self.session, "INSERT INTO t (k) VALUES (1)")
        # This one fails while its sorted files are built.
        self.disk.fail(errno.EIO, "write", "/0.sst")
        self.assert_fails(self.session, sql, "58030")
        self.assertEqual((self.health(), rows(self.session, "SELECT FROM t WHERE k = -1")), (200, []))
        self.disk.mend()
        run(self.session, sql)
        check_view(self.session, "v", QUERY)

    def test_a_query_whose_file_fails_leaves_nothing_behind(self) -> None:
        wide = "SELECT i, lpad(i::text, 1000) AS note FROM generate_series(1, 20000) i"
        queries = [
            f"SELECT note FROM ({wide}) s ORDER BY -i OFFSET 19999",
            f"SELECT count(*) FROM ({wide}) a JOIN ({wide}) b USING (note)",
            f"SELECT count(*) FROM (SELECT min(i) FROM ({wide}) s GROUP BY note) g",
        ]
        for sql in queries:
            self.disk.fail(errno.ENOSPC, "write", "/spill/")
            self.assertIn("temporary file", self.assert_fails(self.session, sql, "53100"))
            self.assertEqual(list((self.server.data / "spill").iterdir()), [])
            run(self.session, "INSERT INTO t (k) VALUES (1)")
            self.disk.mend()
            self.assertEqual(len(rows(self.session, sql)), 1)

    def test_a_step_whose_file_fails_is_postponed_and_fails_only_its_readers(self) -> None:
        query = "SELECT id, padding, generate_series(1, 50) FROM t WHERE padding IS NOT NULL"
        run(self.session, f"CREATE MATERIALIZED VIEW wide AS {query}")
        faults = [(errno.ENOSPC, "53100", "x"), (errno.EIO, "58030", "y")]
        for number, sqlstate, letter in faults:
            self.disk.fail(number, "write", "/spill/")
            # The transaction fits in memory, and the view's step does not.
            run(self.session, f"UPDATE t SET k = -1, padding = repeat('{letter}', 4000) WHERE id <= 40")
            message = self.assert_fails(self.session, "SELECT count(*) FROM wide", sqlstate)
            self.assertRegex(message, '"wide" cannot catch up.*temporary file')
            self.assertIn(STEP_GIVEN_UP, self.server.log())
            run(self.session, "INSERT INTO t (k) VALUES (1)")
            check_view(self.session, "v", QUERY)
            self.assertEqual(self.health(), 200)
            self.disk.mend()
            check_view(self.session, "wide", query)
        self.assertNotIn("writes are refused", self.server.log())

    def test_views_go_on_in_memory_while_their_store_fails(self) -> None:
        faults: list[tuple[int, Call]] = [(errno.ENOSPC, "write"), (errno.EIO, "sync")]
        jobs = "SELECT name, state, started_at FROM freshet_catalog.jobs"
        before = rows(self.session, jobs)
        for failures, (number, call) in enumerate(faults, start=1):
            self.disk.fail(number, call, "/views/")
            self.write_until_checkpoints_have_failed(failures)
            for k in range(5):
                run(self.session, f"INSERT INTO t (k) VALUES ({k})")
                check_view(self.session, "v", QUERY)
            self.disk.mend()
            # Only a checkpoint can finish a job.
            run(self.session, "CREATE MATERIALIZED VIEW above AS SELECT sum(n) FROM v")
            check_view(self.session, "above", "SELECT count(*)::numeric FROM t")
            run(self.session, "DROP MATERIALIZED VIEW above")
        self.assertNotIn("writes are refused", self.server.log())
        stored = rows(self.session, "SELECT * FROM v ORDER BY k")
        self.server.kill()
        self.disk.cut_power()
        self.server.start()
        session = self.connect()
        self.assertEqual(rows(session, "SELECT * FROM v ORDER BY k"), stored)
        self.assertEqual(rows(session, f"{jobs} WHERE name = 'v'"), before)

    def test_a_chunk_whose_file_fails_is_read_again(self) -> None:
        query = "SELECT id, repeat('x', 4000 + k) AS filler, generate_series(1, 1500) AS i FROM t WHERE id = 500"
        self.disk.fail(errno.ENOSPC, "write", "/spill/")
        run(self.session, "SET background_ddl = true")
        run(self.session, f"CREATE MATERIALIZED VIEW wide AS {query}")
        eventually("a chunk fails", lambda: STEP_GIVEN_UP in self.server.log())
        run(self.session, "INSERT INTO t (k) VALUES (1)")
        self.disk.mend()
        run(self.session, "WAIT")
        check_view(self.session, "wide", query)
        self.assertNotIn("writes are refused", self.server.log())

    def test_a_backfills_checkpoint_whose_file_fails_is_written_again(self) -> None:
        self.server.memory = "1GB"
        self.server.start()
        session, query = self.connect(), "SELECT id, generate_series(1, 160) AS i FROM t"
        self.disk.fail(errno.ENOSPC, "write", "/spill/")
        run(session, "SET background_ddl = true")
        run(session, f"CREATE MATERIALIZED VIEW wide AS {query}")
        eventually("a checkpoint fails", lambda: CHECKPOINT_FAILED in self.server.log())
        run(session, "INSERT INTO t (k) VALUES (1)")
        self.disk.mend()
        run(session, "WAIT")
        self.assertEqual(rows(session, "SELECT count(*), sum(id) FROM wide"), [(160 * 1001, 160 * 1001 * 501)])
        self.assertNotIn("writes are refused", self.server.log())

    def test_a_failed_read_fails_its_statement_and_no_view(self) -> None:
        run(self.session, "CREATE TABLE u (k int)")
        # By its plain key, the table would be looked up and not stored.
        query = "SELECT id, padding FROM t JOIN u ON u.k = t.id + 0"
        run(self.session, "UPDATE t SET padding = repeat(md5(id::text), 10)")
        run(self.session, f"CREATE MATERIALIZED VIEW joined AS {query}")
        self.server.start()
        session = self.connect()
        run(session, "INSERT INTO u VALUES (-1)")
        jobs = "SELECT name, state, started_at FROM freshet_catalog.jobs ORDER BY id"
        before = rows(session, jobs)
        # Start-up may begin a compaction, and a read that fails in one does begin an outage.
        eventually("compactions end", self.files_stay_the_same)
        self.disk.fail(errno.EIO, "read", ".sst")
        with self.assertRaisesRegex(psycopg.errors.IoError, r"\d+\.sst"):
            run(session, "SELECT max(padding) FROM t")
        # The join cannot read its state, which is no concern of the writer's.
        self.disk.fail(errno.EIO, "read", "/views/")
        run(session, "INSERT INTO u SELECT generate_series(1, 100)")
        self.assertIn('"joined" cannot catch up', self.assert_fails(session, "SELECT * FROM joined", "58030"))
        self.assertIn(STEP_GIVEN_UP, self.server.log())
        self.disk.mend()
        check_view(session, "joined", query)
        self.assertEqual(value(session, "SELECT count(*) FROM joined"), 100)
        self.assertEqual(rows(session, jobs), before)


class FullDisk(unittest.TestCase):
    """The server runs in a mount namespace of its own, where its data folder is on a small tmpfs."""

    def start_on_small_disk(self, server: Server) -> None:
        disk = server.folder / "disk"
        disk.mkdir()
        mount = f"mount -t tmpfs -o size=48m tmpfs {shlex.quote(str(disk))}"
        if not shutil.which("unshare"):
            self.skipTest("unshare is not installed")
        trial = subprocess.run(["unshare", "-m", "sh", "-c", mount], capture_output=True, text=True, check=False)
        if trial.returncode:
            self.skipTest(f"mounting a tmpfs is not permitted: {trial.stderr.strip()}")
        launcher = server.folder / "launcher"
        script = shlex.quote(f'{mount} && exec "$0" "$@"')
        launcher.write_text(f'#!/bin/sh\nexec unshare -m sh -c {script} {shlex.quote(server.binary)} "$@"\n')
        launcher.chmod(0o700)
        server.binary, server.data = str(launcher), disk / "data"
        server.start()

    def test_a_drop_makes_room_and_writes_resume(self) -> None:
        def outcome(sql: str) -> str | None:
            with server.connect() as connection:
                error = attempt(connection, sql)
            return (error.sqlstate or str(error)) if error else None

        def is_dropped() -> bool:
            """A DROP is refused until the store has been opened again with the reserve's space."""
            sqlstate = outcome("DROP TABLE IF EXISTS ballast")
            self.assertIn(sqlstate, (None, "53100"))
            return sqlstate is None

        with Server() as server:
            self.start_on_small_disk(server)
            with server.connect() as session:
                run(session, "CREATE TABLE t (k int); CREATE TABLE ballast (noise text)")
                run(session, "INSERT INTO t SELECT i % 10 FROM generate_series(1, 100) i")
                run(session, f"CREATE MATERIALIZED VIEW v AS {QUERY}")
                # Random text, so that compression gains nothing.
                inserts = (f"INSERT INTO ballast VALUES ('{secrets.token_urlsafe(150_000)}')" for _ in range(1000))
                self.assertEqual(next(filter(None, map(outcome, inserts)), None), "53100")
                self.assertEqual(value(session, "SELECT sum(n) FROM v"), 100)

                eventually("the table is dropped", is_dropped)
                eventually("writes resume", lambda: outcome("INSERT INTO t VALUES (1)") is None)
                for _ in range(50):
                    run(session, "INSERT INTO t VALUES (2)")
                self.assertGreaterEqual(value(session, "SELECT count(*) FROM t"), 151)
                check_view(session, "v", QUERY)
