"""The upstream database of the seeded test, with its random transactions and schema changes.

All tables have the same first columns. A transaction changes amounts in some tables, and last of all books the
differences in `ledger`. So a table's amounts add up to its ledger rows only between whole transactions.
"""

from __future__ import annotations

import random
from collections import Counter
from dataclasses import dataclass

from ..faults.server import Connection, rows, run, value

WRITERS = 2
# Writers choose rows by their lot. Rows of lot -1 have no amount, and only schema changes touch them.
LOTS = 100
ROWS = 600
NEXT = "nextval('ids')"
SCHEMA = """
CREATE SEQUENCE ids;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TABLE ledger (name text, writer int, total bigint, PRIMARY KEY (name, writer));
CREATE FUNCTION large(seed int) RETURNS text LANGUAGE sql
    AS 'SELECT string_agg(md5((seed * 1000 + i)::text), '''') FROM generate_series(1, 100) i';
CREATE FUNCTION pick_mood(n int) RETURNS mood LANGUAGE sql
    AS 'SELECT enumlabel::text::mood FROM pg_enum ORDER BY md5(n || enumlabel) LIMIT 1';
CREATE FUNCTION pick_name(n bigint) RETURNS text LANGUAGE sql
    AS $$SELECT (ARRAY['a', 'B', 'é', 'Z', '_', 'd', 'Ö'])[n % 7 + 1] || left(md5(n::text), 3) || n$$;
"""


@dataclass(frozen=True)
class Kind:
    id_type: str
    new_id: str
    key: str = ", PRIMARY KEY (id)"
    is_partitioned: bool = False


KINDS = {
    "numbered": Kind("bigint", f"{NEXT} * 7919 % 1000000007"),
    "named": Kind('text COLLATE "en-x-icu"', f"pick_name({NEXT})"),
    "keyless": Kind("bigint", f"{NEXT} % 2", key=""),
    "parted": Kind("bigint", NEXT, ", PRIMARY KEY (id, lot)", is_partitioned=True),
}


