"""IMPORT FOREIGN SCHEMA."""

from __future__ import annotations

from ..faults.server import rows, value
from . import follower
from .case import SourceCase

SHOP = """
CREATE TYPE status AS ENUM ('new', 'paid', 'lost');
CREATE TABLE users (id serial PRIMARY KEY, email varchar(40) UNIQUE, joined timestamptz DEFAULT now());
CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, user_id int REFERENCES users, status status,
                     amount numeric(8, 2));
CREATE TABLE events (id int PRIMARY KEY) PARTITION BY HASH (id);
CREATE TABLE events_all PARTITION OF events FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO users (email) SELECT i || '@example.com' FROM generate_series(1, 10) i;
INSERT INTO orders (user_id, status, amount)
    SELECT i % 10 + 1, (enum_range(NULL::status))[i % 3 + 1], i FROM generate_series(1, 100) i;
INSERT INTO events VALUES (1);
"""


class Import(SourceCase):
    def setUp(self) -> None:
        super().setUp()
        self.up(SHOP)
        self.create_source()

    def import_public(self, choice: str = "", options: str = "") -> None:
        self.do(f"IMPORT FOREIGN SCHEMA public {choice} FROM SERVER shop INTO public {options}")

    def test_all_tables_but_no_partition_and_no_view(self) -> None:
        self.up("CREATE VIEW emails AS SELECT email FROM users", "CREATE TABLE keyless (n int)")
        self.import_public()
        self.assertEqual(self.relations(), {"users", "orders", "events"})
        self.assertEqual(value(self.here, "SELECT count(*) FROM orders"), 100)
        self.assert_notice("^NOTICE: .*keyless.*replica identity")
        self.up("INSERT INTO keyless VALUES (1); UPDATE keyless SET n = 2; DELETE FROM orders WHERE id < 10")
        self.assert_same("users", "orders", "events")

    def test_limit_to_and_except(self) -> None:
        self.import_public("LIMIT TO (users)")
        self.assertEqual((self.relations(), self.published()), ({"users"}, ["users"]))
        self.import_public("EXCEPT (users, orders)")
        self.assertEqual((self.relations(), self.published()), ({"users", "events"}, ["events", "users"]))
        self.assert_same("users", "events")

    def test_from_and_into_other_schemas(self) -> None:
        self.up(
            'CREATE SCHEMA "Sales"; CREATE TABLE "Sales"."Leads" (id int PRIMARY KEY)',
            'CREATE MATERIALIZED VIEW "Sales".tally AS SELECT count(*) FROM "Sales"."Leads"',
        )
        self.do("CREATE SCHEMA mirror")
        self.stack.callback(self.do, "DROP SCHEMA mirror CASCADE")
        self.do("""IMPORT FOREIGN SCHEMA "Sales" FROM SERVER shop INTO mirror OPTIONS (views 'true')""")
        self.up('INSERT INTO "Sales"."Leads" VALUES (1), (2)')
        self.do("WAIT FOR SOURCE shop")
        follower.check_same(self.here, self.upstream, 'mirror."Leads"', 'TABLE "Sales"."Leads"')
        self.assertEqual(value(self.here, "SELECT * FROM mirror.tally"), 2)
        self.assertEqual(self.relations(), set())

    def test_views_come_in_dependency_order_with_their_indexes(self) -> None:
        # Neither the views' names nor their oids are in the order of their dependencies.
        self.up(
            "CREATE VIEW a_best AS SELECT NULL::varchar(40) AS email, 0::numeric AS total",
            "CREATE VIEW z_paid AS SELECT * FROM orders WHERE status >= 'paid' AND status IN ('new', 'paid')",
            """CREATE MATERIALIZED VIEW m_spent AS
               SELECT email, sum(amount) AS total FROM z_paid o JOIN users u ON u.id = o.user_id GROUP BY email""",
            "CREATE OR REPLACE VIEW a_best AS SELECT * FROM m_spent ORDER BY total DESC, email LIMIT 3",
            "CREATE MATERIALIZED VIEW b_top AS SELECT max(total) FROM a_best WITH NO DATA",
            "CREATE UNIQUE INDEX spent_email ON m_spent (email); CREATE INDEX orders_user ON orders (user_id)",
        )
        self.import_public(options="OPTIONS (views 'true')")
        kinds = "SELECT relname, relkind::text FROM pg_class WHERE relname IN ('a_best', 'b_top', 'm_spent', 'z_paid')"
        self.assertEqual(sorted(rows(self.here, kinds)), sorted(rows(self.upstream, kinds)))
        indexes = set(rows(self.here, "SELECT tablename, indexname FROM pg_indexes"))
        self.assertLessEqual({("m_spent", "spent_email"), ("orders", "orders_user")}, indexes)
        self.up("UPDATE orders SET status = 'paid' WHERE id % 2 = 0", "UPDATE users SET email = 'x' WHERE id = 1")
        self.up("REFRESH MATERIALIZED VIEW m_spent", "REFRESH MATERIALIZED VIEW b_top")
        self.assert_same("users", "orders", "z_paid", "m_spent", "a_best", "b_top")

    def test_what_cannot_be_created_is_skipped_with_its_reason(self) -> None:
        self.up(
            "CREATE FUNCTION taxed(numeric) RETURNS numeric LANGUAGE sql AS 'SELECT $1 * 1.2'",
            "CREATE MATERIALIZED VIEW gross AS SELECT taxed(amount) FROM orders",
            "CREATE VIEW above_gross AS SELECT count(*) FROM gross",
            "CREATE TABLE keyless (n int); CREATE VIEW above_keyless AS TABLE keyless",
            "CREATE EXTENSION pg_trgm; CREATE INDEX orders_grams ON orders USING gin ((id::text) gin_trgm_ops)",
            "CREATE MATERIALIZED VIEW net AS SELECT status, sum(amount) FROM orders GROUP BY status",
        )
        self.import_public(options="OPTIONS (views 'true')")
        self.assertEqual(self.relations(), {"users", "orders", "events", "net"})
        for skipped in (r"\bgross.*taxed", r"above_gross.*\bgross", r"above_keyless.*\bkeyless", "orders_grams"):
            self.assert_notice(f"^NOTICE: .*{skipped}")
        self.up("DELETE FROM orders WHERE id < 10", "REFRESH MATERIALIZED VIEW net")
        self.assert_same("orders", "net")

    def test_in_the_background_views_queue_and_survive_a_crash(self) -> None:
        self.up("CREATE MATERIALIZED VIEW net AS SELECT user_id, sum(amount) FROM orders GROUP BY user_id")
        self.do("SET background_ddl = true", "SET backfill_rate_limit = 0")
        self.import_public(options="OPTIONS (views 'true')")
        self.restart_freshet()
        self.assert_fails("SELECT * FROM net", "55000")
        self.do("ALTER MATERIALIZED VIEW net SET backfill_rate_limit TO DEFAULT")
        self.do("ALTER INDEX users_email_key SET backfill_rate_limit TO DEFAULT")
        self.assertEqual(self.job("net", "state"), "queued")
        for table in ("users", "orders", "events"):
            self.release_copy(table)
        self.assert_same("users", "orders", "events", "net")
