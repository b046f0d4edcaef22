"""Kills Freshet or its upstream at random while the upstream's rows and schema change.

A reader must never see part of a transaction, and every few rounds all tables and views must equal the upstream's.
"""

from __future__ import annotations

import argparse
import logging
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import psycopg

from ..faults.server import Connection, Server, attempt, rows, run, value
from . import follower, shop
from .postgres import Postgres
from .shop import KINDS, Table

DATABASE = "shop"
ROUNDS_BETWEEN_COMPARISONS = 5
# A first copy at this rate lasts for about two rounds.
COPIED_ROWS_PER_SECOND = shop.ROWS // 3
# The upstream's own sessions give way to each other: a deadlock, a lock timeout, or a row that changed partition.
CONFLICTS = frozenset({"40P01", "55P03", "40001"})
# Each table has a view of its own. These add a join, a union, and a view that keeps rows one by one.
OTHER_VIEWS = {
    "pairs": """SELECT a.lot, count(*), sum(a.amount - b.amount), max(b.mood)
                FROM numbered a JOIN named b ON a.lot = b.lot AND a.mood = b.mood GROUP BY a.lot""",
    "labels": """SELECT label, sum(amount) FROM
                 (SELECT label, amount FROM keyless UNION ALL SELECT label, amount FROM parted) two GROUP BY label""",
    "bodies": "SELECT id, md5(body) FROM named WHERE body IS NOT NULL",
}


class Game:
    def __init__(self, postgres: Postgres, freshet: Server, seed: int) -> None:
        self.postgres, self.freshet, self.dice = postgres, freshet, random.Random(seed)
        self.tables: list[Table] = []
        self.views: dict[str, str] = {}
        self.tally: Counter[str] = Counter()
        # What has happened since the last comparison, for the report of a failure.
        self.events: list[str] = []

    def upstream(self) -> Connection:
        connection = self.postgres.connect(DATABASE)
        run(connection, "SET lock_timeout = '500ms'")
        return connection

    def here(self) -> Connection:
        return follower.connect(self.freshet)

    def set_up(self) -> None:
        self.postgres.start()
        self.postgres.create_database(DATABASE)
        self.freshet.start()
        with self.upstream() as upstream, self.here() as here:
            run(upstream, shop.SCHEMA)
            run(here, follower.create_source(self.postgres.source_options(DATABASE) | {"auto.schema.change": "true"}))
            run(here, "CREATE TABLE ledger (*) FROM shop TABLE 'public.ledger'")
        for name, kind in KINDS.items():
            self.add_table(Table(name, kind))
        self.add_views(OTHER_VIEWS)

    def add_table(self, table: Table) -> None:
        with self.upstream() as upstream, self.here() as here:
            with upstream.transaction():
                table.create(upstream)
            run(here, f"SET background_ddl = true; SET backfill_rate_limit = {COPIED_ROWS_PER_SECOND}")
            run(here, f"IMPORT FOREIGN SCHEMA public LIMIT TO ({table.name}) FROM SERVER shop INTO public")
        self.add_views(table.views())
        self.tables.append(table)
        self.events.append(f"follow {table}")

    def add_views(self, views: dict[str, str]) -> None:
        with self.here() as here:
            run(here, "SET background_ddl = true")
            for name, query in views.items():
                run(here, f"CREATE MATERIALIZED VIEW {name} AS {query}")
        self.views |= views

    def drop_late_tables(self) -> None:
        with self.upstream() as upstream, self.here() as here:
            while len(self.tables) > len(KINDS) + 1:
                table = self.tables.pop(len(KINDS))
                run(here, f"DROP TABLE {table.name} CASCADE")
                run(upstream, f"SET lock_timeout = 0; DROP TABLE {table.name}")
                for view in table.views():
                    del self.views[view]

    def write(self, writer: int, dice: random.Random, upstream: Connection) -> None:
        try:
            shop.transact(upstream, list(self.tables), writer, dice)
            self.tally["transactions"] += 1
        except psycopg.Error as error:
            if error.sqlstate not in CONFLICTS:
                raise

    def read(self, dice: random.Random, here: Connection) -> None:
        """Checks in one statement that some tables, their views and the ledger have the same sums."""
        names = [table.name for table in dice.sample(self.tables, dice.randint(1, 2))]
        query = " UNION ALL ".join(
            f"""SELECT '{name}', (SELECT sum(amount) FROM {name}), (SELECT sum(total) FROM {name}_moods),
                       (SELECT sum(total) FROM ledger WHERE name = '{name}')"""
            for name in names
        )
        try:
            for name, *sums in rows(here, query):
                assert len(set(sums)) == 1, f"a reader saw {name}, its view and the ledger add up to {sums}"
            self.tally["reads"] += 1
        except psycopg.errors.ObjectNotInPrerequisiteState:
            self.tally["reads refused"] += 1

    def change_schema(self, number: int) -> None:
        with self.upstream() as upstream:
            for sql in self.dice.choice(self.tables).schema_change(upstream, self.dice, number):
                if error := attempt(upstream, sql):
                    assert error.sqlstate in CONFLICTS, f"{sql}: {error}"
                    return
                self.events.append(sql)
        self.tally["schema changes"] += 1

    def kill(self) -> None:
        with self.here() as here:
            copying = "SELECT count(*) > 0 FROM freshet_catalog.source_tables WHERE state = 'copying'"
            self.tally["kills during a first copy"] += value(here, copying)
        both: list[Postgres | Server] = [self.freshet, self.postgres]
        victims = self.dice.sample(both, self.dice.choice([1, 1, 1, 2]))
        for victim in victims:
            victim.kill()
            name = "Freshet" if victim is self.freshet else "PostgreSQL"
            self.tally[f"kills of {name}"] += 1
            self.events.append(f"kill -9 {name}")
        time.sleep(self.dice.uniform(0, 0.1))
        for victim in victims:
            victim.start()

    def play_round(self, number: int) -> None:
        self.events.append(f"round {number}:")
        if self.dice.random() < 0.2:
            self.add_table(Table(f"late{number}", self.dice.choice(list(KINDS.values()))))
        time.sleep(self.dice.uniform(0, 0.6))
        if self.dice.random() < 0.5:
            self.change_schema(number)
        time.sleep(self.dice.uniform(0, 0.6))
        assert self.freshet.is_running(), "Freshet has died by itself"
        self.kill()

    def compare(self) -> None:
        with self.upstream() as upstream, self.here() as here:
            for table in self.tables:
                run(here, f"ALTER TABLE {table.name} SET backfill_rate_limit = DEFAULT")
            run(here, "WAIT FOR SOURCE shop")
            errors = rows(here, "SELECT * FROM freshet_catalog.source_errors")
            assert not errors, f"something has stopped: {errors}"
            run(here, "WAIT")
            for relation in ("ledger", *(table.name for table in self.tables), *self.views):
                follower.check_same(here, upstream, relation, self.views.get(relation))
        assert "panicked" not in self.freshet.log(), "Freshet has panicked"
        self.tally["comparisons"] += 1

    def play(self, rounds: int) -> None:
        for first in range(1, rounds + 1, ROUNDS_BETWEEN_COMPARISONS):
            last = min(first + ROUNDS_BETWEEN_COMPARISONS - 1, rounds)
            reader, *writers = (random.Random(self.dice.random()) for _ in range(1 + shop.WRITERS))
            with repeating(self.here, partial(self.read, reader)):
                with repeating(self.upstream, *(partial(self.write, *writer) for writer in enumerate(writers))):
                    for number in range(first, last + 1):
                        self.play_round(number)
                self.compare()
            self.events.clear()
            self.drop_late_tables()
            if last % 25 == 0:
                print(f"{last} rounds", flush=True)
        for what in ("transactions", "reads", "kills during a first copy"):
            assert self.tally[what], f"the run had no {what}"


