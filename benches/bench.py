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
import bulk
import cliffs
import everyday
import flink
import inserts
import live_backfill
import many_views
import nexmark
import operators
import psycopg
import reads
import refresh
import rescale
import restart
import restart_views
import source
import stalls
import stops
import tpch
import workers
from databases import Bench, Failure, Row, new_freshet, new_postgres_database, scratch_folder
from report import print_comparison, recording

SECTIONS: dict[str, Callable[[Bench], None]] = {
    "shop": everyday.run,
    "inserts": inserts.run,
    "reads": reads.run,
    "live-backfill": live_backfill.run,
    "stalls": stalls.run,
    "stops": stops.run,
    "backfill": backfill.run,
    "bulk": bulk.run_changes,
    "scattered": bulk.run_scattered,
    "workers": workers.run,
    "many-views": many_views.run,
    "restart": restart.run,
    "restart-views": restart_views.run,
    "rescale": rescale.run,
    "source": source.run,
    "tpch": tpch.run_queries,
    "tpch-views": tpch.run_views,
    "tpch-refresh": refresh.run,
    "nexmark": nexmark.run,
    "flink": flink.run,
    "operators": operators.run,
    "cliffs": cliffs.run,
}
RELEASE = Path(__file__).parent.parent / "target" / "release"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--binary", type=Path, default=RELEASE / "freshet", help="the server to measure")
    parser.add_argument("--baseline", type=Path, metavar="PATH", help="another build, to run first and compare with")
    parser.add_argument("--datagen", type=Path, default=RELEASE / "datagen", help="the generator of data")
    parser.add_argument("--postgres", default=os.environ.get("POSTGRES_URL"), metavar="URL", help="a scratch server")
    parser.add_argument("--small", action="store_true", help="use sizes that only show that a section works")
    parser.add_argument("--scale", type=float, help="the TPC-H scale factor (default: 1 in tpch-refresh, or else 0.1)")
    parser.add_argument("--queries", type=lambda names: names.split(","), metavar="q1,q2", help="only these queries")
    parser.add_argument("--runs", type=int, default=3, help="how many runs make a median (default: %(default)s)")
    parser.add_argument(
        "--limit",
        type=float,
        default=120,
        metavar="SECONDS",
        help="for one run in live-backfill, stalls, stops, scattered, source, tpch-refresh and flink"
        " (default: %(default)s)",
    )
    parser.add_argument(
        "--no-peers",
        action="store_true",
        help="leave out Flink and PostgreSQL's REFRESH, and check those sections' results against the baseline's",
    )
    options = parser.parse_args()
    if options.runs < 1 or options.limit <= 0:
        parser.error("--runs and --limit must be positive")
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"no section is called {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if not options.postgres:
        parser.error("give --postgres, or run this under scripts/with-postgres.sh")
    if not options.binary.is_file():
        parser.error(f"{options.binary} does not exist; run `make build`")
    if options.baseline and not options.baseline.is_file():
        parser.error(f"{options.baseline} does not exist")
    if options.no_peers and not options.baseline:
        parser.error("--no-peers needs --baseline, to check the results against")
    return options


def run_section(name: str, binary: Path, options: argparse.Namespace, results: dict[str, list[Row]]) -> bool:
    """Returns whether the section ran to its end with correct results."""
    print(f"\n## {name}: {binary}", flush=True)
    binary, started = binary.resolve(), time.monotonic()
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
                peers=not options.no_peers,
                results=results,
            )
            SECTIONS[name](bench)
    except (Failure, psycopg.Error) as failure:
        print(f"\n{name} FAILED: {failure}", flush=True)
        return False
    print(f"\n{name}: the results that were compared agree ({time.monotonic() - started:.0f} s)", flush=True)
    return True


def main() -> int:
    options = parse_arguments()
    passed = []
    for name in options.sections or SECTIONS:
        results: dict[str, list[Row]] = {}
        with recording() as baseline:
            if options.baseline:
                passed.append(run_section(name, options.baseline, options, results))
        with recording() as ours:
            passed.append(run_section(name, options.binary, options, results))
        if baseline:
            print_comparison(ours, baseline)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
