"""Running a script from many clients with pgbench."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass

from databases import Database, Failure, scratch_folder


@dataclass
class Outcome:
    seconds: float
    latencies_ms: list[float]

    @property
    def count(self) -> int:
        return len(self.latencies_ms)

    @property
    def rate(self) -> float:
        return self.count / self.seconds


def run(
    database: Database,
    script: str,
    variables: dict[str, int],
    *,
    clients: int,
    seconds: int,
    protocol: str = "prepared",
    views: Iterable[str] | None = None,
) -> Outcome:
    """With `views`, the clock goes on after the last transaction until they are current."""
    command = ["pgbench", "--no-vacuum", "--file=-", f"--client={clients}", f"--time={seconds}"]
    # With one thread, pgbench itself is the limit of many clients.
    command += [f"--jobs={min(clients, os.cpu_count() or 1)}"]
    command += [f"--protocol={protocol}", *(f"--define={name}={value}" for name, value in variables.items())]
    with scratch_folder() as folder:
        command += ["--log", f"--log-prefix={folder / 'log'}", database.url]
        done = subprocess.run(command, input=script, capture_output=True, text=True)
        if views is not None and not done.returncode:
            database.catch_up(views)
        caught_up = time.time()
        if done.returncode or not re.search(r"actually processed: [1-9]", done.stdout):
            raise Failure(f"pgbench on {database.name}: {done.stderr.strip()}")
        log = [line.split() for file in folder.iterdir() for line in file.read_text().splitlines()]
    # A line has the client, the transaction, its microseconds, the script, and the Unix time of its end in two parts.
    spans = [(int(line[4]) + int(line[5]) / 1e6, int(line[2]) / 1e6) for line in log]
    started = min(end - duration for end, duration in spans)
    ended = max(end for end, _ in spans) if views is None else caught_up
    return Outcome(ended - started, [duration * 1000 for _, duration in spans])
