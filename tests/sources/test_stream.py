"""The traps in the stream of changes: durability, TOAST, identities, keys, partitions and types."""

from __future__ import annotations

import errno
import time

from ..faults.server import Server, rows, value
from .case import LARGE_TEXT, SourceCase, follow_statement


class Commits(SourceCase):
    def follow_visits(self) -> None:
        """The table has no key, so a change that is applied twice shows."""
        self.up("CREATE TABLE visits (page text); ALTER TABLE visits REPLICA IDENTITY FULL")
        self.follow("visits")
        self.create_view("pages", "SELECT page, count(*) FROM visits GROUP BY page")

    def test_a_commit_is_confirmed_only_after_its_fsync(self) -> None:
        self.use_freshet(Server(has_faulty_disk=True))
        self.follow_orders()
        self.follow_visits()
        self.assert_same("orders", "visits")
        self.freshet.disk.fail(errno.EIO, "sync")
        self.up("BEGIN; UPDATE orders SET amount = 0; INSERT INTO visits VALUES ('a'), ('a')")
        before_commit = value(self.upstream, "SELECT pg_current_wal_insert_lsn()")
        self.up("COMMIT")
        time.sleep(2.5)
        is_confirmed = f"SELECT confirmed_flush_lsn > '{before_commit}' FROM pg_replication_slots WHERE NOT temporary"
        self.assertFalse(value(self.admin, is_confirmed))
        self.freshet.kill()
        self.freshet.disk.mend()
        self.freshet.disk.cut_power(None)
        self.restart_freshet()
        self.assert_same("orders", "visits")

    def test_commits_that_the_upstream_sends_again_are_applied_once(self) -> None:
        self.follow_orders()
        self.follow_visits()
        self.up(*["INSERT INTO visits VALUES ('a'); UPDATE orders SET amount = amount + 1"] * 20)
        self.assert_same("orders", "visits")
        # The crash takes the slot back to the position that the upstream last saved.
        with self.upstream_killed():
            self.restart_freshet()
        self.up("INSERT INTO visits VALUES ('b')")
        self.assert_same("orders", "visits")

    def test_a_large_transaction_appears_whole(self) -> None:
        self.follow_orders()
        self.follow_visits()
        self.up("INSERT INTO visits SELECT repeat('p', 500) FROM generate_series(1, 20000); DELETE FROM orders")
        counts = "SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM revenue), (SELECT sum(count) FROM pages)"
        _, waiting = self.in_background("WAIT FOR SOURCE shop")
        seen = set(rows(self.here, counts))
        while not waiting.done():
            seen.update(rows(self.here, counts))
        self.assertLessEqual(seen, {(100, 5, None), (0, 0, 20000)})
        self.assert_same("orders", "visits")

    def test_a_followed_table_is_read_only_and_enforces_only_its_key(self) -> None:
        self.up(
            "CREATE TABLE teams (id int PRIMARY KEY); INSERT INTO teams VALUES (1)",
            """CREATE TABLE players (id int PRIMARY KEY, place int UNIQUE DEFERRABLE, name text NOT NULL,
                                     team int REFERENCES teams, CONSTRAINT positive CHECK (place > 0))""",
            "INSERT INTO players SELECT i, i, 'p', 1 FROM generate_series(1, 10) i",
        )
        self.create_source()
        self.follow("players")
        self.create_view("places", "SELECT place, count(*) FROM players GROUP BY place")
        for write in (
            "INSERT INTO players VALUES (0, 99, 'x', 1)",
            "UPDATE players SET name = 'x'",
            "DELETE FROM players",
            "TRUNCATE players",
            "MERGE INTO players USING (SELECT 1 AS id) s ON s.id = players.id WHEN MATCHED THEN DELETE",
        ):
            self.assert_fails(write, "42809")
        self.assert_fails("CREATE UNIQUE INDEX ON players (place)")
        self.up(
            "UPDATE players SET place = place + 1",
            "ALTER TABLE players DROP CONSTRAINT positive, DROP CONSTRAINT players_place_key, ALTER name DROP NOT NULL",
            "UPDATE players SET place = -1, name = NULL WHERE id < 4",
        )
        self.assert_same("players")


