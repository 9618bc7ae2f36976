# shellcheck shell=sh
# Written by `kubectl lizard run`. It runs a job's command, and keeps each of its two streams in a log of its own, beside
# the job's. Then it keeps the job from ending, and so its sandbox from being deleted, while the plugin reads them.

# The operator's pipe is beside the job's log.
lz_pipe=$(readlink /proc/$$/fd/1)
lz_dir=${lz_pipe%/*}
lz_out=$lz_dir/@COMMAND_STEP@.@STDOUT@ lz_err=$lz_dir/@COMMAND_STEP@.@STDERR@
# After a pause the command runs again, and finds what its last run left.
rm -f "$lz_out"* "$lz_err"* "$lz_dir/@COMMAND_STEP@@HELD@"
mkfifo "$lz_out@PIPE@" "$lz_err@PIPE@" || exit 125
# This shell's remarks do not belong in the output.
exec 2>/dev/null
touch "$lz_dir/@AWAITED@"
for lz_log in "$lz_out" "$lz_err"; do
  # A job that is stopped may still have last words.
  (trap '' TERM; tee "$lz_pipe" <"$lz_log@PIPE@" | lz_drain "$lz_log" waits; rm "$lz_log@PIPE@") >/dev/null &
done

(lz_exec "kubectl lizard: the sandbox has no program \"$1\"" "$@") >"$lz_out@PIPE@" 2>"$lz_err@PIPE@"
lz_code=$?

lz_is_full() {
  [ -e "$lz_out@FULL@" ] || [ -e "$lz_err@FULL@" ]
}

# The end of the output stays in a pipe for as long as its log is full.
lz_await_pipes "$lz_out@PIPE@" "$lz_err@PIPE@"
while lz_is_full; do
  while lz_is_full; do sleep 0.2; done
  lz_await_pipes "$lz_out@PIPE@" "$lz_err@PIPE@"
done
lz_store "$lz_dir/@COMMAND_STEP@@HELD@" $lz_code

lz_is_being_read() {
  for lz_lease in $(lz_leases "$lz_dir"); do
    read -r lz_followed _ <"$lz_lease"
    case $lz_followed in '' | "$lz_out") return 0 ;; esac
  done
  return 1
}

while lz_is_being_read; do sleep 0.1; done
exit $lz_code
