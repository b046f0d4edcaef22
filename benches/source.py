"""Following a PostgreSQL, beside a stock subscriber: the first copy, the latency of a commit, and a backlog."""

from __future__ import annotations

import os
import subprocess
import time
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from databases import Bench, Database, Failure, Freshet, OverLimit, check_same
from measure import column_medians, percentile
from report import Table

WITH_POSTGRES = Path(__file__).parent.parent / "scripts" / "with-postgres.sh"
UPSTREAM_OPTIONS = "-c wal_level=logical -c track_commit_timestamp=on"
# By default PostgreSQL may wait 5 s before it starts a subscription's worker, which would count against it.
SUBSCRIBER_OPTIONS = "-c wal_retrieve_retry_interval=10ms"
ACCOUNTS_PER_BRANCH = 100_000
TELLERS_PER_BRANCH = 10
COMMITS_PER_SECOND = 500
# The pauses between the reads that measure latency, and between those that wait for the subscriber.
READ_PAUSE_SECONDS = 0.001
POLL_PAUSE_SECONDS = 0.01

# Each table's checksum covers these two expressions.
TABLES = {
    "pgbench_accounts": "aid, abalance",
    "pgbench_tellers": "tid, tbalance",
    "pgbench_branches": "bid, bbalance",
    "pgbench_history": "aid + tid + bid, delta",
}
VIEWS = {
    "balances": "SELECT bid, count(*), sum(abalance) FROM pgbench_accounts GROUP BY bid",
    "largest": "SELECT tid, count(*), max(delta) FROM pgbench_history GROUP BY tid",
    "turnover": """SELECT t.bid, count(*) AS transactions, sum(delta)
        FROM pgbench_history h JOIN pgbench_tellers t ON t.tid = h.tid GROUP BY t.bid""",
}
# The writes of pgbench's tpcb-like script. A loop in the server commits them several times faster than pgbench does.
BACKLOG = """DO $$ DECLARE account int; teller int; branch int; amount int; BEGIN
    PERFORM setseed(0);
    FOR i IN 1..{transactions} LOOP
        account := 1 + floor(random() * {accounts});
        teller := 1 + floor(random() * {tellers});
        branch := 1 + floor(random() * {branches});
        amount := floor(random() * 10001) - 5000;
        UPDATE pgbench_accounts SET abalance = abalance + amount WHERE aid = account;
        UPDATE pgbench_tellers SET tbalance = tbalance + amount WHERE tid = teller;
        UPDATE pgbench_branches SET bbalance = bbalance + amount WHERE bid = branch;
        INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (teller, branch, account, amount, now());
        COMMIT;
    END LOOP;
END $$"""


class Follower(ABC):
    """A database that follows the upstream. It is paused whenever it is not its turn."""

    # The query for the number of pgbench transactions that a reader sees.
    COUNT: ClassVar[str]

    def __init__(self, database: Database, upstream: Database) -> None:
        self.database, self.upstream = database, upstream

    @abstractmethod
    def copy(self) -> float:
        """Copies the tables from scratch, and returns the seconds until they were readable."""

    @abstractmethod
    def remove(self) -> None:
        """Undoes `copy`."""

    @abstractmethod
    def catch_up(self) -> float:
        """Resumes, and returns the seconds until all that the upstream has committed can be read."""

    @abstractmethod
    def pause(self) -> None:
        """Stops following, and lets work in the background end."""

    def check_tables(self) -> None:
        for table, columns in TABLES.items():
            query = f"SELECT {columns} FROM {table}"
            check_same(f"{self.database.name}'s {table}", self.database.checksum(query), self.upstream.checksum(query))


class Source(Follower):
    COUNT = "SELECT sum(transactions) FROM turnover"

    def __init__(self, freshet: Freshet, upstream: Database) -> None:
        super().__init__(freshet, upstream)
        self.freshet = freshet

    def copy(self) -> float:
        statements = (
            f"CREATE SOURCE bank WITH (connector = 'postgres-cdc', url = '{self.upstream.url}')",
            "IMPORT FOREIGN SCHEMA public FROM SERVER bank INTO public",
            "SELECT * FROM pgbench_accounts LIMIT 1",
        )
        return sum(map(self.freshet.seconds, statements))

    def remove(self) -> None:
        self.freshet.run("DROP SOURCE bank CASCADE")
        self.freshet.wait_until_idle()

    def catch_up(self) -> float:
        resuming = self.freshet.seconds("ALTER SOURCE bank RESUME")
        return resuming + self.freshet.seconds_until_current("WAIT FOR SOURCE bank", VIEWS)

    def pause(self) -> None:
        self.freshet.run("ALTER SOURCE bank PAUSE")
        self.freshet.rest()


