# shellcheck shell=sh
# shellcheck disable=SC2154 # The plugin writes lz_user_path above this.
# Starts the runner, whose text is the first argument, and waits until it is there.
lz_script=$1 lz_dir=$2 lz_has_input=$3
shift 3
mkdir -p "${lz_dir%/*}" && mkdir -m 700 "$lz_dir" || exit
mkfifo "$lz_dir/stdin.pipe" "$lz_dir/stdout.pipe" "$lz_dir/stderr.pipe" || exit

set -- /bin/sh -c "$lz_script" kubectl-lizard "$lz_dir" "$lz_has_input" "$lz_user_path" "$@"
if command -v setsid; then
  # The second one finds that it leads a session, and so forks. With `&` the command would ignore SIGINT.
  setsid setsid "$@"
else
  "$@" &
fi </dev/null >/dev/null 2>&1

for lz_pause in 0.01 0.02 0.05 0.1 0.2 0.5 1 2 4 8 16; do
  [ ! -e "$lz_dir/runner" ] || exit 0
  sleep $lz_pause
done
echo "the command did not start. Is there room in ${lz_dir%/*}?" >&2
exit 1