@contextmanager
def repeating(connect: Callable[[], Connection], *steps: Callable[[Connection], None]) -> Iterator[None]:
    """Repeats each step on its own thread and connection, and connects again whenever the server has been killed."""
    is_over = threading.Event()

    def repeat(step: Callable[[Connection], None]) -> None:
        connection = None
        while not is_over.wait(0.01):
            try:
                connection = connection or connect()
                step(connection)
            except psycopg.Error:
                if connection and not connection.closed:
                    raise
                connection = None
        if connection:
            connection.close()

    with ThreadPoolExecutor(len(steps)) as pool:
        threads = [pool.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            is_over.set()
        for thread in threads:
            thread.result()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.sources.rounds", description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # psycopg would warn of each ROLLBACK that a kill interrupts.
    logging.getLogger("psycopg").setLevel(logging.ERROR)
    started = time.monotonic()
    with Postgres() as postgres, Server(options.binary, memory="64MB") as freshet:
        game = Game(postgres, freshet, options.seed)
        try:
            game.set_up()
            game.play(options.rounds)
        except Exception:
            print(f"Seed {options.seed} failed after:", *game.events, sep="\n  ", file=sys.stderr)
            raise
    counts = ", ".join(f"{count} {what}" for what, count in sorted(game.tally.items()))
    print(f"{options.rounds} rounds passed in {time.monotonic() - started:.0f} s: {counts}")


if __name__ == "__main__":
    main()
