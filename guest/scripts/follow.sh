# shellcheck shell=sh
# shellcheck disable=SC2154 # log.sh sets lz_first.
# Prints what has been added to up to two files, as base64, for as much and as long as one call may. A line with a
# space in it says what follows, or why nothing does. It changes only the reader's own files, so it is safe to repeat.
lz_end=$1 lz_runner=$2 lz_lease=$3 lz_chunks=$4 lz_waits=$5
shift 5
lz_file0=$1 lz_segment0=$2 lz_at0=${3:-0} lz_file1=$4 lz_segment1=$5 lz_at1=${6:-0}
# As base64, this much stays under the 512 KiB that Lizard passes on.
lz_room=370000 lz_idle=0 lz_rounds=0 lz_has_chunk=''

# lz_say WORD INDEX [SEGMENT]: ends this call, after telling the reader where to go on with the next.
lz_say() {
  echo "$*"
  exit 0
}

# lz_offer INDEX SEGMENT OFFSET: copies more of lz_path than a call can print into a file, for the reader to download.
# The file's name says what it holds, so a call that the reader has left cannot put anything else there.
lz_offer() {
  lz_length=$((lz_size - $3 < 4194304 ? lz_size - $3 : 4194304))
  lz_new=$lz_chunks.new.$$
  { dd bs=1 skip="$3" count=0 && head -c $lz_length; } <"$lz_path" >"$lz_new" &&
    [ "$(stat -c %s "$lz_new")" = $lz_length ] &&
    mv -f "$lz_new" "$lz_chunks.$1.$2.$3.$lz_length" &&
    echo "chunk $1 $lz_length" && return
  # The disk is full, and printing needs no room.
  rm -f "$lz_new"
  return 1
} 2>/dev/null

# lz_send INDEX FILE SEGMENT OFFSET: sets lz_sent.
lz_send() {
  lz_sent=0
  [ -e "$2" ] || return 0
  [ ! -e "$2@LOST@" ] || echo "lost $1"
  # This comes before the size, so that the size is final.
  lz_has_next=''
  [ ! -e "$2.$(($3 + 1))" ] || lz_has_next=yes
  lz_path=$2.$3
  if [ ! -e "$lz_path" ]; then
    lz_find_segments "$2"
    [ -z "$lz_first" ] || lz_say segment "$1" "$lz_first"
    # A command's own output has no segments. Nor has the log of a sandbox that an earlier release started, which is
    # emptied when it grows too long.
    lz_path=$2
    [ ! -e "$2@OLD@" ] || echo "lost $1"
  fi
  lz_size=$(stat -c %s "$lz_path") || { [ -e "$lz_path" ] && exit 1; } || exit 0
  [ "$lz_size" -ge "$4" ] || lz_say cut "$1"
  if [ -n "$lz_chunks" ] && [ $((lz_size - $4)) -gt 360000 ] && lz_offer "$1" "$3" "$4"; then
    lz_has_chunk=yes
    return 0
  fi
  lz_sent=$((lz_size - $4 < 180000 ? lz_size - $4 : 180000))
  if [ $lz_sent -eq 0 ]; then
    [ -z "$lz_has_next" ] || lz_say next "$1"
    return 0
  fi
  # Out of room, so the next call goes on from here.
  [ $lz_sent -le $lz_room ] || exit 0
  lz_room=$((lz_room - lz_sent - 64))
  echo "from $1"
  # dd only seeks. The newline comes last, since fold leaves the last line without one.
  { dd bs=1 skip="$4" count=0 2>/dev/null && head -c $lz_sent; } <"$lz_path" | base64 | tr -d '\n' | fold -w @BASE64_LINE@
  echo
  # The pipe hides a failure, so the plugin counts too.
  echo "upto $(($4 + lz_sent))"
}

if [ -n "$lz_runner" ] && [ ! -d "${lz_runner%/*}" ]; then
  echo "there is no such command: it never started, or has been read to its end, or something removed ${lz_runner%/*}" >&2
  exit 1
fi
[ -z "$lz_chunks" ] || rm -f "$lz_chunks".*
if [ -n "$lz_lease" ]; then
  lz_store "$lz_lease" "$lz_file0 $lz_segment0 $lz_file1 $lz_segment1" 2>/dev/null
  case $lz_end in *@HELD@) rm -f "${lz_end%/*}/@AWAITED@" ;; esac
fi

# A call that the plugin has left ends soon, and no call is silent for long.
while [ $lz_idle -lt 120 ] && [ $lz_rounds -lt 300 ]; do
  lz_rounds=$((lz_rounds + 1))
  # These are read before the files, so that nothing which was written before the end is missed.
  lz_code='' lz_is_lost=''
  if [ -n "$lz_runner" ]; then
    read -r lz_pid 2>/dev/null <"$lz_runner" && kill -0 "$lz_pid" 2>/dev/null || lz_is_lost=yes
  fi
  read -r lz_code 2>/dev/null <"$lz_end"

  lz_send 0 "$lz_file0" "$lz_segment0" "$lz_at0"
  lz_at0=$((lz_at0 + lz_sent)) lz_news=$lz_sent
  lz_send 1 "$lz_file1" "$lz_segment1" "$lz_at1"
  lz_at1=$((lz_at1 + lz_sent))

  if [ -n "$lz_has_chunk" ]; then
    exit 0
  elif [ $((lz_news + lz_sent)) -gt 0 ]; then
    lz_idle=0
  elif [ -n "$lz_code" ]; then
    lz_say end "$lz_code"
  elif [ -n "$lz_is_lost" ]; then
    echo "the process that waited for the command is gone, so its exit code is not known. Is the disk full?" >&2
    exit 1
  else
    [ $lz_idle -gt 0 ] || echo "idle 0"
    [ -n "$lz_waits" ] || exit 0
    lz_idle=$((lz_idle + 1))
    if [ $lz_idle -lt 20 ]; then sleep 0.03; else sleep 0.2; fi
  fi
done
