# shellcheck shell=sh
# shellcheck disable=SC2154 # log.sh sets lz_first and lz_last.
# Makes one file of each path, and then one of the logs of the named steps, if any. It runs detached, since that may take
# longer than a call may. Last of all it writes a list, with a word and a size for each.
lz_dir=$1 lz_boot=$2 lz_stops=$3 lz_steps=$4
shift 4
lz_out=$lz_dir/@OUTPUTS@ lz_part=@OUTPUT_PART@
unset TAR_OPTIONS GZIP

echo $$ >"$lz_boot@PACKER@.$$" && ln "$lz_boot@PACKER@.$$" "$lz_boot@PACKER@" || exit
[ -z "$lz_stops" ] || lz_stop "$lz_dir" "$lz_boot"
rm -rf "$lz_out"
mkdir "$lz_out" || exit

# lz_pack_folder PATH TARGET: tar fails if a file changes under it, which may not happen twice.
lz_pack_folder() {
  tar -c -z -f "$2" -C "$1" . || { sleep 1 && tar -c -z -f "$2" -C "$1" .; }
}

# lz_pack_file PATH TARGET: a small one is copied, since a file in /proc has no size. A large one may not fit twice.
lz_pack_file() {
  head -c $((lz_part + 1)) "$1" >"$2" || return
  [ "$(stat -c %s "$2")" -le $lz_part ] || ln -sf "$1" "$2"
}

# lz_pack_logs TARGET
lz_pack_logs() {
  true >"$1" || return
  for lz_step in $lz_steps; do
    lz_log=$lz_dir/$lz_step@LOG@
    lz_find_segments "$lz_log"
    [ "${lz_first:-0}" = 0 ] && [ ! -e "$lz_log@LOST@" ] || lz_word=incomplete
    while [ -n "$lz_first" ] && [ "$lz_first" -le "$lz_last" ]; do
      cat "$lz_log.$lz_first" >>"$1" || return
      lz_first=$((lz_first + 1))
    done
  done
}

# lz_note STATUS: adds lz_word to the list, with the size of what was packed.
lz_note() {
  if [ "$1" = 0 ] && lz_size=$(stat -L -c %s "$lz_out/$lz_index"); then
    lz_list="$lz_list$lz_word:$lz_size "
  else
    # Most likely the disk is full, and the others need the room.
    rm -f "$lz_out/$lz_index"
    case $lz_word in missing | special) ;; *) lz_word=unreadable ;; esac
    lz_list="$lz_list$lz_word:0 "
  fi
  lz_index=$((lz_index + 1))
}

lz_index=0 lz_list=''
for lz_path; do
  if [ -d "$lz_path" ]; then
    lz_word=folder
    lz_pack_folder "$lz_path" "$lz_out/$lz_index"
  elif [ -f "$lz_path" ]; then
    lz_word='file'
    lz_pack_file "$lz_path" "$lz_out/$lz_index"
  else
    if [ -e "$lz_path" ]; then lz_word=special; else lz_word=missing; fi
    false
  fi
  lz_note $?
done
if [ -n "$lz_steps" ]; then
  lz_word='file'
  lz_pack_logs "$lz_out/$lz_index"
  lz_note $?
fi
lz_store "$lz_boot@COLLECTED@" "$lz_list"
