# shellcheck shell=sh
# shellcheck disable=SC2154 # log.sh sets lz_last.
# Prints a segment and an offset from which a log has more than so many lines, or else its very beginning.
lz_log=$1 lz_lines=$2
lz_find_segments "$lz_log"
lz_segment=${lz_last:-0}
lz_path=$lz_log${lz_last:+.$lz_last}
# The size comes first, so that a log which grows meanwhile only gives more lines.
while lz_size=$(stat -c %s "$lz_path" 2>/dev/null); do
  lz_wanted=$(tail -n $((lz_lines + 1)) "$lz_path" | wc -c)
  if [ "$lz_wanted" -lt "$lz_size" ]; then
    echo "$lz_segment $((lz_size - lz_wanted))"
    exit 0
  fi
  lz_segment=$((lz_segment - 1))
  lz_path=$lz_log.$lz_segment
done
echo 0 0
