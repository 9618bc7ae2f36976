# shellcheck shell=sh
# shellcheck disable=SC2034 # lz_rest takes the rest of a line.
# Runs one command, detached, with its output in two files and its exit code in a third.
lz_dir=$1 lz_has_input=$2 lz_user_path=$3
shift 3
echo $$ >"$lz_dir/runner.new" && mv "$lz_dir/runner.new" "$lz_dir/runner" || exit

# Through pipes, since `>/dev/stderr` would empty a file.
for lz_name in stdout stderr; do
  (cat "$lz_dir/$lz_name.pipe" >>"$lz_dir/$lz_name"; rm "$lz_dir/$lz_name.pipe") &
done

# Input comes as numbered files, of which the last is empty.
lz_feed() {
  lz_number=0
  while [ -d "$lz_dir" ]; do
    if [ ! -e "$lz_dir/input.$lz_number" ]; then
      sleep 0.03
    elif [ -s "$lz_dir/input.$lz_number" ] && cat "$lz_dir/input.$lz_number"; then
      rm "$lz_dir/input.$lz_number"
      lz_number=$((lz_number + 1))
    else
      return
    fi
  done
}
lz_input=/dev/null
if [ -n "$lz_has_input" ]; then
  lz_input=$lz_dir/stdin.pipe
  lz_feed >"$lz_input" &
fi

# In the foreground, since a shell has whatever it puts in the background ignore SIGINT. In a session of its own, so that
# it can be stopped with its children, and its `kill 0` does not reach this script.
(
  read -r lz_pid lz_rest </proc/self/stat && echo "$lz_pid" >"$lz_dir/command"
  lz_setsid=$(command -v setsid)
  PATH=$lz_user_path
  if ! command -v -- "$1" >/dev/null; then
    printf 'kubectl lizard: the sandbox has no program "%s"\n' "$1" >&2
    exit 127
  fi
  exec $lz_setsid "$@"
) <"$lz_input" >"$lz_dir/stdout.pipe" 2>"$lz_dir/stderr.pipe"
lz_code=$?

# A daemon that it started keeps the pipes open, so their end is not waited for any longer than this.
for lz_pause in 0.01 0.02 0.05 0.1 0.3 0.5 1; do
  if [ -e "$lz_dir/stdout.pipe" ] || [ -e "$lz_dir/stderr.pipe" ]; then sleep $lz_pause; fi
done
echo $lz_code >"$lz_dir/exit.new" && mv "$lz_dir/exit.new" "$lz_dir/exit"
