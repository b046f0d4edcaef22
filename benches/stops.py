"""How soon DROP, CANCEL JOBS and SIGTERM end the work of a runaway view."""

from __future__ import annotations

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import runaway
import shop
from databases import QUIET_SECONDS, Bench, Database, Failure, Freshet, OverLimit, new_freshet, scratch_folder
from report import Table, over
from suite import raise_problems

RUNNING_SECONDS = 3
# A server that used fewer clock ticks than this in the last of those seconds has no runaway work to stop.
LEAST_TICKS = 20
BACKFILL, CHANGE = runaway.KINDS
# CANCEL JOBS applies only to a view that is still being created.
CASES = (("DROP", BACKFILL), ("CANCEL JOBS", BACKFILL), ("SIGTERM", BACKFILL), ("DROP", CHANGE), ("SIGTERM", CHANGE))


def wait_while_it_runs(freshet: Freshet) -> None:
    time.sleep(RUNNING_SECONDS - 1)
    before = freshet.cpu_ticks()
    time.sleep(1)
    if freshet.cpu_ticks() - before < LEAST_TICKS:
        raise Failure("the view is not running away")


def stop(freshet: Freshet, admin: Database, means: str) -> tuple[float, float]:
    """The seconds until the statement returns or the process exits, and those until the processor is free."""
    started = time.perf_counter()
    if means == "SIGTERM":
        freshet.process.terminate()
        if status := freshet.process.wait():
            raise Failure(f"Freshet exited with status {status}")
        return (seconds := time.perf_counter() - started), seconds
    if means == "DROP":
        admin.run(runaway.DROP)
    else:
        job = admin.number("SHOW JOBS")
        if admin.number(f"CANCEL JOBS {job}") != job:
            raise Failure("the job was not cancelled")
    seconds = time.perf_counter() - started
    freshet.wait_until_idle()
    return seconds, time.perf_counter() - started - QUIET_SECONDS


def check_usable(bench: Bench, freshet: Freshet, view_remains: bool) -> None:
    with freshet.killed_after(bench.limit_seconds):
        freshet.run(next(shop.new_orders(runaway.ORDERS)))
        runaway.check_shop(freshet, 1)
        if (
            freshet.number(f"SELECT count(*) FROM freshet_catalog.relations WHERE name = '{runaway.VIEW}'")
            != view_remains
        ):
            raise Failure("the view was lost" if view_remains else "the view is still there")


def measure(bench: Bench, means: str, kind: str) -> tuple[float, float]:
    with scratch_folder() as folder:
        with new_freshet(bench.binary, folder / "data") as freshet:
            runaway.open_shop(freshet)
            trigger = runaway.prepare(freshet, kind)
            admin = Database(freshet.name, freshet.url)
            # The trigger has its own thread, so that the stop is tried even on a build in which the trigger hangs.
            with admin.conn, freshet.killed_after(RUNNING_SECONDS + bench.limit_seconds), ThreadPoolExecutor(1) as pool:
                triggering = pool.submit(freshet.run, trigger)
                wait_while_it_runs(freshet)
                times = stop(freshet, admin, means)
                triggering.result()
            if means != "SIGTERM":
                check_usable(bench, freshet, view_remains=False)
                return times
        with new_freshet(bench.binary, folder / "data") as freshet:
            check_usable(bench, freshet, view_remains=True)
        return times


def run(bench: Bench) -> None:
    headings = ("median", "worst", "until idle, worst")
    table = Table("Seconds to stop a runaway view.", "", *headings, compared=["worst"], width=34)
    problems = {}
    for means, kind in CASES:
        name = f"{means}, {kind}"
        try:
            seconds, until_idle = zip(*(measure(bench, means, kind) for _ in range(bench.runs)), strict=True)
            table.row(name, statistics.median(seconds), max(seconds), max(until_idle))
        except OverLimit:
            table.row(name, *[over(bench.limit_seconds)] * len(headings))
        except Failure as failure:
            problems[name] = str(failure)
            table.row(name, "failed", "", "")
    raise_problems(problems)
