# shellcheck shell=sh
# Prints what has been added to one or two files, as base64, for as much and as long as one call may. A line with a
# space in it says what follows, or why nothing does.
lz_end=$1 lz_runner=$2 lz_waits=$3 lz_file0=$4 lz_at0=$5 lz_file1=$6 lz_at1=$7
# As base64, this much stays under the 512 KiB that Lizard passes on.
lz_room=370000 lz_idle=0 lz_rounds=0

# lz_send INDEX FILE OFFSET: sets lz_sent.
lz_send() {
  lz_sent=0
  [ -e "$2" ] || return 0
  lz_size=$(stat -c %s "$2") || exit
  if [ "$lz_size" -lt "$3" ]; then
    echo "cut $1"
    exit
  fi
  lz_sent=$((lz_size - $3 < 180000 ? lz_size - $3 : 180000))
  [ $lz_sent -gt 0 ] || return 0
  # Out of room, so the next call goes on from here.
  [ $lz_sent -le $lz_room ] || exit 0
  lz_room=$((lz_room - lz_sent - 64))
  echo "from $1"
  # dd only seeks. The newline comes last, since fold leaves the last line without one.
  { dd bs=1 skip="$3" count=0 2>/dev/null && head -c $lz_sent; } <"$2" | base64 | tr -d '\n' | fold -w @BASE64_LINE@
  echo
  # The pipe hides a failure, so the plugin counts too.
  echo "upto $(($3 + lz_sent))"
}

# A call that the plugin has left ends soon, and no call is silent for long.
while [ $lz_idle -lt 120 ] && [ $lz_rounds -lt 300 ]; do
  lz_rounds=$((lz_rounds + 1))
  # These are read before the files, so that nothing which was written before the end is missed.
  lz_code='' lz_is_lost=''
  if [ -n "$lz_runner" ]; then
    read -r lz_pid 2>/dev/null <"$lz_runner" && kill -0 "$lz_pid" 2>/dev/null || lz_is_lost=yes
  fi
  read -r lz_code 2>/dev/null <"$lz_end"
  # For hold.sh, which waits only while someone reads.
  case $lz_code:$lz_end in ?*:*@HELD@) touch "$lz_end@WANTED@" ;; esac

  lz_send 0 "$lz_file0" "$lz_at0"
  lz_at0=$((lz_at0 + lz_sent)) lz_news=$lz_sent
  lz_send 1 "$lz_file1" "${lz_at1:-0}"
  lz_at1=$((${lz_at1:-0} + lz_sent))

  if [ $((lz_news + lz_sent)) -gt 0 ]; then
    lz_idle=0
  elif [ -n "$lz_code" ]; then
    echo "end $lz_code"
    [ -z "$lz_runner" ] || rm -rf "${lz_runner%/*}"
    exit 0
  elif [ -n "$lz_is_lost" ]; then
    echo "the process that waited for the command is gone, so its exit code is not known" >&2
    exit 1
  elif [ -z "$lz_waits" ]; then
    echo "idle 0"
    exit 0
  else
    lz_idle=$((lz_idle + 1))
    if [ $lz_idle -lt 20 ]; then sleep 0.03; else sleep 0.2; fi
  fi
done
