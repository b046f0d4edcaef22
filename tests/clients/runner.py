"""Gives each scenario of check.py a schema, a scratch folder and a time limit, and reports the results."""

import argparse
import contextlib
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

HERE = Path(__file__).resolve().parent
PIP_HINT, PG_HINT = "pip install -r requirements.txt", "apt install postgresql-client postgresql"
HINTS = {
    "java": "apt install default-jdk-headless",
    "node": "apt install nodejs npm",
    "ruby": "apt install ruby-activerecord ruby-pg",
    "sqllogictest": "cargo install sqllogictest-bin",
    "dbt": PIP_HINT,
}


@dataclass(frozen=True)
class Target:
    """The server under test, with the schema and scratch folder that one scenario owns.

    The scenario may also create a database with the name of that schema.
    """

    url: str
    schema: str
    scratch: Path

    def connect(self) -> Any:
        import psycopg

        db = psycopg.connect(self.url, autocommit=True)
        db.execute(f"SET search_path = {self.schema}")
        return db

    def engine(self) -> Any:
        import sqlalchemy

        return sqlalchemy.create_engine(sqlalchemy.make_url(self.url).set(drivername="postgresql+psycopg2"))

    def run(self, program: str, *args: str | Path, **extra_env: str) -> str:
        found = shutil.which(program, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        if found is None:
            raise AssertionError(f"{program} is missing: {HINTS.get(program, PG_HINT)}")
        url = urlsplit(self.url)
        login = {"PGHOST": url.hostname, "PGPORT": url.port, "PGUSER": url.username, "PGPASSWORD": url.password}
        env = os.environ | {key: unquote(str(value)) for key, value in login.items() if value} | extra_env
        env |= {"PGDATABASE": unquote(url.path[1:]), "CHECK_SCHEMA": self.schema, "LC_ALL": "C.UTF-8"}
        done = subprocess.run([found, *args], env=env, cwd=self.scratch, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise AssertionError(f"{program} exited with {done.returncode}: {(done.stderr or done.stdout)[-600:]}")
        return done.stdout

    def psql(self, *commands: str, headers: bool = False) -> list[str]:
        commands = (f"SET search_path = {self.schema}", "SET TIME ZONE 'UTC'", *commands)
        flags = ["-XqA" if headers else "-XqAt", "-vON_ERROR_STOP=1", *(f"--command={c}" for c in commands)]
        return [line.strip() for line in self.run("psql", *flags).splitlines()]

    def in_database(self, name: str) -> "Target":
        return replace(self, url=urlsplit(self.url)._replace(path=f"/{name}").geturl())

    def own_databases(self) -> list[str]:
        return self.psql(f"SELECT datname FROM pg_database WHERE datname LIKE '%{self.schema}%'")

    def revenue(self) -> list[str]:
        return self.psql("REFRESH MATERIALIZED VIEW revenue", "SELECT * FROM revenue ORDER BY name")


Scenario = Callable[[Target], None]
SCENARIOS: dict[str, Scenario] = {}


def scenario(function: Scenario) -> Scenario:
    SCENARIOS[function.__name__] = function
    return function


def variants(prefix: str, *names: str) -> Callable[[Callable[[Target, str], None]], None]:
    def register(function: Callable[..., None]) -> None:
        SCENARIOS.update({prefix + name: partial(function, variant=name) for name in names})

    return register


def attempt(step: Callable[[], object], timeout: float) -> str | None:
    """Run a step in a process group of its own and return why it failed, or None."""

    def child() -> None:
        os.setpgrp()
        try:
            step()
            sender.send(None)
        except ModuleNotFoundError as error:
            sender.send(f"{error.name} is missing: {PIP_HINT}")
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = next((f" (check.py:{f.lineno})" for f in frames if Path(f.filename).name == "check.py"), "")
            sender.send(" ".join(f"{type(error).__name__}: {error}".split())[:800] + line)

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    group = process.pid
    assert group is not None
    try:
        return receiver.recv() if receiver.poll(timeout) else f"timed out after {timeout:g} s"
    except EOFError:
        return "the client crashed"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        process.kill()
        process.join()


def check(url: str, name: str, timeout: float) -> str | None:
    with tempfile.TemporaryDirectory() as scratch:
        t = Target(url, f"check_{uuid.uuid4().hex[:12]}", Path(scratch))
        try:
            setup = attempt(lambda: t.psql(f"CREATE SCHEMA {t.schema}", rf"\i '{HERE}/shop.sql'"), timeout)
            failure = f"set-up: {setup}" if setup else attempt(partial(SCENARIOS[name], t), timeout)
        finally:
            drops = (f"DROP SCHEMA IF EXISTS {t.schema} CASCADE", f"DROP DATABASE IF EXISTS {t.schema} (FORCE)")
            cleanup = attempt(lambda: t.psql(*drops), timeout)
    return failure or (cleanup and f"clean-up: {cleanup}")


def main() -> int:
    parser = argparse.ArgumentParser(description="Run real PostgreSQL clients against a server.")
    parser.add_argument("--url", required=True, help="postgresql://USER@127.0.0.1:PORT/DB")
    parser.add_argument("--only", action="append", metavar="NAME", help="a scenario or a client; may be repeated")
    parser.add_argument("--timeout", type=float, default=120, help="seconds per scenario (default 120)")
    args = parser.parse_args()
    url = urlsplit(args.url)
    if not (url.username and url.hostname and url.port and url.path[1:]) or url.query:
        parser.error("--url must have the form postgresql://USER@HOST:PORT/DB")
    names = [] if args.only else list(SCENARIOS)
    for only in args.only or []:
        chosen = [name for name in SCENARIOS if f"{name}_".startswith(f"{only}_")]
        if not chosen:
            parser.error(f"no scenario {only}; choose from {', '.join(SCENARIOS)}")
        names += chosen
    for variable in [v for v in os.environ if v.startswith("PG") and v not in ("PGPASSWORD", "PGJDBC_JAR")]:
        del os.environ[variable]  # Only --url decides where and how the clients connect.
    failed = 0
    for name in names:
        failure = check(args.url, name, args.timeout)
        print(f"FAIL {name}: {failure}" if failure else f"ok {name}", flush=True)
        failed += bool(failure)
    print(f"{len(names) - failed} passed, {failed} failed")
    return 1 if failed else 0
