# shellcheck shell=sh
# Prints what is at an absolute path, its size, and a part of it as base64. A folder reads as its listing.
lz_path=$1 lz_offset=$2 lz_length=$3

lz_encode() {
  head -c "$lz_length" | base64 | tr -d '\n'
}

if [ -d "$lz_path" ]; then
  lz_listing=$(ls -lA "$lz_path/")
  printf folder,%s, $(($(printf '%s\n' "$lz_listing" | wc -c)))
  printf '%s\n' "$lz_listing" | tail -c +$((lz_offset + 1)) | lz_encode
elif [ -f "$lz_path" ]; then
  # The pipe below would hide a file that cannot be read.
  head -c 1 "$lz_path" >/dev/null || exit
  printf file,%s, "$(stat -L -c %s "$lz_path")"
  tail -c +$((lz_offset + 1)) "$lz_path" | lz_encode
elif [ -e "$lz_path" ]; then
  printf special,0,
else
  printf missing,0,
fi
echo
