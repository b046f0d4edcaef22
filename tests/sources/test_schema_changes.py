"""DDL upstream, of which the stream says little or nothing."""

from __future__ import annotations

from ..faults.server import eventually, rows, value
from . import follower
from .case import SourceCase

AUTOMATIC = {"auto.schema.change": "true"}


class AlwaysFollowed(SourceCase):
    def test_a_rewrite_with_using(self) -> None:
        self.follow_orders()
        assert_not_rebuilt = self.watch_for_rebuild("revenue")
        self.up("ALTER TABLE orders ALTER amount TYPE int USING amount * 100")
        # Nobody asks for this: the source's own poll must notice it.
        eventually("the new values arrive", lambda: value(self.here, "SELECT min(amount) FROM orders") == 100)
        assert_not_rebuilt()
        self.assert_same("orders")

    def test_vacuum_full_and_a_renamed_table(self) -> None:
        self.follow_orders()
        self.up("VACUUM FULL orders", "ALTER TABLE orders RENAME TO sales", "DELETE FROM sales WHERE id < 10")
        self.do("WAIT FOR SOURCE shop")
        self.up("CREATE VIEW orders AS TABLE sales", "UPDATE sales SET amount = 0 WHERE id < 20")
        self.assert_same("orders")

    def test_a_renamed_enum_label(self) -> None:
        self.up(
            "CREATE TYPE mood AS ENUM ('sad', 'fine'); CREATE TABLE days (id int PRIMARY KEY, mood mood)",
            "INSERT INTO days VALUES (1, 'sad'), (2, 'fine')",
        )
        self.create_source()
        self.follow("days")
        self.create_view("moods", "SELECT mood, count(*) FROM days GROUP BY mood")
        self.up("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")
        self.assert_same("days")
        # The backlog spells one label in two ways, and then gives its old name to another.
        self.pause()
        self.up(
            "INSERT INTO days VALUES (3, 'fine')",
            "ALTER TYPE mood RENAME VALUE 'fine' TO 'good'",
            "INSERT INTO days VALUES (4, 'good')",
            "ALTER TYPE mood ADD VALUE 'fine' BEFORE 'good'",
            "INSERT INTO days VALUES (5, 'fine')",
        )
        self.do("ALTER SOURCE shop RESUME")
        self.assert_same("days")

    def test_partitions_that_are_truncated_detached_attached_or_dropped(self) -> None:
        self.up(
            "CREATE TABLE sales (id int PRIMARY KEY) PARTITION BY RANGE (id)",
            *(f"CREATE TABLE p{n} PARTITION OF sales FOR VALUES FROM ({n}0) TO ({n + 1}0)" for n in range(4)),
            "INSERT INTO sales SELECT generate_series(0, 39)",
        )
        self.create_source()
        self.follow("sales")
        self.create_view("total", "SELECT count(*), sum(id) FROM sales")
        for change in (
            "TRUNCATE p0",
            "ALTER TABLE sales DETACH PARTITION p1",
            "DELETE FROM p1 WHERE id = 11; ALTER TABLE sales ATTACH PARTITION p1 FOR VALUES FROM (10) TO (20)",
            "DROP TABLE p2",
        ):
            self.up(change)
            self.assert_same("sales")


