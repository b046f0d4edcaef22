#!/usr/bin/env bash
# Usage: demo.sh BINARY
# Runs a private PostgreSQL with a small shop and a writer, and a Freshet that follows it, until Ctrl-C.
source "$(dirname "$0")/common.sh"

shop=$root/sql/examples/shop

# The script runs itself again inside the two that start the servers, which also remove them when it ends.
if [ "${1:-}" != --servers-are-up ]; then
    [ -x "${1:-}" ] || die "Usage: demo.sh BINARY, where BINARY is Freshet's. \`make demo\` builds it."
    say "Starting PostgreSQL and Freshet."
    POSTGRES_OPTIONS='-c fsync=off -c wal_level=logical -c max_slot_wal_keep_size=1GB' FRESHET_HTTP=127.0.0.1:0 \
        exec "$root/scripts/with-postgres.sh" "$root/scripts/with-freshet.sh" "$1" "$0" --servers-are-up
fi

run_sql() { psql --no-psqlrc --quiet --set ON_ERROR_STOP=1 "$@"; }

run_sql --file "$shop/schema.sql" "$POSTGRES_URL"
printf '\nPostgreSQL now holds a shop. Freshet follows it with two statements:\n\n'
run_sql --echo-queries --set upstream="$POSTGRES_URL" --file "$shop/follow.sql" "$FRESHET_URL"

cat <<TEXT

A writer places 20 orders a second in PostgreSQL. Watch them arrive at $FRESHET_PAGE
Then try these in another terminal:

  postgres=$POSTGRES_URL
  freshet=$FRESHET_URL

  # PostgreSQL's materialized view is stale. Freshet's changes each time that you read it.
  psql \$postgres -c 'SELECT * FROM revenue_by_region ORDER BY region'
  psql \$freshet -c 'SELECT * FROM revenue_by_region ORDER BY region'

  # Change PostgreSQL, and see the view follow.
  psql \$postgres -c "UPDATE customers SET region = 'overseas' WHERE id <= 100"
  psql \$freshet -c 'WAIT FOR SOURCE shop' -c 'SELECT * FROM revenue_by_region ORDER BY region'

  # Add a live view of your own, and watch it.
  psql \$freshet -c 'CREATE MATERIALIZED VIEW by_product AS SELECT product, sum(amount) FROM sales GROUP BY product'
  echo 'SELECT * FROM by_product ORDER BY sum DESC \\watch 1' | psql \$freshet

  # See how far behind Freshet is.
  psql \$freshet -c 'SELECT name, state, lag, retained_wal_bytes FROM freshet_catalog.sources'

Ctrl-C stops both servers and removes their data.
TEXT

# The writer starts again after an error, so that an experiment on its tables does not end the demo.
while kill -0 "$FRESHET_PID" 2>/dev/null && pg_isready --quiet --dbname "$POSTGRES_URL"; do
    pgbench --no-vacuum --rate 20 --time 5 --file "$shop/writer.sql" "$POSTGRES_URL" >/dev/null || sleep 5
done
die "One of the servers has stopped."
