"""Nexmark's queries with state, kept current while the events arrive, beside Flink SQL."""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from databases import CACHE, Bench, Database, Failure, Freshet, OverLimit
from psycopg.postgres import types
from report import Cell, Speeds, Table, over
from suite import SQL, raise_problems, read_queries

JVM_SOURCES = Path(__file__).parent / "jvm"
NEED = Path(__file__).parent.parent / "scripts" / "need.sh"
JARS = CACHE / "flink" / "pyflink" / "lib" / "*"
JAVA_OPTIONS = (
    "-Xms4g",
    "-Xmx4g",
    "-XX:+UseParallelGC",
    "-Djava.net.preferIPv4Stack=true",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
)
WARM_UP_SECONDS = 5
MOST_LINES_IN_ONE_FILE = 500_000
# At full size a commit has 100,000 events, as many as the mini-batches of two of Flink's tasks.
COMMITS = 20
# A column as a number, by the rules of ChecksumSink.java. Flink's average of integers is rounded down.
AS_NUMBER = {
    "int8": "{0}",
    "numeric": "floor({0})::bigint",
    "timestamp": "(extract(epoch FROM {0}) * 1000)::bigint",
    "text": "(length({0}) * 256 + ascii(right({0}, 1)))::bigint",
}
PRIME = 2_147_483_647

# The rows of a result, and the sum of their hashes.
Checksum = tuple[int, int]
Commit = dict[str, bytes]
# Freshet runs each query on ordinary tables and on append-only ones. These are the headings of the two.
MODES = {"Freshet": False, "APPEND ONLY": True}