class Subscription(Follower):
    COUNT = "SELECT count(*) FROM pgbench_history"

    def __init__(self, subscriber: Database, upstream: Database, limit_seconds: float) -> None:
        super().__init__(subscriber, upstream)
        self.limit_seconds = limit_seconds
        pgbench(subscriber, "--initialize", "--init-steps=tp")
        upstream.run(f"CREATE PUBLICATION bank FOR TABLE {', '.join(TABLES)}")

    def copy(self) -> float:
        started = time.perf_counter()
        self.database.run(f"CREATE SUBSCRIPTION bank CONNECTION '{self.upstream.url}' PUBLICATION bank")
        # A table's rows are committed when it leaves the states "initialize" and "data is being copied".
        self.wait_until("NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubstate IN ('i', 'd'))")
        seconds = time.perf_counter() - started
        self.wait_until("NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubstate <> 'r')")
        return seconds

    def remove(self) -> None:
        self.database.run("DROP SUBSCRIPTION bank")
        self.database.run(f"TRUNCATE {', '.join(TABLES)}")
        self.database.run("CHECKPOINT")

    def catch_up(self) -> float:
        # Transactions are applied in order, so the subscriber has them all once it shows this one.
        mark = time.time_ns()
        self.upstream.run(f"UPDATE pgbench_branches SET filler = '{mark}' WHERE bid = 1")
        started = time.perf_counter()
        self.database.run("ALTER SUBSCRIPTION bank ENABLE")
        self.wait_until(f"EXISTS (SELECT FROM pgbench_branches WHERE bid = 1 AND filler = '{mark}')")
        return time.perf_counter() - started

    def pause(self) -> None:
        self.database.run("ALTER SUBSCRIPTION bank DISABLE")
        self.wait_until("NOT EXISTS (SELECT FROM pg_stat_subscription WHERE pid IS NOT NULL)")
        settle(self.database)

    def wait_until(self, condition: str) -> None:
        deadline = time.monotonic() + self.limit_seconds
        while not self.database.number(f"SELECT ({condition})::int"):
            if time.monotonic() > deadline:
                raise OverLimit(f"{self.database.name} took over {self.limit_seconds:g} s to reach: {condition}")
            time.sleep(POLL_PAUSE_SECONDS)


@contextmanager
def new_cluster(name: str, options: str) -> Iterator[Database]:
    """A private PostgreSQL, with these options besides the ones that the other sections' server has."""
    options = f"{os.environ.get('POSTGRES_OPTIONS', '')} -c fsync=on {options}"
    # The script removes the server when `cat` ends, which is when its input is closed.
    command = [str(WITH_POSTGRES), "sh", "-c", "echo $POSTGRES_URL; cat"]
    environment = os.environ | {"POSTGRES_OPTIONS": options}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as script:
        if not (url := script.stdout.readline().strip() if script.stdout else ""):
            raise Failure(f"{name} did not start")
        database = Database(name, url)
        with database.conn:
            yield database


def pgbench(database: Database, *arguments: str) -> None:
    done = subprocess.run(["pgbench", *arguments, database.url], capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"pgbench on {database.name}: {done.stderr.strip()}")


def settle(postgres: Database) -> None:
    postgres.run("VACUUM ANALYZE")
    postgres.run("CHECKPOINT")


def time_copy(follower: Follower, *, keep: bool) -> float:
    seconds = follower.copy()
    if keep:
        follower.pause()
    else:
        follower.remove()
    return seconds


