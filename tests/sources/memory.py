"""Checks that Freshet follows one upstream transaction of 1 GB, beneath a view, within `--memory 256MB`."""

from __future__ import annotations

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

from ..faults.server import Server, rows, run
from ..memory import BUDGET_MB, MB, take_peak_mb
from . import follower
from .postgres import Postgres

DATABASE = "shop"
# This is the allowance of tests/memory.py.
LIMIT_MB = 1.5 * BUDGET_MB + 100
# Notes are made of hashes, so that neither server can compress them away.
NOTE = " || ".join(f"encode(sha512(int8send(i * 4 + {part})), 'hex')" for part in range(4))
NOTE_BYTES = 512
VIEW = "SELECT account, count(*), sum(length(note)) AS bytes, sum(id * ascii(note)) FROM events GROUP BY account"
TABLE_SUMS = "SELECT count(*), sum(id * account), sum(id * ascii(md5(note))) AS notes FROM events"


def follow(postgres: Postgres, freshet: Server, count: int) -> None:
    assert freshet.process
    with postgres.connect(DATABASE) as upstream, freshet.connect() as here, freshet.connect() as reader:
        run(upstream, "CREATE TABLE events (id bigint PRIMARY KEY, account int, note text)")
        run(here, follower.create_source(postgres.source_options(DATABASE)))
        run(here, "CREATE TABLE events (*) FROM shop TABLE 'public.events'")
        run(here, f"CREATE MATERIALIZED VIEW accounts AS {VIEW}")
        run(upstream, f"INSERT INTO events SELECT i, i % 1000, {NOTE} FROM generate_series(1::bigint, {count}) i")

        started = time.monotonic()
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(run, here, "WAIT FOR SOURCE shop")
            while not waiting.done():
                [(seen,)] = rows(reader, "SELECT coalesce(sum(count), 0) FROM accounts")
                assert seen in (0, count), f"a reader saw {seen} of the transaction's {count} rows"
                time.sleep(0.2)
            waiting.result()
        follower.check_same(here, upstream, "accounts", VIEW)
        seconds = time.monotonic() - started
        follower.check_same(here, upstream, f"({TABLE_SUMS}) sums")

    peak_mb = take_peak_mb(freshet.process.pid)
    print(f"A transaction of {count * NOTE_BYTES / MB:,.0f} MB took {seconds:.0f} s, at a peak of {peak_mb:.0f} MB.")
    assert peak_mb < LIMIT_MB, f"with --memory {BUDGET_MB}MB, the peak must stay under {LIMIT_MB:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.sources.memory", description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--megabytes", type=int, default=1024, help="the size of the transaction")
    options = parser.parse_args()
    with Postgres() as postgres, Server(options.binary, memory=f"{BUDGET_MB}MB") as freshet:
        postgres.start()
        postgres.create_database(DATABASE)
        freshet.start()
        follow(postgres, freshet, options.megabytes * MB // NOTE_BYTES)


if __name__ == "__main__":
    main()
