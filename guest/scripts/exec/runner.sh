# shellcheck shell=sh
# shellcheck disable=SC2034 # lz_rest takes the rest of a line.
# Runs one command, detached, with its output in two files and its exit code in a third.
lz_dir=$1 lz_claim=$2 lz_has_input=$3
shift 3
# A launch may be sent many times, and only the runner that makes this file runs anything.
(set -C && true >"$lz_claim") || exit
mkfifo "$lz_dir/@STDIN@@PIPE@" "$lz_dir/@STDOUT@@PIPE@" "$lz_dir/@STDERR@@PIPE@" || exit
lz_store "$lz_dir/@RUNNER_PID@" $$ || exit

# Through pipes, since `>/dev/stderr` would empty a file.
for lz_name in @STDOUT@ @STDERR@; do
  (
    cat <"$lz_dir/$lz_name@PIPE@" >>"$lz_dir/$lz_name" || true >"$lz_dir/$lz_name@LOST@"
    rm "$lz_dir/$lz_name@PIPE@"
  ) &
done

# Input comes as numbered files, of which the last is empty.
lz_feed() {
  lz_number=0
  while [ -d "$lz_dir" ]; do
    if [ ! -e "$lz_dir/@INPUT@$lz_number" ]; then
      sleep 0.03
    elif [ -s "$lz_dir/@INPUT@$lz_number" ] && cat "$lz_dir/@INPUT@$lz_number"; then
      rm "$lz_dir/@INPUT@$lz_number"
      lz_number=$((lz_number + 1))
    else
      return
    fi
  done
}
lz_input=/dev/null
if [ -n "$lz_has_input" ]; then
  lz_input=$lz_dir/@STDIN@@PIPE@
  lz_feed >"$lz_input" &
fi

# In the foreground, since a shell has whatever it puts in the background ignore SIGINT.
(
  read -r lz_pid lz_rest </proc/self/stat && echo "$lz_pid" >"$lz_dir/@COMMAND_PID@"
  lz_exec "kubectl lizard: the sandbox has no program \"$1\"" "$@"
) <"$lz_input" >"$lz_dir/@STDOUT@@PIPE@" 2>"$lz_dir/@STDERR@@PIPE@"
lz_code=$?

# Twice as long as for a step, since what comes after the exit code is never read.
lz_await_pipes "$lz_dir/@STDOUT@@PIPE@" "$lz_dir/@STDERR@@PIPE@"
lz_await_pipes "$lz_dir/@STDOUT@@PIPE@" "$lz_dir/@STDERR@@PIPE@"
lz_store "$lz_dir/@EXIT_CODE@" $lz_code
