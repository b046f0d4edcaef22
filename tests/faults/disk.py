"""Drives disk.c: makes calls fail, and rebuilds the data folder as a power cut would leave it."""

from __future__ import annotations

import functools
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Literal

Call = Literal["write", "read", "sync", "drop"]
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
        if dice and dice.random() < 0.5:
            files = {path.name: path for path in self.data.iterdir() if path.is_file()}
        else:
            lines = (line.split(" ", 1) for line in read(self.image / "names").decode().splitlines())
            files = {name: self.image / "live" / inode for inode, name in lines}
        kept = {}
        for name, path in files.items():
            synced = read(self.image / "synced" / str(path.stat().st_ino))
            kept[name] = torn(synced, path.read_bytes(), dice) if dice else synced
        shutil.rmtree(self.data)
        self.data.mkdir()
        self.forget()
        listing = []
        for name, content in kept.items():
            (self.data / name).write_bytes(content)
            inode = str((self.data / name).stat().st_ino)
            os.link(self.data / name, self.image / "live" / inode)
            (self.image / "synced" / inode).write_bytes(content)
            listing.append(f"{inode} {name}\n")
        (self.image / "names").write_text("".join(listing))
        (self.image / "rooted").touch()

    def forget(self) -> None:
        shutil.rmtree(self.image, ignore_errors=True)
        for part in ("live", "synced"):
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
