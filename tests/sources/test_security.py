"""TLS, secrets and privileges."""

from __future__ import annotations

import urllib.request
from urllib.parse import quote

from ..faults.server import PATIENCE_SECONDS, Server, attempt, eventually, rows, run, value
from . import follower
from .case import SourceCase, follow_statement, told
from .postgres import PASSWORD

# Escaping leaves this part of the password as it is.
TELLTALE = PASSWORD.partition("@")[0]


class Tls(SourceCase):
    def assert_connects(self, options: dict[str, str], is_encrypted: bool) -> None:
        self.create_source(options)
        self.follow("orders")
        self.up("UPDATE orders SET amount = amount + 1")
        self.assert_same("orders")
        theirs = f"usename = '{self.database}' AND pid <> {self.upstream.info.backend_pid}"
        sessions = f"FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE {theirs}"
        self.assertEqual(rows(self.admin, f"SELECT DISTINCT ssl {sessions}"), [(is_encrypted,)], options)
        self.do("DROP SOURCE shop CASCADE")
        self.await_upstream(f"count(*) = 0 {sessions}")

    def test_an_upstream_without_tls(self) -> None:
        self.create_orders()
        self.assert_remedy(self.source_statement({"ssl.mode": "require"}), "TLS|SSL")
        self.assert_nothing_left()
        self.assert_connects({}, is_encrypted=False)

    def test_each_mode_against_an_upstream_with_tls(self) -> None:
        self.create_orders()
        trusted, other = (str(self.postgres.make_certificate(name)) for name in ("server", "other"))
        files = {"ssl_cert_file": "../server.crt", "ssl_key_file": "../server.key"}
        self.stack.enter_context(self.postgres.configured(ssl="on", **files))
        # The certificate names 127.0.0.1, and not localhost.
        for options in (
            {"ssl.mode": "verify-ca", "ssl.root.cert": other},
            {"ssl.mode": "verify-full", "ssl.root.cert": other},
            {"ssl.mode": "verify-full", "ssl.root.cert": trusted, "hostname": "localhost"},
            {"ssl.mode": "verify-full", "ssl.root.cert": f"{trusted}.missing"},
            {"ssl.mode": "verify-full"},
        ):
            with self.subTest(options):
                self.assert_remedy(self.source_statement(options), "cert")
                self.assert_nothing_left()
        self.assert_connects({"ssl.mode": "disable"}, is_encrypted=False)
        for options in (
            {},
            {"ssl.mode": "require"},
            {"ssl.mode": "verify-ca", "ssl.root.cert": trusted, "hostname": "localhost"},
            {"ssl.mode": "verify-full", "ssl.root.cert": trusted},
        ):
            self.assert_connects(options, is_encrypted=True)


