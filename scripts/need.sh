#!/usr/bin/env bash
# Usage: need.sh compiler|psql|openssl|curl|browser|postgres|python|flink|clients|libpq|sqllogictest|cargo_fuzz ...
# Installs what is missing: system packages with apt, the rest in the cache. Without apt it says what to install.
source "$(dirname "$0")/common.sh"

# Usage: install WHAT PACKAGE...
install() {
    local what=$1 sudo=
    shift
    has apt-get || die "Please install $what (Debian calls it: $*), then try again."
    if [ "$(id -u)" != 0 ]; then
        has sudo || die "Please run this as root, then try again: apt-get install $*"
        sudo=sudo
    fi
    say "Installing $what: apt-get install $*"
    # One unreachable source fails the update, but need not fail the installation.
    $sudo apt-get update -qq || true
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

has_libclang() {
    local folder
    # On macOS it comes with the compiler.
    [ -z "${LIBCLANG_PATH:-}" ] && [ "$(uname)" != Darwin ] || return 0
    for folder in /usr/lib/llvm*/lib /usr/lib/llvm/*/lib* /usr/lib /usr/lib64 /usr/local/lib /usr/local/llvm*/lib; do
        if compgen -G "$folder/libclang.so*" >/dev/null; then return 0; fi
    done
    return 1
}

need_compiler() {
    has cargo || die "Please install Rust (https://rustup.rs), then try again."
    has c++ || install "a C++20 compiler" g++
    has_libclang || install libclang libclang-dev
}

need_psql() {
    psql --version >/dev/null 2>&1 || install psql postgresql-client
}

need_openssl() {
    has openssl || install openssl openssl
}

need_curl() {
    has curl || install curl curl
}

need_browser() {
    local folder=$cache/browser wanted=$root/tests/page/package.json
    [ -n "${CHROMIUM:-}" ] || has chromium || install Chromium chromium fonts-liberation
    has npm || install Node.js nodejs npm
    if cmp -s "$wanted" "$folder/installed"; then return; fi
    lock_cache
    mkdir -p "$folder"
    cp "$wanted" "$folder"
    npm install --silent --prefix "$folder"
    cp "$wanted" "$folder/installed"
}

need_postgres() {
    postgres_bin >/dev/null || install "the PostgreSQL server" postgresql
}

need_python() {
    local venv=$cache/venv wanted=$root/scripts/requirements.txt
    if [ -x "$venv/bin/python" ] && cmp -s "$wanted" "$venv/requirements.txt"; then return; fi
    python3 -c 'import ensurepip' 2>/dev/null || install "Python 3.10 or later, with venv" python3 python3-venv
    lock_cache
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement "$wanted"
    cp "$wanted" "$venv/requirements.txt"
}

need_flink() {
    local folder=$cache/flink version=2.2.1
    has javac || install "a JDK, 17 or later" default-jdk-headless
    if [ -e "$folder/$version" ]; then return; fi
    need_python
    lock_cache
    say "Fetching Flink $version from PyPI."
    rm -rf "$folder"
    "$cache/venv/bin/pip" install --quiet --no-deps --target "$folder" "apache-flink-libraries==$version"
    touch "$folder/$version"
}

need_clients() {
    local venv=$cache/clients wanted=$root/tests/clients
    need_postgres
    has javac || install "a JDK" default-jdk-headless
    [ -f "${PGJDBC_JAR:-/usr/share/java/postgresql.jar}" ] || install "the JDBC driver" libpostgresql-jdbc-java
    has npm || install Node.js nodejs npm
    ruby -e 'require "active_record"; require "pg"' 2>/dev/null || install ActiveRecord ruby ruby-activerecord ruby-pg
    if cat "$wanted"/requirements*.txt "$wanted/package.json" | cmp -s - "$venv/installed"; then return; fi
    python3 -c 'import ensurepip' 2>/dev/null || install "Python 3.11 or later, with venv" python3 python3-venv
    lock_cache
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement "$wanted/requirements.txt"
    "$venv/bin/pip" install --quiet --no-deps --requirement "$wanted/requirements-bare.txt"
    cp "$wanted/package.json" "$venv"
    # Prisma's scripts would download native engines. The tests use the WebAssembly ones in its packages.
    npm install --silent --ignore-scripts --prefix "$venv"
    cat "$wanted"/requirements*.txt "$wanted/package.json" >"$venv/installed"
}

# Without micromamba, the tests use the libpq that comes with psycopg.
need_libpq() {
    if [ -e "$cache/libpq/lib/libpq.so.5" ] || ! has micromamba; then return; fi
    lock_cache
    micromamba create --quiet --yes --prefix "$cache/libpq" --override-channels --channel conda-forge libpq=18
}

need_sqllogictest() {
    has sqllogictest || [ -x "$cache/bin/sqllogictest" ] ||
        cargo install --debug --locked --root "$cache" sqllogictest-bin --version "$(locked_version sqllogictest)"
}

need_cargo_fuzz() {
    has cargo-fuzz || [ -x "$cache/bin/cargo-fuzz" ] || cargo install --debug --locked --root "$cache" cargo-fuzz
}

for name in "$@"; do
    has "need_$name" || die "need.sh does not know '$name'."
    "need_$name"
done