class Flink:
    """Talks to Runner.java."""

    def __init__(self, process: subprocess.Popen[str], tables: str) -> None:
        self.process, self.tables = process, tables

    def run(self, query: str, limit_seconds: float) -> tuple[float, Checksum] | None:
        """Its seconds and its result, unless it passes the limit."""
        assert self.process.stdin and self.process.stdout
        statements = " ".join(re.sub(r"--.*", "", f"{self.tables}{query}").splitlines())
        print(f"{round(limit_seconds * 1000)};{statements}", file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            match line.split():
                case ["done", milliseconds, rows, total]:
                    return int(milliseconds) / 1000, (int(rows), int(total))
                case ["over"]:
                    return None
                case _:
                    print(f"Flink: {line}", end="")
        raise Failure("Flink stopped")


@contextmanager
def new_flink(folder: Path, cores: int) -> Iterator[Flink]:
    subprocess.run([NEED, "flink"], check=True)
    subprocess.run(["javac", "-proc:none", "-cp", JARS, "-d", folder, *JVM_SOURCES.glob("*.java")], check=True)
    class_path = os.pathsep.join(map(str, (folder, JVM_SOURCES, JARS)))
    command = [
        "java",
        *JAVA_OPTIONS,
        f"-Djava.io.tmpdir={folder}",
        "-cp",
        class_path,
        "Runner",
        str(folder),
        str(cores),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Flink(process, (SQL / "flink_tables.sql").read_text().replace(":folder", folder.as_uri()))
        finally:
            process.kill()


def prepare(bench: Bench, events: int, cores: int) -> list[Commit]:
    """Writes Flink's files, and cuts the same lines into Freshet's commits."""
    tables = {table: csv.splitlines(keepends=True) for table, csv in bench.generate("nexmark", events).items()}
    for table, lines in tables.items():
        # Flink reads a CSV file on one core, so the bids are dealt out. A small file stays whole: a task that read
        # two of them would go back in time, and its windows would drop the rows as late.
        files = cores if len(lines) > MOST_LINES_IN_ONE_FILE else 1
        (bench.folder / table).mkdir()
        for file in range(files):
            (bench.folder / table / f"{file}.csv").write_bytes(b"".join(lines[file::files]))
    # Writing them back must not slow the first commits.
    os.sync()

    def part(lines: list[bytes], commit: int) -> bytes:
        return b"".join(lines[len(lines) * commit // COMMITS : len(lines) * (commit + 1) // COMMITS])

    return [{table: part(lines, commit) for table, lines in tables.items()} for commit in range(COMMITS)]


def checksum(freshet: Database) -> Checksum:
    columns = freshet.run("SELECT * FROM v LIMIT 0")
    names = [f"c{column}" for column in range(columns.nfields)]
    numbers = (AS_NUMBER[types[columns.ftype(column)].name].format(name) for column, name in enumerate(names))
    weighted = " + ".join(f"coalesce({number}, 0) * {2 * column + 1}" for column, number in enumerate(numbers))
    hashes = f"SELECT ({weighted}) % {PRIME} AS hash FROM v AS v ({', '.join(names)})"
    rows, total = freshet.rows(f"SELECT count(*), sum(hash * hash % {PRIME}) FROM ({hashes}) hashes")[0]
    return int(rows or 0), int(total or 0)


def load(bench: Bench, freshet: Freshet, query: str, commits: list[Commit], append_only: bool) -> float | None:
    """The seconds until the view is current with all events, unless they pass the limit."""
    freshet.run((SQL / "nexmark_tables.sql").read_text())
    # A baseline that lacks the option warns, and runs on ordinary tables.
    for table in commits[0] if append_only else ():
        freshet.run(f"ALTER TABLE {table} SET (append_only = true)")
    freshet.run(f"CREATE MATERIALIZED VIEW v AS {query}")
    # Flink too reads only the tables that the query names.
    tables = [table for table in commits[0] if re.search(rf"(FROM |JOIN |TUMBLE\(|HOP\(){table}\b", query)]
    started = time.perf_counter()
    try:
        with freshet.killed_after(bench.limit_seconds):
            for commit in commits:
                freshet.run("BEGIN")
                for table in tables:
                    freshet.copy(table, commit[table])
                freshet.run("COMMIT")
            freshet.catch_up(["v"])
    except OverLimit:
        return None
    return time.perf_counter() - started


def measure(
    bench: Bench, flink: Flink, query: str, flink_query: str, commits: list[Commit]
) -> tuple[int | str, list[float | None], float | None]:
    """The result's rows, the median of each mode, and Flink's. One that passes the limit has none, and stops."""
    ours: dict[str, list[float]] = {mode: [] for mode in MODES}
    theirs: list[float] = []
    checksums: dict[str, Checksum] = {}
    for run in range(bench.runs):
        for mode, times in ours.items():
            if len(times) == run:
                with bench.another_freshet() as freshet:
                    if seconds := load(bench, freshet, query, commits, MODES[mode]):
                        times.append(seconds)
                        if run == 0:
                            checksums[mode] = checksum(freshet)
        if len(theirs) == run and (outcome := flink.run(flink_query, bench.limit_seconds)):
            theirs.append(outcome[0])
            checksums[f"Flink, run {run + 1}"] = outcome[1]
        if len(set(checksums.values())) > 1:
            raise Failure(f"the rows and checksums differ: {checksums}")

    def median(times: list[float]) -> float | None:
        return statistics.median(times) if len(times) == bench.runs else None

    return (
        next((rows for rows, _ in checksums.values()), ""),
        [median(times) for times in ours.values()],
        median(theirs),
    )


def run_without_flink(bench: Bench, title: str, queries: dict[str, str], commits: list[Commit]) -> None:
    def median(name: str, append_only: bool) -> Cell:
        times = []
        for _ in range(bench.runs):
            with bench.another_freshet() as freshet:
                if (seconds := load(bench, freshet, queries[name], commits, append_only)) is None:
                    return over(bench.limit_seconds)
                times.append(seconds)
                bench.check_builds_agree(name, [tuple(b"%d" % part for part in checksum(freshet))])
        return statistics.median(times)

    table = Table(title, "query", *MODES, compared=list(MODES))
    for name in queries:
        table.row(name, *(median(name, append_only) for append_only in MODES.values()))


def run(bench: Bench) -> None:
    events, cores = 100_000 if bench.small else 2_000_000, len(os.sched_getaffinity(0))
    queries, flink_queries = read_queries("nexmark_queries.sql"), bench.chosen(read_queries("flink_queries.sql"))
    commits = prepare(bench, events, cores)
    title = f"Nexmark: seconds for {events:,} events on {cores} cores. Runs: {bench.runs}."
    if not bench.peers:
        run_without_flink(bench, title, {name: queries[name] for name in flink_queries}, commits)
        return
    plain, growing, problems = Speeds(bench.limit_seconds), Speeds(bench.limit_seconds), {}
    with new_flink(bench.folder, cores) as flink:
        flink.run(read_queries("flink_queries.sql")["q4"], WARM_UP_SECONDS)
        table = Table(
            title, "query", "rows", "Freshet", "Flink", "speed", "APPEND ONLY", "its speed", compared=list(MODES)
        )
        for name, flink_query in flink_queries.items():
            try:
                rows, ours, theirs = measure(bench, flink, queries[name], flink_query, commits)
                seconds, _, speed = growing.cells(name, ours[1], theirs)
                table.row(name, rows, *plain.cells(name, ours[0], theirs), seconds, speed)
            except Failure as failure:
                problems[name] = str(failure)
                table.row(name, "failed", *[""] * 5)
                if flink.process.poll() is not None:
                    break
    table.row("geometric mean", "", "", "", plain.mean(), "", growing.mean())
    for mode, speeds in zip(MODES, (plain, growing), strict=True):
        speeds.print_gaps(mode)
    raise_problems(problems)
