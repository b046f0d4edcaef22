"""Sends SQL to a server, and tells how two answers differ."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import psycopg
from psycopg.pq import DiagnosticField, ExecStatus

SCHEMA = "fuzz"
TIMEOUT_SECONDS = 60


@dataclass
class Answer:
    sqlstate: str | None = None
    message: str = ""
    columns: list[tuple[str, int]] = field(default_factory=list)
    rows: list[tuple[str | None, ...]] = field(default_factory=list)


@dataclass(frozen=True)
class Difference:
    kind: str
    """What a smaller script must show as well, to count as the same fault."""
    detail: str


class Client:
    """A connection that works in a schema of its own."""

    def __init__(self, url: str) -> None:
        self.connection = psycopg.connect(url, autocommit=True)
        self.last_sql = ""
        for setting in (f"search_path = {SCHEMA}", "TimeZone = 'UTC'", f"statement_timeout = '{TIMEOUT_SECONDS}s'"):
            self.require(f"SET {setting}")

    def send(self, sql: str) -> None:
        self.last_sql = sql
        self.connection.pgconn.nonblocking = 0
        self.connection.pgconn.send_query(sql.encode())

    def receive(self) -> Answer:
        """The answer to the last statement that was sent, in the server's own text."""
        answer = Answer()
        while result := self.connection.pgconn.get_result():
            if result.status == ExecStatus.FATAL_ERROR:
                sqlstate = result.error_field(DiagnosticField.SQLSTATE)
                if not sqlstate:
                    raise ConnectionError(f"lost the connection at: {self.last_sql}")
                message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or b""
                answer = Answer(sqlstate.decode(), message.decode())
                continue
            width = range(result.nfields)
            cells = ([result.get_value(row, column) for column in width] for row in range(result.ntuples))
            answer = Answer(
                columns=[((result.fname(column) or b"").decode(), result.ftype(column)) for column in width],
                rows=[tuple(None if cell is None else cell.decode() for cell in row) for row in cells],
            )
        return answer

    def run(self, sql: str) -> Answer:
        self.send(sql)
        return self.receive()

    def require(self, sql: str) -> None:
        if (answer := self.run(sql)).sqlstate:
            raise RuntimeError(f"{sql}: {answer.sqlstate} {answer.message}")

    def empty(self) -> None:
        self.require(f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE")
        self.require(f"CREATE SCHEMA {SCHEMA}")


def difference(want: Answer, got: Answer, ordered: bool = False) -> Difference | None:
    if want.sqlstate != got.sqlstate:
        kind = f"want {want.sqlstate or 'success'}, got {got.sqlstate or 'success'}"
        return Difference(kind, " / ".join(filter(None, [want.message, got.message])))
    if want.columns != got.columns:
        return Difference("columns", f"want {want.columns}, got {got.columns}")
    missing, extra = Counter(want.rows) - Counter(got.rows), Counter(got.rows) - Counter(want.rows)
    if missing or extra:
        return Difference("rows", f"missing {list(missing.elements())[:4]}, extra {list(extra.elements())[:4]}")
    if ordered and want.rows != got.rows:
        return Difference("order", f"want {want.rows[:6]}, got {got.rows[:6]}")
    return None
