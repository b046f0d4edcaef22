#!/usr/bin/env bash
# Usage: with-postgres.sh COMMAND...
# Runs the command with a private, empty PostgreSQL on loopback, whose address is in POSTGRES_URL.
# POSTGRES_OPTIONS replaces the server's options, which by default give up durability for speed. Without autovacuum,
# the plans, and so the errors, of a seeded run do not depend on its timing.
source "$(dirname "$0")/common.sh"

bin=$(postgres_bin) || die "The PostgreSQL server is not installed; run scripts/need.sh postgres."
folder=$(mktemp -d)

# PostgreSQL refuses to run as root.
as_owner() {
    if [ "$(id -u)" = 0 ]; then (cd "$folder" && runuser -u postgres -- "$@"); else "$@"; fi
}

stop() {
    as_owner "$bin/pg_ctl" stop --pgdata "$folder/data" --mode immediate >/dev/null 2>&1 || true
    rm -rf "$folder"
}
trap stop EXIT

if [ "$(id -u)" = 0 ]; then chown postgres "$folder"; fi
as_owner "$bin/initdb" --locale=C -E UTF8 --username postgres --auth trust --no-sync "$folder/data" >/dev/null

# PostgreSQL cannot pick a free port itself, so try a few.
for _ in 1 2 3 4 5; do
    port=$((20000 + RANDOM % 10000))
    if as_owner "$bin/pg_ctl" start --pgdata "$folder/data" --log "$folder/log" --wait \
        --options "-h 127.0.0.1 -p $port -k '' -c TimeZone=UTC ${POSTGRES_OPTIONS:--c fsync=off -c autovacuum=off}" >/dev/null; then
        POSTGRES_URL=postgresql://postgres@127.0.0.1:$port/postgres PATH=$PATH:$bin "$@"
        exit
    fi
done
die "PostgreSQL did not start: $(cat "$folder/log")"
