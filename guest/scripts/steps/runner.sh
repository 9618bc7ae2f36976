# shellcheck shell=sh
# shellcheck disable=SC2154 # The operator writes lz_steps, lz_working_dir, lz_perform and lz_explain above this.
# shellcheck disable=SC2034 # lz_rest takes the rest of a line.
# Runs, detached, each step that has no exit file. Only the runner that takes the lock runs anything.
lz_dir=$1 lz_boot=$2 lz_lock=$3
lz_runs=0
# Python holds back what it prints to a pipe, and that would be lost with a job that runs out of time.
export PYTHONUNBUFFERED="${PYTHONUNBUFFERED-1}"

echo $$ >"$lz_boot.$$" || exit 1
ln "$lz_boot.$$" "$lz_lock" || exit 0

# lz_install FROM PATH MODE
lz_install() {
  mkdir -p "${2%/*}/" && { [ ! -L "$2" ] || rm "$2"; } && (umask 077 && cat "$1" >"$2") && chmod "$3" "$2"
}

# lz_start PROGRAM...
lz_start() {
  mkdir -p "$lz_working_dir" && cd "$lz_working_dir" || return
  lz_exec "lizard-operator: there is no program \"$1\". Write a program and each argument as items of their own" "$@"
}

# Sets lz_code. The step writes to a pipe, since `>/dev/stderr` would empty a file. It runs in the foreground, since a
# shell has whatever it puts in the background ignore SIGINT.
lz_run() {
  lz_runs=$((lz_runs + 1))
  lz_pipe=$lz_boot.$$.$lz_runs
  if ! mkfifo "$lz_pipe"; then
    lz_code=125
    return
  fi
  (lz_drain "$lz_dir/$1@LOG@" <"$lz_pipe"; rm "$lz_pipe") &
  (
    read -r lz_pid lz_rest </proc/self/stat
    lz_store "$lz_boot@STATE@" "running $1 $lz_pid"
    lz_perform "$1"
  ) >"$lz_pipe" 2>&1
  lz_code=$?
  lz_await_pipes "$lz_pipe"
  [ $lz_code = 0 ] || [ "$1" = files ] || lz_explain $lz_code >>"$lz_dir/$1@LOG@"
  # A shutdown may reach the step a moment before it reaches us, and that is no result.
  [ $lz_code -le 128 ] || sleep 1
}

lz_run_command() {
  lz_pause=1
  while :; do
    IFS=. read -r lz_began lz_rest </proc/uptime
    lz_run command
    [ -e "$lz_dir/@RERUNS@" ] || return
    IFS=. read -r lz_ended lz_rest </proc/uptime
    [ $((${lz_ended:-0} - ${lz_began:-0})) -lt 60 ] || lz_pause=1
    lz_store "$lz_boot@STATE@" "waiting command $lz_code"
    read -r lz_restarts lz_rest <"$lz_dir/@RESTARTS@"
    lz_store "$lz_dir/@RESTARTS@" $((${lz_restarts:-0} + 1))
    sleep $lz_pause
    [ -e "$lz_dir/@RERUNS@" ] || return
    lz_pause=$((lz_pause < 30 ? lz_pause * 2 : 60))
  done
}

# A disk that came from a snapshot has the folder of the start that made it. A fork also has that start's boot, and so its
# runner and its command, which still write there.
for lz_other in "${lz_dir%/*}"/*; do
  [ "$lz_other" = "$lz_dir" ] || [ -e "$lz_other/${lz_boot##*/}.lock" ] || rm -rf "$lz_other"
done

# lz_is_being_read LOG: whether someone follows the steps, and still needs more than the operator will save of this one.
lz_is_being_read() {
  lz_saved=@LONGEST_OUTPUT@
  for lz_lease in $(lz_leases "$lz_dir"); do
    read -r lz_followed lz_rest <"$lz_lease"
    case $lz_followed in
      "$1") [ "$(wc -c <"$1")" -lt $lz_saved ] && [ ! -e "$1@OLD@" ] || return 0 ;;
      *@LOG@) return 0 ;;
    esac
  done
  return 1
}

for lz_step in $lz_steps; do
  if ! read -r lz_code <"$lz_dir/$lz_step@EXIT@"; then
    # Room for the result of a step that fills the disk.
    dd if=/dev/zero of="$lz_dir/reserve" bs=1024 count=64
    if [ "$lz_step" = command ]; then lz_run_command; else lz_run "$lz_step"; fi
    rm -f "$lz_dir/reserve"
    # Once it has a result, the sandbox may be deleted, paused or copied at any moment, and its memory does not go along.
    sync
    lz_store "$lz_dir/$lz_step@EXIT@" "$lz_code"
    sync
  fi
  [ "$lz_step" != files ] || rm -rf "$lz_dir"/@UPLOAD@*
  if [ "$lz_step" = command ] || [ "$lz_code" != 0 ]; then
    # The result has the sandbox deleted, so readers get up to ten minutes first.
    lz_waited=0
    while [ $lz_waited -lt 3000 ] && lz_is_being_read "$lz_dir/$lz_step@LOG@"; do
      lz_waited=$((lz_waited + 1))
      sleep 0.2
    done
    lz_store "$lz_dir/@RESULT@" "$lz_step $lz_code"
    exit
  fi
done
lz_store "$lz_dir/@RESULT@" "done 0"
