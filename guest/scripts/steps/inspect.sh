# shellcheck shell=sh
# shellcheck disable=SC2154 # boot.sh sets lz_boot.
# Says how far a start's work has come, in one line, and launches its runner if this boot has had none. It is safe to
# run at any time and any number of times at once.
lz_dir=$1 lz_reruns=$2 lz_was_installed=$3 lz_port=$4 lz_url_path=$5 lz_upload=$6

# lz_say STATE [STEP [CODE]]
lz_say() {
  lz_restarts=$(cat "$lz_dir/@RESTARTS@" 2>/dev/null)
  echo "lizard-operator $1 ${2:--} ${3:-0} ${lz_restarts:-0}"
  exit 0
}

# A zombie has no command line, and a process that took over the number has another.
lz_is_runner() {
  # That the check could not be made is no proof of a death.
  lz_words=$(tr '\0' ' ' <"/proc/$1/cmdline") || [ ! -e "/proc/$1" ] || exit 1
  case $lz_words in *" $lz_dir/@WORK@ "*) return 0 ;; esac
  return 1
}

# lz_launch LOCK
lz_launch() {
  lz_detach /bin/sh "$lz_dir/@WORK@" "$lz_dir" "$lz_boot" "$1"
  # Most steps are short, and waiting here is cheaper than another call.
  for lz_pause in 0.02 0.03 0.05 0.1 0.2 0.3 0.3; do
    if [ -e "$lz_dir/@RESULT@" ] || grep -q ' command ' "$lz_boot@STATE@" 2>/dev/null; then break; fi
    sleep $lz_pause 2>/dev/null || break
  done
}

# lz_serving STEP
lz_serving() {
  [ -n "$lz_port" ] || lz_say ready "$1"
  lz_passed=$lz_boot.ready.$(cat "$lz_dir/@RESTARTS@" 2>/dev/null)
  if lz_probe "$lz_port" "$lz_url_path"; then
    true 2>/dev/null >"$lz_passed"
    lz_say ready "$1"
  fi
  # That file has a line for each failure since the probe last passed. The third takes readiness away, as in a Pod.
  [ -e "$lz_passed" ] && echo >>"$lz_passed" && [ "$(wc -l <"$lz_passed")" -lt 3 ] && lz_say ready "$1"
  rm -f "$lz_passed"
  lz_say unready "$1"
}

lz_say_result() {
  read -r lz_step lz_code 2>/dev/null <"$lz_dir/@RESULT@" || return 0
  if [ "$lz_step" = "done" ]; then lz_serving "done"; fi
  lz_say exited "$lz_step" "$lz_code"
}

# The first upload to arrive whole is the one that runs.
[ -z "$lz_upload" ] || ln "$lz_upload/@WORK@" "$lz_dir/@WORK@" 2>/dev/null
if [ ! -e "$lz_dir/@WORK@" ]; then
  [ -z "$lz_was_installed" ] || lz_say wiped
  mkdir -p "$lz_dir" && chmod 700 "$lz_dir" && lz_say empty
  exit 1
fi
if [ -n "$lz_reruns" ]; then touch "$lz_dir/@RERUNS@"; else rm -f "$lz_dir/@RERUNS@"; fi

lz_find_boot "$lz_dir"
lz_say_result
lz_lock=$lz_boot.lock
[ -e "$lz_lock" ] || lz_launch "$lz_lock"

while read -r lz_runner 2>/dev/null <"$lz_lock" && ! lz_is_runner "$lz_runner"; do
  lz_say_result
  # Something killed the runner. Nobody can learn the exit code of its step, and that step must not start again.
  read -r lz_state lz_step lz_detail 2>/dev/null <"$lz_boot@STATE@" || lz_say exited files 137
  if [ "$lz_state" = running ] && kill -0 "$lz_detail" 2>/dev/null; then break; fi
  if [ "$lz_step" != command ] || [ -z "$lz_reruns" ]; then lz_say exited "$lz_step" 137; fi
  # A server may. Each dead runner has one lock for its successor, so that it gets only one.
  lz_lock=$lz_boot.after.$lz_runner
  [ -e "$lz_lock" ] || lz_launch "$lz_lock"
done

lz_say_result
read -r lz_state lz_step lz_detail 2>/dev/null <"$lz_boot@STATE@" || lz_say launching
if [ "$lz_state" = waiting ]; then lz_say waiting command "$lz_detail"; fi
if [ "$lz_step" = command ]; then lz_serving command; fi
lz_say running "$lz_step"
