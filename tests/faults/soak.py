"""Many connections work on data of a fixed size while views come and go. Nothing that the server holds may grow."""

from __future__ import annotations

import argparse
import itertools
import os
import random
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from ..witness import Witness
from .bank import ACCOUNTS, QUERIES
from .server import Connection, Server, check_view, rows, run, value

TRANSFERS = 2000
DOCUMENTS = 4000
LIVE_VIEWS = 4
SAMPLES = 200
# From the second quarter of the run to the last, the median may grow by this share plus this amount.
ALLOWED_GROWTH = {"memory MB": (0.05, 8), "file handles": (0.02, 8), "threads": (0.0, 6), "disk MB": (0.1, 8)}


class Soak:
    def __init__(self, server: Server) -> None:
        self.server, self.stop = server, threading.Event()
        self.pause_seconds = 2.0
        self.tally: Counter[str] = Counter()
        server.start()
        assert server.process
        self.proc = Path(f"/proc/{server.process.pid}")
        with server.connect() as connection:
            run(
                connection,
                f"""CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance bigint);
                INSERT INTO accounts SELECT i, i % 20, 0 FROM generate_series(0, {ACCOUNTS - 1}) i;
                CREATE TABLE transfers (id bigint PRIMARY KEY, source int, target int, amount int);
                INSERT INTO transfers SELECT i, i % {ACCOUNTS}, i * 7 % {ACCOUNTS}, 0
                    FROM generate_series(0, {TRANSFERS - 1}) i;
                CREATE TABLE documents (id int PRIMARY KEY, version int, body text);
                INSERT INTO documents SELECT i, 0, (SELECT string_agg(md5((i * 64 + j)::text), '')
                    FROM generate_series(1, 8) j) || repeat('.', 3000) FROM generate_series(0, {DOCUMENTS - 1}) i""",
            )
            run(connection, f"CREATE MATERIALIZED VIEW branches AS {QUERIES[0]}")

    def use(self, number: int) -> None:
        """One in ten stays idle after its first statement, as in a pool. The others reconnect now and then."""
        dice = random.Random(number)
        while not self.stop.is_set():
            with self.server.connect() as connection:
                connection.prepare_threshold = 2 if number % 2 else None
                self.step(connection, dice)
                while not self.stop.wait(None if number % 10 == 0 else dice.uniform(0, 2 * self.pause_seconds)):
                    self.step(connection, dice)
                    if dice.random() < 0.02:
                        break

    def step(self, connection: Connection, dice: random.Random) -> None:
        kind = dice.choices(["transfers", "edits", "reads", "cursors", "subscriptions"], [8, 6, 6, 1, 0.2])[0]
        document = dice.randrange(DOCUMENTS)
        if kind == "transfers":
            (source, target), amount = sorted(dice.sample(range(ACCOUNTS), 2)), dice.randint(1, 99)
            with connection.transaction(force_rollback=dice.random() < 0.05):
                for change in ((-amount, source), (amount, target)):
                    connection.execute("UPDATE accounts SET balance = balance + %s WHERE id = %s", change)
                connection.execute(
                    "UPDATE transfers SET source = %s, target = %s, amount = %s WHERE id = %s",
                    (source, target, amount, dice.randrange(TRANSFERS)),
                )
        elif kind == "edits":
            run(connection, f"UPDATE documents SET version = version + 1 WHERE id = {document}")
        elif kind == "reads":
            assert value(connection, "SELECT sum(total) FROM branches") == 0, "a transfer is seen in part"
            assert rows(connection, f"SELECT body FROM documents WHERE id = {document}")
        elif kind == "cursors":
            run(connection, "BEGIN; DECLARE c CURSOR FOR SELECT * FROM accounts; FETCH 5 FROM c; COMMIT")
        else:
            run(connection, "BEGIN; DECLARE c CURSOR FOR SUBSCRIBE branches; FETCH 5 FROM c; COMMIT")
        self.tally[kind] += 1

    def churn_views(self) -> None:
        dice, views = random.Random(0), list[tuple[str, str]]()
        with self.server.connect() as connection:
            for number in itertools.count():
                views.append((f"v{number}", dice.choice(QUERIES)))
                run(connection, f"CREATE MATERIALIZED VIEW v{number} AS {views[-1][1]}")
                if len(views) > LIVE_VIEWS:
                    view, query = views.pop(0)
                    check_view(connection, view, query)
                    run(connection, f"DROP MATERIALIZED VIEW {view}")
                self.tally["views"] += 1
                if self.stop.wait(self.pause_seconds / 2):
                    return

    def measure(self) -> dict[str, float]:
        status = dict(line.split(":", 1) for line in (self.proc / "status").read_text().splitlines())
        handles = list((self.proc / "fd").iterdir())
        # A deleted file that is still open takes space too.
        blocks = {}
        for path in [*handles, *(Path(at, name) for at, _, names in os.walk(self.server.data) for name in names)]:
            with suppress(OSError):
                if os.path.realpath(path).startswith(str(self.server.data)):
                    file = path.stat()
                    blocks[file.st_ino] = file.st_blocks
        return {
            "memory MB": int(status["VmRSS"].split()[0]) / 1024,
            "file handles": len(handles),
            "threads": int(status["Threads"]),
            "disk MB": sum(blocks.values()) / 2048,
        }

    def cpu_seconds(self) -> float:
        """Of the server and of this program."""
        user, system = (self.proc / "stat").read_text().rsplit(")", 1)[1].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK") + time.process_time()

    def watch(self, seconds: float, cores: float, sleep: Callable[[float], None]) -> list[dict[str, float]]:
        samples, step = [], max(seconds / SAMPLES, 0.5)
        for _ in range(round(seconds / step)):
            before = self.cpu_seconds()
            sleep(step)
            load = (self.cpu_seconds() - before) / step / cores
            self.pause_seconds = min(max(self.pause_seconds * min(max(load, 0.5), 2) ** 0.3, 0.01), 20)
            samples.append(self.measure())
        return samples


