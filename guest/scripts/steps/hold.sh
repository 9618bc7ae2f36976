# shellcheck shell=sh
# shellcheck disable=SC2154 # The prelude sets lz_user_path.
# Written by `kubectl lizard run`. It runs a job's command, and then keeps the job from ending, and so its sandbox from
# being deleted, until the output has been read, or nobody has read any for ten seconds.
(lz_require "$1" "kubectl lizard: the sandbox has no program \"$1\"") || exit
# The command's `kill 0` is not meant for this shell, whose remarks do not belong in the output either.
trap : HUP INT QUIT TERM
exec 3>&2 2>/dev/null
(PATH=$lz_user_path && exec "$@" 2>&3 3>&-)
lz_code=$?

# The operator's pipe is beside the log.
lz_pipe=$(readlink /proc/$$/fd/1)
lz_stem=${lz_pipe%/*}/@COMMAND_STEP@
exec >/dev/null 3>&-
lz_await_pipes "$lz_pipe"
echo $lz_code >"$lz_stem@HELD@"

# Any less fits the Secret that the operator keeps.
lz_kept=@LONGEST_OUTPUT@
[ "$(stat -c %s "$lz_stem@LOG@")" -ge $lz_kept ] || [ -e "$lz_stem@LOG@@OLD@" ] || exit $lz_code
lz_idle=0
while [ -e "$lz_stem@HELD@" ] && [ $lz_idle -lt 100 ]; do
  if rm "$lz_stem@HELD@@WANTED@"; then lz_idle=0; else lz_idle=$((lz_idle + 1)); fi
  sleep 0.1
done
exit $lz_code
