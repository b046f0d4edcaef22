#!/usr/bin/env bash
# Usage: with-freshet.sh BINARY COMMAND...
# Runs the command with a private, empty Freshet on loopback, whose address is in FRESHET_URL and FRESHET_PORT.
# If FRESHET_HTTP is set, the address of its page is in FRESHET_PAGE. Its process is FRESHET_PID, and its data folder
# is FRESHET_FOLDER. It logs only warnings and errors, unless FRESHET_LOG is set.
source "$(dirname "$0")/common.sh"

folder=$(mktemp -d)
mkfifo "$folder/greeting"
FRESHET_LOG=${FRESHET_LOG:-warn} "$1" serve --data-dir "$folder/data" --listen 127.0.0.1:0 >"$folder/greeting" &
server=$!
shift

stop() {
    kill -KILL "$server" 2>/dev/null || true
    wait "$server" 2>/dev/null || true
    rm -rf "$folder"
}
trap stop EXIT

exec 8<"$folder/greeting"
read -r greeting <&8 && [[ $greeting =~ -p\ ([0-9]+) ]] || die "Freshet did not start."
port=${BASH_REMATCH[1]}
if [ -n "${FRESHET_HTTP:-}" ]; then
    read -r greeting <&8
    export FRESHET_PAGE=${greeting##* }
fi
export FRESHET_PID=$server FRESHET_FOLDER=$folder/data
FRESHET_PORT=$port FRESHET_URL=postgresql://root@127.0.0.1:$port/dev "$@"
