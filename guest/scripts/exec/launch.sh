# shellcheck shell=sh
# Starts the runner, whose text is the first argument, and waits until it is there. It is safe to repeat.
lz_script=$1 lz_dir=$2 lz_claim=$3
shift
if [ ! -e "$lz_claim" ]; then
  mkdir -p "$lz_dir" && chmod 700 "$lz_dir" || exit
  lz_detach /bin/sh -c "$lz_script" kubectl-lizard "$@"
fi

for lz_pause in 0.01 0.02 0.05 0.1 0.2 0.5 1 2 4 8 16; do
  [ ! -e "$lz_dir/@RUNNER_PID@" ] && [ -d "$lz_dir" ] || exit 0
  sleep $lz_pause
done
echo "the command did not start. Is there room in ${lz_dir%/*}?" >&2
exit 1
