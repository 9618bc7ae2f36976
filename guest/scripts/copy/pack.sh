# shellcheck shell=sh
# Makes one file of a file or a folder. It prints that file's size, a file's mode or a dash, and `complete` unless
# something could not be read. Its standard error names whatever was left out, or changed meanwhile.
lz_dir=$1 lz_path=$2
lz_mode=- lz_extent=complete
# TAR_OPTIONS is the sandbox's own business, and the words of an error are compared below.
export TAR_OPTIONS='' LC_ALL=C

# lz_archive FOLDER
lz_archive() {
  tar -c -f "$lz_dir/@WHOLE@" -C "$1" .
}

# Tar gives up on a file that shrinks, or fills it with zeros, and its exit code does not tell that from a file that is
# unreadable. So a folder that is in use is first copied to where nothing changes it.
lz_archive_a_copy() {
  rm -f "$lz_dir/@WHOLE@"
  if ! cp -a "$lz_path/." "$lz_dir/tree" 2>"$lz_dir/remarks"; then
    grep -q ': No such file or directory$' "$lz_dir/remarks" || lz_extent=partial
    ! grep -q -v ': No such file or directory$' "$lz_dir/remarks" || lz_extent=partial
  fi
  cat "$lz_dir/remarks" >&2
  lz_archive "$lz_dir/tree" && rm -rf "$lz_dir/tree"
}

# A file whose time is far ahead has not changed just now.
touch "$lz_dir/before" && touch -d "@$(($(date +%s) + 3600))" "$lz_dir/after" || exit
if [ -d "$lz_path" ]; then
  if lz_archive "$lz_path" 2>"$lz_dir/remarks"; then cat "$lz_dir/remarks" >&2; else lz_archive_a_copy || exit; fi
elif [ -f "$lz_path" ]; then
  lz_mode=$(stat -L -c %a "$lz_path") || exit
  # A copy, since a log may grow meanwhile, and a file in /proc has no size.
  cat "$lz_path" >"$lz_dir/@WHOLE@" || exit
elif [ -e "$lz_path" ]; then
  printf '%s is neither a file nor a folder\n' "$lz_path" >&2
  exit 1
else
  printf 'there is no file or folder %s\n' "$lz_path" >&2
  exit 1
fi
find -H "$lz_path" -type f -size +0 -newer "$lz_dir/before" ! -newer "$lz_dir/after" ! -path "$lz_dir/*" \
  -exec printf '%s changed while it was copied\n' {} + >&2 2>/dev/null
echo "$(stat -c %s "$lz_dir/@WHOLE@") $lz_mode $lz_extent"