class Automatic(SourceCase):
    def setUp(self) -> None:
        super().setUp()
        self.follow_orders(AUTOMATIC)

    def test_added_and_widened_columns_rebuild_no_view(self) -> None:
        assert_not_rebuilt = self.watch_for_rebuild("revenue")
        for change in (
            "ALTER TABLE orders ADD price numeric(5, 2) NOT NULL DEFAULT 1.5",
            "ALTER TABLE orders ADD note text; UPDATE orders SET note = 'n' WHERE id < 5",
            # The old rows keep the first default.
            "ALTER TABLE orders ADD tag text DEFAULT 'first'; ALTER TABLE orders ALTER tag SET DEFAULT 'second'",
            """ALTER TABLE orders ALTER region TYPE varchar(40), ALTER price TYPE numeric(12, 2);
               INSERT INTO orders VALUES (0, 'a region with a long name', 1, 123456789.25)""",
        ):
            self.up(change)
            assert_not_rebuilt()
            self.assert_same("orders")

    def test_an_added_column_with_a_volatile_default(self) -> None:
        assert_not_rebuilt = self.watch_for_rebuild("revenue")
        self.up("ALTER TABLE orders ADD token uuid DEFAULT gen_random_uuid()")
        assert_not_rebuilt()
        self.assert_same("orders")

    def test_columns_that_no_view_reads_are_retyped_renamed_and_dropped(self) -> None:
        assert_not_rebuilt = self.watch_for_rebuild("revenue")
        for change in (
            "ALTER TABLE orders ADD extra int DEFAULT 1",
            "ALTER TABLE orders DROP extra, ADD extra int",
            "ALTER TABLE orders ALTER extra TYPE text USING 'n' || id",
            "ALTER TABLE orders RENAME extra TO spare; UPDATE orders SET spare = 's' WHERE id < 5",
            "ALTER TABLE orders DROP spare; DELETE FROM orders WHERE id < 5",
        ):
            self.up(change)
            assert_not_rebuilt()
            self.assert_same("orders")

    def assert_widens_in_place(self, table: str, column: str) -> None:
        """From int to bigint, everything stays readable, and a view that does not read the column is not rebuilt."""
        self.create_view("regions", f"SELECT region, count(*) FROM {table} GROUP BY region")
        self.create_view("largest", f"SELECT max({column}), count(*) FROM {table}")
        assert_not_rebuilt = self.watch_for_rebuild("regions")
        counts = f"SELECT (SELECT count(*) FROM {table}), (SELECT sum(count) FROM regions), count FROM largest"

        def has_arrived() -> bool:
            self.assertEqual(rows(self.here, counts), [(100, 100, 100)])
            return bool(value(self.here, "SELECT max FROM largest") == 10**15)

        # If reads had to wait for another copy, this limit would make them fail.
        self.do(f"ALTER TABLE {table} SET backfill_rate_limit = 0")
        self.up(f"ALTER TABLE {table} ALTER {column} TYPE bigint", f"UPDATE {table} SET {column} = 1e15 WHERE id = 1")
        eventually("the wide value arrives", has_arrived)
        self.release_copy(table)
        self.up(f"DELETE FROM {table} WHERE id < 10")
        self.assert_same(table)
        assert_not_rebuilt()
        self.assertEqual(value(self.here, f"SELECT DISTINCT pg_typeof({column})::text FROM {table}"), "bigint")

    def test_a_column_goes_from_int_to_bigint(self) -> None:
        self.assert_widens_in_place("orders", "amount")

    def test_a_key_goes_from_int_to_bigint(self) -> None:
        self.assert_widens_in_place("orders", "id")

    def test_a_keyless_tables_column_goes_from_int_to_bigint(self) -> None:
        self.up("CREATE TABLE bag AS TABLE orders; ALTER TABLE bag REPLICA IDENTITY FULL")
        self.follow("bag")
        self.assert_widens_in_place("bag", "amount")

    def test_a_change_to_bigint_that_also_changes_the_values(self) -> None:
        self.up("ALTER TABLE orders ALTER amount TYPE bigint USING amount * 10000000000")
        self.assert_same("orders")

    def test_dropping_a_column_that_a_view_reads_stops_the_table(self) -> None:
        self.up("ALTER TABLE orders DROP amount")
        self.assert_stopped("orders")
        self.assert_fails("SELECT * FROM revenue", "55000")
        self.views.clear()
        self.do("DROP MATERIALIZED VIEW revenue", "ALTER TABLE orders RESYNC")
        self.assert_same("orders")

    def test_a_table_with_listed_columns_gains_none(self) -> None:
        self.up("CREATE TABLE users (id int PRIMARY KEY, hash text, name text); INSERT INTO users VALUES (1, 'h', 'a')")
        self.do("CREATE TABLE users (name string, id int PRIMARY KEY) FROM shop TABLE 'public.users'")
        self.up("ALTER TABLE users ADD age int", "INSERT INTO users VALUES (2, 'h', 'b', 30)")
        self.do("WAIT FOR SOURCE shop")
        follower.check_same(self.here, self.upstream, "users", "SELECT name, id FROM users")


