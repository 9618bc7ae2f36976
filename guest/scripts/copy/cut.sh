# shellcheck shell=sh
# Copies one part of what pack.sh made into a file that is small enough for Lizard to serve. It is safe to repeat.
lz_dir=$1 lz_number=$2 lz_size=$3
rm -f "$lz_dir/@PART@$((lz_number - 1))"
dd if="$lz_dir/@WHOLE@" of="$lz_dir/@PART@new.$$" bs="$lz_size" skip="$lz_number" count=1 &&
  mv -f "$lz_dir/@PART@new.$$" "$lz_dir/@PART@$lz_number"
