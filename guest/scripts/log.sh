# shellcheck shell=sh
# A log is a row of segments, LOG.0, LOG.1 and so on, and LOG itself is a hard link to the last. A segment only grows,
# so a reader can go on from a segment's number and an offset. Old segments are removed once no reader needs them.

# lz_find_segments LOG: sets lz_first and lz_last, which are empty if it has none.
lz_find_segments() {
  lz_first='' lz_last=''
  for lz_found in "$1".[0-9]*; do
    [ -e "$lz_found" ] || continue
    lz_found=${lz_found##*.}
    [ "${lz_first:-$lz_found}" -lt "$lz_found" ] || lz_first=$lz_found
    [ "${lz_last:-$lz_found}" -gt "$lz_found" ] || lz_last=$lz_found
  done
}

# lz_leases FOLDER: prints the lease of each reader that has called lately. Three minutes outlast a reconnection.
lz_leases() {
  find "$1" -maxdepth 1 \( -name '*@LEASE@' -mmin -3 -o -name @AWAITED@ -mmin -1 \)
}

# lz_find_needed LOG SEGMENT: sets lz_needed to the first segment that a reader needs, or to SEGMENT if that is earlier.
lz_find_needed() {
  lz_needed=$2
  for lz_lease in $(lz_leases "${1%/*}"); do
    read -r lz_log0 lz_place lz_log1 lz_place1 <"$lz_lease"
    case $lz_log0 in
      "$1") ;;
      # It has yet to come to this log.
      '' | */setup-*) lz_place=0 ;;
      *) if [ "$lz_log1" = "$1" ]; then lz_place=$lz_place1; else continue; fi ;;
    esac
    [ "$lz_place" -ge "$lz_needed" ] || lz_needed=$lz_place
  done
}

# lz_add_segment LOG NUMBER
lz_add_segment() {
  true >>"$1.$2" && ln -f "$1.$2" "$1.new" && mv -f "$1.new" "$1"
}

# lz_rotate LOG [waits]: goes on after the segment lz_last. A log that waits holds its writer back for a slow reader, as
# a pipe does. Any other keeps 4 old segments for readers to come, and at most 64 for a slow one. With lz_keeps_log,
# as for a job that has a store, all are kept.
lz_rotate() {
  tail -c @LONGEST_OUTPUT@ "$1" >"$1@OLD@"
  lz_add_segment "$1" $((lz_last + 1)) || return
  [ -z "${lz_keeps_log-}" ] || return 0
  if [ -n "$2" ]; then
    while lz_find_needed "$1" $((lz_last + 1)) && [ $((lz_last - lz_needed)) -ge 4 ]; do
      true >"$1@FULL@"
      sleep 0.5
    done
    rm -f "$1@FULL@"
  else
    lz_find_needed "$1" $((lz_last - 3))
  fi
  while [ "$lz_first" -lt "$lz_needed" ] || [ $((lz_last - lz_first)) -ge 64 ]; do
    rm -f "$1.$lz_first"
    lz_first=$((lz_first + 1))
  done
}

# lz_drain LOG [waits]: copies its input for as long as anything writes to it, be the disk full or the step long over.
# It goes piece by piece, to keep the log from growing without end.
lz_drain() {
  [ -e "$1" ] || lz_add_segment "$1" 0
  while :; do
    exec 3>>"$1"
    lz_report=$(LC_ALL=C dd bs=65536 count=256 2>&1 >&3) || true >"$1@LOST@"
    # The loader may speak first, as it does of an LD_PRELOAD that `setup` has yet to install.
    case " $lz_report" in
      *[!0-9]"0+0 records in"*) return ;;
      *" records in"*) ;;
      *) cat >&3; return ;;
    esac
    if [ "$(wc -c <"$1")" -ge 16777216 ]; then
      lz_find_segments "$1"
      lz_rotate "$1" "${2-}"
    fi
  done
}
