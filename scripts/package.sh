#!/usr/bin/env bash
# Builds a tarball of the programs, their man pages and completions, and the manual, and prints its path. Unpack it into
# a prefix with `tar -xf FILE --strip-components 1 -C ~/.local`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
cargo build --manifest-path "$root/Cargo.toml" --release --locked --quiet --bins --examples

name=mrkit-$("$target/release/mr-sort" --version | cut -d' ' -f2)-$(uname -m)-linux
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
prefix=$stage/$name
for source in "$root"/src/bin/*.rs; do
  install -Ds -t "$prefix/bin" "$target/release/mr-$(basename "$source" .rs)"
done
# Not in bin, where it would hide a real Hadoop.
install -D -t "$prefix/share/mrkit" "$root/scripts/hadoop"
"$target/release/examples/manuals" "$prefix/share"
mkdir -p "$prefix/share/doc/mrkit"
cp -r "$root"/{README.md,CHANGELOG.md,ARCHITECTURE.md,LICENSE-*,docs} "$prefix/share/doc/mrkit"
tar -czf "$target/$name.tar.gz" --sort=name --owner=0 --group=0 -C "$stage" "$name"
echo "$target/$name.tar.gz"
