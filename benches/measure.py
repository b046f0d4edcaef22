"""Repeating a measurement, timing a writer in the background, and printing tables."""

from __future__ import annotations

import statistics
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from databases import Database

T = TypeVar("T")

REPEATS = 3


def medians(subjects: Sequence[T], measure: Callable[[T], float], repeats: int = REPEATS) -> list[float]:
    """Each subject's median. They take turns, so that a slow spell of the machine hits them alike."""
    rounds = [[measure(subject) for subject in subjects] for _ in range(repeats)]
    return column_medians(rounds)


def column_medians(rows: Iterable[Sequence[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rows, strict=True)]


@contextmanager
def writer(database: Database, statements: Iterator[str]) -> Iterator[list[float]]:
    """Runs statements back to back on another connection until the block ends. The list gets their milliseconds."""
    client, stop = Database(database.name, database.url), threading.Event()
    latencies_ms: list[float] = []

    def write() -> None:
        while not (latencies_ms and stop.is_set()):
            latencies_ms.append(client.seconds(next(statements)) * 1000)

    with client.conn, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            yield latencies_ms
        finally:
            stop.set()
            writing.result()


def percentile(values: list[float], percent: int) -> float:
    return sorted(values)[(len(values) - 1) * percent // 100]


class Table:
    """Prints Markdown, a row at a time."""

    def __init__(self, title: str, *headings: str) -> None:
        self.widths = [46, *(max(len(heading), 10) for heading in headings[1:])]
        print(f"\n{title}\n")
        self.row(*headings)
        self.row("-" * self.widths[0], *("-" * (width - 1) + ":" for width in self.widths[1:]))

    def row(self, name: str, *cells: float | str) -> None:
        texts = (figure(cell).rjust(width) for cell, width in zip(cells, self.widths[1:], strict=True))
        print(f"| {name.ljust(self.widths[0])} | {' | '.join(texts)} |", flush=True)


def figure(cell: float | str) -> str:
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if isinstance(cell, int) or cell >= 100 else f"{cell:.3g}"


class Speeds:
    """How many times faster Freshet is on each query, where a time limit may have stopped either side."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.speeds: list[float] = []
        self.left_out: list[str] = []
        self.understated: list[str] = []

    def cells(self, name: str, freshet: float | None, peer: float | None) -> list[float | str]:
        """Both times and the speed. None stands for a time over the limit."""
        over = f"> {figure(self.limit)}"
        if freshet is None:
            self.left_out.append(name)
            return [over, over if peer is None else peer, ""]
        if peer is None:
            self.understated.append(name)
            self.speeds.append(self.limit / freshet)
            return [freshet, over, f"> {figure(self.speeds[-1])}"]
        self.speeds.append(peer / freshet)
        return [freshet, peer, self.speeds[-1]]

    def print_mean(self, table: Table) -> None:
        if self.speeds:
            mean = ("> " if self.understated else "") + figure(statistics.geometric_mean(self.speeds))
            table.row(f"geometric mean of {len(self.speeds)}", *[""] * (len(table.widths) - 2), mean)
        if self.understated:
            print(f"\nNot compared, and in the mean as if the peer had taken the limit: {', '.join(self.understated)}.")
        if self.left_out:
            print(f"\nNot compared, and not in the mean, as Freshet passed the limit: {', '.join(self.left_out)}.")