def report(samples: list[dict[str, float]]) -> list[str]:
    """Prints the medians, and names what has grown."""
    grown, size = [], len(samples) // 4
    print(f"{'median by quarter':18}" + "".join(f"{title:>8}" for title in ["1", "2", "3", "4", "peak"]))
    for name, (share, amount) in ALLOWED_GROWTH.items():
        series = [sample[name] for sample in samples]
        quarters = [statistics.median(series[at * size : (at + 1) * size]) for at in range(4)]
        print(f"{name:18}" + "".join(f"{figure:8.0f}" for figure in [*quarters, max(series)]))
        if quarters[3] > quarters[1] * (1 + share) + amount:
            grown.append(name)
    return grown


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak", description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--connections", type=int, default=200)
    parser.add_argument("--cores", type=float, default=0.33, help="what the server and its clients may use")
    options = parser.parse_args()
    with Server(options.binary) as server, ThreadPoolExecutor(options.connections + 1) as pool:
        soak = Soak(server)
        witness = Witness(server.connect, pause_seconds=0.2)
        clients = [pool.submit(soak.use, number) for number in range(options.connections)]
        clients.append(pool.submit(soak.churn_views))

        def sleep(seconds: float) -> None:
            for client in wait([*clients, *observers], seconds, FIRST_EXCEPTION).done:
                client.result()

        try:
            with witness.watching() as observers:
                samples = soak.watch(options.seconds, options.cores, sleep)
        finally:
            soak.stop.set()
        for client in clients:
            client.result()
        print(", ".join(f"{count} {what}" for what, count in sorted((soak.tally + witness.tally).items())))
        grown = report(samples)
        assert not grown, f"not flat: {', '.join(grown)}"
        assert not server.faults(), "the server has logged a fault"


if __name__ == "__main__":
    main()
