# shellcheck shell=sh
# Written by `kubectl lizard run`. It runs a job's command, and then keeps the job from ending, and so its sandbox from
# being deleted, until the output has been read, or nobody has read any for ten seconds.
if ! command -v -- "$1" >/dev/null; then
  printf 'kubectl lizard: the sandbox has no program "%s"\n' "$1" >&2
  exit 127
fi
# The command's `kill 0` is not meant for this shell, whose remarks do not belong in the output either.
trap : HUP INT QUIT TERM
exec 3>&2 2>/dev/null
(exec "$@" 2>&3 3>&-)
lz_code=$?
PATH=/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/bin:$PATH

# The operator's pipe is beside the log, and goes once all is in there. A daemon may keep it open.
lz_pipe=$(readlink /proc/$$/fd/1)
lz_stem=${lz_pipe%/*}/command
exec >/dev/null 3>&-
for lz_pause in 0.01 0.04 0.15 0.3 0.5; do
  [ ! -p "$lz_pipe" ] || sleep $lz_pause
done
echo $lz_code >"$lz_stem.held"

# Any less fits the Secret that the operator keeps.
[ "$(stat -c %s "$lz_stem.log")" -ge 65536 ] || [ -e "$lz_stem.log.old" ] || exit $lz_code
lz_idle=0
while [ -e "$lz_stem.held" ] && [ $lz_idle -lt 100 ]; do
  if rm "$lz_stem.held.wanted"; then lz_idle=0; else lz_idle=$((lz_idle + 1)); fi
  sleep 0.1
done
exit $lz_code