def latencies_ms(follower: Follower, seconds: int, limit_seconds: float) -> list[float]:
    """Runs pgbench upstream, and returns the time from each of its commits until the first read that included it.

    A reader notes when it saw which count of transactions. Commits arrive in order, so the nth commit had arrived
    when the count first reached n. A stall thus counts against every commit that it delays.
    """
    upstream, reader = follower.upstream, follower.database
    follower.catch_up()
    before = reader.number(follower.COUNT)
    counts: list[int] = []
    read_at: list[float] = []

    def read() -> None:
        counts.append(reader.number(follower.COUNT) - before)
        read_at.append(time.time())
        time.sleep(READ_PAUSE_SECONDS)

    with ThreadPoolExecutor(1) as pool:
        load = ("--no-vacuum", "--protocol=prepared", "--client=4", f"--rate={COMMITS_PER_SECOND}", f"--time={seconds}")
        writing = pool.submit(pgbench, upstream, *load)
        while not writing.done():
            read()
        writing.result()
    total, deadline = upstream.number(Subscription.COUNT) - before, time.monotonic() + limit_seconds
    while counts[-1] < total:
        if time.monotonic() > deadline:
            raise OverLimit(f"{reader.name} shows {counts[-1]} of {total} transactions after {limit_seconds:g} s")
        read()
    follower.pause()

    commit_time = "extract(epoch FROM pg_xact_commit_timestamp(xmin))"
    commits = upstream.rows(f"SELECT {commit_time} FROM pgbench_history ORDER BY 1 NULLS FIRST OFFSET {before}")
    return [(read_at[bisect_left(counts, n)] - float(at or 0)) * 1000 for n, (at,) in enumerate(commits, 1)]


def write_backlog(upstream: Database, branches: int, transactions: int) -> None:
    sizes = {"accounts": branches * ACCOUNTS_PER_BRANCH, "tellers": branches * TELLERS_PER_BRANCH}
    upstream.run("SET synchronous_commit = off")
    upstream.run(BACKLOG.format(transactions=transactions, branches=branches, **sizes))
    upstream.run("RESET synchronous_commit")
    settle(upstream)


def run(bench: Bench) -> None:
    branches, backlog, seconds = (1, 2_000, 2) if bench.small else (20, 200_000, 10)
    with (
        new_cluster("the upstream", UPSTREAM_OPTIONS) as upstream,
        new_cluster("the subscriber", SUBSCRIBER_OPTIONS) as subscriber,
        bench.freshet.statement_timeout(bench.limit_seconds),
    ):
        pgbench(upstream, "--initialize", "--init-steps=tGp", f"--scale={branches}")
        # This table has no key.
        upstream.run("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
        settle(upstream)
        source, subscription = Source(bench.freshet, upstream), Subscription(subscriber, upstream, bench.limit_seconds)
        both = (source, subscription)

        title = "Following pgbench's tables. After the copy Freshet keeps three views current, and PostgreSQL has none."
        table = Table(title, "", "Freshet", "PostgreSQL", "speed", compared=["Freshet"])
        copies = ([time_copy(follower, keep=n == bench.runs) for follower in both] for n in range(1, bench.runs + 1))
        ours, theirs = column_medians(copies)
        table.row(f"the first copy of {branches * ACCOUNTS_PER_BRANCH:,} rows, s", ours, theirs, theirs / ours)
        for name, query in VIEWS.items():
            bench.freshet.create_view(name, query)
        bench.freshet.rest()

        # The subscriber's reader counts the history's rows, so it goes first, while they are few.
        their_ms, our_ms = (latencies_ms(follower, seconds, bench.limit_seconds) for follower in (subscription, source))
        table.row("commits a second while latency is measured", len(our_ms) / seconds, len(their_ms) / seconds, "")
        for name, percent in (("p50", 50), ("p99", 99), ("worst", 100)):
            ours, theirs = percentile(our_ms, percent), percentile(their_ms, percent)
            table.row(f"from a commit until a read shows it, {name}, ms", ours, theirs, theirs / ours)

        # Both must start from the same position.
        subscription.catch_up()
        subscription.pause()
        write_backlog(upstream, branches, backlog)
        ours = source.catch_up()
        source.pause()
        theirs = subscription.catch_up()
        table.row(f"draining a backlog of {backlog:,} transactions, s", ours, theirs, theirs / ours)

        for follower in both:
            follower.check_tables()
        for name, query in VIEWS.items():
            check_same(name, bench.freshet.rows(f"SELECT * FROM {name}"), upstream.rows(query))
        # Otherwise Freshet logs the loss of its upstream.
        source.remove()
