#!/usr/bin/env bash
# Usage: dist.sh BINARY FOLDER
# Packs the binary with the licence, the manual and the examples, into an archive and its checksum in the folder.
source "$(dirname "$0")/common.sh"

binary=$1 folder=$2
if has ldd && [[ $(ldd "$binary" 2>&1) == *librocksdb* ]]; then
    die "$binary needs this machine's RocksDB library, so it would not run elsewhere. Link it statically."
fi
name=$("$binary" --version | tr ' ' -)-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir -p "$staging/$name/sql" "$folder"
cp "$binary" "$staging/$name/freshet"
if has strip; then strip "$staging/$name/freshet"; fi
cp -R "$root/LICENSE" "$root/README.md" "$root/CONTRIBUTING.md" "$root/docs" "$staging/$name"
cp "$root/deploy/freshet.service" "$staging/$name"
cp -R "$root/sql/examples" "$staging/$name/sql"
tar -czf "$folder/$name.tar.gz" -C "$staging" "$name"

cd "$folder"
if has sha256sum; then sha256sum "$name.tar.gz"; else shasum -a 256 "$name.tar.gz"; fi >"$name.tar.gz.sha256"
echo "$folder/$name.tar.gz"
