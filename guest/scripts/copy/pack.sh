# shellcheck shell=sh
# Makes one file of a file or a folder, and prints its size, and then a file's mode or a dash.
lz_dir=$1 lz_path=$2
lz_make_private "$lz_dir" || exit
if [ -d "$lz_path" ]; then
  # TAR_OPTIONS is the sandbox's own business.
  TAR_OPTIONS='' tar -c -f "$lz_dir/@WHOLE@" -C "$lz_path" . || exit
  lz_mode=-
elif [ -f "$lz_path" ]; then
  lz_mode=$(stat -L -c %a "$lz_path") || exit
  # A copy, since a log may grow meanwhile, and a file in /proc has no size.
  cat "$lz_path" >"$lz_dir/@WHOLE@" || exit
else
  printf 'there is no file or folder %s\n' "$lz_path" >&2
  exit 1
fi
echo "$(stat -c %s "$lz_dir/@WHOLE@") $lz_mode"
