# shellcheck shell=sh
# Copies one part of what pack.sh made into a file that is small enough for Lizard to serve. It is safe to repeat.
lz_out=$1/@OUTPUTS@ lz_index=$2 lz_number=$3
rm -f "$lz_out/@PART@$lz_index.$((lz_number - 1))"
dd if="$lz_out/$lz_index" of="$lz_out/@PART@new.$$" bs=@OUTPUT_PART@ skip="$lz_number" count=1 &&
  mv -f "$lz_out/@PART@new.$$" "$lz_out/@PART@$lz_index.$lz_number" && exit
rm -f "$lz_out/@PART@new.$$"
exit 1
