"""Carry one database from PostgreSQL to Freshet, from there to Freshet again, and back to PostgreSQL.

Usage: scripts/with-postgres.sh round_trip.py FIRST_URL SECOND_URL

The two URLs name empty databases of Freshet, whose servers have the roles `postgres`, `dump_owner` and `dump_reader`.
Every restore must run without an error. Each copy must then hold what the original does, before and after some writes.
"""

import difflib
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
OURS = "IN ('public'::regnamespace, 'billing'::regnamespace, 'tools'::regnamespace)"
RELATIONS = f"""SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace {OURS} AND relname !~ '^pg_stat_' AND relkind"""
FACTS = [
    "SELECT extname, extnamespace::regnamespace FROM pg_extension WHERE extname NOT IN ('plpgsql', 'freshet')",
    f"""SELECT relname, relkind, relispartition, relowner::regrole, amname, obj_description(c.oid, 'pg_class')
        FROM pg_class c LEFT JOIN pg_am a ON a.oid = relam AND relkind IN ('i', 'I')
        WHERE relnamespace {OURS} AND relkind <> 't' AND relname !~ '^(pg_stat|__)'""",
    f"""SELECT conname, contype, convalidated, obj_description(oid, 'pg_constraint') FROM pg_constraint
        WHERE connamespace {OURS} AND conparentid = 0 AND conislocal""",
    "SELECT indexdef FROM pg_indexes WHERE indexdef ~ 'USING (gin|gist|spgist|brin|hash) ' AND indexdef !~ 'plain'",
    "SELECT schemaname, sequencename, last_value FROM pg_sequences",
    "SELECT has_table_privilege('dump_reader', name, 'SELECT') FROM unnest('{billing.best,accounts}'::text[]) name",
]


def run(*command: str, given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, env=os.environ | {"PGTZ": "UTC"})
    if done.returncode or b"ERROR:" in done.stderr:
        errors = [line for line in done.stderr.decode().splitlines() if "error" in line.lower()]
        sys.exit("\n".join([*errors, f"{' '.join(command)} failed"]))
    return done.stdout


def psql(url: str, script: str | bytes) -> list[str]:
    """Run a script to its end, so that all of its errors are reported."""
    given = script.encode() if isinstance(script, str) else script
    return run("psql", "-XqAt", "--file=-", url, given=given).decode().splitlines()


def contents(url: str, queries: list[str]) -> list[str]:
    script = "".join(f"SELECT {number}, q FROM ({query}) q;\n" for number, query in enumerate(queries))
    return sorted(psql(url, script))


def compare(stage: str, original: str, copies: dict[str, str]) -> None:
    queries = FACTS + [f"TABLE {name}" for name in psql(original, f"{RELATIONS} IN ('r', 'p', 'v', 'm')")]
    wanted = contents(original, queries)
    if len({line.split("|")[0] for line in wanted}) < len(queries):
        sys.exit(f"one of the queries gives no rows to compare {stage}")
    for name, url in copies.items():
        if difference := list(difflib.unified_diff(wanted, contents(url, queries), lineterm="", n=0)):
            sys.exit("\n".join([*difference, f"{name} differs {stage}"]))


def main() -> None:
    original, (first, second) = os.environ["POSTGRES_URL"], sys.argv[1:]
    returned = f"{original}_again"
    psql(original, "CREATE ROLE dump_owner; CREATE ROLE dump_reader; CREATE ROLE root; CREATE DATABASE postgres_again")
    psql(original, (HERE / "schema.sql").read_bytes())

    psql(first, run("pg_dump", original))
    run("pg_restore", "--dbname", second, given=run("pg_dump", "--format=custom", first))
    psql(returned, run("pg_dump", second))
    copies = {"the first copy": first, "the second copy": second, "the copy in PostgreSQL": returned}
    compare("after the restore", original, copies)

    for url in (original, *copies.values()):
        psql(url, (HERE / "writes.sql").read_bytes())
    for url in (original, returned):
        # One view reads another, so two rounds bring all of them up to date.
        views = psql(url, f"{RELATIONS} = 'm'")
        psql(url, "".join(f"REFRESH MATERIALIZED VIEW {view};" for view in views * 2))
    compare("after the writes", original, copies)


if __name__ == "__main__":
    main()