class Stopping(SourceCase):
    """One table stops, and `orders` goes on."""

    def setUp(self) -> None:
        super().setUp()
        self.follow_orders()
        self.up(
            "CREATE TABLE users (id int PRIMARY KEY, name text NOT NULL, tags int[])",
            "INSERT INTO users VALUES (1, 'a', '{1}'), (2, 'b', '{2}')",
        )
        self.follow("users")

    def assert_stops_alone(self, *changes: str) -> None:
        self.up(*changes, "UPDATE orders SET amount = amount + 1")
        self.assert_stopped("users")
        self.assert_same("orders")

    def assert_resync_mends(self) -> None:
        self.do("ALTER TABLE users RESYNC")
        self.up("UPDATE users SET name = name || '!'")
        self.assert_same("users", "orders")
        self.assertEqual(rows(self.here, "SELECT * FROM freshet_catalog.source_errors"), [])

    def test_an_added_column_is_ignored(self) -> None:
        self.up("ALTER TABLE users ADD age int DEFAULT 1", "UPDATE users SET name = 'c', age = 2")
        self.assert_same("orders")
        follower.check_same(self.here, self.upstream, "users", "SELECT id, name, tags FROM users")

    def test_a_column_that_is_dropped_and_added_again(self) -> None:
        self.assert_stops_alone("ALTER TABLE users DROP tags, ADD tags int[]")
        self.restart_freshet()
        self.assert_fails("SELECT * FROM users", "55000")
        self.assert_resync_mends()

    def test_a_table_that_is_dropped_and_created_again(self) -> None:
        self.assert_stops_alone("DROP TABLE users")
        self.up("CREATE TABLE users (id int PRIMARY KEY, name text, tags int[]); INSERT INTO users VALUES (3, 'c')")
        self.assert_resync_mends()

    def test_a_lost_identity_does_not_break_the_upstreams_writes(self) -> None:
        self.assert_stops_alone("ALTER TABLE users DROP CONSTRAINT users_pkey")
        eventually("the table leaves the publication", lambda: self.published() == ["orders"])
        self.up("DELETE FROM users WHERE id = 1", "ALTER TABLE users ADD PRIMARY KEY (id)")
        self.assert_resync_mends()

    def test_a_changed_key(self) -> None:
        self.assert_stops_alone(
            "ALTER TABLE users DROP CONSTRAINT users_pkey, ADD PRIMARY KEY (name); UPDATE users SET id = 1"
        )

    def test_a_table_that_leaves_the_publication(self) -> None:
        leave = f"ALTER PUBLICATION {self.source('publication_name')} DROP TABLE users"
        self.assert_stops_alone(leave, "DELETE FROM users WHERE id = 1")
        self.assert_resync_mends()

    def test_a_table_that_has_left_and_rejoined_the_publication_is_copied_again(self) -> None:
        alter = f"ALTER PUBLICATION {self.source('publication_name')}"
        self.pause()
        self.up(f"{alter} DROP TABLE users", "DELETE FROM users WHERE id = 1", f"{alter} ADD TABLE users")
        self.do("ALTER SOURCE shop RESUME")
        self.assert_same("users", "orders")

    def test_a_value_that_cannot_be_read(self) -> None:
        self.do("DROP TABLE users")
        self.up("ALTER TABLE users ADD profile jsonb")
        self.follow("users")
        too_deep = "[" * 600 + "]" * 600
        self.assert_stops_alone(f"UPDATE users SET profile = '{too_deep}' WHERE id = 1")
        self.up("UPDATE users SET profile = '[]'")
        self.assert_resync_mends()
