# shellcheck shell=bash
# The kernel for bash. contexts.py has the protocol. Each run is a command that ends with a NUL.
lz_runs=$1 lz_events=$2
set --
# An interrupt ends the program that runs, and not this shell.
trap : INT
while IFS= read -r -d '' -u "$lz_runs" lz_run || (($? > 128)); do
  [[ $lz_run ]] || continue
  eval "$lz_run"
  lz_status=$?
  if ((lz_status != 0)); then
    printf '{"type": "exception", "name": "ExitStatus", "value": "%d", "traceback": ""}\n' $lz_status >&"$lz_events"
  fi
  echo '{"type": "done"}' >&"$lz_events"
done
