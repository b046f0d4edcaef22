"""A damaged file gives an error that names it, or else does no harm. Damage to the view store loses nothing."""

from __future__ import annotations

import random
import shutil
import unittest
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import psycopg

from .server import Connection, Server, check_view, eventually, rows, run, value

EVERYTHING = "SELECT 't', id, md5(body) FROM t UNION ALL SELECT 'u', id, md5(body) FROM u ORDER BY 1, 2"
# Each view's definition, and a query of the table alone that gives the same rows.
SUMS = "SELECT k, count(*) AS n, max(body) AS last FROM t GROUP BY k"
PAIRS = "SELECT a.id, b.body FROM t a JOIN t b ON b.id = a.id + 1"
VIEWS = {
    "sums": (SUMS, SUMS),
    "pairs": (PAIRS, PAIRS),
    "above": ("SELECT sum(n)::bigint AS n, max(last) AS last FROM sums", "SELECT count(*), max(body) FROM t"),
}
Harm = Callable[[Path], object]


def flip(share: float) -> Harm:
    def harm(path: Path) -> None:
        content = bytearray(path.read_bytes())
        content[int(share * len(content))] ^= 0x10
        path.write_bytes(content)

    return harm


def cut(share: float) -> Harm:
    return lambda path: path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])


class Damage(unittest.TestCase):
    """The folder is left by kill -9, with rows in flushed files, in ingested ones and in the log."""

    def setUp(self) -> None:
        stack = ExitStack()
        self.addCleanup(stack.close)
        self.server = server = stack.enter_context(Server())
        server.start()
        with server.connect() as session:
            run(session, "CREATE TABLE t (id int PRIMARY KEY, body text)")
            run(session, "CREATE TABLE u (id int PRIMARY KEY, body text)")
            run(session, "INSERT INTO t SELECT i, repeat(md5(i::text), 20) FROM generate_series(1, 500) i")
        server.start()
        with server.connect() as session:
            # An ingestion flushes what is in the log, so the rows that are to stay there come after it.
            run(session, "INSERT INTO u SELECT i, repeat(md5(i::text), 128) FROM generate_series(1, 600) i")
            for number in range(501, 600):
                run(session, f"INSERT INTO t VALUES ({number}, repeat('{number}', 300))")
            self.stored = rows(session, EVERYTHING)
        server.kill()
        self.sound = server.folder / "sound"
        shutil.copytree(server.data, self.sound)

    def largest(self, pattern: str) -> str:
        return max(self.sound.glob(pattern), key=lambda path: path.stat().st_size).name

    def complaint(self, name: str, harm: Harm) -> str | None:
        """None if all rows are right."""
        server = self.server
        server.kill()
        shutil.rmtree(server.data)
        shutil.copytree(self.sound, server.data)
        harm(server.data / name)
        if not server.try_start():
            return server.log().splitlines()[-1]
        with server.connect() as session:
            try:
                self.assertEqual(rows(session, EVERYTHING), self.stored, f"after damage to {name}")
            except psycopg.errors.DataCorrupted as error:
                return str(error)
        return None

    def test_each_kind_of_file_is_named(self) -> None:
        for pattern in ("*.log", "*.sst", "MANIFEST-*", "CURRENT", "FRESHET"):
            name = self.largest(pattern)
            for what, harm in {"flip": flip(0.5), "cut": cut(0.8), "empty": cut(0), "delete": Path.unlink}.items():
                with self.subTest(name=name, harm=what):
                    self.assertIn(name, self.complaint(name, harm) or "no error")

    def test_no_flipped_byte_gives_wrong_rows(self) -> None:
        dice = random.Random(1)
        names = sorted(path.name for path in self.sound.iterdir() if path.is_file() and path.stat().st_size)
        for name in names:
            for share in (dice.random(), 0.999):
                with self.subTest(name=name, share=share):
                    self.assertIn(name, self.complaint(name, flip(share)) or name)

    def test_a_torn_end_of_the_log_is_not_damage(self) -> None:
        def tear(path: Path) -> None:
            content = path.read_bytes()
            # These are a header and part of a record, however short the first one is.
            path.write_bytes(content + content[:16])

        self.assertIsNone(self.complaint(self.largest("*.log"), tear))

    def test_a_refusal_keeps_the_evidence_and_the_rest_can_be_salvaged(self) -> None:
        server, log = self.server, self.largest("*.log")
        self.assertIn("delete SYNCED", self.complaint(log, flip(0.5)) or "")
        self.assertFalse(server.try_start())
        flip(0.5)(server.data / log)
        server.start()
        with server.connect() as session:
            self.assertEqual(rows(session, EVERYTHING), self.stored)

        self.assertIsNotNone(self.complaint(log, flip(0.5)))
        (server.data / "SYNCED").unlink()
        server.start()
        with server.connect() as session:
            self.assertEqual(rows(session, "SELECT count(*) BETWEEN 501 AND 598 FROM t"), [(True,)])


