# shellcheck shell=sh
# Copies one part of what pack.sh made into a file that is small enough for Lizard to serve.
lz_dir=$1 lz_number=$2 lz_size=$3
dd if="$lz_dir/@WHOLE@" of="$lz_dir/@PART@" bs="$lz_size" skip="$lz_number" count=1
