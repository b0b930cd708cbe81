#!/usr/bin/env bash
# Installs mrkit in each of three ways, outside the checkout, and runs a job with each. It takes what is committed.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# One folder for all the builds, so that the libraries are compiled once.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target} XDG_STATE_HOME=$work/state
cd "$work"

mkdir tarball
tar -xf "$("$root/scripts/package.sh")" --strip-components 1 -C tarball

# How well it is optimised has no bearing on whether it installs.
cargo install --quiet --locked --debug --git "file://$root" --rev "$(git -C "$root" rev-parse HEAD)" --root git

cargo package --quiet --locked --no-verify --allow-dirty --manifest-path "$root/Cargo.toml"
tar -xf "$CARGO_TARGET_DIR"/package/mrkit-*.crate
cargo install --quiet --locked --debug --path mrkit-*/ --root crate

for way in tarball git crate; do
  echo 'b a b' | PATH=$work/$way/bin:/usr/bin:/bin \
    mr-jobtracker run -q - -o "$way.counts" --mapper "tr -s ' ' '\n'" --aggregate count
  [[ $(cat "$way.counts"/part-*) == $'a\t1\nb\t2' ]]
  echo "ok $way"
done

for program in tarball/bin/*; do
  name=${program##*/}
  MANPATH=tarball/share/man man "$name" | grep -E 'Examples?:' > /dev/null
  bash -n "tarball/share/bash-completion/completions/$name"
  zsh -n "tarball/share/zsh/site-functions/_$name"
  fish -n "tarball/share/fish/vendor_completions.d/$name.fish"
done
echo 'ok manuals'
