"""A damaged file gives an error that names it, or else does no harm."""

from __future__ import annotations

import random
import shutil
import unittest
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import psycopg

from .server import Server, rows, run

EVERYTHING = "SELECT 't', id, md5(body) FROM t UNION ALL SELECT 'u', id, md5(body) FROM u ORDER BY 1, 2"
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
            for number in range(501, 600):
                run(session, f"INSERT INTO t VALUES ({number}, repeat('{number}', 300))")
            # Last, and beside what is in the log, so that its sequence number could hide a loss there.
            run(session, "INSERT INTO u SELECT i, repeat(md5(i::text), 128) FROM generate_series(1, 600) i")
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
            path.write_bytes(content + content[:40])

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
