"""The simulated disk itself: which names and bytes a power cut keeps."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from .disk import Disk

PRELUDE = """
import os, pathlib, shutil
def sync(path): os.fsync(os.open(path, os.O_RDONLY))
def store(path): pathlib.Path(path).write_text(path); sync(path)
"""


class Folders(unittest.TestCase):
    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory(prefix="freshet-disk-")
        self.addCleanup(temporary.cleanup)
        folder = Path(temporary.name).resolve()
        self.disk = Disk(folder / "data", folder / "image")
        self.disk.data.mkdir()

    def left_by(self, program: str) -> dict[str, str | None]:
        """Runs the Python program in the data folder and cuts the power. A folder's content is None."""
        data, command = self.disk.data, [sys.executable, "-c", f"{PRELUDE}sync('..'); {program}"]
        subprocess.run(command, cwd=data, env=os.environ | self.disk.environment(), check=True)
        self.disk.cut_power()
        return {str(path.relative_to(data)): path.read_text() if path.is_file() else None for path in data.rglob("*")}

    def test_a_subfolder_needs_a_sync_of_its_parent(self) -> None:
        self.assertEqual(self.left_by("sync('.'); os.mkdir('views'); store('views/a'); sync('views')"), {})

    def test_a_subfolder_has_the_names_of_its_own_last_sync(self) -> None:
        program = "os.mkdir('views'); store('views/a'); sync('views'); store('views/b'); sync('.')"
        kept = {"views": None, "views/a": "views/a"}
        self.assertEqual(self.left_by(program), kept)
        self.assertEqual(self.left_by("os.remove('views/a'); sync('.')"), kept)
        self.assertEqual(self.left_by("os.remove('views/a'); sync('views')"), {"views": None})

    def test_a_renamed_subfolder_keeps_its_names(self) -> None:
        program = "os.mkdir('next'); store('next/a'); sync('next'); os.rename('next', 'views'); sync('.')"
        self.assertEqual(self.left_by(program), {"views": None, "views/a": "next/a"})

    def test_a_replaced_subfolder_is_another_one(self) -> None:
        kept = self.left_by("os.mkdir('views'); store('views/a'); sync('views'); sync('.')")
        replace = "shutil.rmtree('views'); os.mkdir('views'); store('views/b')"
        self.assertEqual(self.left_by(f"{replace}; sync('views')"), kept)
        self.assertEqual(self.left_by(f"{replace}; sync('.')"), {"views": None})
