# shellcheck shell=sh
# Becomes the shell that runs a user's command line. It has no prelude, so the command gets the sandbox's own PATH.
[ -z "$4" ] || export @KEEPS_AWAKE@=1
[ -d "$1" ] || command -p mkdir -p "$1"
cd "$2" || exit
if command -v bash >/dev/null; then exec bash -c -- "$3"; fi
exec /bin/sh -c -- "$3"
