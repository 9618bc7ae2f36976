# shellcheck shell=sh
# Puts uploaded parts together at their destination. With a mode they are a file, and without one a folder's archive.
# It prints `inside` if the destination is a folder, into which they went under their name.
lz_dir=$1 lz_parts=$2 lz_size=$3 lz_path=$4 lz_name=$5 lz_mode=$6
if [ -d "$lz_path" ] || [ -z "${lz_path##*/}" ]; then
  lz_path=${lz_path%/}/$lz_name
  echo inside
fi

lz_join() {
  lz_number=0
  while [ $lz_number -lt "$lz_parts" ]; do
    cat "$lz_dir/$lz_number" && rm "$lz_dir/$lz_number" || return
    lz_number=$((lz_number + 1))
  done
}

# lz_merge FROM TO: moves a folder's content. Tar would change the mode of a folder that is there, and replace a link to one.
lz_merge() (
  for lz_from in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    lz_to=${2%/}/${lz_from##*/}
    if [ -L "$lz_from" ] || [ ! -e "$lz_from" ] || [ ! -d "$lz_to" ]; then continue; fi
    if [ ! -d "$lz_from" ]; then
      printf '%s is a folder, which a file does not replace\n' "$lz_to" >&2
      exit 1
    fi
    lz_merge "$lz_from" "$lz_to" || exit
  done
  find "$1" -mindepth 1 -maxdepth 1 -exec sh -c 'exec mv -f "$@" "$0"' "${2%/}/" {} + && rmdir "$1"
)

lz_join >"$lz_dir/@WHOLE@" || exit
if [ "$(stat -c %s "$lz_dir/@WHOLE@")" != "$lz_size" ]; then
  echo "not all of the upload arrived, so nothing was changed. Is there room in ${lz_dir%/*}?" >&2
  exit 1
fi
if [ -n "$lz_mode" ]; then
  # A program that runs cannot be written to, but it can be replaced.
  if [ -f "$lz_path" ] && ! (: >>"$lz_path") 2>/dev/null; then
    lz_path=$(readlink -f "$lz_path") && rm "$lz_path" || exit
  fi
  mkdir -p "${lz_path%/*}/" && (umask 077 && cat "$lz_dir/@WHOLE@" >"$lz_path") || exit
  [ ! -f "$lz_path" ] || chmod "$lz_mode" "$lz_path"
else
  # With -o the files are root's, and not those of the user's id on another machine.
  mkdir "$lz_dir/tree" && TAR_OPTIONS='' tar -x -o -f "$lz_dir/@WHOLE@" -C "$lz_dir/tree" && rm "$lz_dir/@WHOLE@" || exit
  if [ ! -d "$lz_path" ]; then
    mkdir -p "$lz_path" && chmod "$(stat -c %a "$lz_dir/tree")" "$lz_path" || exit
  fi
  lz_merge "$lz_dir/tree" "$lz_path"
fi
