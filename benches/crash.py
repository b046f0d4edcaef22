"""What the restart sections share: killing a server under writers, and timing its return."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from databases import Database, Failure, Freshet, new_freshet
from report import Table

WRITERS = 4
LONGEST_WRITING_SECONDS = 300


class Writers:
    """Clients that make numbered commits, and remember which of them were acknowledged."""

    def __init__(self, statement: Callable[[int], str]) -> None:
        self.statement, self.numbers = statement, itertools.count(1)
        self.acknowledged: set[int] = set()

    def write(self, freshet: Freshet) -> None:
        client = Database(freshet.name, freshet.url)
        with client.conn:
            for number in self.numbers:
                client.run(self.statement(number))
                self.acknowledged.add(number)

    def kill_when(self, freshet: Freshet, ready: Callable[[], bool]) -> None:
        """Writes until `ready` holds, and sends SIGKILL with commits under way."""
        deadline = time.monotonic() + LONGEST_WRITING_SECONDS
        with ThreadPoolExecutor(WRITERS) as pool:
            writers = [pool.submit(self.write, freshet) for _ in range(WRITERS)]
            try:
                while not ready():
                    if ended := [writer for writer in writers if writer.done()]:
                        raise Failure(f"a writer failed: {ended[0].exception()}")
                    if time.monotonic() > deadline:
                        raise Failure("the moment for the kill did not come")
                    time.sleep(0.005)
            finally:
                freshet.process.kill()

    def check_stored(self, freshet: Database, query: str) -> None:
        """The query lists the commits that are stored. Those that were under way at a kill may be among them."""
        if lost := self.acknowledged - {int(number or 0) for (number,) in freshet.rows(query)}:
            raise Failure(f"{len(lost)} acknowledged commits are lost, such as number {min(lost)}")


@contextmanager
def restart(binary: Path, folder: Path, views: Sequence[str]) -> Iterator[tuple[Freshet, tuple[float, float]]]:
    """Gives the server, and the seconds from starting its process until the first view, and all, had been read."""
    started = time.perf_counter()
    with new_freshet(binary, folder) as freshet:
        freshet.run(f"SELECT * FROM {views[0]} LIMIT 1")
        first = time.perf_counter() - started
        freshet.catch_up(views)
        yield freshet, (first, time.perf_counter() - started)


def print_restarts(what: str, times: list[tuple[float, float]]) -> None:
    title = f"Seconds after kill -9 under {WRITERS} writers, with {what}."
    table = Table(title, "", "median", "worst", compared=["median"])
    names = ("the first current read", "all views read and current")
    for name, seconds in zip(names, zip(*times, strict=True), strict=True):
        table.row(name, statistics.median(seconds), max(seconds))
