# shellcheck shell=sh
# shellcheck disable=SC2034 # lz_result is only read to see that there is one.
# Says "ended" as soon as the work has a result, and nothing if it has none after some 20 seconds.
lz_dir=$1 lz_looks=0
until read -r lz_result 2>/dev/null <"$lz_dir/@RESULT@"; do
  [ $lz_looks -lt 100 ] || exit 0
  lz_looks=$((lz_looks + 1))
  sleep 0.2 || exit 1
done
echo ended
