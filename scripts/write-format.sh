#!/usr/bin/env bash
# Usage: write-format.sh [--killed] BINARY tests/formats/N
# Runs the folder's write.sql on an empty server, and keeps a backup of the result as its data/. With --killed, it keeps
# the data folder that kill -9 leaves instead, as killed/. A folder without a write.sql uses that of the first format.
# The state of each job goes to data.jobs or killed.jobs, for tests/system/formats.rs to compare.
source "$(dirname "$0")/common.sh"

kind=data
if [ "$1" = --killed ]; then
    kind=killed
    shift
fi
mkdir -p "$2"
format=$(cd "$2" && pwd)
fixture=$format/$kind
script=$format/write.sql
[ -e "$script" ] || script=$root/tests/formats/1/write.sql
[ ! -e "$fixture" ] || die "$fixture exists, and a released folder is never written again."

sql() { psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 "$@" "$FRESHET_URL"; }

write() {
    sql --output /dev/null --file "$script"
    # A chunk of backfill may still be on its way to a checkpoint. The kill cannot wait for it, because the server
    # flushes its WAL to an SST file about a second after the script's DROP.
    [ "$kind" = killed ] || sleep 1
    sql --command 'SELECT id, name, state, extract(epoch FROM started_at), rows_done, rows_total
        FROM freshet_catalog.jobs ORDER BY id' >"$fixture.jobs"
    if [ "$kind" = killed ]; then
        kill -KILL "$FRESHET_PID"
        while kill -0 "$FRESHET_PID" 2>/dev/null; do sleep 0.1; done
        cp -R "$FRESHET_FOLDER" "$fixture"
    else
        sql --command "BACKUP TO '$fixture'"
    fi
}

export kind fixture script
export -f sql write
"$root/scripts/with-freshet.sh" "$1" bash -euc write
# The server never reads these files, and some of them name paths of this machine.
find "$fixture" \( -name 'OPTIONS-*' -o -name 'LOG*' -o -name LOCK -o -name RESERVE \) -delete
find "$fixture" -depth \( -name 'door-*' -o -name spill \) -exec rm -r {} +