class Rows(SourceCase):
    def test_unchanged_toast_values_are_kept(self) -> None:
        tables = ("plain", "whole", "bag")
        for table in tables:
            self.up(
                f"CREATE TABLE {table} (id text {'' if table == 'bag' else 'PRIMARY KEY'}, n int, body text)",
                f"ALTER TABLE {table} ALTER id SET STORAGE EXTERNAL",
                f"ALTER TABLE {table} REPLICA IDENTITY {'DEFAULT' if table == 'plain' else 'FULL'}",
                # The second key is itself stored out of line.
                f"INSERT INTO {table} VALUES ('short', 1, {LARGE_TEXT}), (left({LARGE_TEXT}, 2500), 2, {LARGE_TEXT})",
            )
            toast = value(self.admin, f"SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = '{table}'")
            self.assertEqual(value(self.admin, f"SELECT count(DISTINCT chunk_id) FROM {toast}"), 3)
        self.create_source()
        self.follow(*tables)
        for table in tables:
            self.create_view(f"{table}_digests", f"SELECT md5(id) AS id, n, md5(body) FROM {table}")
            self.up(
                f"UPDATE {table} SET n = n + 10",
                f"UPDATE {table} SET id = 'moved' WHERE id = 'short'",
                f"""INSERT INTO {table} VALUES ('new', 3, {LARGE_TEXT}); UPDATE {table} SET n = n + 10;
                    UPDATE {table} SET id = 'newer' WHERE id = 'new'; UPDATE {table} SET n = n + 10""",
            )
        self.assert_same(*tables)
        self.up(*(f"DELETE FROM {table} WHERE length(id) > 100" for table in tables))
        self.assert_same(*tables)

    def test_a_table_without_an_identity_is_never_published(self) -> None:
        self.up(
            "CREATE TABLE keyless (id int); CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE)",
            "CREATE TABLE hidden (id int PRIMARY KEY); ALTER TABLE hidden REPLICA IDENTITY NOTHING",
            "CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted DEFAULT",
            # The partition does not inherit this identity.
            "ALTER TABLE parted REPLICA IDENTITY FULL",
        )
        self.follow_orders()
        for table in ("keyless", "deferred", "hidden", "parted"):
            self.assert_remedy(follow_statement(table), "REPLICA IDENTITY")
            self.up(f"INSERT INTO {table} VALUES (1)", f"UPDATE {table} SET id = 2", f"DELETE FROM {table}")
        self.assertEqual(self.published(), ["orders"])
        self.assertEqual(rows(self.admin, "SELECT puballtables FROM pg_publication"), [(False,)])
        self.assertEqual(self.relations(), {"orders", "revenue"})
        self.up("ALTER TABLE deferred REPLICA IDENTITY FULL", "INSERT INTO deferred VALUES (1), (2), (3)")
        self.follow("deferred")
        # For a moment two rows have the same key.
        self.up("UPDATE deferred SET id = id + 1")
        self.assert_same("orders", "deferred")

    def test_a_keyless_table_is_a_bag(self) -> None:
        self.up(
            "CREATE TABLE bag (n numeric, f float8, note json); ALTER TABLE bag REPLICA IDENTITY FULL",
            # These rows are equal as numbers, but differ as text.
            "INSERT INTO bag SELECT n, 0, '{}' FROM unnest(ARRAY[1.0, 1.00, NULL]) n, generate_series(1, 3)",
        )
        self.create_source()
        self.follow("bag")
        self.create_view("counts", "SELECT n::text, count(*) FROM bag GROUP BY 1")
        self.up(
            "DELETE FROM bag WHERE ctid = (SELECT min(ctid) FROM bag WHERE n::text = '1.00')",
            "UPDATE bag SET f = 'NaN' WHERE ctid = (SELECT min(ctid) FROM bag WHERE n IS NULL)",
            "INSERT INTO bag SELECT * FROM bag",
            "DELETE FROM bag WHERE ctid = (SELECT min(ctid) FROM bag WHERE f = 'NaN')",
        )
        self.assert_same("bag")

    def test_a_unique_index_serves_as_the_identity(self) -> None:
        self.up(
            "CREATE TABLE users (id int PRIMARY KEY, email text NOT NULL UNIQUE)",
            "ALTER TABLE users REPLICA IDENTITY USING INDEX users_email_key",
            "INSERT INTO users VALUES (1, 'a'), (2, 'b'), (3, 'c')",
        )
        self.create_source()
        self.follow("users")
        self.up("UPDATE users SET id = id + 10", "UPDATE users SET email = 'z' WHERE id = 11")
        self.up("DELETE FROM users WHERE id = 12")
        self.assert_same("users")

    def test_key_updates_and_truncation(self) -> None:
        self.follow_orders()
        self.up(
            "UPDATE orders SET id = id + 1000 WHERE id % 2 = 0",
            """UPDATE orders SET id = 0 WHERE id = 1; UPDATE orders SET id = 1 WHERE id = 3;
               UPDATE orders SET id = 3 WHERE id = 0""",
        )
        self.assert_same("orders")
        self.up("INSERT INTO orders VALUES (-1, 'gone', 1); TRUNCATE orders; INSERT INTO orders VALUES (1, 'kept', 2)")
        self.assert_same("orders")
        self.up("TRUNCATE orders")
        self.assert_same("orders")

    def test_partitions_arrive_as_their_root_with_generated_columns(self) -> None:
        self.up(
            """CREATE TABLE sales (id int, year int, net int, gross int GENERATED ALWAYS AS (net * 2) STORED, note text,
                                   PRIMARY KEY (id, year)) PARTITION BY RANGE (year)""",
            "CREATE TABLE early PARTITION OF sales FOR VALUES FROM (0) TO (10)",
            # This partition has its columns in another order.
            """CREATE TABLE late (note text, net int, gross int GENERATED ALWAYS AS (net * 2) STORED,
                                  year int NOT NULL, id int NOT NULL)""",
            "ALTER TABLE sales ATTACH PARTITION late FOR VALUES FROM (10) TO (20)",
            "INSERT INTO sales (id, year, net, note) SELECT i, i % 20, i, 'n' || i FROM generate_series(1, 60) i",
        )
        self.create_source()
        self.follow("sales")
        self.create_view("years", "SELECT year, sum(gross) FROM sales GROUP BY year")
        self.assertTrue(value(self.admin, "SELECT pubviaroot FROM pg_publication"))
        self.up(
            "UPDATE sales SET year = 19 - year, net = net + 1 WHERE id % 3 = 0",
            "INSERT INTO late (id, year, net) VALUES (100, 15, 7); DELETE FROM early WHERE id < 5",
            "CREATE TABLE later PARTITION OF sales FOR VALUES FROM (20) TO (30)",
            "INSERT INTO sales (id, year, net) VALUES (101, 25, 8)",
        )
        self.assert_same("sales")