class Secrets(SourceCase):
    def url(self, database: str) -> str:
        return f"postgresql://{self.database}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.postgres.port}/{database}"

    def assert_hidden(self) -> None:
        tables = rows(self.here, "SELECT relname FROM pg_class WHERE relnamespace = 'freshet_catalog'::regnamespace")
        self.assertIn(("sources",), tables)
        queries = ["SHOW SOURCES", "SHOW SECRETS", "SHOW JOBS", "SELECT * FROM pg_stat_activity"]
        queries += [f"SELECT * FROM freshet_catalog.{name}" for (name,) in tables]
        if rows(self.here, "SELECT * FROM freshet_catalog.sources WHERE state <> 'creating'"):
            queries.append("SHOW CREATE SOURCE shop")
        observer = self.connect()
        shown = {query: str(rows(observer, query)) for query in queries}
        shown |= {"the log": self.log(), "notices": str(self.notices), "the upstream's log": self.postgres.log()}
        for path in ("status.json", "metrics"):
            with urllib.request.urlopen(f"{self.freshet.monitor_url.rstrip('/')}/{path}") as response:
                shown[path] = response.read().decode()
        self.assertEqual([place for place, text in shown.items() if TELLTALE in text], [])

    def test_a_password_shows_nowhere(self) -> None:
        freshet = Server()
        freshet.environment["FRESHET_LOG"] = "debug"
        self.use_freshet(freshet)
        self.create_orders()
        # An idle session's last statement stays in pg_stat_activity.
        run(self.connect(), f"CREATE SECRET pw WITH (backend = 'meta') AS '{PASSWORD}'")
        run(self.connect(), f"ALTER SECRET pw AS '{PASSWORD}'")
        by_url = follower.create_source({"connector": "postgres-cdc", "url": self.url(self.database)})
        for statement in (self.source_statement(), self.source_statement({"password": "SECRET pw"}), by_url):
            run(self.connect(), statement)
            self.follow("orders")
            self.assert_same("orders")
            self.assert_hidden()
            self.do("DROP SOURCE shop CASCADE")

    def test_a_password_is_hidden_while_its_statement_runs(self) -> None:
        blocker = self.upstream_session()
        run(blocker, "BEGIN; SELECT pg_current_xact_id()")
        _, creating = self.in_background(self.source_statement())
        self.await_upstream("EXISTS (SELECT FROM pg_replication_slots)")
        self.assertEqual(value(self.here, "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'CREATE SOURCE%'"), 1)
        self.assert_hidden()
        run(blocker, "COMMIT")
        self.assertIsNone(creating.result(PATIENCE_SECONDS))
        run(self.connect(), f"ALTER SOURCE shop SET (password = '{PASSWORD}')")
        self.assert_hidden()

    def test_no_error_repeats_a_password(self) -> None:
        urls = (self.url("nowhere"), self.url("x?bogus=1"), self.url("x").replace("postgresql", "mysql"))
        for statement in (
            *(follower.create_source({"connector": "postgres-cdc", "url": url}) for url in urls),
            self.source_statement({"password": f"{PASSWORD} but wrong"}),
            self.source_statement({"pasword": PASSWORD}),
            self.source_statement().replace("password =", "password"),
            f"CREATE SECRET pw '{PASSWORD}'",
        ):
            error = attempt(self.here, statement)
            assert error, f"{statement} should fail"
            self.assertNotIn(TELLTALE, f"{told(error.diag)} {error.diag.context}", statement)
        self.assert_hidden()

    def test_a_changed_secret_takes_effect(self) -> None:
        self.assert_fails(self.source_statement({"password": "SECRET pw"}), "42704")
        self.do(f"CREATE SECRET pw AS '{PASSWORD}'")
        self.assert_fails("CREATE SECRET pw AS 'again'", "42710")
        self.assertEqual([row[0] for row in rows(self.here, "SHOW SECRETS")], ["pw"])
        self.follow_orders({"password": "SECRET pw"})
        self.assert_fails("DROP SECRET pw", "2BP01")
        # SASLprep as the RFC has it would change this password, and PostgreSQL's does not.
        run(self.admin, f"ALTER ROLE {self.database} PASSWORD 'rotated⅐'")
        self.up("DELETE FROM orders WHERE id < 10")
        self.restart_freshet()
        eventually("the login fails", lambda: "password" in (self.source("error") or ""))
        self.do("ALTER SECRET pw AS 'rotated⅐'")
        self.assert_same("orders")
        self.do("DROP SOURCE shop CASCADE", "DROP SECRET pw", "DROP SECRET IF EXISTS pw")
        self.assertEqual(rows(self.here, "SELECT * FROM freshet_catalog.secrets"), [])


class Privileges(SourceCase):
    def test_only_a_superuser_manages_sources_and_secrets(self) -> None:
        self.follow_orders()
        self.up("CREATE TABLE salaries (id int PRIMARY KEY)")
        self.do("CREATE SECRET pw AS 'x'", "CREATE USER analyst", "GRANT CREATE ON SCHEMA public TO analyst")
        analyst = self.connect()
        run(analyst, "SET SESSION AUTHORIZATION analyst")
        for statement in (
            follower.create_source(self.postgres.source_options(self.database), "another"),
            "ALTER SOURCE shop PAUSE",
            "ALTER SOURCE shop RESUME",
            "ALTER SOURCE shop RESYNC",
            "ALTER SOURCE shop SET (source_rate_limit = 1)",
            "DROP SOURCE shop CASCADE",
            "CREATE SECRET mine AS 'x'",
            "ALTER SECRET pw AS 'y'",
            "DROP SECRET pw",
            follow_statement("salaries"),
            "IMPORT FOREIGN SCHEMA public LIMIT TO (salaries) FROM SERVER shop INTO public",
            "ALTER TABLE orders RESYNC",
            "ALTER TABLE orders SET backfill_rate_limit = 1",
            "SELECT * FROM orders",
        ):
            with self.subTest(statement):
                self.assert_fails(statement, "42501", analyst)
        self.do("GRANT ALL ON orders TO analyst")
        self.assertEqual(value(analyst, "SELECT count(*) FROM orders"), 100)
        self.assert_fails("DELETE FROM orders", "42809", analyst)
        self.assertEqual(self.published(), ["orders"])
        self.assert_same("orders")
