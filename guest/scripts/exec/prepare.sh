# shellcheck shell=sh
# Makes a scratch folder that only root can read, and prints `ready` if something can be written there.
lz_dir=$1
if mkdir -p "$lz_dir" && chmod 700 "$lz_dir" && echo >"$lz_dir/probe"; then echo ready; fi
