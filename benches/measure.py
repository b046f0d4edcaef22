"""Repeating a measurement, and timing a client in the background."""

from __future__ import annotations

import math
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from databases import Database

T = TypeVar("T")


def medians(subjects: Sequence[T], measure: Callable[[T], float], repeats: int) -> list[float]:
    """Each subject's median. They take turns, so that a slow spell of the machine hits them alike."""
    rounds = [[measure(subject) for subject in subjects] for _ in range(repeats)]
    return column_medians(rounds)


def column_medians(rows: Iterable[Sequence[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rows, strict=True)]


@contextmanager
def client(database: Database, statements: Iterator[str], rate: float | None = None) -> Iterator[list[float]]:
    """Runs statements on another connection until the block ends. The list gets their milliseconds.

    They run back to back, or else at most `rate` times a second.
    """
    connection, stop = Database(database.name, database.url), threading.Event()
    latencies_ms: list[float] = []

    def work() -> None:
        while not (latencies_ms and stop.is_set()):
            started = time.perf_counter()
            latencies_ms.append(connection.seconds(next(statements)) * 1000)
            if rate:
                stop.wait(started + 1 / rate - time.perf_counter())

    with connection.conn, ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        try:
            yield latencies_ms
        finally:
            stop.set()
            working.result()


def percentile(values: list[float], percent: int) -> float:
    """By nearest rank, so the 99th percentile of fewer than 100 values is the greatest."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def mean_p99_worst(values: list[float]) -> tuple[float, float, float]:
    return statistics.fmean(values), percentile(values, 99), max(values)
