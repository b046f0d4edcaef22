#!/usr/bin/env python3
"""Measure Freshet beside PostgreSQL, and check that their results agree. `make bench` runs this."""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import backfill
import nexmark
import operators
import rescale
import shop
import tpch
from databases import Bench, Failure, new_freshet, new_postgres_database, scratch_folder

SECTIONS: dict[str, Callable[[Bench], None]] = {
    "shop": shop.run,
    "backfill": backfill.run,
    "rescale": rescale.run,
    "tpch": tpch.run_queries,
    "tpch-views": tpch.run_views,
    "nexmark": nexmark.run,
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
    parser.add_argument("--scale", type=float, help="the TPC-H scale factor (default: 0.1, or 0.01 with --small)")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"no section is called {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if not options.postgres:
        parser.error("give --postgres, or run this under scripts/with-postgres.sh")
    if not options.binary.is_file():
        parser.error(f"{options.binary} does not exist; run `make build`")
    return options


def main() -> int:
    options = parse_arguments()
    scale = options.scale or (0.01 if options.small else 0.1)
    failed = []
    for name in options.sections or SECTIONS:
        started = time.monotonic()
        try:
            with (
                scratch_folder() as folder,
                new_freshet(options.binary.resolve(), folder / "data") as freshet,
                new_postgres_database(options.postgres) as postgres,
            ):
                SECTIONS[name](Bench(freshet, postgres, folder, options.datagen, options.small, scale))
            print(f"\n{name}: all results agree ({time.monotonic() - started:.0f} s)")
        except Failure as failure:
            print(f"\n{name} FAILED: {failure}")
            failed.append(name)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
