"""A private PostgreSQL on loopback that allows logical replication, and that a test may kill and restart."""

from __future__ import annotations

import base64
import hashlib
import hmac
import os
import pwd
import random
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import psycopg

from ..faults.server import PATIENCE_SECONDS, Connection, eventually, run, value

# Every role has this password. Some of its characters must be escaped in a URL.
PASSWORD = "tr0ub4dor@/ &3"
# With fsync off a commit still survives kill -9, because the operating system has its WAL.
SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
wal_level = logical
fsync = off
autovacuum = off
shared_buffers = 32MB
dynamic_shared_memory_type = mmap
deadlock_timeout = 100ms
max_wal_senders = 20
timezone = UTC
"""


@cache
def programs() -> Path:
    """The folder of PostgreSQL's programs: POSTGRES_BIN, or else the one that the scripts use."""
    if folder := os.environ.get("POSTGRES_BIN"):
        return Path(folder)
    common = Path(__file__).parents[2] / "scripts" / "common.sh"
    return Path(subprocess.check_output(["bash", "-c", 'source "$0"; postgres_bin', common], text=True).strip())


def free_port() -> int:
    """The port is below the ephemeral range, so that no outgoing connection takes it while the server is down."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", random.SystemRandom().randrange(20_000, 30_000)))
            return int(probe.getsockname()[1])


def cheap_verifier() -> str:
    """A SCRAM verifier of PASSWORD with few iterations. With the usual 4,096, a debug build takes 0.2 s to log in."""
    salt, iterations = os.urandom(16), 16
    salted = hashlib.pbkdf2_hmac("sha256", PASSWORD.encode(), salt, iterations)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    parts = (salt, stored_key, hmac.digest(salted, b"Server Key", "sha256"))
    return "SCRAM-SHA-256${}:{}${}:{}".format(iterations, *(base64.b64encode(part).decode() for part in parts))


def living_processes() -> dict[int, int]:
    """Maps each process that has not exited to its parent."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent = stat.read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(stat.parent.name)] = int(parent)
    return parents


class Postgres:
    def __init__(self, port: int | None = None) -> None:
        self.port = port or free_port()
        self.temporary = tempfile.TemporaryDirectory(prefix="freshet-upstream-")
        self.folder = Path(self.temporary.name)
        self.data = self.folder / "data"
        self.process: subprocess.Popen[bytes] | None = None
        self.as_owner: dict[str, Any] = {"cwd": self.folder}
        # PostgreSQL refuses to run as root.
        if os.getuid() == 0:
            owner = pwd.getpwnam("postgres")
            os.chown(self.folder, owner.pw_uid, owner.pw_gid)
            self.as_owner |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}

        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        login = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password"]
        self.call(programs() / "initdb", "--locale=C", "--encoding=UTF8", "--no-sync", *login, self.data)
        # In a later epoch, the 32-bit xids of pgoutput differ from the 64-bit ones of a snapshot.
        self.call(programs() / "pg_resetwal", "--epoch=7", self.data)
        with (self.data / "postgresql.conf").open("a") as file:
            file.write(f"{SETTINGS}port = {self.port}\n")

    def __enter__(self) -> Postgres:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGQUIT)
        self.temporary.cleanup()

    def call(self, *command: str | Path) -> None:
        """Runs a program in the server's folder, as the server's user."""
        result = subprocess.run(command, capture_output=True, text=True, **self.as_owner)
        assert result.returncode == 0, f"{command[0]} failed: {result.stderr}"

    def start(self, *settings: str) -> None:
        """Stops the server if it runs, and starts it with these `name=value` settings."""
        self.stop()
        with (self.folder / "log").open("a") as log:
            command = [str(programs() / "postgres"), "-D", str(self.data), *(f"--{it}" for it in settings)]
            process = self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.as_owner)

        def is_ready() -> bool:
            assert process.poll() is None, f"PostgreSQL did not start: {self.log()[-1000:]}"
            with suppress(psycopg.OperationalError), self.connect():
                return True
            return False

        eventually("PostgreSQL accepts connections", is_ready)

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """SIGINT asks for a fast shutdown, and SIGQUIT for an immediate one."""
        if self.process:
            self.process.send_signal(how)
            self.process.wait(PATIENCE_SECONDS)
            self.process = None

    def kill(self) -> None:
        """Sends SIGKILL to the postmaster and to its children, each of which is in its own process group."""
        assert self.process
        # A stopped postmaster neither forks nor reaps, so the list of its children stays true.
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        children = {pid for pid, parent in living_processes().items() if parent == self.process.pid}
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        self.stop(signal.SIGKILL)
        eventually("PostgreSQL's processes have exited", lambda: children.isdisjoint(living_processes()))

    def connect(self, name: str = "postgres", user: str | None = None) -> Connection:
        """Connects to a database, by default as the role of the same name."""
        return psycopg.connect(
            f"host=127.0.0.1 port={self.port} dbname={name} user={user or name} gssencmode=disable sslmode=disable",
            password=PASSWORD,
            autocommit=True,
            prepare_threshold=None,
        )

    def create_database(self, name: str) -> None:
        """Its owner has the same name and may replicate, but is not a superuser."""
        with self.connect() as admin:
            run(admin, f"CREATE ROLE {name} LOGIN REPLICATION PASSWORD '{cheap_verifier()}'")
            run(admin, f"CREATE DATABASE {name} OWNER {name}")

    def source_options(self, name: str) -> dict[str, str]:
        """The options of a CREATE SOURCE that follows a database as its owner."""
        place = {"hostname": "127.0.0.1", "port": str(self.port), "database.name": name}
        return {"connector": "postgres-cdc", **place, "username": name, "password": PASSWORD}

    @contextmanager
    def configured(self, **settings: str) -> Iterator[None]:
        """Changes settings of the whole server for a while."""
        self.reload(*(f"SET {name} = '{setting}'" for name, setting in settings.items()))
        try:
            yield
        finally:
            self.reload(*(f"RESET {name}" for name in settings))

    def reload(self, *changes: str) -> None:
        with self.connect() as admin:
            for change in changes:
                run(admin, f"ALTER SYSTEM {change}")
            before = value(admin, "SELECT pg_conf_load_time()")
            run(admin, "SELECT pg_reload_conf()")
            eventually("the settings are reloaded", lambda: value(admin, "SELECT pg_conf_load_time()") > before)

    def make_certificate(self, name: str) -> Path:
        """Makes a self-signed authority, whose file it returns, and `name.crt` and `name.key` for 127.0.0.1."""
        request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
        self.call(*request, "-subj", f"/CN={name} authority", "-keyout", f"{name}-ca.key", "-out", f"{name}-ca.crt")
        self.call(
            *request,
            *("-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"),
            *("-CA", f"{name}-ca.crt", "-CAkey", f"{name}-ca.key"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"),
        )
        return self.folder / f"{name}-ca.crt"

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")