class ViewStoreDamage(unittest.TestCase):
    """The folder is left by kill -9, with checkpoints in the view store's SST files and WAL, and changes after them."""

    def setUp(self) -> None:
        stack = ExitStack()
        self.addCleanup(stack.close)
        self.server = server = stack.enter_context(Server())
        server.start()
        with server.connect() as session:
            run(session, "CREATE TABLE t (id int PRIMARY KEY, k int, body text)")
            run(session, "INSERT INTO t SELECT i, i % 10, repeat(md5(i::text), 5) FROM generate_series(1, 500) i")
            for view in ("sums", "pairs"):
                run(session, f"CREATE MATERIALIZED VIEW {view} AS {VIEWS[view][0]}")
            run(session, "CREATE INDEX pairs_id ON pairs (id)")
        server.start()
        with server.connect() as session:
            run(session, f"CREATE MATERIALIZED VIEW above AS {VIEWS['above'][0]}")
            run(session, "DELETE FROM t WHERE id % 7 = 0")
            self.stored = rows(session, "SELECT * FROM t ORDER BY id")
        server.kill()
        self.sound = server.folder / "sound"
        shutil.copytree(server.data, self.sound, ignore=shutil.ignore_patterns("RESERVE"))

    def start_after(self, name: str, harm: Harm) -> None:
        self.server.kill()
        shutil.rmtree(self.server.data)
        shutil.copytree(self.sound, self.server.data)
        harm(self.server.data / name)
        self.server.start()

    def check_views(self, session: Connection) -> None:
        for view, (_, query) in VIEWS.items():
            check_view(session, view, query)
        by_index = value(session, "SELECT body FROM pairs WHERE id = 1")
        self.assertEqual(by_index, value(session, "SELECT body FROM t WHERE id = 2"))

    def check_nothing_is_lost(self, unread_file: str | None = None) -> None:
        """A statement that is the first to read a bad block of `unread_file` may fail, but the server must heal."""

        def views_are_right() -> bool:
            with self.server.connect() as session:
                try:
                    self.check_views(session)
                except psycopg.errors.DataCorrupted as error:
                    if not unread_file or unread_file not in str(error):
                        raise
                    return False
            return True

        with self.server.connect() as session:
            self.assertEqual(rows(session, "SELECT * FROM t ORDER BY id"), self.stored)
            eventually("the views can be read", views_are_right)
            # This makes the jobs read all of their state.
            run(session, "UPDATE t SET k = k + 1, body = md5(body)")
            eventually("the views can be read after a write", views_are_right)
            run(session, "WAIT")
        self.server.start()
        with self.server.connect() as session:
            self.assertEqual(rows(session, "SELECT name FROM freshet_catalog.jobs WHERE state <> 'finished'"), [])
            for view in VIEWS:
                self.assertIn(f"Scan {view}", str(rows(session, f"EXPLAIN SELECT * FROM {view}")))
            self.check_views(session)

    def test_a_deleted_view_store_is_rebuilt(self) -> None:
        self.start_after("views", shutil.rmtree)
        self.check_nothing_is_lost()
        self.assertIn("rebuilt", self.server.faults())

    def test_damage_to_each_kind_of_file_loses_nothing(self) -> None:
        for pattern in ("*.log", "*.sst", "MANIFEST-*", "CURRENT", "SYNCED"):
            name = max((self.sound / "views").glob(pattern), key=lambda path: path.stat().st_size).name
            for what, harm in {"flip": flip(0.5), "cut": cut(0.8), "empty": cut(0), "delete": Path.unlink}.items():
                with self.subTest(name=name, harm=what):
                    self.start_after(f"views/{name}", harm)
                    self.check_nothing_is_lost(name if (pattern, what) == ("*.sst", "flip") else None)
