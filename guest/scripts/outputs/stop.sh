# shellcheck shell=sh
# Stands before pack.sh. Ends the steps of a job that has run out of time.

# lz_family PID: prints it and all of its descendants.
lz_family() {
  echo "$1"
  # shellcheck disable=SC2013 # These names have no spaces.
  for lz_child in $(grep -l "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status); do
    lz_child=${lz_child#/proc/}
    lz_family "${lz_child%/status}"
  done
}

# lz_signal SIGNAL: to each of lz_members and the group that it leads. It fails if none is left.
lz_signal() {
  lz_is_left=1
  for lz_member in $lz_members; do
    if kill "-$1" "-$lz_member" || kill "-$1" "$lz_member"; then lz_is_left=0; fi
  done
  return $lz_is_left
}

# lz_stop FOLDER BOOT: the step gets SIGTERM, and ten seconds in which to write what it has.
lz_stop() {
  # The runner goes first, so that it starts no other step.
  if read -r lz_runner <"$2.lock" && tr '\0' ' ' <"/proc/$lz_runner/cmdline" | grep -qF " $1/@WORK@ "; then
    kill -KILL "$lz_runner"
  fi
  read -r lz_state lz_step lz_pid <"$2@STATE@" && [ "$lz_state" = running ] || return 0
  [ ! -e "$1/$lz_step@EXIT@" ] || return 0
  lz_members=$(lz_family "$lz_pid")
  lz_signal TERM
  for lz_pause in 0.05 0.15 0.3 0.5 1 1 1 1 1 1 1 1 1; do
    lz_signal 0 || break
    sleep $lz_pause
  done
  lz_signal KILL
  for lz_pipe in "$2".[0-9]*.[0-9]*; do
    lz_await_pipes "$lz_pipe"
  done
  # No later boot is to run the step again, and a pause keeps only what is on the disk.
  [ -e "$1/@RESULT@" ] || lz_store "$1/@RESULT@" "$lz_step 143"
  sync
}
