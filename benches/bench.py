#!/usr/bin/env python3
"""Measure Freshet beside PostgreSQL and Flink, and check that their results agree. `make bench` runs this."""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import backfill
import flink
import many_views
import nexmark
import operators
import refresh
import rescale
import restart
import shop
import tpch
import workers
from databases import Bench, Failure, new_freshet, new_postgres_database, scratch_folder
from measure import REPEATS

SECTIONS: dict[str, Callable[[Bench], None]] = {
    "shop": shop.run,
    "backfill": backfill.run,
    "workers": workers.run,
    "many-views": many_views.run,
    "restart": restart.run,
    "rescale": rescale.run,
    "tpch": tpch.run_queries,
    "tpch-views": tpch.run_views,
    "tpch-refresh": refresh.run,
    "nexmark": nexmark.run,
    "flink": flink.run,
    "operators": operators.run,
}
RELEASE = Path(__file__).parent.parent / "target" / "release"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--binary", type=Path, default=RELEASE / "freshet", help="the server to measure")
    parser.add_argument("--datagen", type=Path, default=RELEASE / "datagen", help="the generator of data")
    parser.add_argument("--postgres", default=os.environ.get("POSTGRES_URL"), metavar="URL", help="a scratch server")
    parser.add_argument("--small", action="store_true", help="use sizes that only show that a section works")
    parser.add_argument("--scale", type=float, help="the TPC-H scale factor (default: 1 in tpch-refresh, or else 0.1)")
    parser.add_argument("--queries", type=lambda names: names.split(","), metavar="q1,q2", help="only these queries")
    long = parser.add_argument_group("tpch-refresh and flink")
    long.add_argument("--runs", type=int, default=REPEATS, help="how many runs make a median (default: %(default)s)")
    long.add_argument("--limit", type=float, default=120, metavar="SECONDS", help="for one run (default: %(default)s)")
    options = parser.parse_args()
    if options.runs < 1 or options.limit <= 0:
        parser.error("--runs and --limit must be positive")
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"no section is called {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if not options.postgres:
        parser.error("give --postgres, or run this under scripts/with-postgres.sh")
    if not options.binary.is_file():
        parser.error(f"{options.binary} does not exist; run `make build`")
    return options


def main() -> int:
    options = parse_arguments()
    binary = options.binary.resolve()
    failed = []
    for name in options.sections or SECTIONS:
        started = time.monotonic()
        try:
            with (
                scratch_folder() as folder,
                new_freshet(binary, folder / "data") as freshet,
                new_postgres_database(options.postgres) as postgres,
            ):
                bench = Bench(
                    freshet,
                    postgres,
                    folder,
                    binary,
                    options.datagen,
                    small=options.small,
                    scale=options.scale or (0.01 if options.small else None),
                    queries=options.queries,
                    runs=options.runs,
                    limit_seconds=options.limit,
                )
                SECTIONS[name](bench)
            print(f"\n{name}: the results that were compared agree ({time.monotonic() - started:.0f} s)", flush=True)
        except Failure as failure:
            print(f"\n{name} FAILED: {failure}")
            failed.append(name)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
