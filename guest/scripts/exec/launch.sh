# shellcheck shell=sh
# Starts the runner, whose text is the first argument, and waits until it is there.
lz_script=$1 lz_dir=$2 lz_has_input=$3
shift 3
lz_make_private "$lz_dir" || exit
mkfifo "$lz_dir/@STDIN@@PIPE@" "$lz_dir/@STDOUT@@PIPE@" "$lz_dir/@STDERR@@PIPE@" || exit

lz_detach /bin/sh -c "$lz_script" kubectl-lizard "$lz_dir" "$lz_has_input" "$@"

for lz_pause in 0.01 0.02 0.05 0.1 0.2 0.5 1 2 4 8 16; do
  [ ! -e "$lz_dir/@RUNNER_PID@" ] || exit 0
  sleep $lz_pause
done
echo "the command did not start. Is there room in ${lz_dir%/*}?" >&2
exit 1
