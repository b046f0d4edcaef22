"""Logs in and cancels over TLS with libpq 17 or later, whose cancel requests are encrypted too.

Usage: tls.py BINARY. It starts a server of its own, because the other scenarios share one without TLS.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

CERTIFICATE = (
    "openssl req -x509 -newkey rsa:2048 -nodes -sha384 -sigopt rsa_padding_mode:pss -subj /CN=freshet"
    " -addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem"
)
SERVE = "serve --data-dir data --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem"
PASSWORD = "x\N{VULGAR FRACTION ONE SEVENTH}y"


def check(address: str) -> None:
    with psycopg.connect(address, user="root", autocommit=True) as root:
        root.execute(f"CREATE USER ann PASSWORD '{PASSWORD}'")
        ann = psycopg.connect(address, user="ann", password=PASSWORD, channel_binding="require")
        is_running = "SELECT FROM pg_stat_activity WHERE usename = 'ann' AND query LIKE '%pg_sleep%'"
        with ann, ThreadPoolExecutor() as pool:
            sleeper = pool.submit(ann.execute, "SELECT pg_sleep(30)")
            while not sleeper.done() and root.execute(is_running).rowcount == 0:
                time.sleep(0.01)
            ann.cancel_safe()
            assert isinstance(sleeper.exception(), psycopg.errors.QueryCanceled)


def main() -> None:
    version = psycopg.pq.version() // 10000
    assert version >= 17, f"libpq {version} does not encrypt cancel requests"
    os.environ.pop("LD_LIBRARY_PATH", None)  # The libraries beside libpq do not suit the system's openssl.
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
        command = [str(Path(sys.argv[1]).resolve()), *SERVE.split()]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                port = re.findall(r"-p (\d+)", server.stdout.readline())[0]
                check(f"host=127.0.0.1 port={port} dbname=dev sslmode=verify-full sslrootcert={folder}/cert.pem")
            finally:
                server.kill()
    print(f"ok tls, with libpq {version}")


if __name__ == "__main__":
    main()