class Types(SourceCase):
    def test_another_locale_gets_a_warning(self) -> None:
        self.create_source()
        self.assertFalse([notice for notice in self.notices if "locale" in notice])
        freshet = Server()
        freshet.environment["FRESHET_LOCALE"] = "C.UTF-8"
        self.use_freshet(freshet)
        self.create_source({"slot.name": "other", "publication.name": "other"})
        self.assert_notice("^WARNING: .*the upstream has the locale C, and this server has C.UTF-8")

    def test_citext_ignores_case(self) -> None:
        self.up(
            "CREATE EXTENSION citext; CREATE TABLE members (nick citext PRIMARY KEY, team citext, tags citext[])",
            "INSERT INTO members VALUES ('Ann', 'Red', '{A}'), ('bob', 'RED', NULL), ('CY', 'blue', '{b,C}')",
        )
        self.create_source()
        self.follow("members")
        self.create_view("teams", "SELECT lower(team), count(*), max(nick) FROM members GROUP BY team")
        self.up("UPDATE members SET nick = 'ANN' WHERE nick = 'ann'", "DELETE FROM members WHERE nick = 'cy'")
        self.assert_same("members")
        self.assertEqual(value(self.here, "SELECT nick::text FROM members WHERE nick = 'ann'"), "ANN")

    def test_enums_keep_their_order(self) -> None:
        self.up(
            "CREATE TYPE size AS ENUM ('small', 'large'); ALTER TYPE size ADD VALUE 'medium' BEFORE 'large'",
            "CREATE TABLE shirts (size size PRIMARY KEY, others size[])",
            "INSERT INTO shirts VALUES ('large', '{small}'), ('small', NULL), ('medium', '{large,small}')",
        )
        self.create_source()
        self.follow("shirts")
        self.create_view("extremes", "SELECT min(size), max(size) FROM shirts")
        self.create_view("ranks", "SELECT size, rank() OVER (ORDER BY size) FROM shirts WHERE size < 'large'")
        self.assert_same("shirts")
        self.up("ALTER TYPE size ADD VALUE 'tiny' BEFORE 'small'", "INSERT INTO shirts VALUES ('tiny', '{tiny}')")
        self.assert_same("shirts")

    def test_a_domain_is_its_base_type_and_an_unknown_type_is_text(self) -> None:
        self.up(
            "CREATE DOMAIN price AS numeric(8, 2) CHECK (VALUE > 0); CREATE TYPE pair AS (a int, b text)",
            "CREATE TABLE things (id int PRIMARY KEY, cost price, spot point, span box, two pair)",
            "INSERT INTO things VALUES (1, 9.5, '(1,2)', '(1,1),(0,0)', (1, 'a b'))",
        )
        self.create_source()
        self.follow("things")
        for column in ("spot", "span", "two"):
            self.assert_notice(f"^NOTICE: (?=.*{column}).*text")
        self.create_view("costs", "SELECT sum(cost) FROM things")
        self.up("INSERT INTO things VALUES (2, 10, '(3,4)', NULL, (NULL, ''))")
        types = "SELECT pg_typeof(cost)::text, pg_typeof(spot)::text FROM things WHERE id = 1"
        self.assertEqual(rows(self.here, types), [("numeric", "text")])
        self.assert_same("things")

    def test_a_text_column_stays_text_when_its_network_type_changes(self) -> None:
        self.up("CREATE TABLE hosts (ip cidr PRIMARY KEY, n int)", "INSERT INTO hosts VALUES ('10/8', 1), ('9/8', 2)")
        self.create_source()
        self.do("CREATE TABLE hosts (ip text PRIMARY KEY, n int) FROM shop TABLE 'public.hosts'")
        self.assert_same("hosts")
        self.up("ALTER TABLE hosts ALTER ip TYPE inet", "INSERT INTO hosts VALUES ('::1', 3)")
        self.assert_same("hosts")
        self.assertEqual(rows(self.here, "SELECT DISTINCT pg_typeof(ip)::text FROM hosts"), [("text",)])

    def test_every_type_is_copied_and_streamed(self) -> None:
        samples = {
            "smallint": "-32768",
            "bigint": "9223372036854775807",
            "real": "1.1754944e-38",
            "float8": "-Infinity",
            "numeric": "NaN",
            "numeric(10, 3)": "1.5",
            "text": "a\tb\nc\\N \\ é 🙂",
            "varchar(5)": "",
            "char(5)": "ab",
            "bytea": "\\x00ff5c",
            "date": "0044-03-15 BC",
            "time": "24:00",
            "timestamp": "infinity",
            "timestamptz": "2020-02-29 12:34:56.789+05:30",
            "interval": "-1 year 2 days -00:00:00.5",
            "boolean": "t",
            "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
            "timetz(3)": "23:59:59.5-03:30",
            "inet": "::ffff:10.0.0.1/120",
            "cidr[]": "{10.1/16,::/0}",
            "macaddr": "0800.2b01.0203",
            "tstzrange": "[2020-02-29 12:00+05:30,)",
            "int4multirange": "{[1,3],[7,9)}",
            "json": '{"b": 1,  "a": 2}',
            "jsonb": '{"b": [1.0, null], "a": "\\n"}',
            "int[]": "{1,NULL}",
            "int[][]": "[0:1][1:2]={{1,NULL},{3,4}}",
            "text[]": '{"a,b","NULL",""}',
        }
        columns = ", ".join(f"c{number} {type}" for number, type in enumerate(samples))
        values = ", ".join(f"'{sample}'" for sample in samples.values())
        self.up(f'CREATE TABLE samples ("Odd ""id""" int PRIMARY KEY, {columns})')
        self.up(f"INSERT INTO samples VALUES (1, {values})", "INSERT INTO samples VALUES (2)")
        self.create_source()
        self.follow("samples")
        self.up(f"INSERT INTO samples VALUES (3, {values})", "INSERT INTO samples VALUES (4)")
        self.assert_same("samples")
