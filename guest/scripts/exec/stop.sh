# shellcheck shell=sh
# Ends a command with its children, and prints `killed` if SIGTERM was not enough for it. It is safe to repeat.
lz_dir=$1 lz_claim=$2 lz_keeps_claim=$3

lz_signal() {
  kill "-$1" "-$lz_pid" || kill "-$1" "$lz_pid"
}

# The runner may be a moment away from noting the command's id.
[ ! -e "$lz_claim" ] || [ -e "$lz_dir/@COMMAND_PID@" ] || sleep 0.5
# The claim keeps a launch that is still on its way from running anything.
if [ -n "$lz_keeps_claim" ]; then true >>"$lz_claim"; else rm -f "$lz_claim"; fi
if [ ! -e "$lz_dir/@EXIT_CODE@" ] && read -r lz_pid <"$lz_dir/@COMMAND_PID@" && lz_signal TERM; then
  for lz_pause in 0.02 0.08 0.1 0.3 0.5 0.5 0.5 0.5 0.5; do
    lz_signal 0 || break
    sleep $lz_pause
  done
  if kill -0 "$lz_pid"; then echo killed; fi
  lz_signal KILL
fi 2>/dev/null
