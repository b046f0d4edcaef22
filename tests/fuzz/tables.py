"""The tables, and random writes to them."""

from __future__ import annotations

from dataclasses import dataclass

from .context import Relation
from .dice import Dice
from .values import Expr, literal, spelled

DECLARED = {"varchar": "varchar(4)", "bpchar": "char(3)"}
KEYS = 8


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, str]
    """Names and types. `id` is the primary key, and names that start with `x` hold extreme numbers."""

    def relation(self) -> Relation:
        columns = [Expr(name, type_, small=name[0] != "x", stored=True) for name, type_ in self.columns.items()]
        return Relation(self.name, columns, key="id" if "id" in self.columns else None)

    def create(self) -> str:
        columns = (
            f"{name} {DECLARED.get(type_, spelled(type_))}{' PRIMARY KEY' * (name == 'id')}"
            for name, type_ in self.columns.items()
        )
        return f"CREATE TABLE {self.name} ({', '.join(columns)})"

    def value(self, dice: Dice, name: str) -> str:
        if name == "id":
            return str(dice.below(KEYS))
        sql = literal(dice, self.columns[name], nulls=0.2, extreme=name[0] == "x").sql
        return sql.rsplit("::", 1)[0]

    def insert(self, dice: Dice, count: int) -> str:
        rows = [", ".join(self.value(dice, name) for name in self.columns) for _ in range(count)]
        if "id" not in self.columns and dice.chance(0.25):
            rows.append(rows[0])
        conflict = " ON CONFLICT DO NOTHING" if "id" in self.columns else ""
        return f"INSERT INTO {self.name} VALUES {', '.join(f'({row})' for row in rows)}{conflict}"

    def where(self, dice: Dice) -> str:
        name = dice.pick([*self.columns, "i", "i"])
        operator = dice.pick(["IS NOT DISTINCT FROM", "IS NOT DISTINCT FROM", "<", ">"])
        return f"WHERE {name} {operator} {self.value(dice, name)}"


def table(name: str, columns: str) -> Table:
    return Table(name, {column.split()[0]: column.split()[1] for column in columns.split(", ")})


TABLES = [
    table("a", "id int4, i int4, s text, n numeric, b bool, d date, l int8, f float8, v varchar, js jsonb"),
    table("b", "id int4, i int4, j int4, s text, h int2, r float4, ts timestamp, iv interval, ia _int4, c bpchar"),
    table("c", "i int4, j int4, s text, n numeric"),
    table("d", "i int4, s text, b bool, d date, xl int8, xn numeric, xf float8"),
    table("e", "id int4, i int4, n numeric, tz timestamptz, t time, sa _text, y bytea, u uuid, l int8"),
]


def setup(dice: Dice) -> list[str]:
    """Creates and fills the tables. Some stay empty, and some get an index."""
    statements = [table.create() for table in TABLES]
    for table in TABLES:
        if not dice.chance(0.03):
            statements += [table.insert(dice, 1) for _ in range(3 + dice.below(7 if "id" in table.columns else 4))]
        if dice.chance(0.3):
            first, second = dice.pick(["i", *table.columns]), dice.pick(list(table.columns))
            statements.append(f"CREATE INDEX ON {table.name} ({first}{dice.pick(['', ' DESC'])}, {second})")
    return statements


def write(dice: Dice) -> str:
    """One commit, of one or more statements."""
    target = dice.pick(TABLES)
    count = dice.among((5, 1), (2, 2), (1, 5))
    return "; ".join(change(dice, dice.pick([target, dice.pick(TABLES)])) for _ in range(count))


def change(dice: Dice, table: Table) -> str:
    name = dice.pick([name for name in (*table.columns, "i") if name != "id"])
    keyed = "id" in table.columns
    kind = dice.among((8, "insert"), (7, "update"), (4, "delete"), (0.6, "empty"), (2 * keyed, "move"), (1, "shift"))
    match kind:
        case "insert":
            return table.insert(dice, dice.pick([1, 1, 2, 4] if keyed else [1, 1, 2]))
        case "update":
            return f"UPDATE {table.name} SET {name} = {table.value(dice, name)} {table.where(dice)}"
        case "delete":
            return f"DELETE FROM {table.name} {table.where(dice)}"
        case "empty":
            return dice.pick(["DELETE FROM {}", "TRUNCATE {}"]).format(table.name)
        case "move":
            return f"UPDATE {table.name} SET id = {dice.below(KEYS)} WHERE id = {dice.below(KEYS)}"
        case _:
            return f"UPDATE {table.name} SET i = (i + 1) % 5"
