#!/usr/bin/env bash
# Usage: write-format.sh BINARY tests/formats/N
# Runs the folder's write.sql on an empty server, and keeps a backup of the result as its data/.
source "$(dirname "$0")/common.sh"

export FORMAT=$(cd "$2" && pwd)
"$root/scripts/with-freshet.sh" "$1" sh -c \
    'psql --no-psqlrc --quiet --output /dev/null -f "$FORMAT/write.sql" -c "BACKUP TO '\''$FORMAT/data'\''" "$FRESHET_URL"'
# RocksDB only writes this file.
rm "$FORMAT"/data/OPTIONS-*
