# What the other scripts share. They source it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/freshet

say() { echo "$*" >&2; }
die() { say "$*"; exit 1; }
has() { command -v "$1" >/dev/null; }

# The version of a crate in Cargo.lock.
locked_version() { sed -n "/^name = \"$1\"\$/{n;s/^version = \"\(.*\)\"/\1/p;}" "$root/Cargo.lock"; }

# Waits until no other clone is filling the cache, and keeps them out until this script ends.
lock_cache() {
    mkdir -p "$cache"
    exec 9>"$cache/lock"
    if has flock; then flock 9; fi
}

# The folder of PostgreSQL's server programs, which Debian keeps off the PATH. Release 15 comes first.
postgres_bin() {
    local initdb
    for initdb in /usr/lib/postgresql/15/bin/initdb "$(command -v initdb)" /usr/lib/postgresql/*/bin/initdb; do
        if [ -x "$initdb" ]; then
            dirname "$initdb"
            return
        fi
    done
    return 1
}