@dataclass(frozen=True)
class Table:
    name: str
    kind: Kind

    def create(self, upstream: Connection) -> None:
        name, kind = self.name, self.kind
        columns = f"id {kind.id_type}, lot int, amount int, mood mood, body text, label varchar(10){kind.key}"
        run(upstream, f"CREATE TABLE {name} ({columns}) {'PARTITION BY RANGE (lot)' if kind.is_partitioned else ''}")
        if kind.is_partitioned:
            for part, (low, high) in {"idle": (-1, 0), "low": (0, LOTS // 2), "high": (LOTS // 2, LOTS)}.items():
                run(upstream, f"CREATE TABLE {name}_{part} PARTITION OF {name} FOR VALUES FROM ({low}) TO ({high})")
        if not kind.key:
            run(upstream, f"ALTER TABLE {name} REPLICA IDENTITY FULL")
        run(upstream, f"INSERT INTO ledger SELECT '{name}', generate_series(0, {WRITERS - 1}), 0")
        book(upstream, name, 0, total(upstream, self.insert(0, ROWS)))

    def insert(self, first: int, count: int) -> str:
        return f"""INSERT INTO {self.name} (id, lot, amount, mood, body, label)
                   SELECT {self.kind.new_id}, i % {LOTS}, i % 10 + 1, pick_mood(i % 5),
                          CASE WHEN i % 13 = 0 THEN large(i) END, 'l' || i % 4
                   FROM generate_series({first}, {first + count - 1}) i RETURNING amount"""

    def views(self) -> dict[str, str]:
        sums = "count(*), sum(amount) AS total, sum(length(body)) AS bytes"
        return {f"{self.name}_moods": f"SELECT mood, {sums} FROM {self.name} GROUP BY mood"}

    def change_rows(self, upstream: Connection, dice: random.Random) -> int:
        """Makes one random change, and returns by how much it changed the sum of the amounts."""
        name, number, step = self.name, dice.randrange(100_000), dice.randint(1, 9)
        lot = f"lot = {dice.randrange(LOTS)}"
        if dice.random() < 0.002 and not self.kind.is_partitioned:
            run(upstream, f"LOCK {name}")
            lost = total(upstream, f"SELECT amount FROM {name}")
            run(upstream, f"TRUNCATE {name}")
            return total(upstream, self.insert(number, ROWS)) - lost
        one_row = f"{lot} AND ctid = (SELECT min(ctid) FROM {name} WHERE {lot})"
        changes = [
            self.insert(number, step),
            f"DELETE FROM {name} WHERE {dice.choice([lot, one_row])} RETURNING -amount",
            f"UPDATE {name} SET amount = amount + {step} WHERE {lot} RETURNING {step}",
            f"UPDATE {name} SET id = {self.kind.new_id}, amount = amount - {step} WHERE {lot} RETURNING -{step}",
            f"UPDATE {name} SET lot = {dice.randrange(LOTS)}, mood = pick_mood({number}) WHERE {one_row} RETURNING 0",
            f"UPDATE {name} SET body = {dice.choice([f'large({number})', 'NULL'])} WHERE {one_row} RETURNING 0",
        ]
        return total(upstream, dice.choice(changes))

    def schema_change(self, upstream: Connection, dice: random.Random, number: int) -> list[str]:
        """Returns the transactions of a change that leaves all amounts as they are. `number` makes new names."""
        name, alter = self.name, f"ALTER TABLE {self.name}"
        attributes = f"FROM pg_attribute WHERE attrelid = '{name}'::regclass"
        added = [it for (it,) in rows(upstream, f"SELECT attname {attributes} AND attname ~ '^c[0-9]' ORDER BY 1")]
        width = value(upstream, f"SELECT atttypmod - 4 {attributes} AND attname = 'label'")
        label = dice.choice(rows(upstream, "SELECT enumlabel FROM pg_enum ORDER BY enumsortorder"))[0]
        changes = [
            [f"{alter} ALTER label TYPE varchar({width + 1})", f"UPDATE {name} SET label = repeat('w', {width + 1})"],
            [f"{alter} ALTER label TYPE varchar({width}) USING 'u' || (lot + {number}) % 5"],
            [f"ALTER TYPE mood ADD VALUE 'm{number}' {dice.choice(['BEFORE', 'AFTER'])} '{label}'"],
            [f"ALTER TYPE mood RENAME VALUE '{label}' TO 'm{number}'"],
            [f"VACUUM FULL {name}"],
        ]
        if len(added) < 3:
            add = f"{alter} ADD c{number} int"
            changes += [[f"{add} DEFAULT {number}"], [f"{add}; UPDATE {name} SET c{number} = lot WHERE lot % 9 = 0"]]
        if added:
            column = dice.choice(added)
            changes += [
                [f"{alter} DROP {column}"],
                [f"{alter} DROP {column}, ADD {column} int DEFAULT {number}"],
                [f"{alter} RENAME {column} TO c{number}"],
                [f"{alter} ALTER {column} TYPE {dice.choice(['bigint', 'numeric'])}"],
            ]
        if self.kind.is_partitioned:
            fill = f"INSERT INTO {name}_idle (id, lot, amount) SELECT {NEXT}, -1, 0 FROM generate_series(1, 5)"
            attach = f"{alter} ATTACH PARTITION {name}_idle FOR VALUES FROM (-1) TO (0)"
            changes += [[fill, f"TRUNCATE {name}_idle"], [f"{alter} DETACH PARTITION {name}_idle; {fill}; {attach}"]]
        return dice.choice(changes)


def total(upstream: Connection, sql: str) -> int:
    return sum(amount for (amount,) in rows(upstream, sql))


def book(upstream: Connection, table: str, writer: int, difference: int) -> None:
    run(upstream, f"UPDATE ledger SET total = total + {difference} WHERE name = '{table}' AND writer = {writer}")


def transact(upstream: Connection, tables: list[Table], writer: int, dice: random.Random) -> None:
    """Runs one random transaction, of which a part or all may be rolled back."""
    differences: Counter[str] = Counter()
    with upstream.transaction(force_rollback=dice.random() < 0.05):
        for table in dice.choices(tables, k=dice.randint(1, 6)):
            is_undone = dice.random() < 0.1
            with upstream.transaction(force_rollback=is_undone):
                difference = table.change_rows(upstream, dice)
            differences[table.name] += 0 if is_undone else difference
        for name, difference in differences.items():
            book(upstream, name, writer, difference)
