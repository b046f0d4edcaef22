"""Record what PostgreSQL gives for each statement of SQL files, for tests/system/recorded.rs to replay.

NAME.sql gets NAME.jsonl, with a line for each statement. `sql` is the start of the statement's MD5, which shows when
a recording is out of date. The other keys are left out where they would be empty.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import sys
from pathlib import Path

import psycopg

from .twin import COUNTED_TAG, connect, is_ordered, run_on_postgres, statements

POSTGRES_RELEASE = 15


def recording(conn: psycopg.Connection, sql: str) -> str:
    outcome = run_on_postgres(conn, sql)
    fields = {
        "sql": hashlib.md5(sql.encode()).hexdigest()[:6],
        "sqlstate": outcome.sqlstate,
        "tag": COUNTED_TAG.match(outcome.tag) and outcome.tag,
        "columns": outcome.columns,
        "ordered": len(outcome.rows) > 1 and is_ordered(sql),
        "rows": outcome.rows,
    }
    return json.dumps({key: value for key, value in fields.items() if value}, ensure_ascii=False, separators=(",", ":"))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tests.twin.record", description=__doc__, epilog="The database is emptied before each file."
    )
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--postgres", required=True, metavar="URL", help="a scratch database in the C locale")
    options = parser.parse_args()

    for path in options.files:
        with connect(options.postgres) as conn:
            if (release := conn.info.server_version // 10_000) != POSTGRES_RELEASE:
                sys.exit(f"Freshet follows PostgreSQL {POSTGRES_RELEASE}, but this server is {release}")
            lines = [recording(conn, sql) + "\n" for sql in statements(path)]
        path.with_suffix(".jsonl").write_text("".join(lines), encoding="utf-8")
        print(f"{path.name}: {len(lines)} statements")


if __name__ == "__main__":
    main()
