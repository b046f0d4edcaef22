"""A small shop, and two ways to give it a view that has days of work because its joins lack conditions."""

from __future__ import annotations

import shop
from databases import Database

# The size does not shrink with --small, since the work must outlast the measurement.
ORDERS = 400_000
# The view that has nothing to do with the runaway one, though it reads the same table.
OTHER_VIEW = "by_customer"
VIEW = "runaway"
DROP = f"DROP MATERIALIZED VIEW {VIEW}"
# With three tables even one input row is too much work to finish, so smaller chunks cannot hide it. The product is
# summed, so that it does not fill the disk, and each table's id is used, so that no two rows merge.
CREATE = f"""CREATE MATERIALIZED VIEW {VIEW} AS
    SELECT m.region, sum(o.id % (m.id + c.id)) FROM orders o, members m, customers c GROUP BY m.region"""
ADD_MEMBERS = "INSERT INTO members SELECT * FROM customers"
# Each has the statement that prepares it, and the one that sets it off.
KINDS = {"a runaway backfill": (ADD_MEMBERS, CREATE), "a runaway change": (CREATE, ADD_MEMBERS)}


def open_shop(freshet: Database) -> None:
    shop.load(ORDERS, freshet)
    freshet.create_view(OTHER_VIEW, shop.VIEWS[OTHER_VIEW])


def prepare(freshet: Database, kind: str) -> str:
    """Returns the statement that sets the work off on this connection. It should return without waiting for it."""
    preparation, trigger = KINDS[kind]
    freshet.run("CREATE TABLE members (id int PRIMARY KEY, name text, region text, tier int)")
    freshet.run(preparation)
    freshet.run("SET background_ddl = true")
    return trigger


def check_shop(freshet: Database, new_orders: int) -> None:
    shop.check_orders(freshet, ORDERS + new_orders)
    shop.check_views(freshet, against=freshet, views=[OTHER_VIEW])
