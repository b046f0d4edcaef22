"""Drives disk.c: makes calls fail, and rebuilds the data folder as a power cut would leave it."""

from __future__ import annotations

import functools
import os
import random
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal

Call = Literal["write", "read", "sync", "drop"]
# The entries of a folder by name: the bytes of a file, or a subfolder.
Tree = dict[str, "bytes | Tree"]
PAGE_BYTES = 4096


@functools.cache
def built_shim() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="freshet-shim-")
    source, library = Path(__file__).with_suffix(".c"), Path(folder.name, "disk.so")
    subprocess.run(["cc", "-O1", "-Wall", "-Wextra", "-shared", "-fPIC", "-o", library, source], check=True)
    return folder


class Disk:
    def __init__(self, data: Path, image: Path) -> None:
        self.data, self.image = data, image
        self.forget()

    def environment(self) -> dict[str, str]:
        shim = f"{built_shim().name}/disk.so"
        return {"LD_PRELOAD": shim, "FAULTY_DATA": str(self.data), "FAULTY_IMAGE": str(self.image)}

    def fail(self, errno: int, call: Call, path_holds: str = "/") -> None:
        draft = self.image / "fault.next"
        draft.write_text(f"{errno} {call} {path_holds}")
        draft.rename(self.image / "fault")

    def mend(self) -> None:
        (self.image / "fault").unlink(missing_ok=True)

    def cut_power(self, dice: random.Random | None = None) -> None:
        """The server is dead. Without dice all that was not synced is lost, and with them some of it."""
        if not (self.image / "rooted").exists():
            shutil.rmtree(self.data, ignore_errors=True)
            self.forget()
            return
        folders = [self.data, *(path for path in self.data.rglob("*") if path.is_dir())]
        live_folders = {self.folder_id(path): path for path in folders}
        kept = self.survivors(self.folder_id(self.data), live_folders, dice)
        shutil.rmtree(self.data)
        self.forget()
        self.restore(self.data, kept)
        (self.image / "rooted").touch()

    def survivors(self, folder_id: int, live_folders: dict[int, Path], dice: random.Random | None) -> Tree:
        """What a power cut leaves of a folder. With dice, each folder may keep its latest names, whatever others do."""
        files: dict[str, Path] = {}
        folders: dict[str, int] = {}
        if dice and folder_id in live_folders and dice.random() < 0.5:
            entries = list(live_folders[folder_id].iterdir())
            files = {path.name: path for path in entries if path.is_file()}
            folders = {path.name: self.folder_id(path) for path in entries if path.is_dir()}
        else:
            for line in read(self.image / "names" / str(folder_id)).decode().splitlines():
                kind, number, name = line.split(" ", 2)
                if kind == "folder":
                    folders[name] = int(number)
                else:
                    files[name] = self.image / "live" / number
        kept: Tree = {name: self.survivors(number, live_folders, dice) for name, number in folders.items()}
        for name, path in files.items():
            synced = read(self.image / "synced" / str(path.stat().st_ino))
            # The reserve is large and holds no data, so tearing it would only cost time.
            kept[name] = torn(synced, path.read_bytes(), dice) if dice and name != "RESERVE" else synced
        return kept

    def restore(self, folder: Path, tree: Tree) -> None:
        """Creates the folder, and records all of it as synced."""
        folder.mkdir()
        listing = []
        for name, content in tree.items():
            path = folder / name
            if isinstance(content, bytes):
                path.write_bytes(content)
                inode = self.pin(path)
                (self.image / "synced" / str(inode)).write_bytes(content)
                listing.append(f"file {inode} {name}\n")
            else:
                self.restore(path, content)
                listing.append(f"folder {self.folder_id(path)} {name}\n")
        (self.image / "names" / str(self.folder_id(folder))).write_text("".join(listing))

    def folder_id(self, folder: Path) -> int:
        stand_in = self.image / "folders" / str(folder.stat().st_ino)
        stand_in.touch()
        return self.pin(stand_in)

    def pin(self, file: Path) -> int:
        """Returns the file's inode number, which no other file will get."""
        inode = file.stat().st_ino
        with suppress(FileExistsError):
            os.link(file, self.image / "live" / str(inode))
        return inode

    def forget(self) -> None:
        shutil.rmtree(self.image, ignore_errors=True)
        for part in ("live", "synced", "folders", "names"):
            (self.image / part).mkdir(parents=True)


def read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def torn(synced: bytes, live: bytes, dice: random.Random) -> bytes:
    """Any of the pages that were overwritten, and a first part of what was appended."""
    if synced == live:
        return synced
    content = bytearray(synced)
    common = min(len(synced), len(live))
    for start in range(0, common, PAGE_BYTES):
        if dice.random() < 0.5:
            end = min(start + PAGE_BYTES, common)
            content[start:end] = live[start:end]
    return bytes(content) + live[len(synced) : dice.randint(common, len(live))]
