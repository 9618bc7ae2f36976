# shellcheck shell=sh
# Adds a numbered piece of input, which comes as base64. The runner reads each number once, so this is safe to repeat.
lz_dir=$1 lz_number=$2 lz_base64=$3
cd "$lz_dir" 2>/dev/null || exit 0
{ printf %s "$lz_base64" | base64 -d >"@INPUT@new.$$" && mv "@INPUT@new.$$" "@INPUT@$lz_number"; } || [ ! -d "$lz_dir" ]
