# shellcheck shell=sh
# shellcheck disable=SC2154 # boot.sh sets lz_boot.
# Prints what the packer has found, or `packing`, and launches the packer if this boot has had none. It is safe to repeat.
lz_dir=$1 lz_packer=$2
shift 2

lz_say_list() {
  [ -e "$lz_boot@COLLECTED@" ] || return 0
  echo collected
  cat "$lz_boot@COLLECTED@"
  exit
}

lz_find_boot "$lz_dir"
lz_say_list
if [ ! -e "$lz_boot@PACKER@" ]; then
  # The runner keeps this much room free. Without any, the packer could not even say that it has failed.
  rm -f "$lz_dir/reserve"
  mkdir -p "$lz_dir" && echo >"$lz_dir/room" && rm -f "$lz_dir/room" || exit 1
  lz_detach /bin/sh -c "$lz_packer" lizard-operator "$lz_dir" "$lz_boot" "$@"
fi
# Most outputs are small, and waiting here is cheaper than another call.
for lz_pause in 0.02 0.03 0.05 0.1 0.2 0.3 0.3; do
  sleep $lz_pause
  lz_say_list
done
if read -r lz_pid 2>/dev/null <"$lz_boot@PACKER@" && ! kill -0 "$lz_pid" 2>/dev/null; then
  lz_say_list
  exit 1
fi
echo packing
