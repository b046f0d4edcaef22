"""What all the tests ask of a Freshet that follows a source named `shop`."""

from __future__ import annotations

from collections import Counter

from ..faults.server import PATIENCE_SECONDS, Connection, Server, run


def connect(freshet: Server) -> Connection:
    """In this session, a statement that would wait forever fails instead."""
    connection = freshet.connect()
    run(connection, f"SET statement_timeout = '{PATIENCE_SECONDS}s'; SET TimeZone = 'UTC'")
    return connection


def create_source(options: dict[str, str], name: str = "shop") -> str:
    """Returns the statement. A value such as `SECRET pw` goes in without quotes."""
    pairs = (f"{key} = {it}" if it.startswith("SECRET ") else f"{key} = '{it}'" for key, it in options.items())
    return f"CREATE SOURCE {name} WITH ({', '.join(pairs)})"


def printed(connection: Connection, query: str) -> tuple[list[str], Counter[tuple[bytes | None, ...]]]:
    """The names of the query's columns, and its rows in the text that the server sent."""
    cursor = connection.execute(query.encode())
    result, names = cursor.pgresult, [column.name for column in cursor.description or []]
    assert result
    columns = range(len(names))
    return names, Counter(tuple(result.get_value(row, it) for it in columns) for row in range(result.ntuples))


def check_same(here: Connection, upstream: Connection, relation: str, query: str | None = None) -> None:
    """Compares a relation here with a query upstream, by default of the relation with the same name."""
    names, found = printed(here, f"SELECT * FROM {relation}")
    expected_names, expected = printed(upstream, query or f"SELECT * FROM {relation}")
    assert names == expected_names, f"{relation} has the columns {names}, and upstream {expected_names}"

    def sample(rows: Counter[tuple[bytes | None, ...]]) -> str:
        return f"{rows.total()} rows, such as {[[it and it[:40] for it in row] for row in list(rows)[:3]]}"

    assert found == expected, f"{relation} lacks {sample(expected - found)}, and adds {sample(found - expected)}"
