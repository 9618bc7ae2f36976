# shellcheck shell=sh
# One call to a user's supervisor: hands it the request, and prints its reply. Prints `absent` if none runs.
# Every command pays for this script, so a short call starts no program, and there is no prelude.
lz_dir=$1 lz_pipe=$2 lz_request=$LIZARD_REQUEST
PATH=/usr/bin:/bin:$PATH

# The folder outlasts a pause, after which another process may have the supervisor's id, though not its random name.
# A zombie has no descriptors.
lz_is_running() {
  # shellcheck disable=SC3067 # dash, busybox and bash all have -O.
  [ -O "$lz_dir" ] && cd "$lz_dir" && read -r lz_name <process/comm && [ -e "named.$lz_name" ] && [ -L process/fd/0 ]
}

# The supervisor listens on a few pipes, and has to be told of any other. Each is for whoever makes its claim.
lz_claim_pipe() {
  for lz_spare in spare.?; do
    true >"$lz_spare.claim" && lz_pipe=$lz_spare && return
  done
  return 1
}

if ! lz_is_running 2>/dev/null; then
  echo absent
  exit
fi
set -C
lz_claim_pipe 2>/dev/null || { mkfifo "$lz_pipe" && echo "$lz_pipe" 1<>calls; } || exit
set +C
printf %s "$lz_request" >"$lz_pipe" || exit
# `read` takes one byte at a time, so the supervisor says when much more is to come.
while IFS= read -r lz_line; do
  [ "$lz_line" != bulk ] || exec cat
  printf '%s\n' "$lz_line"
done <"$lz_pipe"
