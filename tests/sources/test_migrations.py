"""Migrations of several steps, of which a poll of the upstream's catalog sees only the end."""

from __future__ import annotations

from ..faults.server import eventually, rows, run, value
from .case import SourceCase

AUTOMATIC = {"auto.schema.change": "true"}
SALES = (
    "CREATE TABLE sales (id int PRIMARY KEY, amount int) PARTITION BY RANGE (id)",
    "CREATE TABLE early PARTITION OF sales FOR VALUES FROM (0) TO (10)",
    "INSERT INTO sales SELECT i, i FROM generate_series(0, 9) i",
)


class Columns(SourceCase):
    def test_a_column_that_is_filled_under_another_name(self) -> None:
        self.follow_orders(AUTOMATIC)
        self.up("ALTER TABLE orders ADD new text; UPDATE orders SET new = id; ALTER TABLE orders RENAME new TO code")
        self.assert_same("orders")

    def test_a_column_that_is_filled_dropped_and_added_again(self) -> None:
        self.follow_orders(AUTOMATIC)
        self.up("ALTER TABLE orders ADD x int; UPDATE orders SET x = 5; ALTER TABLE orders DROP x, ADD x int")
        self.assert_same("orders")

    def test_a_column_that_is_added_again_moves_to_the_end(self) -> None:
        self.follow_orders(AUTOMATIC)
        for change in ("ADD x int, ADD y int", "DROP x, ADD x int DEFAULT 3"):
            self.up(f"ALTER TABLE orders {change}")
            self.assert_same("orders")

    def test_new_columns_that_swap_their_names(self) -> None:
        self.follow_orders(AUTOMATIC)
        renames = "; ".join(f"ALTER TABLE orders RENAME {old} TO {new}" for old, new in ("ac", "ba", "cb"))
        self.up(f"ALTER TABLE orders ADD a int, ADD b int; UPDATE orders SET a = 1, b = 2; {renames}")
        self.assert_same("orders")

    def test_a_default_that_holds_commas(self) -> None:
        self.follow_orders(AUTOMATIC)
        self.up("ALTER TABLE orders ADD frame box DEFAULT '(1,1),(0,0)', ADD tags text[] DEFAULT '{a,\"b,c\"}'")
        self.do("WAIT FOR SOURCE shop")
        self.assertEqual(rows(self.here, "SELECT DISTINCT frame, tags FROM orders"), [("(1,1),(0,0)", ["a", "b,c"])])

    def test_an_enum_that_is_replaced_by_one_in_another_order(self) -> None:
        self.up("CREATE TYPE size AS ENUM ('s', 'l'); CREATE TABLE shirts (id int PRIMARY KEY, size size)")
        self.up("INSERT INTO shirts VALUES (1, 's'), (2, 'l')")
        self.create_source(AUTOMATIC)
        self.follow("shirts")
        self.up(
            "ALTER TYPE size RENAME TO old; CREATE TYPE size AS ENUM ('l', 's');"
            "ALTER TABLE shirts ALTER size TYPE size USING size::text::size"
        )
        self.assert_stopped("shirts")
        self.do("ALTER TYPE size RENAME TO old", "ALTER TABLE shirts RESYNC")
        self.assertEqual(value(self.here, "SELECT max(size)::text FROM shirts"), "s")

    def test_a_key_that_briefly_has_a_duplicate(self) -> None:
        self.create_orders()
        self.up("ALTER TABLE orders REPLICA IDENTITY FULL")
        self.create_source()
        self.follow("orders")
        self.up(
            "ALTER TABLE orders DROP CONSTRAINT orders_pkey; INSERT INTO orders VALUES (1, 'twin', 0);"
            "DELETE FROM orders WHERE region = 'twin'; ALTER TABLE orders ADD PRIMARY KEY (id)"
        )
        self.assert_same("orders")


