#!/usr/bin/env bash
# Builds what the image holds into FOLDER: static binaries for this machine's architecture, and its CA roots.
#
#   static-binaries.sh FOLDER [GIT_URL]
#
# The source is this checkout, or the head of the repository at GIT_URL.
set -euo pipefail
folder=$(realpath -m "${1:?name a folder to build into}")
url=${2:-}
cd "$(dirname "${BASH_SOURCE[0]}")/.."

roots=${CA_ROOTS:-/etc/ssl/certs/ca-certificates.crt}
if [[ ! -s $roots ]]; then
  echo "no CA roots in $roots: install the package ca-certificates, or name a PEM bundle in CA_ROOTS" >&2
  exit 1
fi
install -D -m 644 "$roots" "$folder/ca-certificates.crt"

# With an explicit target, RUSTFLAGS spare the procedural macros, which cannot be static.
target=$(rustc --print host-tuple)
export RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static" PATH=$PATH:$folder/bin
target_dir=${CARGO_TARGET_DIR:-target}

# Cargo takes a Git source never to change, and files our crates under the same names whatever their source. So a build
# from Git shares only the dependencies: it would otherwise install an earlier build, or pass for a later one.
forget_our_crates() {
  [[ ! -d $target_dir/$target ]] || find "$target_dir/$target" -type f -regex '.*/\(lib\)?lizard_[^/]*' -delete
}
if [[ -n $url ]]; then
  forget_our_crates
  trap forget_our_crates EXIT
fi

for crate in operator emulator; do
  source=(--path "$crate")
  [[ -z $url ]] || source=(--git "$url" "lizard-$crate")
  cargo install --locked --force --no-track --root "$folder" --target "$target" --target-dir "$target_dir" "${source[@]}"
done
