"""Each mistake in the set-up gives one error with its remedy, and leaves nothing behind."""

from __future__ import annotations

import socket
import subprocess

from ..faults.server import eventually, rows, run, value
from .case import SourceCase, follow_statement
from .mocks import pooler, serving
from .postgres import PASSWORD, programs


class Mistakes(SourceCase):
    def assert_refused(self, pattern: str, options: dict[str, str] | None = None) -> None:
        self.assert_remedy(self.source_statement(options), pattern)
        # The harness sends a ROLLBACK after each error, which gives this warning.
        self.assertEqual(self.notices, ["WARNING: there is no transaction in progress"])
        self.assert_nothing_left()

    def test_wal_level(self) -> None:
        self.stack.callback(self.postgres.start)
        self.postgres.start("wal_level=replica")
        self.connect_upstream()
        self.assert_refused("wal_level.*logical.*restart")

    def test_a_role_that_may_not_replicate(self) -> None:
        run(self.admin, f"ALTER ROLE {self.database} NOREPLICATION")
        self.assert_refused("ALTER (ROLE|USER).*REPLICATION")

    def test_a_role_that_may_not_create_a_publication(self) -> None:
        self.up(f"REVOKE CREATE ON DATABASE {self.database} FROM {self.database}")
        self.assert_refused("GRANT CREATE")

    def test_a_wrong_password(self) -> None:
        self.assert_refused("password", {"password": "wrong"})

    def test_a_wrong_database(self) -> None:
        self.assert_refused("nowhere", {"database.name": "nowhere"})

    def test_a_port_on_which_nothing_listens(self) -> None:
        with socket.socket() as reserved:
            reserved.bind(("127.0.0.1", 0))
            self.assert_refused("connect", {"port": str(reserved.getsockname()[1])})

    def test_a_pooler_that_refuses_replication(self) -> None:
        with serving(pooler(self.postgres.port, refuses=True)) as port:
            self.assert_refused("pooler", {"port": str(port)})

    def test_a_pooler_that_drops_the_replication_parameter(self) -> None:
        with serving(pooler(self.postgres.port, refuses=False)) as port:
            self.assert_refused("pooler", {"port": str(port)})

    def test_no_free_slot(self) -> None:
        slots = "generate_series(1, current_setting('max_replication_slots')::int)"
        run(self.admin, f"SELECT pg_create_physical_replication_slot('other' || n) FROM {slots} n")
        self.assert_remedy(self.source_statement(), "max_replication_slots")
        run(self.admin, f"SELECT pg_drop_replication_slot('other' || n) FROM {slots} n")
        self.assert_nothing_left()

    def test_a_slot_in_use(self) -> None:
        self.up("SELECT pg_create_logical_replication_slot('taken', 'pgoutput')")
        options = ["--option=proto_version=1", "--option=publication_names=none", "--file=-", "--no-loop"]
        command = [str(programs() / "pg_recvlogical"), "--start", "--slot=taken", *options]
        login = ["--host=127.0.0.1", f"--port={self.postgres.port}", "-U", self.database, "-d", self.database]
        with subprocess.Popen([*command, *login], env={"PGPASSWORD": PASSWORD}) as reader:
            try:
                self.await_upstream("active FROM pg_replication_slots")
                self.assert_remedy(self.source_statement({"slot.name": "taken"}), "taken.*slot.name")
                self.assertIsNone(reader.poll())
            finally:
                reader.kill()
        self.await_upstream("NOT active FROM pg_replication_slots")
        self.up("SELECT pg_drop_replication_slot('taken')")
        self.assert_nothing_left()

    def test_a_missing_publication_that_may_not_be_created(self) -> None:
        self.assert_refused("CREATE PUBLICATION", {"publication.name": "mine", "publication.create.enable": "false"})

    def test_wrong_options(self) -> None:
        for option, setting in {
            "hostnme": "127.0.0.1",
            "connector": "carrier-pigeon",
            "port": "many",
            "ssl.mode": "maybe",
            "auto.schema.change": "perhaps",
            "source_rate_limit": "fast",
            "slot.name": "Not A Slot",
        }.items():
            with self.subTest(option):
                error = self.assert_fails(self.source_statement({option: setting}))
                self.assertRegex(str(error), f"{option}|{setting}")
                self.assert_nothing_left()

    def test_a_transaction_block(self) -> None:
        self.do("BEGIN")
        self.assert_fails(self.source_statement(), "25001")
        self.assert_nothing_left()

    def test_tables_that_cannot_be_followed(self) -> None:
        run(self.admin, f"CREATE TABLE theirs (id int PRIMARY KEY); GRANT SELECT ON theirs TO {self.database}")
        self.up(
            f"CREATE TABLE unreadable (id int PRIMARY KEY); REVOKE SELECT ON unreadable FROM {self.database}",
            "CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY)",
        )
        self.create_orders()
        self.create_source()
        self.assert_remedy(follow_statement("theirs"), "own")
        self.assert_remedy(follow_statement("unreadable"), "GRANT SELECT")
        self.assert_remedy(follow_statement("unlogged"), "logged")
        self.assert_fails(follow_statement("missing"), "42P01")
        self.assert_fails("CREATE TABLE orders (id int PRIMARY KEY, nope int) FROM shop TABLE 'public.orders'", "42703")
        self.assert_fails("CREATE TABLE orders (id int, amount int PRIMARY KEY) FROM shop TABLE 'public.orders'")
        self.assertEqual(self.relations(), set())
        eventually("nothing is published", lambda: not self.published())

    def test_a_publication_of_the_administrators_is_used_and_left_alone(self) -> None:
        run(self.admin, "CREATE TABLE theirs (id int PRIMARY KEY); CREATE TABLE unpublished (id int PRIMARY KEY)")
        run(self.admin, f"GRANT SELECT ON theirs, unpublished TO {self.database}")
        run(self.admin, "CREATE PUBLICATION given FOR TABLE theirs WITH (publish_via_partition_root)")
        self.create_source({"publication.name": "given", "publication.create.enable": "false", "slot.name": "mine"})
        self.assertEqual(value(self.admin, "SELECT slot_name FROM pg_replication_slots"), "mine")
        self.follow("theirs")
        self.assert_remedy(follow_statement("unpublished"), "ALTER PUBLICATION")
        run(self.admin, "INSERT INTO theirs VALUES (1)")
        self.assert_same("theirs")
        self.do("DROP SOURCE shop CASCADE")
        self.assertEqual(self.published(), ["theirs"])
        self.assertEqual(rows(self.admin, "SELECT * FROM pg_replication_slots"), [])