class Partitions(SourceCase):
    def setUp(self) -> None:
        super().setUp()
        self.up(*SALES)
        self.create_source(AUTOMATIC)
        self.follow("sales")

    def test_one_that_is_updated_while_detached(self) -> None:
        self.up(
            "ALTER TABLE sales DETACH PARTITION early; UPDATE early SET amount = 99;"
            "ALTER TABLE sales ATTACH PARTITION early FOR VALUES FROM (0) TO (10)"
        )
        self.assert_same("sales")

    def test_one_that_comes_and_goes_during_a_pause(self) -> None:
        self.pause()
        self.up("CREATE TABLE late PARTITION OF sales DEFAULT", "INSERT INTO sales VALUES (10, 1)", "DROP TABLE late")
        self.do("ALTER SOURCE shop RESUME")
        self.assert_same("sales")

    def test_a_locked_one_holds_up_no_other_table(self) -> None:
        self.create_orders()
        self.follow("orders")
        locker = self.upstream_session()
        run(locker, "BEGIN; LOCK early")
        self.up("ALTER TABLE orders ADD note text DEFAULT 'new'")
        self.assert_same("orders")


class Writers(SourceCase):
    def test_a_paused_source_unpublishes_a_table_that_has_lost_its_key(self) -> None:
        self.follow_orders()
        self.pause()
        self.up("ALTER TABLE orders DROP CONSTRAINT orders_pkey")
        eventually("the table is unpublished", lambda: not self.published())
        self.up("UPDATE orders SET amount = 0")
        self.assertEqual(self.table_state("orders"), "stopped")

    def test_a_slow_resync_makes_way_for_ddl(self) -> None:
        self.follow_orders(AUTOMATIC)
        self.do("SET background_ddl = true", "SET backfill_rate_limit = 1", "ALTER TABLE orders RESYNC")
        eventually("the copy holds its lock", lambda: self.job("orders", "rows_done") > 0)
        self.up("SET lock_timeout = '5s'; ALTER TABLE orders ADD note text")
        self.release_copy("orders")
        self.assert_same("orders")

    def test_a_resync_that_was_not_needed_can_be_cancelled(self) -> None:
        self.follow_orders()
        session = self.connect()
        run(session, "SET backfill_rate_limit = 1; SET statement_timeout = '3s'")
        self.assert_fails("ALTER TABLE orders RESYNC", "57014", session)
        self.up("DELETE FROM orders WHERE id < 10")
        self.assert_same("orders")

    def test_a_table_leaves_a_publication_that_is_not_ours_as_it_was(self) -> None:
        self.create_orders()
        self.up("CREATE TABLE notes (id int PRIMARY KEY)", "CREATE PUBLICATION theirs FOR TABLE notes")
        self.create_source({"publication.name": "theirs"})
        self.follow("orders", "notes")
        self.do("DROP SOURCE shop CASCADE")
        self.assertEqual(self.published(), ["notes"])


class Refusals(SourceCase):
    def test_a_declared_type_that_would_merge_keys(self) -> None:
        self.up("CREATE TABLE big (id bigint PRIMARY KEY)")
        self.create_source()
        self.assert_fails("CREATE TABLE big (id real PRIMARY KEY) FROM shop TABLE 'big'", "42804")

    def test_imported_views_that_would_give_other_results(self) -> None:
        self.up(
            "CREATE SCHEMA other; CREATE TABLE other.t (id int PRIMARY KEY); CREATE VIEW stranger AS TABLE other.t",
            "CREATE TABLE spots (id int PRIMARY KEY, at point); CREATE VIEW places AS SELECT at FROM spots",
        )
        self.create_source()
        self.stack.callback(self.do, "DROP SCHEMA other CASCADE")
        self.do("CREATE SCHEMA other", "CREATE TABLE other.t (id int)")
        self.do("IMPORT FOREIGN SCHEMA public FROM SERVER shop INTO public OPTIONS (views 'true')")
        self.assertEqual(self.relations(), {"spots", "places"})
        self.assert_notice('skipping view "stranger".*another table')
        self.assert_notice('^WARNING: view "places".* as text')

    def test_a_bad_byte_stops_only_its_table(self) -> None:
        with self.postgres.connect() as admin:
            run(admin, f"UPDATE pg_database SET encoding = 0 WHERE datname = '{self.database}'")
        self.connect_upstream()
        self.up("SET client_encoding = 'UTF8'")
        self.follow_orders()
        self.up("CREATE TABLE notes (id int PRIMARY KEY, body text)")
        self.follow("notes")
        self.up(r"INSERT INTO notes VALUES (1, E'caf\xe9')", "DELETE FROM orders WHERE id < 10")
        self.assert_stopped("notes")
        self.up("UPDATE notes SET body = 'cafe'")
        self.do("ALTER TABLE notes RESYNC")
        self.assert_same("orders", "notes")
